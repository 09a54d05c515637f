// The data that `vma-tool report` puts in the page, from src/page/data.rs.

export interface Report {
  /** The dump's file name. */
  title: string;
  /** The device that the dump came from. */
  source: string;
  /** A reason to doubt the figures. */
  caveat: string | null;
  /** Whether the list of consumers starts with numbered names merged. */
  mergeNumbers: boolean;
  /** A noun for each kind of allocation. */
  kinds: string[];
  total: Figures;
  heaps: Heap[];
  pools: Pool[];
  allocations: Columns;
  roles: Role[];
  /** Each distinct name. Unnamed allocations have one for each kind. */
  names: string[];
  /** Each distinct name once its numbers are merged. */
  families: string[];
  /** For each of `names`, an index into `families`. */
  familyOfName: number[];
}

export interface Tally {
  count: number;
  bytes: number;
}

export interface Figures {
  blocks: Tally;
  allocations: Tally;
  freeRanges: Tally;
  largestFreeRange: number;
  /** From 0 to 1. */
  fragmentation: number;
  trimmable: Tally;
  defragmentable: Tally;
}

export interface Heap {
  index: number;
  flags: string;
  size: number;
  budget: number;
  usage: number;
  figures: Figures;
}

export interface Pool {
  label: string;
  /** The heap and flags of the pool's memory type. */
  memory: string;
  figures: Figures;
  blocks: { id: number; size: number; mapped: boolean; count: number }[];
  /** How many dedicated allocations follow those of the blocks. */
  dedicated: number;
}

/** One entry for each allocation, in the order of pools, blocks and offsets. */
export interface Columns {
  /** The free bytes before it. */
  gap: number[];
  size: number[];
  /** An index into `Report.names`. */
  name: number[];
  /** An index into `Report.roles`. */
  role: number[];
  /** Empty if it has none. */
  userData: string[];
}

export interface Role {
  /** An index into `Report.kinds`. */
  kind: number;
  /** The names of the usage flags; empty if they are unknown. */
  usage: string;
}
