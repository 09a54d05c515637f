// The scrolling map: lays out pools and strips, draws those in view, and finds what is at a point.

import { caption, heading } from "#captions";
import { byId, element, typedById } from "#dom";
import { partitionPoint } from "#model";
import { paintStrip, readTheme } from "#painter";

/** @import { Model, Range } from "#model" */
/** @import { Matches } from "#search" */
/** @import { Strip } from "#strip" */
/** @import { Pool } from "./report.js" */

/**
 * A strip's place, from the map's top. Above it is its caption and, for a pool's first strip, the
 * pool's heading.
 * @typedef {{ strip: Strip, top: number, opensPool: boolean }} Row
 */

// In CSS pixels. On a narrow map, a caption takes two lines.
const HEADING_HEIGHT = 28;
const CAPTION_LINE = 17;
const STRIP_HEIGHT = 22;
const ROW_GAP = 8;
const MARGIN = 2;
const NARROW_WIDTH = 640;

/**
 * The orders for a pool's blocks. The greatest figure comes first.
 * @type {Record<string, (strip: Strip) => number>}
 */
export const ORDERS = {
  "In order": () => 0,
  "Most free": ({ figures }) => figures.free,
  "Largest free range": ({ figures }) => figures.largestGap,
  "Most fragmented": ({ figures }) => figures.fragmentation,
  "Largest block": ({ size }) => size,
  Emptiest: ({ figures, size }) => figures.free / (size || 1),
};

/** How far from the pointer an allocation thinner than a pixel is still found, in CSS pixels. */
const REACH = 2;

export class BlockMap {
  /** @type {Range | null} */
  hovered = null;
  /** @type {Range | null} */
  selected = null;
  /** @type {Matches | null} */
  matches = null;
  /** @type {Row[]} */
  rows = [];

  scroller = byId("map");
  canvas = typedById("canvas", HTMLCanvasElement);
  #context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
  /**
   * The strips of the last frame, so that hovering and scrolling repaint none of them.
   * @type {Map<Strip, { view: string, image: OffscreenCanvas }>}
   */
  #painted = new Map();
  #frameRequested = false;
  #order = ORDERS["In order"];
  #captionHeight = CAPTION_LINE;
  #onSelect;

