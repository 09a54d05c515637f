// Lets the user pick a moment of a trace, or two: with the pointer, the keys or a list of landmarks.

import { Charts } from "#chart";
import { byId, element, typedById } from "#dom";
import { count, counted, seconds } from "#format";
import { partitionPoint } from "#model";

/** @import { History, Mark, Report } from "./report.js" */

/**
 * The moment that the page shows, and the one that it is compared with.
 * @typedef {{ earlier: number | null, moment: number }} Choice
 */

/** How far from the pointer a peak or a mark is still picked, in CSS pixels. */
const REACH = 3;

/** A press that moves less than this many CSS pixels is a click. */
const DRAG_THRESHOLD = 4;

/** How many failures and how many slow frames the list of landmarks has. */
const LISTED_MARKS = 10;

export class Timeline {
  #area = byId("timeline");
  /** The moment that was picked last, and the one that stays as a comparison is extended. */
  #head = 0;
  #anchor = 0;
  #history;
  #charts;
  #onPick;
  /** The time of each moment. */
  #times;

  /**
   * @param {Report} report
   * @param {History} history
   * @param {(choice: Choice) => void} onPick Is called for the first choice too.
   */
  constructor(report, history, onPick) {
    this.#history = history;
    this.#onPick = onPick;
    this.#charts = new Charts(byId("charts"), report.heaps, history);
    this.#times = history.moments.map((sample) => history.samples.time[sample]);
    this.#area.ariaValueMax = String(this.#last);
    byId("slow-count").textContent = counted(history.slowFrames.count, "slow frame");
    byId("failure-count").textContent = counted(history.failures.count, "failure");
    if (history.moments.length < history.samples.time.length / 2) {
      byId("timeline-hint").append(
        `. This long trace has maps of ${count(this.#last + 1)} moments`,
      );
    }
    this.#attachPointer();
    this.#attachKeys();
    this.#listLandmarks();
    this.#pick(history.fullestMoment);
  }

