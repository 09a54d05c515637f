//! Turns parsed JSON into a [`Dump`], checking what the rest of the program relies on.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU64;

use anyhow::{Context, Result, bail, ensure};

use super::json::{self, EntryType, Index};
use super::{Allocation, Block, Dump, Heap, Kind, MemoryType, Pool, Source, version2};

pub const FOREIGN: &str = "not a statistics dump of vma-rs or VMA";

impl Dump {
    /// `text` is what `root` was parsed from.
    pub(super) fn from_json(mut root: json::Root, text: &str) -> Result<Self> {
        if root.total.is_some() && root.general.is_none() && root.memory_info.is_none() {
            version2::upgrade(&mut root, text).context(FOREIGN)?;
        }
        let dump = match root {
            json::Root {
                general,
                total: Some(total),
                memory_info: Some(heaps),
                default_pools,
                custom_pools,
                ..
            } if !heaps.is_empty() => {
                let default_pools =
                    default_pools.with_context(|| summary_only("vmaBuildStatsString"))?;
                let (source, extras) = match general {
                    Some(json::General { gpu: name, api_version, extras, .. }) => {
                        (Source::Device { name, api_version }, extras)
                    }
                    None => (Source::Vma2, json::Extras::default()),
                };
                Self {
                    source,
                    pools: pools(default_pools, custom_pools, extras.pools, &memory_types(&heaps))?,
                    heaps: heaps.iter().map(heap).collect(),
                    failure: extras.failure,
                    stated: total,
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
                        min_block_count: 1,
                        is_linear: false,
                        blocks: vec![block(0, details, None)?],
                        dedicated: Vec::new(),
                    }],
                    failure: None,
                    stated: stats,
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
    Heap { index: index.0, flags: flags(&heap.flags), size: heap.size, budget: heap.budget }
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
    extras: Vec<json::PoolExtras>,
    types: &BTreeMap<Index, MemoryType>,
) -> Result<Vec<Pool>> {
    let mut extras: HashMap<_, _> =
        extras.into_iter().map(|of| ((of.memory_type, of.position), of)).collect();
    let mut extras_of = |index: Index, position| extras.remove(&(index.0, position));
    let memory_type = |index: Index| {
        types
            .get(&index)
            .with_context(|| format!("a pool has memory type {}, which no heap lists", index.0))
    };
    let mut pools = Vec::new();
    for (index, default) in default {
        if !(default.blocks.0.is_empty() && default.dedicated_allocations.is_empty()) {
            pools.push(pool("Default", memory_type(index)?, default, extras_of(index, None))?);
        }
    }
    for (index, of_type) in custom {
        let mut namesakes = HashMap::<String, u32>::new();
        for (position, custom) in of_type.into_iter().enumerate() {
            // A pool's position changes as others come and go, so it stands in only for a name.
            let mut name = match custom.name.split_once(" - ") {
                Some((_position, name)) => format!("\"{name}\""),
                None => format!("Pool {}", custom.name),
            };
            let number = *namesakes.entry(name.clone()).and_modify(|seen| *seen += 1).or_insert(1);
            if number > 1 {
                name = format!("{name} ({number})");
            }
            pools.push(pool(&name, memory_type(index)?, custom, extras_of(index, Some(position)))?);
        }
    }
    Ok(pools)
}

fn pool(
    name: &str,
    memory_type: &MemoryType,
    pool: json::Pool,
    extras: Option<json::PoolExtras>,
) -> Result<Pool> {
    let label = format!("{name}, type {}", memory_type.index);
    let json::PoolExtras { min_block_count, algorithm, mut alignments, .. } = extras
        .unwrap_or_else(|| json::PoolExtras {
            min_block_count: pool.block_count.min,
            algorithm: pool.algorithm,
            ..Default::default()
        });
    let blocks = (pool.blocks.0.into_iter())
        .map(|(id, json)| {
            block(id, json, alignments.remove(&id)).with_context(|| format!("{label}, block {id}"))
        })
        .collect::<Result<_>>()?;
    let mut dedicated: Vec<_> = pool
        .dedicated_allocations
        .into_iter()
        .filter_map(allocation)
        .map(dedicated_block)
        .collect();
    dedicated.sort_by_key(|block| Reverse(block.size));
    Ok(Pool {
        label,
        memory_type: Some(memory_type.clone()),
        min_block_count,
        is_linear: pool.linear_algorithm || algorithm == "Linear",
        blocks,
        dedicated,
    })
}

fn block(id: u64, block: json::Block, alignments: Option<Vec<NonZeroU64>>) -> Result<Block> {
    let json::Block { map_ref_count, total_bytes: size, suballocations: mut entries } = block;
    entries.sort_by_key(|entry| (entry.offset, entry.size));
    check_ranges(&entries, size)?;
    let mut allocations: Vec<_> = entries.into_iter().filter_map(allocation).collect();
    // The two lists differ if another thread changed the block between them.
    if let Some(alignments) = alignments.filter(|listed| listed.len() == allocations.len()) {
        for (allocation, alignment) in allocations.iter_mut().zip(alignments) {
            allocation.alignment = Some(alignment);
        }
    }
    Ok(Block { id, size, mapped: map_ref_count > 0, allocations })
}

/// Checks that a block's allocations and free ranges lie apart, and end where the block does.
fn check_ranges(ascending: &[json::Entry], block_size: u64) -> Result<()> {
    let mut previous_end = 0;
    for json::Entry { offset, size, r#type, .. } in ascending {
        let range = if matches!(r#type, EntryType::Free) { "free range" } else { "allocation" };
        ensure!(
            *offset >= previous_end,
            "the {range} at offset {offset} overlaps the range before it"
        );
        previous_end = (offset.checked_add(*size).filter(|&end| end <= block_size))
            .with_context(|| format!("the {range} at offset {offset} runs past the block's end"))?;
    }
    ensure!(
        previous_end == block_size,
        "TotalBytes is {block_size}, but the block's ranges end at {previous_end}"
    );
    Ok(())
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
    let (name, user_data) = match (entry.name, entry.user_data) {
        (None, Some(user_data)) if version2::is_name(&user_data) => (Some(user_data), None),
        (name, user_data) => (name, entry.custom_data.or(user_data)),
    };
    Some(Allocation {
        offset: entry.offset,
        size: entry.size,
        alignment: None,
        kind,
        usage: entry.usage,
        name: name.filter(|name| !name.is_empty()),
        user_data,
    })
}
