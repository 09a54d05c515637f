//! Turns parsed JSON into a [`Dump`], checking what the rest of the program relies on.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::json::{self, EntryType, Index};
use super::{Allocation, Block, Dump, Heap, Kind, MemoryType, Pool, Source};

pub const FOREIGN: &str = "not a statistics dump of vma-rs or VMA 3";

impl Dump {
    pub(super) fn from_json(root: json::Root) -> Result<Self> {
        let dump = match root {
            json::Root {
                general: Some(general),
                total: Some(total),
                memory_info: Some(heaps),
                default_pools,
                custom_pools,
                ..
            } => {
                let default_pools =
                    default_pools.with_context(|| summary_only("vmaBuildStatsString"))?;
                Self {
                    source: Source::Device { name: general.gpu, api_version: general.api_version },
                    pools: pools(default_pools, custom_pools, &memory_types(&heaps))?,
                    heaps: heaps.iter().map(heap).collect(),
                    stated_allocations: total.allocation_count,
                }
            }
            json::Root { stats: Some(stats), details, .. } => {
                let details =
                    details.with_context(|| summary_only("vmaBuildVirtualBlockStatsString"))?;
                Self {
                    source: Source::VirtualBlock,
                    heaps: Vec::new(),
                    pools: vec![Pool {
                        label: Source::VirtualBlock.to_string(),
                        memory_type: None,
                        blocks: vec![block(0, details)?],
                        dedicated: Vec::new(),
                    }],
                    stated_allocations: stats.allocation_count,
                }
            }
            _ => bail!("{FOREIGN}: it needs the keys General, Total and MemoryInfo"),
        };
        let total = dump.blocks().try_fold(0u64, |sum, block| sum.checked_add(block.size));
        ensure!(total.is_some(), "the dump's blocks total more than 2^64 bytes");
        Ok(dump)
    }
}

fn summary_only(function: &str) -> String {
    format!(
        "the dump is only a summary and lists no allocations; call {function} with detailedMap = VK_TRUE"
    )
}

fn heap((index, heap): (&Index, &json::Heap)) -> Heap {
    Heap {
        index: index.0,
        flags: flags(&heap.flags),
        size: heap.size,
        budget: heap.budget.budget_bytes,
        usage: heap.budget.usage_bytes,
    }
}

fn memory_types(heaps: &BTreeMap<Index, json::Heap>) -> BTreeMap<Index, MemoryType> {
    let mut types = BTreeMap::new();
    for (heap_index, heap) in heaps {
        for (&index, memory_type) in &heap.memory_pools {
            let flags = flags(&memory_type.flags);
            types.insert(index, MemoryType { index: index.0, heap: heap_index.0, flags });
        }
    }
    types
}

fn flags(flags: &[json::Flag]) -> Vec<String> {
    flags.iter().map(ToString::to_string).collect()
}

fn pools(
    default: BTreeMap<Index, json::Pool>,
    custom: BTreeMap<Index, Vec<json::Pool>>,
    types: &BTreeMap<Index, MemoryType>,
) -> Result<Vec<Pool>> {
    let memory_type = |index: Index| {
        types
            .get(&index)
            .with_context(|| format!("a pool has memory type {}, which no heap lists", index.0))
    };
    let mut pools = Vec::new();
    for (index, default) in default {
        if !(default.blocks.is_empty() && default.dedicated_allocations.is_empty()) {
            pools.push(pool("Default", memory_type(index)?, default)?);
        }
    }
    for (index, of_type) in custom {
        for custom in of_type {
            // A pool's position changes as others come and go, so it stands in only for a name.
            let name = match custom.name.split_once(" - ") {
                Some((_position, name)) => format!("\"{name}\""),
                None => format!("Pool {}", custom.name),
            };
            pools.push(pool(&name, memory_type(index)?, custom)?);
        }
    }
    Ok(pools)
}

fn pool(name: &str, memory_type: &MemoryType, pool: json::Pool) -> Result<Pool> {
    let label = format!("{name}, type {}", memory_type.index);
    let blocks = pool
        .blocks
        .into_iter()
        .map(|(id, json)| block(id, json).with_context(|| format!("{label}, block {id}")))
        .collect::<Result<_>>()?;
    let mut dedicated: Vec<_> = pool
        .dedicated_allocations
        .into_iter()
        .filter_map(allocation)
        .map(dedicated_block)
        .collect();
    dedicated.sort_by_key(|block| Reverse(block.size));
    Ok(Pool { label, memory_type: Some(memory_type.clone()), blocks, dedicated })
}

fn block(id: u64, block: json::Block) -> Result<Block> {
    let mut allocations: Vec<_> = block.suballocations.into_iter().filter_map(allocation).collect();
    allocations.sort_by_key(|allocation| allocation.offset);
    let mut previous_end = 0;
    for &Allocation { offset, size, .. } in &allocations {
        ensure!(
            offset >= previous_end,
            "the allocation at offset {offset} overlaps the one before it"
        );
        previous_end =
            offset.checked_add(size).filter(|&end| end <= block.total_bytes).with_context(
                || format!("the allocation at offset {offset} runs past the block's end"),
            )?;
    }
    Ok(Block { id, size: block.total_bytes, mapped: block.map_ref_count > 0, allocations })
}

fn dedicated_block(allocation: Allocation) -> Block {
    Block {
        id: 0,
        size: allocation.size,
        mapped: false,
        allocations: vec![Allocation { offset: 0, ..allocation }],
    }
}

/// Free ranges are dropped: they follow from the allocations.
fn allocation(entry: json::Entry) -> Option<Allocation> {
    let kind = match entry.r#type {
        EntryType::Free => return None,
        EntryType::Unknown => Kind::Raw,
        EntryType::Buffer => Kind::Buffer,
        EntryType::ImageUnknown => Kind::Image,
        EntryType::ImageLinear => Kind::LinearImage,
        EntryType::ImageOptimal => Kind::OptimalImage,
    };
    Some(Allocation {
        offset: entry.offset,
        size: entry.size,
        kind,
        usage: entry.usage,
        name: entry.name.filter(|name| !name.is_empty()),
        user_data: entry.custom_data,
    })
}
