// The allocations of a dump, or of one moment of a trace, as arrays, and what lies where in them.

import { Figures } from "#figures";
import { Strip } from "#strip";

/** @import { Names } from "#names" */
/** @import { Lives, Pool, Report } from "./report.js" */

/**
 * An allocation, by its index, or a free range.
 * @typedef {{ strip: Strip, allocation: number | null, offset: number, size: number }} Range
 */

export class Model {
  count = 0;
  /** @type {Strip[]} */
  strips = [];
  /** @type {{ pool: Pool, strips: Strip[], figures: Figures }[]} */
  pools = [];

  /**
   * @param {Report} report
   * @param {{ exact: Names, merged: Names }} names
   * @param {number} [moment] An index into the moments of the report's history.
   */
  constructor(report, names, moment = 0) {
    this.names = names;
    this.report = report;
    this.moment = moment;
    const { history, allocations, blocks } = report;
    let capacity = 0;
    for (let entry = 0; entry < allocations.size.length; entry++) {
      if (this.#exists(history?.allocationLives, entry)) capacity++;
    }
    /** Each allocation's index in the report's columns. */
    this.entry = new Uint32Array(capacity);
    /**
     * The part of its strip that each allocation has to itself. Where resources alias, the bytes
     * that they share belong to the first, so that these parts lie apart and their sizes add up.
     */
    this.offset = new Float64Array(capacity);
    this.size = new Float64Array(capacity);
    this.name = new Uint32Array(capacity);
    this.kind = new Uint8Array(capacity);

    let block = 0;
    let entry = 0;
    for (const pool of report.pools) {
      const firstStrip = this.strips.length;
      const dedicated = [];
      for (const end = block + pool.blocks; block < end; entry += blocks.allocations[block++]) {
        if (!this.#exists(history?.blockLives, block)) continue;
        const entries = this.#existingEntries(entry, blocks.allocations[block]);
        const isFilled =
          entries.length === 1 && allocations.size[entries[0]] === blocks.size[block];
        if (blocks.dedicated[block] && isFilled) dedicated.push(entries[0]);
        else this.#addBlock(pool, block, entries);
      }
      const isEmpty = this.strips.length === firstStrip && dedicated.length === 0;
      if (isEmpty && history) continue;
      // A pool without blocks has an empty strip, so that it can be found on the map.
      if (isEmpty || dedicated.length > 0) this.#addDedicated(pool, dedicated);
      const strips = this.strips.slice(firstStrip);
      this.pools.push({ pool, strips, figures: Figures.sum(strips) });
    }
  }

  /**
   * The same trace at a moment.
   * @param {number} moment
   * @returns {Model}
   */
  at(moment) {
    return moment === this.moment ? this : new Model(this.report, this.names, moment);
  }

  /**
   * @param {Lives | undefined} lives
   * @param {number} index
   */
  #exists(lives, index) {
    return !lives || (lives.first[index] <= this.moment && this.moment < lives.end[index]);
  }

  /**
   * @param {number} first
   * @param {number} count
   */
  #existingEntries(first, count) {
    const entries = [];
    for (let entry = first; entry < first + count; entry++) {
      if (this.#exists(this.report.history?.allocationLives, entry)) entries.push(entry);
    }
    return entries;
  }

  /**
   * @param {Pool} pool
   * @param {number} block
   * @param {number[]} entries
   */
  #addBlock(pool, block, entries) {
    const { allocations, blocks } = this.report;
    const [size, release] = [blocks.size[block], blocks.release[block]];
    const figures = Object.assign(new Figures(), { blocks: 1, held: size });
    if (release) figures.released[release] = { blocks: 1, bytes: size };
    const first = this.count;
    let reach = 0;
    for (const entry of entries) {
      const offset = Math.max(allocations.offset[entry], reach);
      figures.addGap(offset - reach);
      reach = Math.max(allocations.offset[entry] + allocations.size[entry], reach);
      this.#addAllocation(entry, offset, reach - offset, figures);
    }
    figures.addGap(size - reach);
    const facts = { id: blocks.id[block], mapped: blocks.mapped[block], release };
    this.strips.push(new Strip(pool, facts, first, figures));
  }

  /**
   * @param {Pool} pool
   * @param {number[]} entries
   */
  #addDedicated(pool, entries) {
    const { size } = this.report.allocations;
    const [first, figures] = [this.count, new Figures()];
    for (const entry of entries.sort((a, b) => size[b] - size[a])) {
      this.#addAllocation(entry, figures.allocated, size[entry], figures);
    }
    Object.assign(figures, { blocks: entries.length, held: figures.allocated });
    this.strips.push(new Strip(pool, null, first, figures));
  }

  /**
   * @param {number} entry
   * @param {number} offset
   * @param {number} size
   * @param {Figures} figures
   */
  #addAllocation(entry, offset, size, figures) {
    const { allocations, roles } = this.report;
    const allocation = this.count++;
    this.entry[allocation] = entry;
    this.offset[allocation] = offset;
    this.size[allocation] = size;
    this.name[allocation] = allocations.name[entry];
    this.kind[allocation] = roles[allocations.role[entry]].kind;
    figures.allocations++;
    figures.allocated += size;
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
    return this.names.exact.spell(this.name[allocation]);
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
