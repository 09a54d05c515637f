// How full and how fragmented a strip is, or several together.

/** @import { Release } from "./report.js" */

export class Figures {
  blocks = 0;
  held = 0;
  allocations = 0;
  allocated = 0;
  gaps = 0;
  largestGap = 0;
  /** The bytes in the largest free range of each block. */
  largestGaps = 0;
  /** @type {Record<NonNullable<Release>, { blocks: number, bytes: number }>} */
  released = { trim: { blocks: 0, bytes: 0 }, defragment: { blocks: 0, bytes: 0 } };

  /** @param {{ figures: Figures }[]} parts */
  static sum(parts) {
    const sum = new Figures();
    for (const { figures } of parts) {
      sum.blocks += figures.blocks;
      sum.held += figures.held;
      sum.allocations += figures.allocations;
      sum.allocated += figures.allocated;
      sum.gaps += figures.gaps;
      sum.largestGap = Math.max(sum.largestGap, figures.largestGap);
      sum.largestGaps += figures.largestGaps;
      for (const means of /** @type {const} */ (["trim", "defragment"])) {
        sum.released[means].blocks += figures.released[means].blocks;
        sum.released[means].bytes += figures.released[means].bytes;
      }
    }
    return sum;
  }

  get free() {
    return this.held - this.allocated;
  }

  /** The share of free bytes outside the largest free range of their block. */
  get fragmentation() {
    return this.free === 0 ? 0 : 1 - this.largestGaps / this.free;
  }

  /**
   * Counts a free range of the one block that these figures describe.
   * @param {number} size
   */
  addGap(size) {
    if (size <= 0) return;
    this.gaps++;
    this.largestGaps = this.largestGap = Math.max(this.largestGap, size);
  }
}
