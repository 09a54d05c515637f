// Turns the pointer, the keys and the buttons into selecting, zooming and panning on the map.

import { hideTooltip, showTooltip } from "#details";
import { byId } from "#dom";

/** @import { BlockMap } from "#map" */
/** @import { Range } from "#model" */

const BUTTON_ZOOM = 2;

/** The pixels of scrolling that double the zoom. */
const WHEEL_DOUBLING = 120;

/** A press that moves less than this many CSS pixels is a click. */
const DRAG_THRESHOLD = 3;

/** @param {BlockMap} map */
export function attachControls(map) {
  attachPointer(map);
  attachWheel(map);

  const zoomIn = () => zoom(map, BUTTON_ZOOM);
  const zoomOut = () => zoom(map, 1 / BUTTON_ZOOM);
  const reset = () => resetZoom(map);
  byId("zoom-in").addEventListener("click", zoomIn);
  byId("zoom-out").addEventListener("click", zoomOut);
  byId("zoom-reset").addEventListener("click", reset);

  /** @type {Record<string, (() => void) | undefined>} */
  const keys = {
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    0: reset,
    ArrowRight: () => selectNext(map, 1),
    ArrowLeft: () => selectNext(map, -1),
    ArrowDown: () => selectInNextRow(map, 1),
    ArrowUp: () => selectInNextRow(map, -1),
    Enter: () => frameSelection(map),
    Escape: () => map.select(null),
  };
  map.scroller.addEventListener("keydown", (event) => {
    const action = keys[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}

/**
 * Selects the next or previous allocation on the map that matches the search, wrapping at the ends.
 * @param {BlockMap} map
 * @param {1 | -1} direction
 */
function selectNext(map, direction) {
  const { model, matches, selected, rows } = map;
  if ((matches?.allocations.length ?? model.count) === 0) return;
  /** @param {number} row */
  const entrance = (row) => (direction === 1 ? rows[row].strip.first : rows[row].strip.end - 1);

  let row = direction === 1 ? 0 : rows.length - 1;
  let allocation = entrance(row);
  if (selected) {
    const following = model.firstAfter(selected.strip, selected.offset);
    row = rows.findIndex(({ strip }) => strip === selected.strip);
    allocation = (selected.allocation ?? (direction === 1 ? following - 1 : following)) + direction;
  }
  for (;;) {
    const { first, end } = rows[row].strip;
    for (; allocation >= first && allocation < end; allocation += direction) {
      if (!matches || matches.has(allocation)) return goTo(map, model.rangeOf(allocation));
    }
    row = (row + direction + rows.length) % rows.length;
    allocation = entrance(row);
  }
}

/** @param {BlockMap} map */
export function frameSelection(map) {
  map.selected?.strip.frame(map.selected);
  map.redraw();
}

/**
 * @param {BlockMap} map
 * @param {1 | -1} direction
 */
function selectInNextRow(map, direction) {
  const current = map.rows.findIndex(({ strip }) => strip === map.selected?.strip);
  const strip = map.rows[current + direction]?.strip;
  if (strip) goTo(map, map.model.rangeAt(strip, strip.viewStart));
}

/**
 * @param {BlockMap} map
 * @param {Range} range
 */
export function goTo(map, range) {
  range.strip.reveal(range);
  map.select(range);
  map.scrollToStrip(range.strip);
}

/**
 * Zooms about the selection or, without one, every strip in view about its start.
 * @param {BlockMap} map
 * @param {number} factor
 */
function zoom(map, factor) {
  if (map.selected) {
    const { strip, offset, size } = map.selected;
    strip.reveal(map.selected);
    strip.zoom(factor, strip.fractionAt(offset + size / 2));
  } else {
    for (const { strip } of map.visibleRows) strip.zoom(factor, 0);
  }
  map.redraw();
}

/** @param {BlockMap} map */
function resetZoom(map) {
  for (const strip of map.model.strips) strip.reset();
  map.redraw();
}

/**
 * @param {BlockMap} map
 * @param {MouseEvent | null} event Null when the pointer is on nothing.
 */
function hover(map, event) {
  map.hovered = event && map.rangeAt(event);
  map.canvas.style.cursor = map.hovered?.strip.zoomed ? "grab" : "";
  if (event) showTooltip(map.model, map.hovered, event);
  else hideTooltip();
  map.redraw();
}

/** @param {BlockMap} map */
function attachPointer(map) {
  const { canvas } = map;
  /** @type {{ strip: Range["strip"], x: number, dragged: boolean } | null} */
  let press = null;

  canvas.addEventListener("pointerdown", (event) => {
    const place = map.placeAt(event);
    press = place && { strip: place.strip, x: event.clientX, dragged: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (press && canvas.hasPointerCapture(event.pointerId)) {
      press.dragged ||= Math.abs(event.clientX - press.x) >= DRAG_THRESHOLD;
      if (!press.dragged) return;
      press.strip.pan((press.x - event.clientX) / map.stripWidth);
      press.x = event.clientX;
      hover(map, null);
    } else {
      hover(map, event);
    }
  });
  canvas.addEventListener("click", (event) => {
    if (!press?.dragged) map.select(map.rangeAt(event));
  });
  canvas.addEventListener("dblclick", () => {
    frameSelection(map);
    hover(map, null);
  });
  canvas.addEventListener("pointerleave", () => hover(map, null));
  map.scroller.addEventListener("scroll", () => hover(map, null));
}

/** @param {BlockMap} map */
function attachWheel(map) {
  /** @param {WheelEvent} event */
  const onWheel = (event) => {
    const place = map.placeAt(event);
    // Browsers report a pinch on a touch pad as scrolling with Ctrl held.
    const zooming = event.ctrlKey || event.metaKey;
    if (!zooming && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooming) place?.strip.zoom(2 ** (-event.deltaY / WHEEL_DOUBLING), place.fraction);
    else place?.strip.pan(event.deltaX / map.stripWidth);
    hover(map, event);
  };
  map.canvas.addEventListener("wheel", onWheel, { passive: false });
}
