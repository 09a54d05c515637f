// Draws a trace's figures against time: a chart for each heap, a lane of marks, and the axis.

import { classed, element } from "#dom";
import { bytes } from "#format";

/** @import { Heap, History, Levels } from "./report.js" */

/** A chart's own coordinates, which the browser stretches to the chart's size. */
const WIDTH = 4000;
const HEIGHT = 200;

/** A budget is drawn if it is at most this many times the peak. A higher one would flatten the rest. */
const HIGHEST_BUDGET = 3;

/** A heap whose peak is less than this share of the largest gets a lower chart. */
const MINOR_SHARE = 0.1;

/** The axis has at most this many ticks. */
const TICKS = 12;

export class Charts {
  /** @type {{ levels: Levels, readout: HTMLElement }[]} */
  #readouts = [];

  /**
   * @param {HTMLElement} parent
   * @param {Heap[]} heaps
   * @param {History} history
   */
  constructor(parent, heaps, history) {
    this.times = history.samples.time;
    this.duration = Math.max(1, this.times[this.times.length - 1]);
    const peaks = history.samples.heaps.map(({ held }) => greatest(held));
    history.samples.heaps.forEach((levels, index) => {
      if (peaks[index] === 0) return;
      const chart = this.#heapChart(levels, peaks[index]);
      chart.classList.toggle("minor", peaks[index] < MINOR_SHARE * greatest(peaks));
      parent.append(this.#title(heaps[index], levels, peaks[index]), chart);
    });
    const { slowFrames, failures } = history;
    if (slowFrames.count + failures.count > 0) parent.append(this.#lane(history));
    parent.append(this.#axis());
  }

  /**
   * Gives each heap's figures at a sample.
   * @param {number} sample
   */
  showFigures(sample) {
    for (const { levels, readout } of this.#readouts) {
      const { live, held, budget, usage } = levels;
      const against = `, ${bytes(usage[sample])} used of ${bytes(budget[sample])} budget`;
      const figures = `${bytes(live[sample])} live, ${bytes(held[sample])} held`;
      readout.textContent = budget[sample] > 0 ? figures + against : figures;
    }
  }

  /**
   * @param {Heap} heap
   * @param {Levels} levels
   * @param {number} peak
   */
  #title({ index, flags }, levels, peak) {
    const readout = classed(element("span"), "readout");
    this.#readouts.push({ levels, readout });
    const about = element("small", `${flags || "system memory"}, peak ${bytes(peak)}`);
    const name = element("span", element("b", `Heap ${index}`), " ", about);
    return classed(element("div", name, readout), "chart-title");
  }

  /**
   * @param {Levels} levels
   * @param {number} peak
   */
  #heapChart({ held, live, budget }, peak) {
    const top = 1.04 * Math.max(peak, greatest(budget.filter((at) => at <= HIGHEST_BUDGET * peak)));
    /** @param {number} level */
    const y = (level) => Math.max(-HEIGHT, HEIGHT * (1 - level / top)).toFixed(1);
    /** @param {number[]} levels */
    const area = (levels) => `M0 ${HEIGHT}${this.#steps(levels, 0, y)}V${HEIGHT}Z`;
    const known = budget.findIndex((level) => level > 0);
    const start = `M${this.#x(this.times[known])} ${y(budget[known])}`;
    return svg("chart", {
      held: area(held),
      live: area(live),
      budget: known < 0 ? "" : start + this.#steps(budget, known, y),
    });
  }

  /**
   * A line that keeps each level until the next sample.
   * @param {number[]} levels
   * @param {number} first
   * @param {(level: number) => string} y
   */
  #steps(levels, first, y) {
    let path = "";
    for (let sample = first; sample < levels.length; sample++) {
      if (levels[sample] === levels[sample - 1]) continue;
      path += `H${this.#x(this.times[sample])}V${y(levels[sample])}`;
    }
    return `${path}H${WIDTH}`;
  }

  /**
   * A slow frame is a bar as wide as it took, and the higher the longer. A failure is a line.
   * @param {History} history
   */
  #lane({ slowFrames, failures }) {
    const longest = greatest(slowFrames.listed.map(({ length }) => length));
    const bars = slowFrames.listed.map(({ sample, length }) => {
      const [start, end] = [this.#x(this.times[sample] - length), this.#x(this.times[sample])];
      const top = HEIGHT * 0.8 * (1 - Math.sqrt(length / longest));
      return `M${start} ${HEIGHT}V${top.toFixed(1)}H${end}V${HEIGHT}Z`;
    });
    const lines = failures.listed.map(
      ({ sample }) => `M${this.#x(this.times[sample])} 0V${HEIGHT}`,
    );
    return svg("chart marks", { slow: bars.join(""), failed: lines.join("") });
  }

  #axis() {
    const power = 10 ** Math.floor(Math.log10(Math.max(1, this.duration / TICKS)));
    const factor = [1, 2, 5].find((factor) => factor * power * TICKS >= this.duration) ?? 10;
    const axis = classed(element("div"), "axis");
    for (let time = 0; time < 0.96 * this.duration; time += factor * power) {
      const tick = element("span", `${time / 1e6} s`);
      tick.style.left = `${(100 * time) / this.duration}%`;
      axis.append(tick);
    }
    return axis;
  }

  /** @param {number} time */
  #x(time) {
    return ((WIDTH * time) / this.duration).toFixed(1);
  }
}

/** @param {number[]} numbers */
function greatest(numbers) {
  return numbers.reduce((most, number) => Math.max(most, number), 0);
}

/**
 * @param {string} className
 * @param {Record<string, string>} paths By their classes.
 */
function svg(className, paths) {
  const namespace = "http://www.w3.org/2000/svg";
  const picture = document.createElementNS(namespace, "svg");
  picture.setAttribute("class", className);
  picture.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  picture.setAttribute("preserveAspectRatio", "none");
  for (const [name, outline] of Object.entries(paths)) {
    const path = picture.appendChild(document.createElementNS(namespace, "path"));
    path.setAttribute("class", name);
    path.setAttribute("d", outline);
  }
  return picture;
}
