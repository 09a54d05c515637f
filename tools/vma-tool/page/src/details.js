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
    element("h3", swatch, allocation === null ? "Free range" : model.nameOf(allocation)),
    element("dl", ...terms),
  );
}

/**
 * @param {Model} model
 * @param {Range} range
 * @returns {Record<string, string>} Empty values are left out.
 */
function facts({ report }, { strip, allocation, offset, size }) {
  const place = {
    Size: size < 1024 ? format.bytes(size) : `${format.bytes(size)} (${format.count(size)} bytes)`,
    Offset: strip.block ? format.count(offset) : "",
    Block: strip.block ? String(strip.block.id) : "dedicated",
    Pool: strip.pool.label,
  };
  if (allocation === null) return place;
  const role = report.roles[report.allocations.role[allocation]];
  return {
    ...place,
    Kind: report.kinds[role.kind],
    Usage: role.usage,
    "User data": report.allocations.userData[allocation],
  };
}
