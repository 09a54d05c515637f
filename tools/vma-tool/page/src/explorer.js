// Connects the search, the order of blocks and the lists of consumers to the map.

import { ConsumerList, LISTED } from "#consumers";
import { attachControls, frameSelection, goTo } from "#controls";
import { showSelection } from "#details";
import { byId, typedById } from "#dom";
import { bytes, count, counted } from "#format";
import { BlockMap, ORDERS } from "#map";
import { Totals } from "#names";
import { showOverview } from "#overview";
import { Matches } from "#search";

/** @import { Model } from "#model" */
/** @import { Names, Term } from "#names" */

export class Explorer {
  #search = typedById("search", HTMLInputElement);
  #merge = typedById("merge", HTMLInputElement);
  #order = typedById("order", HTMLSelectElement);
  /**
   * Each list, with the allocations that it sums.
   * @type {Map<ConsumerList, () => Term[]>}
   */
  #lists = new Map();
  /** @type {Matches | null} */
  #found = null;
  #map;

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.#map = new BlockMap(model, () => this.#showSelection());
    attachControls(this.#map);
    this.addList(byId("consumers"), () => {
      const found = this.#found;
      return [{ model: this.model, includes: found ? (at) => found.has(at) : undefined }];
    });

    // Where numbers keep the names from fitting the list, they are merged from the start.
    const { exact, merged } = model.names;
    const isCrowded = exact.label.length > LISTED && merged.label.length < exact.label.length / 2;
    this.#merge.checked = model.report.mergeNumbers || isCrowded;
    this.#merge.addEventListener("change", () => this.#refresh());
    this.#order.append(...Object.keys(ORDERS).map((name) => new Option(name)));
    this.#order.addEventListener("change", () => this.#map.sort(this.#order.value));
    this.#search.addEventListener("input", () => this.#searchAfresh());
    this.#search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.#goToMatch(event.shiftKey ? -1 : 1);
    });
    byId("deselect").addEventListener("click", () => this.#map.select(null));
  }

  /**
   * Adds a list of consumers. Choosing a row picks out its allocations in the first term, which
   * must be of the model that is shown.
   * @param {HTMLElement} element
   * @param {() => Term[]} terms
   * @param {{ isChange?: boolean }} [options]
   */
  addList(element, terms, options) {
    const onChoose = () => {
      for (const other of this.#lists.keys()) if (other !== list) other.reset();
      this.#highlight();
    };
    const list = new ConsumerList(element, onChoose, options);
    this.#lists.set(list, terms);
  }

  /** @param {Model} model */
  show(model) {
    this.model = this.#map.model = model;
    showOverview(model, (pool) => {
      this.#search.value = "";
      this.#searchAfresh();
      this.#map.scrollToPool(pool);
    });
    this.#refresh();
  }

  /** @returns {Names} */
  get #names() {
    return this.#merge.checked ? this.model.names.merged : this.model.names.exact;
  }

  #searchAfresh() {
    for (const list of this.#lists.keys()) list.reset();
    this.#refresh();
  }

  #refresh() {
    const text = this.#search.value.trim();
    this.#found = text === "" ? null : Matches.containing(this.model, text);
    for (const [list, terms] of this.#lists) list.show(new Totals(this.#names, terms()));
    this.#highlight();
  }

  #highlight() {
    const { model } = this;
    let matches = this.#found;
    for (const [{ chosen }, terms] of this.#lists) {
      if (chosen === null) continue;
      const [{ includes }] = terms();
      const names = this.#names;
      /** @param {number} at */
      const isChosen = (at) => names.isWithin(model.name[at], chosen) && includes?.(at) !== false;
      matches = new Matches(model, (at) => isChosen(at) && (this.#found?.ranks[at] || true));
    }
    this.#map.filter(matches);
    this.#map.select(null);
  }

  /** @param {1 | -1} direction */
  #goToMatch(direction) {
    const { matches, selected } = this.#map;
    if (!matches?.length) return;
    const current = matches.positionOf(selected);
    const from = current < 0 && direction < 0 ? 0 : current;
    goTo(this.#map, matches.at((from + direction + matches.length) % matches.length));
    frameSelection(this.#map);
  }

  #showSelection() {
    const { matches, selected } = this.#map;
    showSelection(this.model, selected);
    byId("matches").textContent = matches && describe(matches, matches.positionOf(selected));
  }
}

/**
 * @param {Matches} matches
 * @param {number} position
 */
function describe({ length, allocations, emptyStrips, bytes: size }, position) {
  if (position >= 0) return `${count(position + 1)} of ${count(length)}`;
  const empty = emptyStrips.length > 0 ? `, and ${counted(emptyStrips.length, "empty row")}` : "";
  return `${counted(allocations.length, "allocation")}, ${bytes(size)}${empty}`;
}
