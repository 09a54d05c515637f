// The figures around the map: the heading, totals, heaps, legend and pools.

import { bar, button, byId, classed, element, showText, tinted } from "#dom";
import { Figures } from "#figures";
import { bytes, count, counted, percent } from "#format";
import { rove } from "#roving";

/** @import { Model } from "#model" */
/** @import { Heap, Pool, Report } from "./report.js" */

/**
 * Shows what is the same at every moment.
 * @param {Report} report
 */
export function showHeading(report) {
  document.title = `${report.title} · GPU memory`;
  document.body.className = report.history ? "trace" : "dump";
  byId("title").textContent = report.title;
  byId("source").textContent = report.source;
  showText("caveat", report.caveat && `Warning: ${report.caveat}.`);
  showText("failure", report.failure?.text);
  byId("heaps-section").hidden = report.heaps.length === 0;
  byId("kinds").append(...legend(report));
}

/**
 * @param {Model} model
 * @param {(pool: Pool) => void} onChoosePool
 */
export function showOverview(model, onChoosePool) {
  const { report, pools } = model;
  byId("totals").replaceChildren(...totals(Figures.sum(pools), report));
  byId("heaps").replaceChildren(...report.heaps.map((heap) => heapRow(model, heap)));
  const links = pools.map(({ pool }) => button(() => onChoosePool(pool), pool.label));
  rove(links);
  const rows = document.createDocumentFragment();
  for (const [index, { figures }] of pools.entries()) rows.append(poolRow(links[index], figures));
  byId("pools").replaceChildren(rows);
}

/**
 * @param {Figures} total
 * @param {Report} report
 */
function totals(total, { history }) {
  const { trim, defragment } = total.released;
  const tiles = [
    [
      history ? "Live" : "Allocated",
      bytes(total.allocated),
      counted(total.allocations, "allocation"),
    ],
    ["Held in blocks", bytes(total.held), counted(total.blocks, "block")],
    ["Free in blocks", bytes(total.free), counted(total.gaps, "range")],
    ["Fragmented", percent(total.fragmentation), `largest range ${bytes(total.largestGap)}`],
  ];
  // A trace does not say what the program's own allocator could release.
  if (!history) {
    const estimate = `${counted(defragment.blocks, "more block")}, estimated`;
    tiles.push(["Trimming frees", bytes(trim.bytes), counted(trim.blocks, "empty block")]);
    tiles.push(["Defragmenting frees", bytes(defragment.bytes), estimate]);
  }
  return tiles.map(([term, figure, note]) =>
    element(
      "div",
      element("dt", term),
      element("dd", element("b", figure), element("small", note)),
    ),
  );
}

/**
 * @param {Model} model
 * @param {Heap} heap
 */
function heapRow({ report: { failure }, pools }, heap) {
  const { held, allocated } = Figures.sum(pools.filter(({ pool }) => pool.heap === heap.index));
  const { budget } = heap;
  const usage = heap.usage ?? held;
  const refused = failure?.heap === heap.index ? (failure.size ?? 0) : 0;

  const whole = Math.max(heap.size, usage + refused, budget ?? 0, held, 1);
  const meter = element(
    "div",
    bar(refused && (usage + refused) / whole, "refused"),
    bar(usage / whole, "foreign"),
    bar(held / whole, "reserved"),
    bar(allocated / whole, "allocated"),
    budget === null ? "" : bar(budget / whole, "budget"),
  );

  const over = budget !== null && usage > budget;
  let standing = `${percent(usage, heap.size)} of the heap`;
  if (over) standing = `${bytes(usage - budget)} over ${bytes(budget)} budget`;
  else if (budget !== null) standing = `${percent(usage, budget)} of ${bytes(budget)} budget`;
  if (refused) standing = `${bytes(refused)} refused at ${standing}`;
  const row = element(
    "div",
    element(
      "div",
      element("b", `Heap ${heap.index}`),
      ` ${bytes(heap.size)}`,
      element("small", heap.flags || "system memory"),
    ),
    classed(meter, "meter"),
    element(
      "div",
      element("b", standing),
      element("small", `${bytes(usage)} used, ${bytes(allocated)} allocated`),
    ),
  );
  return classed(row, over || refused ? "heap over" : "heap");
}

/** @param {Report} report */
function legend({ kinds, roles }) {
  const present = [...kinds.keys()].filter((kind) => roles.some((role) => role.kind === kind));
  return [...present, null].map((kind) =>
    element("li", tinted(element("i"), kind), kind === null ? "free" : kinds[kind]),
  );
}

/**
 * @param {HTMLElement} link
 * @param {Figures} figures
 */
function poolRow(link, figures) {
  const cells = [
    link,
    count(figures.blocks),
    count(figures.allocations),
    bytes(figures.allocated),
    bytes(figures.free),
    bytes(figures.largestGap),
    percent(figures.fragmentation),
  ];
  const released = Object.values(figures.released).map((blocks) =>
    classed(element("td", bytes(blocks.bytes)), "dump-only"),
  );
  return element("tr", ...cells.map((cell) => element("td", cell)), ...released);
}
