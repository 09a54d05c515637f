// A strip is one row of the map: a block, or a pool's dedicated allocations laid end to end.

/** @import { Figures } from "#figures" */
/** @import { Pool, Release } from "./report.js" */

/** The fewest bytes that a strip can be zoomed to. */
const NARROWEST_VIEW = 16;

/** The share of the view that a range fills when the strip zooms to it. */
const FRAMED_SHARE = 0.2;

const RELEASE_TAGS = { trim: "trimming frees it", defragment: "defragmenting empties it" };

export class Strip {
  /**
   * @param {Pool} pool
   * @param {{ id: number, mapped: boolean, release: Release } | null} block Null for dedicated
   *   allocations.
   * @param {number} first
   * @param {Figures} figures
   */
  constructor(pool, block, first, figures) {
    this.pool = pool;
    this.block = block;
    this.figures = figures;
    /** The strip holds the allocations from `first` up to, but without, `end`. */
    this.first = first;
    this.end = first + figures.allocations;
    this.size = figures.held;
    /** The bytes in view are the `viewSize` from `viewStart`. */
    this.viewStart = 0;
    this.viewSize = this.size;
  }

  get label() {
    if (this.block) return `Block ${this.block.id}`;
    return this.first < this.end ? "Dedicated" : "No blocks";
  }

  /** Words that are shown after the label. */
  get tags() {
    const { mapped, release } = this.block ?? {};
    return [...(mapped ? ["mapped"] : []), ...(release ? [RELEASE_TAGS[release]] : [])];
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
