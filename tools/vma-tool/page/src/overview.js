// The parts of the page that never change: the heading, totals, heaps, legend and pools.

import { bar, button, byId, element, tinted } from "#dom";
import { bytes, count, counted, percent } from "#format";

/** @import { Figures, Heap, Pool, Report } from "./report.js" */

/**
 * @param {Report} report
 * @param {(pool: Pool) => void} onChoosePool
 */
export function showOverview(report, onChoosePool) {
  document.title = `${report.title} · GPU memory`;
  byId("title").textContent = report.title;
  byId("source").textContent = report.source;
  byId("caveat").hidden = report.caveat === null;
  byId("caveat").textContent = `Warning: ${report.caveat}.`;
  byId("totals").append(...totals(report.total));
  byId("heaps-section").hidden = report.heaps.length === 0;
  byId("heaps").append(...report.heaps.map(heapRow));
  byId("kinds").append(...legend(report));
  for (const pool of report.pools) byId("pools").append(poolRow(pool, onChoosePool));
}

/** @param {Figures} total */
function totals(total) {
  const { allocations, blocks, freeRanges, trimmable, defragmentable } = total;
  return [
    ["Allocated", bytes(allocations.bytes), counted(allocations.count, "allocation")],
    ["Held in blocks", bytes(blocks.bytes), counted(blocks.count, "block")],
    ["Free in blocks", bytes(freeRanges.bytes), counted(freeRanges.count, "range")],
    ["Fragmented", percent(total.fragmentation), `largest range ${bytes(total.largestFreeRange)}`],
    ["Trimming frees", bytes(trimmable.bytes), counted(trimmable.count, "empty block")],
    [
      "Defragmenting frees",
      bytes(defragmentable.bytes),
      `${counted(defragmentable.count, "more block")}, estimated`,
    ],
  ].map(([term, figure, note]) =>
    element(
      "div",
      element("dt", term),
      element("dd", element("b", figure), element("small", note)),
    ),
  );
}

/** @param {Heap} heap */
function heapRow({ index, flags, size, budget, usage, figures }) {
  const { allocations, blocks } = figures;
  const whole = Math.max(size, usage, budget, blocks.bytes, 1);
  const meter = element(
    "div",
    bar(usage / whole, "foreign"),
    bar(blocks.bytes / whole, "reserved"),
    bar(allocations.bytes / whole, "allocated"),
    bar(budget / whole, "budget"),
  );
  meter.className = "meter";

  const over = usage > budget;
  const standing = over ? `${bytes(usage - budget)} over` : `${percent(usage, budget)} of`;
  const row = element(
    "div",
    element(
      "div",
      element("b", `Heap ${index}`),
      ` ${bytes(size)}`,
      element("small", flags || "system memory"),
    ),
    meter,
    element(
      "div",
      element("b", `${standing} ${bytes(budget)} budget`),
      element("small", `${bytes(usage)} used, ${bytes(allocations.bytes)} allocated`),
    ),
  );
  row.className = over ? "heap over" : "heap";
  return row;
}

/** @param {Report} report */
function legend({ kinds, roles }) {
  const present = [...kinds.keys()].filter((kind) => roles.some((role) => role.kind === kind));
  return [...present, null].map((kind) =>
    element("li", tinted(element("i"), kind), kind === null ? "free" : kinds[kind]),
  );
}

/**
 * @param {Pool} pool
 * @param {(pool: Pool) => void} onChoose
 */
function poolRow(pool, onChoose) {
  const { figures } = pool;
  const cells = [
    button(() => onChoose(pool), pool.label),
    count(figures.blocks.count),
    count(figures.allocations.count),
    bytes(figures.allocations.bytes),
    bytes(figures.freeRanges.bytes),
    bytes(figures.largestFreeRange),
    percent(figures.fragmentation),
    bytes(figures.trimmable.bytes),
    bytes(figures.defragmentable.bytes),
  ];
  return element("tr", ...cells.map((cell) => element("td", cell)));
}
