//! The data that the page's script reads. `page/src/report.d.ts` describes each field.
//!
//! Allocations are columns of small numbers, which a browser parses far faster than objects.

use std::collections::HashMap;
use std::hash::Hash;

use ash::vk;
use serde::Serialize;

use crate::analysis::{Consumer, Grouping, Occupancy, Survey};
use crate::dump::{self, Allocation, Dump, Kind};
use crate::text::printable;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    title: String,
    source: String,
    caveat: Option<String>,
    merge_numbers: bool,
    kinds: [&'static str; Kind::ALL.len()],
    total: Figures,
    heaps: Vec<Heap>,
    pools: Vec<Pool>,
    allocations: Columns<'a>,
    roles: Vec<Role>,
    names: Vec<String>,
    families: Vec<String>,
    family_of_name: Vec<usize>,
}

#[derive(Serialize)]
struct Figures {
    #[serde(flatten)]
    occupancy: Occupancy,
    fragmentation: f64,
}

#[derive(Serialize)]
struct Heap {
    index: u32,
    flags: String,
    size: u64,
    budget: u64,
    usage: u64,
    figures: Figures,
}

#[derive(Serialize)]
struct Pool {
    label: String,
    memory: String,
    figures: Figures,
    blocks: Vec<Block>,
    dedicated: usize,
}

#[derive(Serialize)]
struct Block {
    id: u64,
    size: u64,
    mapped: bool,
    count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Columns<'a> {
    gap: Vec<u64>,
    size: Vec<u64>,
    name: Vec<usize>,
    role: Vec<usize>,
    user_data: Vec<std::borrow::Cow<'a, str>>,
}

#[derive(Serialize)]
struct Role {
    kind: usize,
    usage: String,
}

impl<'a> Report<'a> {
    pub fn new(dump: &'a Dump, title: &str, grouping: Grouping) -> Self {
        let survey = Survey::of(dump);
        let names = Distinct::of(dump.allocations(), |allocation| {
            Consumer::of(allocation, Grouping::Exact)
        });
        let families = Distinct::of(names.examples.iter().copied(), |allocation| {
            Consumer::of(allocation, Grouping::MergeNumbers)
        });
        let roles =
            Distinct::of(dump.allocations(), |allocation| (allocation.kind, allocation.usage));
        Self {
            title: printable(title).into_owned(),
            source: dump.source.to_string(),
            caveat: dump.caveat(),
            merge_numbers: grouping == Grouping::MergeNumbers,
            kinds: Kind::ALL.map(Kind::noun),
            total: survey.total().into(),
            heaps: dump.heaps.iter().map(|of| heap(of, survey.heap(of))).collect(),
            pools: survey.pools.iter().map(|&(of, occupancy)| pool(of, occupancy)).collect(),
            roles: roles.examples.iter().copied().map(role).collect(),
            names: names.labels(Grouping::Exact),
            families: families.labels(Grouping::MergeNumbers),
            family_of_name: families.indices,
            allocations: Columns {
                gap: dump
                    .blocks()
                    .flat_map(|block| block.gaps().take(block.allocations.len()))
                    .collect(),
                size: dump.allocations().map(|allocation| allocation.size).collect(),
                name: names.indices,
                role: roles.indices,
                user_data: dump
                    .allocations()
                    .map(|allocation| {
                        printable(allocation.user_data.as_deref().unwrap_or_default())
                    })
                    .collect(),
            },
        }
    }
}

impl From<Occupancy> for Figures {
    fn from(occupancy: Occupancy) -> Self {
        Self { occupancy, fragmentation: occupancy.fragmentation() }
    }
}

fn heap(heap: &dump::Heap, occupancy: Occupancy) -> Heap {
    Heap {
        index: heap.index,
        flags: flags(&heap.flags),
        size: heap.size,
        budget: heap.budget,
        usage: heap.usage,
        figures: occupancy.into(),
    }
}

fn pool(pool: &dump::Pool, occupancy: Occupancy) -> Pool {
    let memory =
        pool.memory_type.as_ref().map(|of| format!("heap {} {}", of.heap, flags(&of.flags)));
    let blocks = pool.blocks.iter().map(|block| Block {
        id: block.id,
        size: block.size,
        mapped: block.mapped,
        count: block.allocations.len(),
    });
    Pool {
        label: printable(&pool.label).into_owned(),
        memory: memory.unwrap_or_default(),
        figures: occupancy.into(),
        blocks: blocks.collect(),
        dedicated: pool.dedicated.len(),
    }
}

fn flags(flags: &[String]) -> String {
    printable(&flags.join(" ")).into_owned()
}

fn role(&Allocation { kind, usage, .. }: &Allocation) -> Role {
    let usage = match (kind, u32::try_from(usage)) {
        (Kind::Buffer, Ok(bits)) => format!("{:?}", vk::BufferUsageFlags::from_raw(bits)),
        (Kind::Buffer, Err(_)) => format!("{:?}", vk::BufferUsageFlags2KHR::from_raw(usage)),
        (_, Ok(bits)) => format!("{:?}", vk::ImageUsageFlags::from_raw(bits)),
        (_, Err(_)) => format!("{usage:#x}"),
    };
    Role { kind: kind as usize, usage }
}

/// Allocations sorted into classes by a key, so that the page holds each class's text once.
struct Distinct<'a> {
    /// The first allocation of each class.
    examples: Vec<&'a Allocation>,
    /// The class of each allocation.
    indices: Vec<usize>,
}

impl<'a> Distinct<'a> {
    fn of<Key: Hash + Eq>(
        allocations: impl Iterator<Item = &'a Allocation>,
        key: impl Fn(&'a Allocation) -> Key,
    ) -> Self {
        let mut classes = HashMap::new();
        let mut examples = Vec::new();
        let indices = allocations
            .map(|allocation| {
                *classes.entry(key(allocation)).or_insert_with(|| {
                    examples.push(allocation);
                    examples.len() - 1
                })
            })
            .collect();
        Self { examples, indices }
    }

    fn labels(&self, grouping: Grouping) -> Vec<String> {
        let label =
            |&allocation| printable(&Consumer::of(allocation, grouping).to_string()).into_owned();
        self.examples.iter().map(label).collect()
    }
}
