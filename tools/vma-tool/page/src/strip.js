// A strip is one row of the map: a block, or a pool's dedicated allocations laid end to end.

/** @import { Pool } from "./report.js" */

/** The fewest bytes that a strip can be zoomed to. */
const NARROWEST_VIEW = 16;

/** The share of the view that a range fills when the strip zooms to it. */
const FRAMED_SHARE = 0.2;

export class Strip {
  /**
   * @param {Pool} pool
   * @param {Pool["blocks"][number] | null} block Null for dedicated allocations.
   * @param {{ first: number, end: number, size: number, allocated: number }} contents
   */
  constructor(pool, block, { first, end, size, allocated }) {
    this.pool = pool;
    this.block = block;
    this.label = block ? `Block ${block.id}` : "Dedicated";
    /** The strip holds the allocations from `first` up to, but without, `end`. */
    this.first = first;
    this.end = end;
    this.size = size;
    this.allocated = allocated;
    /** The bytes in view are the `viewSize` from `viewStart`. */
    this.viewStart = 0;
    this.viewSize = size;
  }

  get zoomed() {
    return this.viewSize < this.size;
  }

  /** @param {number} fraction How far across the view, from 0 to 1. */
  offsetAt(fraction) {
    return this.viewStart + fraction * this.viewSize;
  }

  /** @param {number} offset */
  fractionAt(offset) {
    return (offset - this.viewStart) / this.viewSize;
  }

  /**
   * Magnifies the view, keeping the byte at `fraction` in its place.
   * @param {number} factor
   * @param {number} fraction
   */
  zoom(factor, fraction) {
    this.#show(this.offsetAt(fraction), fraction, this.viewSize / factor);
  }

  /** @param {number} fraction How much of the view's width to move by. */
  pan(fraction) {
    this.#show(this.offsetAt(fraction), 0, this.viewSize);
  }

  /**
   * Centres the view on a range, with its neighbours around it.
   * @param {{ offset: number, size: number }} range
   */
  frame({ offset, size }) {
    this.#show(offset + size / 2, 0.5, size / FRAMED_SHARE);
  }

  /**
   * Pans to a range if it is out of view.
   * @param {{ offset: number, size: number }} range
   */
  reveal({ offset, size }) {
    if (this.fractionAt(offset) < 0 || this.fractionAt(offset + size) > 1) {
      this.#show(offset + size / 2, 0.5, this.viewSize);
    }
  }

  reset() {
    this.#show(0, 0, this.size);
  }

  /**
   * Shows `size` bytes with `offset` at `fraction`, as nearly as the strip's ends allow.
   * @param {number} offset
   * @param {number} fraction
   * @param {number} size
   */
  #show(offset, fraction, size) {
    this.viewSize = Math.min(Math.max(size, NARROWEST_VIEW), this.size);
    const start = offset - fraction * this.viewSize;
    this.viewStart = Math.max(0, Math.min(start, this.size - this.viewSize));
  }
}