  get #last() {
    return this.#times.length - 1;
  }

  /** @returns {Choice} */
  get #choice() {
    const [earlier, moment] = [this.#head, this.#anchor].sort((a, b) => a - b);
    return { earlier: earlier < moment ? earlier : null, moment };
  }

  /**
   * @param {number} head
   * @param {number} [anchor]
   * @param {Mark} [mark]
   */
  #pick(head, anchor = head, mark) {
    this.#preview(head, anchor, mark);
    this.#onPick(this.#choice);
  }

  /**
   * Moves the cursors, which is quick, and leaves the rest of the page as it is.
   * @param {number} head
   * @param {number} anchor
   * @param {Mark} [mark] By default, any at the moment itself.
   */
  #preview(head, anchor, mark) {
    [this.#head, this.#anchor] = [head, anchor];
    const { earlier, moment } = this.#choice;
    const { moments, samples, failures, slowFrames } = this.#history;
    /** @param {number} at */
    const across = (at) => (100 * this.#times[at]) / this.#charts.duration;
    byId("cursor").style.left = `${across(moment)}%`;
    byId("span").hidden = earlier === null;
    byId("span").style.left = `${across(earlier ?? 0)}%`;
    byId("span").style.right = `${100 - across(moment)}%`;
    this.#charts.showFigures(moments[moment]);

    /** @param {number} at */
    const when = (at) => {
      const frame = samples.frames[moments[at]];
      return seconds(this.#times[at]) + (frame > 0 ? ` (frame ${count(frame)})` : "");
    };
    const text =
      earlier === null ? `At ${when(moment)}` : `From ${when(earlier)} to ${when(moment)}`;
    byId("picked").textContent = this.#area.ariaValueText = text;
    this.#area.ariaValueNow = String(head);
    const marks = [...failures.listed, ...slowFrames.listed];
    mark ??= marks.find(({ sample }) => sample === moments[moment]);
    byId("picked-mark").textContent = mark?.text ?? "";
  }

  /**
   * Picks a failure's moment, or the two around a slow frame.
   * @param {Mark} mark
   */
  #pickMark(mark) {
    const { moments, samples } = this.#history;
    const end = partitionPoint(0, this.#last, (at) => moments[at] < mark.sample);
    const start = this.#momentUntil(samples.time[mark.sample] - mark.length);
    this.#pick(end, mark.length > 0 ? start : end, mark);
  }

  /**
   * The last moment that is not after a time.
   * @param {number} time
   */
  #momentUntil(time) {
    return partitionPoint(1, this.#last + 1, (at) => this.#times[at] <= time) - 1;
  }

  /**
   * The times that the pointer is near.
   * @param {MouseEvent} event
   */
  #timesAt({ clientX }) {
    const { left, width } = this.#area.getBoundingClientRect();
    const perPixel = this.#charts.duration / width;
    return { time: (clientX - left) * perPixel, reach: REACH * perPixel };
  }

  /**
   * The fullest moment near the pointer, since nobody can point at a peak thinner than a pixel.
   * @param {MouseEvent} event
   */
  #momentAt(event) {
    const { time, reach } = this.#timesAt(event);
    if (time <= reach) return 0;
    if (time >= this.#charts.duration - reach) return this.#last;
    const { moments, samples } = this.#history;
    /** @param {number} at */
    const fullness = (at) =>
      samples.heaps.reduce((sum, { held, live }) => sum + held[moments[at]] + live[moments[at]], 0);
    let best = this.#momentUntil(time);
    for (let at = this.#momentUntil(time - reach) + 1; this.#times[at] <= time + reach; at++) {
      if (fullness(at) > fullness(best)) best = at;
    }
    return best;
  }

  /**
   * The failure, or else the slowest frame, that the pointer is on in the lane of marks.
   * @param {MouseEvent} event
   */
  #markAt(event) {
    if (!document.elementFromPoint(event.clientX, event.clientY)?.closest(".marks")) return;
    const { time, reach } = this.#timesAt(event);
    const { samples, failures, slowFrames } = this.#history;
    /** @param {Mark} mark */
    const isNear = ({ sample, length }) =>
      samples.time[sample] - length - reach <= time && time <= samples.time[sample] + reach;
    return failures.listed.find(isNear) ?? slowestFirst(slowFrames.listed.filter(isNear)).at(0);
  }

  #attachPointer() {
    const area = this.#area;
    /** @type {{ x: number, anchor: number, dragged: boolean } | null} */
    let press = null;
    area.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      const anchor = event.shiftKey ? this.#anchor : this.#momentAt(event);
      press = { x: event.clientX, anchor, dragged: event.shiftKey };
      area.setPointerCapture(event.pointerId);
    });
    area.addEventListener("pointermove", (event) => {
      area.title = this.#markAt(event)?.text ?? "";
      if (!press) return;
      press.dragged ||= Math.abs(event.clientX - press.x) >= DRAG_THRESHOLD;
      if (press.dragged) this.#preview(this.#momentAt(event), press.anchor);
    });
    area.addEventListener("pointerup", (event) => {
      if (!press) return;
      const mark = this.#markAt(event);
      if (press.dragged) this.#pick(this.#momentAt(event), press.anchor);
      else if (mark) this.#pickMark(mark);
      else this.#pick(press.anchor);
      press = null;
    });
    // A finger has started to scroll the page.
    area.addEventListener("pointercancel", () => {
      if (press?.dragged) this.#pick(this.#head, this.#anchor);
      press = null;
    });
  }

  #attachKeys() {
    this.#area.addEventListener("keydown", (event) => {
      const stride = Math.ceil(this.#last / 20);
      /** @type {Record<string, number | undefined>} */
      const targets = {
        ArrowLeft: this.#head - 1,
        ArrowRight: this.#head + 1,
        PageUp: this.#head - stride,
        PageDown: this.#head + stride,
        Home: 0,
        End: this.#last,
        Escape: this.#head,
      };
      const target = targets[event.key];
      if (target === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      const head = Math.max(0, Math.min(target, this.#last));
      this.#pick(head, event.shiftKey ? this.#anchor : head);
    });
  }

  #listLandmarks() {
    const { fullestMoment, failures, slowFrames } = this.#history;
    const marks = [failures.listed, slowestFirst(slowFrames.listed)].flatMap((listed) =>
      listed.slice(0, LISTED_MARKS),
    );
    const landmarks = [
      { text: "Go to…", pick() {} },
      { text: "The peak", pick: () => this.#pick(fullestMoment) },
      { text: "All that was never freed", pick: () => this.#pick(this.#last, 0) },
      ...marks.map((mark) => ({ text: mark.text, pick: () => this.#pickMark(mark) })),
    ];
    const list = typedById("landmarks", HTMLSelectElement);
    list.append(...landmarks.map(({ text }) => element("option", text)));
    list.addEventListener("change", () => landmarks[list.selectedIndex].pick());
    // The list keeps its choice while it has the focus, so that the arrow keys can go through it.
    list.addEventListener("blur", () => {
      list.selectedIndex = 0;
    });
  }
}

/** @param {Mark[]} marks */
function slowestFirst(marks) {
  return [...marks].sort((a, b) => b.length - a.length);
}
