// The scrolling map: lays out pools and strips, draws those in view, and finds what is at a point.

import { byId, typedById } from "#dom";
import * as format from "#format";
import { partitionPoint } from "#model";
import { fitted, paintStrip, readTheme } from "#painter";

/** @import { Model, Range } from "#model" */
/** @import { Matches } from "#search" */
/** @import { Strip } from "#strip" */
/** @import { Pool } from "./report.js" */

/**
 * A strip's place, from the map's top. A pool's heading is above its first strip.
 * @typedef {{ strip: Strip, top: number, opensPool: boolean }} Row
 */

// In CSS pixels.
const HEADING_HEIGHT = 30;
const STRIP_HEIGHT = 30;
const ROW_HEIGHT = 38;
const LABEL_WIDTH = 132;
const RIGHT_MARGIN = 4;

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

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.theme = readTheme(model);
    this.filter(null);
    // Set once, so that the page does not jump as a search hides rows.
    this.scroller.style.maxHeight = byId("map-extent").style.height;
    this.scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(this.scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.theme = readTheme(model);
      this.#painted.clear();
      this.redraw();
    });
  }

  /**
   * Shows only the strips with a match, or all of them.
   * @param {Matches | null} matches
   */
  filter(matches) {
    this.matches = matches;
    this.rows = [];
    let top = 0;
    for (const strip of this.model.strips) {
      if (matches && matches.firstIn(strip.first, strip.end) === null) continue;
      const opensPool = strip.pool !== this.rows.at(-1)?.strip.pool;
      if (opensPool) top += HEADING_HEIGHT;
      this.rows.push({ strip, top, opensPool });
      top += ROW_HEIGHT;
    }
    byId("map-extent").style.height = `${top}px`;
    this.#painted.clear();
    this.redraw();
  }

  get stripWidth() {
    return Math.max(1, this.scroller.clientWidth - LABEL_WIDTH - RIGHT_MARGIN);
  }

  /** The rows with any part in view. */
  get visibleRows() {
    const { scrollTop, clientHeight } = this.scroller;
    const end = this.#rowReaching(scrollTop + clientHeight + HEADING_HEIGHT) + 1;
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
    const fraction = (clientX - bounds.left - LABEL_WIDTH) / this.stripWidth;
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
   * Scrolls as little as brings a strip into view.
   * @param {Strip} strip
   */
  scrollToStrip(strip) {
    const row = this.rows.find((candidate) => candidate.strip === strip);
    if (!row) return;
    const { scrollTop, clientHeight } = this.scroller;
    const least = row.top + ROW_HEIGHT - clientHeight;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, least), row.top - HEADING_HEIGHT);
  }

  /** @param {Pool} pool */
  scrollToPool(pool) {
    const row = this.rows.find(({ strip }) => strip.pool === pool);
    if (row) this.scroller.scrollTop = row.top - HEADING_HEIGHT;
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
    for (const { strip, top, opensPool } of this.visibleRows) {
      const y = top - scrollTop;
      if (opensPool) this.#drawHeading(strip.pool, y);
      this.#drawLabel(strip, y);
      this.#drawStrip(strip, y, previous.get(strip));
      if (strip.zoomed) this.#drawViewMarker(strip, y);
      if (this.hovered?.strip === strip) this.#drawOutline(this.hovered, y, 1);
      if (this.selected?.strip === strip) this.#drawOutline(this.selected, y, 2);
    }
    if (this.rows.length === 0) {
      const message = this.matches ? "No allocation has such a name." : "There are no blocks.";
      this.#drawText(message, 0, 24, "13px", this.theme.muted);
    }
  }

  /**
   * @param {Pool} pool
   * @param {number} y
   */
  #drawHeading(pool, y) {
    const end = this.#drawText(pool.label, 0, y - 9, "600 13px", this.theme.text);
    this.#drawText(pool.memory, end + 10, y - 9, "11px", this.theme.muted);
  }

  /**
   * @param {Strip} strip
   * @param {number} y
   */
  #drawLabel(strip, y) {
    const { text, muted, accent } = this.theme;
    const end = this.#drawText(strip.label, 0, y + 12, "500 12px", text);
    if (strip.zoomed) {
      const zoom = strip.size / strip.viewSize;
      const rounded = zoom < 10 ? zoom.toFixed(1) : format.count(Math.round(zoom));
      this.#drawText(`×${rounded}`, end + 6, y + 12, "500 11px", accent);
    } else if (strip.block?.mapped) {
      this.#drawText("mapped", end + 6, y + 12, "11px", muted);
    }
    const fill = strip.allocated === 0 ? "empty" : format.percent(strip.allocated, strip.size);
    const size = format.bytes(strip.size);
    this.#drawText(strip.block ? `${size} · ${fill}` : size, 0, y + 27, "11px", muted);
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
    context.roundRect(LABEL_WIDTH, y, this.stripWidth, STRIP_HEIGHT, 4);
    context.clip();
    context.resetTransform();
    context.drawImage(image, pixels(LABEL_WIDTH), pixels(y));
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
    const x = LABEL_WIDTH + travelled * (this.stripWidth - length);
    this.#context.fillStyle = this.theme.free;
    this.#context.fillRect(LABEL_WIDTH, y + STRIP_HEIGHT + 2, this.stripWidth, 3);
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
    this.#context.strokeRect(LABEL_WIDTH + left - 0.5, y - 0.5, right - left + 1, STRIP_HEIGHT + 1);
  }

  /**
   * Returns where the text ends.
   * @param {string} text
   * @param {number} x
   * @param {number} baseline
   * @param {string} font Its weight and size.
   * @param {string} colour
   */
  #drawText(text, x, baseline, font, colour) {
    const context = this.#context;
    context.font = `${font} ${this.theme.font}`;
    context.fillStyle = colour;
    const shown = fitted(context, text, Math.max(1, this.scroller.clientWidth - x));
    context.fillText(shown, x, baseline);
    return x + context.measureText(shown).width;
  }
}
