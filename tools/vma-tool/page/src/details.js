// Describes an allocation or a free range, beside the pointer or in the selection's card.

import { byId, element, tinted } from "#dom";
import * as format from "#format";

/** @import { Model, Range } from "#model" */

/** Between the pointer and the tooltip, in CSS pixels. */
const CLEARANCE = 18;

/**
 * @param {Model} model
 * @param {Range | null} range
 */
export function showSelection(model, range) {
  byId("selection-card").hidden = range === null;
  describe(byId("selection"), model, range);
}

/**
 * @param {Model} model
 * @param {Range | null} range
 * @param {{ clientX: number, clientY: number }} pointer
 */
export function showTooltip(model, range, { clientX, clientY }) {
  const tooltip = byId("tooltip");
  describe(tooltip, model, range);
  const { offsetWidth, offsetHeight } = tooltip;
  const fitsBelow = clientY + CLEARANCE + offsetHeight <= innerHeight;
  const top = fitsBelow ? clientY + CLEARANCE : clientY - CLEARANCE - offsetHeight;
  const left = Math.min(clientX + CLEARANCE, innerWidth - CLEARANCE - offsetWidth);
  tooltip.style.top = `${Math.max(0, top)}px`;
  tooltip.style.left = `${Math.max(0, left)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * @param {HTMLElement} target
 * @param {Model} model
 * @param {Range | null} range
 */
function describe(target, model, range) {
  target.hidden = range === null;
  if (range === null) return;
  const { allocation } = range;
  const swatch = tinted(element("i"), allocation === null ? null : model.kind[allocation]);
  const terms = Object.entries(facts(model, range))
    .filter(([, value]) => value !== "")
    .flatMap(([term, value]) => [element("dt", term), element("dd", value)]);
  target.replaceChildren(
    element(
      "h3",
      swatch,
      allocation === null
        ? range.size > 0
          ? "Free range"
          : range.strip.label
        : model.nameOf(allocation),
    ),
    element("dl", ...terms),
  );
}

/**
 * @param {Model} model
 * @param {Range} range
 * @returns {Record<string, string>} Empty values are left out.
 */
function facts({ report, entry: entries }, range) {
  const { strip, allocation } = range;
  const home = {
    Block: strip.block ? String(strip.block.id) : "dedicated",
    Pool: strip.pool.label,
  };
  if (strip.size === 0) return { Pool: home.Pool };
  if (allocation === null) {
    return { Size: exactSize(range.size), Offset: format.count(range.offset), ...home };
  }
  const { allocations } = report;
  const entry = entries[allocation];
  const [size, role] = [allocations.size[entry], report.roles[allocations.role[entry]]];
  return {
    Size: exactSize(size),
    Aliased: size > range.size ? `${format.bytes(size - range.size)}, counted with others` : "",
    Offset: strip.block ? format.count(allocations.offset[entry]) : "",
    ...home,
    Kind: report.kinds[role.kind],
    Usage: role.usage,
    "User data": allocations.userData[entry] ?? "",
  };
}

/** @param {number} size */
function exactSize(size) {
  return size < 1024 ? format.bytes(size) : `${format.bytes(size)} (${format.count(size)} bytes)`;
}
