// Compares two moments of a trace: what grew, and what was made between them and never freed.

import { byId } from "#dom";
import { Figures } from "#figures";
import { bytes, counted, signed } from "#format";

/** @import { Explorer } from "#explorer" */
/** @import { Model } from "#model" */
/** @import { Term } from "#names" */
/** @import { History, Lives } from "./report.js" */

export class Changes {
  /** @type {Model | null} */
  #earlier = null;
  /** @type {Term[]} */
  #grew = [];
  /** @type {Term[]} */
  #kept = [];
  #history;

  /**
   * @param {Explorer} explorer
   * @param {History} history
   */
  constructor(explorer, history) {
    this.#history = history;
    explorer.addList(byId("grew"), () => this.#grew, { isChange: true });
    explorer.addList(byId("kept"), () => this.#kept);
  }

  /**
   * The lists follow when the explorer is given `later`.
   * @param {number | null} moment
   * @param {Model} later
   */
  compare(moment, later) {
    byId("changes-section").hidden = moment === null;
    if (moment === null) {
      [this.#earlier, this.#grew, this.#kept] = [null, [], []];
      return;
    }
    const earlier = (this.#earlier ?? later).at(moment);
    const { moments, allocationLives, blockLives } = this.#history;
    /**
     * @param {Lives} lives
     * @param {number} index
     */
    const isKept = ({ first, end }, index) =>
      moment < first[index] && first[index] <= later.moment && end[index] === moments.length;
    /** @param {number} allocation */
    const includes = (allocation) => isKept(allocationLives, later.entry[allocation]);
    this.#earlier = earlier;
    this.#grew = [{ model: later }, { model: earlier, sign: -1 }];
    this.#kept = [{ model: later, includes }];

    const [before, after] = [earlier, later].map(({ pools }) => Figures.sum(pools));
    const live = signed(after.allocated - before.allocated, bytes);
    byId("grew-total").textContent =
      `${live} live, ${signed(after.held - before.held, bytes)} held`;
    const allocations = later.size.filter((_, allocation) => includes(allocation));
    const blocks = later.report.blocks.size.filter((_, block) => isKept(blockLives, block));
    byId("kept-total").textContent =
      `${total(allocations, "allocation")}; ${total(blocks, "block")}`;
  }
}

/**
 * @param {number[] | Float64Array} sizes
 * @param {string} noun
 */
function total(sizes, noun) {
  let sum = 0;
  for (const size of sizes) sum += size;
  return `${bytes(sum)} in ${counted(sizes.length, noun)}`;
}
