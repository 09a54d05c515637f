// Which allocations a search, or a choice among the consumers, picks out.

import * as format from "#format";

/** @import { Model, Range } from "#model" */
/** @import { Strip } from "#strip" */

// How well an allocation matches. Enter goes to the better matches first.
const NONE = 0;
const PART_OF_DETAIL = 1;
const PART_OF_NAME = 2;
const WHOLE_DETAIL = 3;
const WHOLE_NAME = 4;

export class Matches {
  bytes = 0;

  /**
   * @param {Model} model
   * @param {(allocation: number, strip: Strip) => number | boolean} rankOf
   * @param {(strip: Strip) => boolean} [acceptsEmpty] Whether a strip without allocations matches.
   */
  constructor(model, rankOf, acceptsEmpty = () => false) {
    this.model = model;
    this.ranks = new Uint8Array(model.count);
    /** @type {Set<Strip>} */
    this.strips = new Set();
    /** @type {Strip[]} */
    this.emptyStrips = [];
    /** @type {number[][]} */
    const byRank = Array.from({ length: WHOLE_NAME + 1 }, () => []);
    for (const strip of model.strips) {
      let matches = strip.first === strip.end && acceptsEmpty(strip);
      if (matches) this.emptyStrips.push(strip);
      for (let allocation = strip.first; allocation < strip.end; allocation++) {
        const rank = Number(rankOf(allocation, strip));
        if (rank === NONE) continue;
        this.ranks[allocation] = rank;
        this.bytes += model.size[allocation];
        byRank[rank].push(allocation);
        matches = true;
      }
      if (matches) this.strips.add(strip);
    }
    /** The best matches first. */
    this.allocations = /** @type {number[]} */ ([]).concat(...byRank.reverse());
  }

  /**
   * The allocations of which the page shows something that contains `text`, in any case.
   * @param {Model} model
   * @param {string} text
   */
  static containing(model, text) {
    const { exact, merged } = model.names;
    const escaped = text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
    const part = new RegExp(escaped, "i");
    // A file's name is whole without its folders, and a pool's without its quotes and type.
    const whole = new RegExp(`(^|[/\\\\])${escaped}$|^"${escaped}"`, "i");
    /** @param {string} name */
    const rankName = (name) =>
      part.test(name) ? (whole.test(name) ? WHOLE_NAME : PART_OF_NAME) : NONE;
    /** @param {string} detail */
    const rankDetail = (detail) =>
      part.test(detail) ? (whole.test(detail) ? WHOLE_DETAIL : PART_OF_DETAIL) : NONE;

    const { allocations, roles, kinds } = model.report;
    const ofRole = roles.map(({ kind, usage }) =>
      Math.max(rankDetail(kinds[kind]), rankDetail(usage)),
    );
    const ofStrip = memoised((/** @type {Strip} */ { pool, label, tags }) =>
      Math.max(...[pool.label, pool.memory, label, ...tags].map(rankDetail)),
    );
    const isSize = /^[\d.]+ (.i)?B$/i.test(text);
    const ofSize = memoised((/** @type {number} */ size) =>
      whole.test(format.bytes(size)) ? WHOLE_DETAIL : NONE,
    );
    // Merging changes nothing else of a name.
    const mayBeMerged = text.includes("#");

    /** @type {(allocation: number, strip: Strip) => number} */
    const rankOf = (allocation, strip) => {
      const [entry, name] = [model.entry[allocation], model.name[allocation]];
      return Math.max(
        rankName(exact.paths[name]),
        mayBeMerged ? rankName(merged.paths[merged.nodeOf(name)]) : NONE,
        allocations.userData[entry] ? rankDetail(allocations.userData[entry]) : NONE,
        isSize ? ofSize(allocations.size[entry]) : NONE,
        ofRole[allocations.role[entry]],
        ofStrip(strip),
      );
    };
    return new Matches(model, rankOf, (strip) => ofStrip(strip) !== NONE);
  }

  /** @param {number} allocation */
  has(allocation) {
    return this.ranks[allocation] !== NONE;
  }

  /** How many places Enter visits: the allocations, and then the empty strips. */
  get length() {
    return this.allocations.length + this.emptyStrips.length;
  }

  /** @param {number} position */
  at(position) {
    const { model, allocations } = this;
    if (position < allocations.length) return model.rangeOf(allocations[position]);
    return model.rangeAt(this.emptyStrips[position - allocations.length], 0);
  }

  /**
   * The inverse of `at`, or -1.
   * @param {Range | null} range
   */
  positionOf(range) {
    if (range === null) return -1;
    if (range.allocation !== null) return this.allocations.indexOf(range.allocation);
    const index = this.emptyStrips.indexOf(range.strip);
    return index < 0 ? -1 : this.allocations.length + index;
  }
}

/**
 * @template Key, Value
 * @param {(key: Key) => Value} compute
 * @returns {(key: Key) => Value}
 */
function memoised(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
}
