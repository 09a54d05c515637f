// The words on the map: a heading for each pool, and a line of figures above each strip.

import { classed, element } from "#dom";
import { bytes, count, counted, percent } from "#format";

/** @import { Strip } from "#strip" */
/** @import { Pool } from "./report.js" */

/** @param {Pool} pool */
export function heading({ label, memory }) {
  const row = element("div", element("b", label), " ", element("small", memory));
  return classed(row, "pool-heading");
}

/** @param {Strip} strip */
export function caption(strip) {
  const { figures, block } = strip;
  const identity = element("span", element("b", strip.label), " ");
  if (strip.size > 0) identity.append(element("small", bytes(strip.size)));
  for (const tag of strip.tags) identity.append(" ", classed(element("small", tag), "tag"));
  if (strip.zoomed) {
    const zoom = strip.size / strip.viewSize;
    const rounded = zoom < 10 ? zoom.toFixed(1) : count(Math.round(zoom));
    identity.append(" ", classed(element("small", `×${rounded}`), "zoom"));
  }

  let summary = counted(figures.allocations, "allocation");
  if (block && figures.allocations === 0) summary = "empty";
  else if (block && figures.free === 0) summary = "full";
  else if (block) {
    const fragmented = `${percent(figures.fragmentation)} fragmented`;
    summary = `${bytes(figures.free)} free, largest ${bytes(figures.largestGap)}, ${fragmented}`;
  }
  const row = element("div", identity, " ", element("small", summary));
  return classed(row, block?.release ? "caption released" : "caption");
}
