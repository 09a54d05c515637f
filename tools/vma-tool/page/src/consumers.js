// The list of the largest consumers among the allocations that a search found.

import { bar, button, byId, element, tinted } from "#dom";
import * as format from "#format";
import { partitionPoint } from "#model";
import { Matches } from "#search";

/** @import { Model } from "#model" */

/** The most consumers listed. Searching reaches the rest. */
const LISTED = 100;

/**
 * @param {Model} model
 * @param {Matches | null} found
 * @param {boolean} mergeNumbers
 * @param {(chosen: Matches | null) => void} onChoose Gets null when the choice is undone.
 */
export function showConsumers(model, found, mergeNumbers, onChoose) {
  const { names, families, familyOfName } = model.report;
  const labels = mergeNumbers ? families : names;
  /** @param {number} name */
  const groupOf = (name) => (mergeNumbers ? familyOfName[name] : name);

  const bytes = new Float64Array(labels.length);
  const counts = new Uint32Array(labels.length);
  const kinds = new Uint8Array(labels.length);
  let groups = 0;
  for (let allocation = 0; allocation < model.count; allocation++) {
    if (found && !found.has(allocation)) continue;
    const group = groupOf(model.name[allocation]);
    if (counts[group]++ === 0) groups++;
    bytes[group] += model.size[allocation];
    kinds[group] = model.kind[allocation];
  }

  const listed = largest(bytes);
  const buttons = listed.map((group) => {
    const toggle = () => {
      const chosen = item.ariaPressed !== "true";
      for (const other of buttons) other.ariaPressed = String(chosen && other === item);
      /** @param {number} name */
      const inGroup = (name) => groupOf(name) === group && found?.names[name] !== 0;
      onChoose(chosen ? new Matches(model, inGroup) : null);
    };
    const item = button(
      toggle,
      element("span", labels[group]),
      element("small", counts[group] > 1 ? `${format.count(counts[group])} ×` : ""),
      element("b", format.bytes(bytes[group])),
      tinted(bar(bytes[group] / bytes[listed[0]]), kinds[group]),
    );
    item.title = labels[group];
    item.ariaPressed = "false";
    return item;
  });

  const list = byId("consumers");
  list.replaceChildren(...buttons.map((item) => element("li", item)));
  if (groups > listed.length) {
    list.append(
      element("li", element("small", `and ${format.count(groups - listed.length)} more`)),
    );
  }
  list.scrollTop = 0;
}

/**
 * The indices of the largest sizes, largest first, without sorting a million of them.
 * @param {Float64Array} sizes
 */
function largest(sizes) {
  /** @type {number[]} */
  const kept = [];
  for (let index = 0; index < sizes.length; index++) {
    const size = sizes[index];
    if (size <= (kept.length === LISTED ? sizes[kept[LISTED - 1]] : 0)) continue;
    const rank = partitionPoint(0, kept.length, (at) => sizes[kept[at]] >= size);
    kept.splice(rank, 0, index);
    if (kept.length > LISTED) kept.pop();
  }
  return kept;
}
