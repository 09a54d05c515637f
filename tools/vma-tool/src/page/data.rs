//! The data that the page's script reads. `page/src/report.d.ts` describes each field.
//!
//! Blocks and allocations are columns of numbers, which a browser parses far faster than objects.

use indexmap::IndexSet;
use serde::Serialize;

use crate::analysis::{Grouping, NameTree, Release};
use crate::dump::{self, Kind, MemoryType};
use crate::text::printable;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub title: String,
    pub merge_numbers: bool,
    pub kinds: [&'static str; Kind::ALL.len()],
    #[serde(flatten)]
    pub contents: Contents,
}

#[derive(Serialize)]
pub struct Contents {
    pub source: String,
    pub caveat: Option<String>,
    pub failure: Option<Failure>,
    pub heaps: Vec<Heap>,
    pub pools: Vec<Pool>,
    pub blocks: Blocks,
    pub allocations: Allocations,
    #[serde(flatten)]
    pub glossary: Glossary,
    pub history: Option<History>,
}

#[derive(Serialize)]
pub struct Failure {
    pub text: String,
    pub heap: Option<u32>,
    pub size: Option<u64>,
}

#[derive(Serialize)]
pub struct Heap {
    index: u32,
    flags: String,
    size: u64,
    budget: Option<u64>,
    usage: Option<u64>,
}

impl From<&dump::Heap> for Heap {
    fn from(heap: &dump::Heap) -> Self {
        Self {
            index: heap.index,
            flags: flags(&heap.flags),
            size: heap.size,
            budget: heap.budget.map(|budget| budget.budget),
            usage: heap.budget.map(|budget| budget.usage),
        }
    }
}

#[derive(Serialize)]
pub struct Pool {
    label: String,
    heap: Option<u32>,
    memory: String,
    blocks: usize,
}

impl Pool {
    pub fn new(label: &str, memory_type: Option<&MemoryType>, blocks: usize) -> Self {
        let memory = memory_type.map(|of| format!("heap {} {}", of.heap, flags(&of.flags)));
        Self {
            label: printable(label).into_owned(),
            heap: memory_type.map(|of| of.heap),
            memory: memory.unwrap_or_default(),
            blocks,
        }
    }
}

fn flags(flags: &[String]) -> String {
    printable(&flags.join(" ")).into_owned()
}

#[derive(Serialize, Default)]
pub struct Blocks {
    pub id: Vec<u64>,
    pub size: Vec<u64>,
    pub mapped: Vec<bool>,
    pub dedicated: Vec<bool>,
    pub release: Vec<Option<Release>>,
    pub allocations: Vec<usize>,
}

#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct Allocations {
    pub offset: Vec<u64>,
    pub size: Vec<u64>,
    pub name: Vec<usize>,
    pub role: Vec<usize>,
    pub user_data: Vec<String>,
}

/// The texts that allocations refer to by their indices, so that the page holds each once.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Glossary {
    roles: Vec<Role>,
    names: Tree,
    merged_names: Tree,
    merged_of_name: Vec<usize>,
}

impl Glossary {
    /// A role is a kind of allocation with its usage flags.
    pub fn new(names: &NameTree, roles: &IndexSet<(Kind, u64)>) -> Self {
        let (merged_names, merged_of_name) = names.grouped(Grouping::MergeNumbers);
        let role = |&(kind, usage): &(Kind, u64)| Role {
            kind: kind as usize,
            usage: kind.usage_names(usage),
        };
        Self {
            roles: roles.iter().map(role).collect(),
            names: names.into(),
            merged_names: (&merged_names).into(),
            merged_of_name,
        }
    }
}

#[derive(Serialize)]
struct Role {
    kind: usize,
    usage: String,
}

#[derive(Serialize)]
struct Tree {
    label: Vec<String>,
    parent: Vec<usize>,
}

impl From<&NameTree<'_>> for Tree {
    fn from(names: &NameTree) -> Self {
        let nodes = names.nodes().iter();
        let (label, parent) = nodes
            .map(|node| (printable(&node.label.to_string()).into_owned(), node.parent))
            .unzip();
        Self { label, parent }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub samples: Samples,
    pub moments: Vec<usize>,
    pub fullest_moment: usize,
    pub block_lives: Lives,
    pub allocation_lives: Lives,
    pub slow_frames: Marks,
    pub failures: Marks,
}

#[derive(Serialize, Default)]
pub struct Samples {
    pub time: Vec<u64>,
    pub frames: Vec<u64>,
    pub heaps: Vec<Levels>,
}

#[derive(Serialize, Default)]
pub struct Levels {
    pub held: Vec<u64>,
    pub live: Vec<u64>,
    pub budget: Vec<u64>,
    pub usage: Vec<u64>,
}

#[derive(Serialize, Default)]
pub struct Lives {
    pub first: Vec<usize>,
    pub end: Vec<usize>,
}

#[derive(Serialize)]
pub struct Marks {
    pub count: u64,
    pub listed: Vec<Mark>,
}

#[derive(Serialize)]
pub struct Mark {
    pub sample: usize,
    pub length: u64,
    pub text: String,
}
