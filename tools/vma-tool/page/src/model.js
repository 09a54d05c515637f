// The report's allocations as arrays, and what lies where in them.

import { Strip } from "#strip";

/** @import { Pool, Report } from "./report.js" */

/**
 * An allocation, by its index, or a free range.
 * @typedef {{ strip: Strip, allocation: number | null, offset: number, size: number }} Range
 */

export class Model {
  /** @param {Report} report */
  constructor(report) {
    const { size, name, role } = report.allocations;
    this.report = report;
    this.count = size.length;
    this.size = new Float64Array(size);
    this.name = new Uint32Array(name);
    this.kind = new Uint8Array(role.map((index) => report.roles[index].kind));
    /** Within the allocation's strip. */
    this.offset = new Float64Array(this.count);
    /** @type {Strip[]} */
    this.strips = [];
    for (const pool of report.pools) {
      for (const block of pool.blocks) this.#addStrip(pool, block);
      if (pool.dedicated > 0) this.#addStrip(pool, null);
    }
  }

  /**
   * @param {Pool} pool
   * @param {Strip["block"]} block
   */
  #addStrip(pool, block) {
    const first = this.strips.at(-1)?.end ?? 0;
    const end = first + (block?.count ?? pool.dedicated);
    let offset = 0;
    let allocated = 0;
    for (let index = first; index < end; index++) {
      offset += this.report.allocations.gap[index];
      this.offset[index] = offset;
      offset += this.size[index];
      allocated += this.size[index];
    }
    const size = block?.size ?? allocated;
    this.strips.push(new Strip(pool, block, { first, end, size, allocated }));
  }

  /** @param {number} allocation */
  endOf(allocation) {
    return this.offset[allocation] + this.size[allocation];
  }

  /**
   * The strip's first allocation that ends after `offset`, or `strip.end`.
   * @param {Strip} strip
   * @param {number} offset
   */
  firstAfter(strip, offset) {
    return partitionPoint(strip.first, strip.end, (index) => this.endOf(index) <= offset);
  }

  /**
   * @param {Strip} strip
   * @param {number} offset
   * @returns {Range}
   */
  rangeAt(strip, offset) {
    const next = this.firstAfter(strip, offset);
    const gapEnd = next < strip.end ? this.offset[next] : strip.size;
    if (next < strip.end && gapEnd <= offset) return this.rangeOf(next);
    const gapStart = next > strip.first ? this.endOf(next - 1) : 0;
    return { strip, allocation: null, offset: gapStart, size: gapEnd - gapStart };
  }

  /**
   * @param {number} allocation
   * @returns {Range}
   */
  rangeOf(allocation) {
    const { strips } = this;
    const strip = strips[partitionPoint(0, strips.length, (at) => strips[at].end <= allocation)];
    return { strip, allocation, offset: this.offset[allocation], size: this.size[allocation] };
  }

  /** @param {number} allocation */
  nameOf(allocation) {
    return this.report.names[this.name[allocation]];
  }
}

/**
 * The first index in `low..high` that is not `before` the place sought, or `high`.
 * @param {number} low
 * @param {number} high
 * @param {(index: number) => boolean} before
 */
export function partitionPoint(low, high, before) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (before(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