  /**
   * @param {Model} model After it is replaced, `filter` must be called.
   * @param {() => void} onSelect
   */
  constructor(model, onSelect) {
    this.model = model;
    this.#onSelect = onSelect;
    this.theme = readTheme(model);
    this.scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.#layOut()).observe(this.scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.theme = readTheme(model);
      this.#layOut();
    });
  }

  /**
   * Shows only the strips with a match, or all of them.
   * @param {Matches | null} matches
   */
  filter(matches) {
    this.matches = matches;
    this.hovered = null;
    this.#layOut();
  }

  /** @param {string} order A key of `ORDERS`. */
  sort(order) {
    this.#order = ORDERS[order];
    this.#layOut();
    this.scroller.scrollTop = 0;
  }

  /** @param {Range | null} range */
  select(range) {
    this.selected = range;
    this.#onSelect();
    this.redraw();
  }

  #layOut() {
    const isNarrow = this.scroller.offsetWidth < NARROW_WIDTH;
    this.scroller.classList.toggle("narrow", isNarrow);
    this.#captionHeight = CAPTION_LINE * (isNarrow ? 2 : 1);
    this.rows = [];
    let top = 0;
    for (const { strips } of this.model.pools) {
      const shown = strips.filter((strip) => this.matches?.strips.has(strip) ?? true);
      for (const strip of shown.sort((a, b) => this.#order(b) - this.#order(a))) {
        const opensPool = strip === shown[0];
        top += this.#captionHeight + (opensPool ? HEADING_HEIGHT : 0);
        this.rows.push({ strip, top, opensPool });
        top += STRIP_HEIGHT + ROW_GAP;
      }
    }
    byId("map-extent").style.height = `${top}px`;
    this.#painted.clear();
    this.redraw();
  }

  get stripWidth() {
    return Math.max(1, this.scroller.clientWidth - 2 * MARGIN);
  }

  /** The room above a strip for its caption and a heading. */
  get #headroom() {
    return HEADING_HEIGHT + this.#captionHeight;
  }

  /** The rows with any part in view. */
  get visibleRows() {
    const { scrollTop, clientHeight } = this.scroller;
    const end = this.#rowReaching(scrollTop + clientHeight + this.#headroom) + 1;
    return this.rows.slice(this.#rowReaching(scrollTop), end);
  }

  /**
   * The strip under the pointer, and how far across it the pointer is.
   * @param {MouseEvent} event
   */
  placeAt({ clientX, clientY }) {
    const bounds = this.canvas.getBoundingClientRect();
    const y = clientY - bounds.top + this.scroller.scrollTop;
    const row = this.rows.at(this.#rowReaching(y));
    const fraction = (clientX - bounds.left - MARGIN) / this.stripWidth;
    const inside = row && y >= row.top && fraction >= 0 && fraction < 1;
    return inside ? { strip: row.strip, fraction } : null;
  }

  /**
   * The range under the pointer. A match nearby, or a sliver in free space, wins over what is
   * exactly there, since nobody can point at less than a pixel.
   * @param {MouseEvent} event
   */
  rangeAt(event) {
    const place = this.placeAt(event);
    if (!place) return null;
    const { model, matches } = this;
    const { strip } = place;
    const offset = strip.offsetAt(place.fraction);
    const exact = model.rangeAt(strip, offset);
    if (exact.allocation !== null && (!matches || matches.has(exact.allocation))) return exact;

    const reach = (REACH * strip.viewSize) / this.stripWidth;
    let near = model.firstAfter(strip, offset - reach);
    for (; near < strip.end && model.offset[near] < offset + reach; near++) {
      if (model.size[near] < reach && (!matches || matches.has(near))) return model.rangeOf(near);
    }
    return exact;
  }

  /**
   * Scrolls the map and the window as little as brings a strip into view.
   * @param {Strip} strip
   */
  scrollToStrip(strip) {
    const row = this.rows.find((candidate) => candidate.strip === strip);
    if (!row) return;
    const { scrollTop, clientHeight } = this.scroller;
    const least = row.top + STRIP_HEIGHT + ROW_GAP - clientHeight;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, least), row.top - this.#headroom);
    this.scroller.scrollIntoView({ block: "nearest" });
  }

  /** @param {Pool} pool */
  scrollToPool(pool) {
    const row = this.rows.find(({ strip }) => strip.pool === pool);
    if (row) this.scroller.scrollTop = row.top - this.#headroom;
    this.scroller.scrollIntoView({ block: "nearest" });
  }

  /** Draws once before the next frame, however often it is called. */
  redraw() {
    if (this.#frameRequested) return;
    this.#frameRequested = true;
    requestAnimationFrame(() => {
      this.#frameRequested = false;
      this.#draw();
    });
  }

  /**
   * The index of the first row whose strip ends below `y`.
   * @param {number} y
   */
  #rowReaching(y) {
    return partitionPoint(0, this.rows.length, (at) => this.rows[at].top + STRIP_HEIGHT <= y);
  }

  #draw() {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    this.canvas.width = Math.round(clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(clientHeight * devicePixelRatio);
    this.canvas.style.width = `${clientWidth}px`;
    this.canvas.style.height = `${clientHeight}px`;
    this.#context.scale(devicePixelRatio, devicePixelRatio);

    const previous = this.#painted;
    this.#painted = new Map();
    const words = [];
    for (const { strip, top, opensPool } of this.visibleRows) {
      if (opensPool) words.push(placed(heading(strip.pool), top - this.#headroom, HEADING_HEIGHT));
      words.push(placed(caption(strip), top - this.#captionHeight, this.#captionHeight));
      if (strip.size === 0) continue;
      const y = top - scrollTop;
      this.#drawStrip(strip, y, previous.get(strip));
      if (strip.zoomed) this.#drawViewMarker(strip, y);
      if (this.hovered?.strip === strip) this.#drawOutline(this.hovered, y, 1);
      if (this.selected?.strip === strip) this.#drawOutline(this.selected, y, 2);
    }
    if (this.rows.length === 0) {
      words.push(element("small", this.matches ? "Nothing matches." : "There are no blocks."));
    }
    byId("captions").replaceChildren(...words);
  }

  /**
   * @param {Strip} strip
   * @param {number} y
   * @param {{ view: string, image: OffscreenCanvas }} [previous]
   */
  #drawStrip(strip, y, previous) {
    /** @param {number} length */
    const pixels = (length) => Math.round(length * devicePixelRatio);
    const [width, height] = [Math.max(1, pixels(this.stripWidth)), pixels(STRIP_HEIGHT)];
    const view = `${strip.viewStart} ${strip.viewSize} ${width} ${height}`;
    const look = { width, height, theme: this.theme, matches: this.matches };
    const image = previous?.view === view ? previous.image : paintStrip(this.model, strip, look);
    this.#painted.set(strip, { view, image });

    const context = this.#context;
    context.save();
    context.beginPath();
    context.roundRect(MARGIN, y, this.stripWidth, STRIP_HEIGHT, 4);
    context.clip();
    context.resetTransform();
    context.drawImage(image, pixels(MARGIN), pixels(y));
    context.restore();
  }

  /**
   * Shows, as a scroll bar would, which part of a zoomed strip is in view.
   * @param {Strip} strip
   * @param {number} y
   */
  #drawViewMarker(strip, y) {
    const length = Math.max(6, (this.stripWidth * strip.viewSize) / strip.size);
    const travelled = strip.viewStart / (strip.size - strip.viewSize);
    const x = MARGIN + travelled * (this.stripWidth - length);
    this.#context.fillStyle = this.theme.free;
    this.#context.fillRect(MARGIN, y + STRIP_HEIGHT + 2, this.stripWidth, 3);
    this.#context.fillStyle = this.theme.accent;
    this.#context.fillRect(x, y + STRIP_HEIGHT + 2, length, 3);
  }

  /**
   * @param {Range} range
   * @param {number} y
   * @param {number} lineWidth
   */
  #drawOutline({ strip, offset, size }, y, lineWidth) {
    const left = Math.max(strip.fractionAt(offset), 0) * this.stripWidth;
    const right = Math.min(strip.fractionAt(offset + size), 1) * this.stripWidth;
    if (left > right) return;
    this.#context.strokeStyle = this.theme.text;
    this.#context.lineWidth = lineWidth;
    this.#context.strokeRect(MARGIN + left - 0.5, y - 0.5, right - left + 1, STRIP_HEIGHT + 1);
  }
}

/**
 * @param {HTMLElement} words
 * @param {number} top
 * @param {number} height
 */
function placed(words, top, height) {
  Object.assign(words.style, { top: `${top}px`, height: `${height}px` });
  return words;
}
