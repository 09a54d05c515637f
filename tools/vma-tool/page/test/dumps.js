// Builds statistics dumps, as `vmaBuildStatsString` writes them, for a GPU with two heaps.

export const KiB = 1024;
export const MiB = 1024 * KiB;

/**
 * @typedef {{ Type: string, Size: number, Name?: string, Usage?: number, CustomData?: string }} Entry
 * @typedef {{ name?: string, type?: 0 | 1, blocks?: Entry[][], dedicated?: Entry[] }} Pool
 *   A pool without a name is its memory type's default pool.
 */

/**
 * @param {string | undefined} name
 * @param {number} size
 * @param {Partial<Entry>} [more]
 * @returns {Entry}
 */
export function buffer(name, size, more) {
  return { Type: "BUFFER", Size: size, Usage: 0x82, Name: name, ...more };
}

/**
 * @param {string | undefined} name
 * @param {number} size
 */
export function image(name, size) {
  return buffer(name, size, { Type: "IMAGE_OPTIMAL", Usage: 0x6 });
}

/**
 * @param {number} size
 * @returns {Entry}
 */
export function free(size) {
  return { Type: "FREE", Size: size };
}

/**
 * @param {Pool[]} pools
 * @param {number} [budget] Of the device-local heap.
 * @param {object} [extras] What vma-rs adds to VMA's format.
 */
export function dump(pools, budget = 7000 * MiB, extras = {}) {
  /** @type {Record<string, object>} */
  const DefaultPools = {};
  /** @type {Record<string, object[]>} */
  const CustomPools = { "Type 0": [], "Type 1": [] };
  const usage = [0, 0];
  let AllocationCount = 0;
  for (const { name, type = 0, blocks = [], dedicated = [] } of pools) {
    for (const entry of [...blocks, dedicated].flat()) {
      usage[type] += entry.Size;
      if (entry.Type !== "FREE") AllocationCount++;
    }
    const pool = { Blocks: { ...blocks.map(block) }, DedicatedAllocations: dedicated };
    const custom = CustomPools[`Type ${type}`];
    if (name === undefined) DefaultPools[`Type ${type}`] = pool;
    else custom.push({ Name: `${custom.length} - ${name}`, ...pool });
  }
  return JSON.stringify({
    General: { API: "Vulkan", apiVersion: "1.4.0", GPU: "Test GPU", "vma-rs": extras },
    Total: { AllocationCount },
    MemoryInfo: {
      "Heap 0": {
        Flags: ["DEVICE_LOCAL"],
        Size: 8192 * MiB,
        Budget: { BudgetBytes: budget, UsageBytes: usage[0] },
        MemoryPools: { "Type 0": { Flags: ["DEVICE_LOCAL"] } },
      },
      "Heap 1": {
        Flags: [],
        Size: 16384 * MiB,
        Budget: { BudgetBytes: 12000 * MiB, UsageBytes: usage[1] },
        MemoryPools: { "Type 1": { Flags: ["HOST_VISIBLE", "HOST_COHERENT"] } },
      },
    },
    DefaultPools,
    CustomPools,
  });
}

/** @param {Entry[]} entries Laid end to end. */
function block(entries) {
  let TotalBytes = 0;
  const Suballocations = entries.map((entry) => {
    const Offset = TotalBytes;
    TotalBytes += entry.Size;
    return { Offset, ...entry };
  });
  return { MapRefCount: 0, TotalBytes, Suballocations };
}
