// A list of the largest names and folders. Its rows add up, and a folder opens when it is chosen.

import { bar, button, classed, element, tinted } from "#dom";
import * as format from "#format";
import { partitionPoint } from "#model";
import { ROOT } from "#names";
import { rove } from "#roving";

/** @import { Totals } from "#names" */

/** The rows that are listed at first. The last row sums the rest, and lists more when chosen. */
export const LISTED = 100;

export class ConsumerList {
  /** @type {Totals | null} */
  #totals = null;
  #folder = ROOT;
  /** @type {number | null} */
  #chosenLeaf = null;
  #limit = LISTED;
  #list;
  #onChoose;
  #isChange;

  /**
   * @param {HTMLElement} list
   * @param {() => void} onChoose Called when `chosen` changes.
   * @param {{ isChange?: boolean }} [options] Whether the totals are differences.
   */
  constructor(list, onChoose, { isChange = false } = {}) {
    this.#list = list;
    this.#onChoose = onChoose;
    this.#isChange = isChange;
  }

  /** The name that is pressed, or else the folder that was opened. */
  get chosen() {
    return this.#chosenLeaf ?? (this.#folder === ROOT ? null : this.#folder);
  }

  /**
   * Keeps the choice, as long as it has anything to show.
   * @param {Totals} totals
   */
  show(totals) {
    const keepsChoice = totals.names === this.#totals?.names && totals.isShown(this.chosen ?? ROOT);
    this.#totals = totals;
    if (keepsChoice) this.#render();
    else this.reset();
  }

  /** Goes back to the outermost folder, with nothing chosen. */
  reset() {
    this.#enter(ROOT);
  }

  /** @param {number} folder */
  #enter(folder) {
    this.#folder = folder;
    this.#chosenLeaf = null;
    this.#limit = LISTED;
    this.#render();
    this.#list.scrollTop = 0;
  }

  /** @param {number} [focused] The row that takes the focus, if the list has it. */
  #render(focused = 0) {
    const totals = this.#totals;
    if (!totals) return;
    const hadFocus = this.#list.contains(document.activeElement);
    let folder = totals.skipOnlyChildren(this.#folder);
    if (totals.children[folder] === 0) folder = this.#folder;

    const listed = largestChildren(totals, folder, this.#limit);
    const longest = listed.reduce((most, node) => Math.max(most, Math.abs(totals.bytes[node])), 1);
    const rows = folder === ROOT ? [] : [this.#folderRow(totals, folder)];
    for (const node of listed)
      rows.push(this.#childRow(totals, folder, node, longest, rows.length));
    if (listed.length < totals.children[folder]) {
      rows.push(this.#restRow(totals, folder, listed, rows.length));
    }
    this.#list.replaceChildren(...rows.map((row) => element("li", row)));
    rove(rows, focused);
    if (hadFocus) rows[focused]?.focus();
  }

  /**
   * Heads the list with the open folder. Choosing it goes up.
   * @param {Totals} totals
   * @param {number} folder
   */
  #folderRow(totals, folder) {
    const { names } = totals;
    const outermost = totals.skipOnlyChildren(ROOT);
    const goUp = () => {
      let above = names.parent[folder];
      while (above !== ROOT && totals.children[above] === 1) above = names.parent[above];
      this.#enter(above <= outermost ? ROOT : above);
      this.#onChoose();
    };
    const figures = this.#figures(totals, totals.bytes[folder], totals.counts[folder]);
    const row = button(goUp, element("span", names.spell(folder)), ...figures);
    return classed(row, this.#folder === ROOT ? "heading" : "heading opened");
  }

  /**
   * @param {Totals} totals
   * @param {number} folder
   * @param {number} child
   * @param {number} longest The bytes of a bar of full length.
   * @param {number} position
   */
  #childRow(totals, folder, child, longest, position) {
    const node = totals.skipOnlyChildren(child);
    const isFolder = totals.children[node] > 0;
    const choose = () => {
      if (isFolder) {
        this.#enter(node);
      } else {
        this.#chosenLeaf = this.#chosenLeaf === node ? null : node;
        this.#render(position);
      }
      this.#onChoose();
    };
    const bytes = totals.bytes[node];
    const row = button(
      choose,
      element("span", totals.names.spell(node, folder)),
      ...this.#figures(totals, bytes, totals.counts[node]),
      tinted(bar(Math.abs(bytes) / longest), bytes < 0 ? null : totals.kinds[node]),
    );
    row.title = totals.names.spell(node);
    if (!isFolder) row.ariaPressed = String(node === this.#chosenLeaf);
    return classed(row, isFolder ? "folder" : "");
  }

  /**
   * @param {Totals} totals
   * @param {number} folder
   * @param {number[]} listed
   * @param {number} position
   */
  #restRow(totals, folder, listed, position) {
    /** @param {ArrayLike<number>} column */
    const rest = (column) => listed.reduce((left, node) => left - column[node], column[folder]);
    const listMore = () => {
      this.#limit += LISTED;
      this.#render(position);
    };
    const title = `and ${format.count(totals.children[folder] - listed.length)} more`;
    const figures = this.#figures(totals, rest(totals.bytes), rest(totals.counts));
    return classed(button(listMore, element("span", title), ...figures), "rest");
  }

  /**
   * @param {Totals} totals
   * @param {number} bytes
   * @param {number} count
   */
  #figures(totals, bytes, count) {
    if (this.#isChange) {
      const counted = format.signed(count, (size) => format.counted(size, "allocation"));
      return [element("b", format.signed(bytes, format.bytes)), element("small", counted)];
    }
    const share = format.percent(bytes, totals.bytes[ROOT]);
    return [
      element("b", format.bytes(bytes)),
      element("small", `${share}, in ${format.counted(count, "allocation")}`),
    ];
  }
}

/**
 * A folder's largest children, largest first, without sorting a million of them.
 * @param {Totals} totals
 * @param {number} folder
 * @param {number} limit
 */
function largestChildren(totals, folder, limit) {
  const { bytes, names } = totals;
  /** @type {number[]} */
  const kept = [];
  for (let node = folder + 1; node < bytes.length; node++) {
    if (names.parent[node] !== folder || !totals.isShown(node)) continue;
    if (kept.length === limit && bytes[node] <= bytes[kept[limit - 1]]) continue;
    const rank = partitionPoint(0, kept.length, (at) => bytes[kept[at]] >= bytes[node]);
    kept.splice(rank, 0, node);
    if (kept.length > limit) kept.pop();
  }
  return kept;
}
