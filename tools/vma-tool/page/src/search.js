// Which allocations a search, or a choice among the consumers, picks out.

/** @import { Model } from "#model" */

export class Matches {
  /**
   * @param {Model} model
   * @param {(name: number) => boolean} accepts Takes an index into the report's names.
   */
  constructor(model, accepts) {
    this.model = model;
    this.names = new Uint8Array(model.report.names.length).map((_, name) => Number(accepts(name)));
    this.count = 0;
    this.bytes = 0;
    for (let allocation = 0; allocation < model.count; allocation++) {
      if (this.has(allocation)) {
        this.count++;
        this.bytes += model.size[allocation];
      }
    }
  }

  /**
   * The allocations whose names contain `text`, in any case.
   * @param {Model} model
   * @param {string} text
   */
  static containing(model, text) {
    const pattern = new RegExp(text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"), "i");
    return new Matches(model, (name) => pattern.test(model.report.names[name]));
  }

  /** @param {number} allocation */
  has(allocation) {
    return this.names[this.model.name[allocation]] === 1;
  }

  /**
   * The first match from `first` up to, but without, `end`.
   * @param {number} first
   * @param {number} end
   */
  firstIn(first, end) {
    for (let allocation = first; allocation < end; allocation++) {
      if (this.has(allocation)) return allocation;
    }
    return null;
  }
}
