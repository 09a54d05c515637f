// The allocations' names as a tree of folders, and the sizes under each of its nodes.

/** @import { Model } from "#model" */
/** @import { Report, Tree } from "./report.js" */

export const ROOT = 0;

export class Names {
  /** @type {string[] | undefined} */
  #paths;

  /**
   * @param {Tree} tree
   * @param {(name: number) => number} nodeOf Finds the node for an allocation's name.
   */
  constructor({ label, parent }, nodeOf) {
    this.label = label;
    this.parent = parent;
    this.nodeOf = nodeOf;
  }

  /** @param {Report} report */
  static of({ names, mergedNames, mergedOfName }) {
    return {
      exact: new Names(names, (name) => name),
      merged: new Names(mergedNames, (name) => mergedOfName[name]),
    };
  }

  /** Each node's whole name. */
  get paths() {
    if (!this.#paths) {
      this.#paths = [""];
      for (let node = 1; node < this.label.length; node++) {
        this.#paths.push(this.#paths[this.parent[node]] + this.label[node]);
      }
    }
    return this.#paths;
  }

  /**
   * The part of a node's name that follows one of its folders.
   * @param {number} node
   * @param {number} [folder]
   */
  spell(node, folder = ROOT) {
    let name = "";
    for (; node !== folder; node = this.parent[node]) name = this.label[node] + name;
    return name;
  }

  /**
   * Whether an allocation's name is a node, or lies under it.
   * @param {number} name
   * @param {number} node
   */
  isWithin(name, node) {
    let ancestor = this.nodeOf(name);
    while (ancestor > node) ancestor = this.parent[ancestor];
    return ancestor === node;
  }
}

/**
 * Some of a model's allocations, to be added to the totals or, with a sign of -1, taken from them.
 * @typedef {{ model: Model, includes?: (allocation: number) => boolean, sign?: 1 | -1 }} Term
 */

/** The bytes and the number of allocations under each node. */
export class Totals {
  /**
   * @param {Names} names
   * @param {Term[]} terms
   */
  constructor(names, terms) {
    const { length } = names.parent;
    this.names = names;
    this.bytes = new Float64Array(length);
    this.counts = new Int32Array(length);
    /** The kind of one of the node's allocations, or of those of its largest child. */
    this.kinds = new Uint8Array(length);
    /** How many of the node's children have anything to show, and the largest of them. */
    this.children = new Uint32Array(length);
    this.largestChild = new Uint32Array(length);

    for (const { model, includes, sign = 1 } of terms) {
      for (let allocation = 0; allocation < model.count; allocation++) {
        if (includes && !includes(allocation)) continue;
        const leaf = names.nodeOf(model.name[allocation]);
        this.bytes[leaf] += sign * model.size[allocation];
        this.counts[leaf] += sign;
        this.kinds[leaf] = model.kind[allocation];
      }
    }
    for (let node = length - 1; node > ROOT; node--) {
      if (this.isShown(node)) this.#addToParent(node);
    }
  }

  /** @param {number} node */
  #addToParent(node) {
    const parent = this.names.parent[node];
    this.bytes[parent] += this.bytes[node];
    this.counts[parent] += this.counts[node];
    if (this.children[parent]++ === 0 || this.bytes[node] > this.bytes[this.largestChild[parent]]) {
      this.largestChild[parent] = node;
      this.kinds[parent] = this.kinds[node];
    }
  }

  /** @param {number} node */
  isShown(node) {
    return this.bytes[node] !== 0 || this.counts[node] !== 0 || this.children[node] !== 0;
  }

  /**
   * Descends through folders that have only one child, which would each cost a click.
   * @param {number} node
   */
  skipOnlyChildren(node) {
    while (this.children[node] === 1) node = this.largestChild[node];
    return node;
  }
}
