// The data that `vma-tool report` puts in the page, from src/page/data.rs.

export interface Report {
  /** The name of the file that the page was made from. */
  title: string;
  /** The device that the dump or trace came from. */
  source: string;
  /** A reason to doubt the figures. */
  caveat: string | null;
  /** The call for which a dump was written, and what it asked of which heap. */
  failure: { text: string; heap: number | null; size: number | null } | null;
  /** Whether the user asked for numbered names to be merged. */
  mergeNumbers: boolean;
  /** A noun for each kind of allocation. */
  kinds: string[];
  heaps: Heap[];
  pools: Pool[];
  blocks: Blocks;
  allocations: Allocations;
  roles: Role[];
  names: Tree;
  /** The names once their numbers are merged. */
  mergedNames: Tree;
  /** For each node of `names`, one of `mergedNames`. */
  mergedOfName: number[];
  /** Only a trace has one. Its blocks and allocations are those of all its moments together. */
  history: History | null;
}

export interface Heap {
  index: number;
  flags: string;
  size: number;
  /** Null where it is unknown, and in a trace, whose samples have it. */
  budget: number | null;
  usage: number | null;
}

export interface Pool {
  label: string;
  /** A virtual block has none. */
  heap: number | null;
  /** The heap and flags of the pool's memory type. */
  memory: string;
  /** How many of `Report.blocks` are the pool's. */
  blocks: number;
}

/** What would give a block back to the driver. */
export type Release = "trim" | "defragment" | null;

/** One entry for each block, in the order of pools. */
export interface Blocks {
  id: number[];
  size: number[];
  mapped: boolean[];
  /** Whether the block was made for one allocation. */
  dedicated: boolean[];
  release: Release[];
  /** How many of `Report.allocations` are the block's. */
  allocations: number[];
}

/** One entry for each allocation, in the order of blocks and offsets. In a trace they may overlap. */
export interface Allocations {
  offset: number[];
  size: number[];
  /** A leaf of `Report.names`. */
  name: number[];
  /** An index into `Report.roles`. */
  role: number[];
  /** Empty strings for those that have none, and no entries at all in a trace. */
  userData: string[];
}

export interface Role {
  /** An index into `Report.kinds`. */
  kind: number;
  /** The names of the usage flags; empty if they are unknown. */
  usage: string;
}

/**
 * Names and the folders in them, with one entry for each node. The root is node 0, a parent comes
 * before its children, and the labels from the root to a leaf spell its name.
 */
export interface Tree {
  label: string[];
  parent: number[];
}

export interface History {
  samples: Samples;
  /** The samples that have a map, ascending. The first is the start and the last is the end. */
  moments: number[];
  /** The index of the moment at which the most was live. */
  fullestMoment: number;
  /** For each of `Report.blocks`, and for each of `Report.allocations`. */
  blockLives: Lives;
  allocationLives: Lives;
  slowFrames: Marks;
  failures: Marks;
}

/** One entry for each point of the charts. Its figures hold until the next. */
export interface Samples {
  /** In microseconds, as all times are. */
  time: number[];
  /** How many frames had been presented. */
  frames: number[];
  /** For each of `Report.heaps`. */
  heaps: Levels[];
}

export interface Levels {
  held: number[];
  live: number[];
  /** Both are 0 until the driver has reported them. */
  budget: number[];
  usage: number[];
}

/** Each thing exists in the moments from `first` up to, but without, `end`. */
export interface Lives {
  first: number[];
  end: number[];
}

export interface Marks {
  /** How many there were. Of those that lie close together, one is listed. */
  count: number;
  /** In the order of time. */
  listed: Mark[];
}

export interface Mark {
  sample: number;
  /** How long before its sample it began. */
  length: number;
  text: string;
}
