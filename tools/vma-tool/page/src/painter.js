// Draws the allocations in a strip's view, in device pixels.
//
// An allocation a few pixels wide is a rectangle. Narrower ones add their share to the columns of
// pixels that they touch, and each column is then a stack of the kinds in it. So the number of
// drawing calls depends on the width, and not on the number of allocations.

import { colourVariable } from "#dom";
import { partitionPoint } from "#model";

/** @import { Model } from "#model" */
/** @import { Matches } from "#search" */
/** @import { Strip } from "#strip" */

/** The narrowest allocation that is drawn alone, and that gets a name, in CSS pixels. */
const ALONE_WIDTH = 3;
const NAMED_WIDTH = 50;
const NAME_PADDING = 5;

/** The least height of a layer, as a share of the column, so that tiny allocations show. */
const THINNEST_LAYER = 0.12;
const THINNEST_MATCH = 0.6;

/** @typedef {ReturnType<typeof readTheme>} Theme */

/** @param {Model} model */
export function readTheme(model) {
  const style = getComputedStyle(document.body);
  /** @param {string} name */
  const variable = (name) => style.getPropertyValue(name);
  return {
    font: style.fontFamily,
    text: variable("--text"),
    accent: variable("--accent"),
    card: variable("--card"),
    free: variable("--free"),
    onKind: variable("--on-kind"),
    /** A colour for each kind, and last the one for allocations that a search passes over. */
    layers: [...model.report.kinds.map((_, kind) => colourVariable(kind)), "--dimmed"].map(
      variable,
    ),
  };
}

/**
 * @param {Model} model
 * @param {Strip} strip
 * @param {{ width: number, height: number, theme: Theme, matches: Matches | null }} look
 */
export function paintStrip(model, strip, { width, height, theme, matches }) {
  const canvas = new OffscreenCanvas(width, height);
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.fillStyle = theme.free;
  context.fillRect(0, 0, width, height);

  const dimmed = theme.layers.length - 1;
  const cover = theme.layers.map(() => new Float32Array(width));
  const scale = width / strip.viewSize;
  const wide = [];
  for (let index = model.firstAfter(strip, strip.viewStart); index < strip.end; index++) {
    const start = (model.offset[index] - strip.viewStart) * scale;
    if (start >= width) break;
    const left = Math.max(start, 0);
    const right = Math.min(start + model.size[index] * scale, width);
    const layer = matches && !matches.has(index) ? dimmed : model.kind[index];
    if (right - left >= ALONE_WIDTH * devicePixelRatio) {
      wide.push({ index, layer, left: Math.round(left), right: Math.round(right) });
    } else {
      for (let column = Math.floor(left); column < right; column++) {
        cover[layer][column] += Math.min(right, column + 1) - Math.max(left, column);
      }
    }
  }

  context.font = `500 ${11 * devicePixelRatio}px ${theme.font}`;
  context.textBaseline = "middle";
  for (const { index, layer, left, right } of wide) {
    context.fillStyle = theme.layers[layer];
    context.fillRect(left, 0, right - left, height);
    context.fillStyle = theme.card;
    context.fillRect(right - 1, 0, 1, height);
    if (layer !== dimmed && right - left >= NAMED_WIDTH * devicePixelRatio) {
      const padding = NAME_PADDING * devicePixelRatio;
      const name = fittedName(context, model, index, right - left - 2 * padding);
      context.fillStyle = theme.onKind;
      context.fillText(name, left + padding, height / 2 + 1);
    }
  }
  paintColumns(context, cover, theme, matches !== null);
  return canvas;
}

/**
 * @param {OffscreenCanvasRenderingContext2D} context
 * @param {Float32Array[]} cover For each layer, its share of each column.
 * @param {Theme} theme
 * @param {boolean} searching Whether to stretch the matches, so that a single one stands out.
 */
function paintColumns(context, cover, theme, searching) {
  const { width, height } = context.canvas;
  const stacked = new Float32Array(width);
  cover.forEach((shares, layer) => {
    const thinnest = searching && layer < cover.length - 1 ? THINNEST_MATCH : THINNEST_LAYER;
    context.fillStyle = theme.layers[layer];
    shares.forEach((share, column) => {
      if (share === 0) return;
      const thickness = Math.max(share, thinnest) * height;
      stacked[column] += thickness;
      context.fillRect(column, height - stacked[column], 1, thickness);
    });
  });
}

/**
 * The name or, where that is too wide, what follows its folders.
 * @param {CanvasText} context
 * @param {Model} model
 * @param {number} allocation
 * @param {number} width
 */
function fittedName(context, model, allocation, width) {
  const name = model.nameOf(allocation);
  if (fitted(context, name, width) === name) return name;
  return fitted(context, model.names.exact.label[model.name[allocation]], width);
}

/**
 * Cuts a text down to a width.
 * @param {CanvasText} context
 * @param {string} text
 * @param {number} width
 */
function fitted(context, text, width) {
  // No character is narrower than a pixel, so this bounds the work for any name.
  const characters = [...text.slice(0, width)];
  /** @param {string} shown */
  const fits = (shown) => context.measureText(shown).width <= width;
  if (fits(characters.join(""))) return characters.join("");
  /** @param {number} length */
  const cut = (length) => `${characters.slice(0, length).join("")}…`;
  return cut(partitionPoint(0, characters.length, (length) => fits(cut(length + 1))));
}
