//! The JSON of `vmaBuildStatsString` and `vmaBuildVirtualBlockStatsString`, as far as we use it.
//!
//! Nothing depends on the order of keys, which formatters change.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU64;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub use super::{Budget, Failure};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", expecting = "an object of statistics")]
pub struct Root {
    pub general: Option<General>,
    pub total: Option<Stats>,
    pub memory_info: Option<BTreeMap<Index, Heap>>,
    pub default_pools: Option<BTreeMap<Index, Pool>>,
    #[serde(default)]
    pub custom_pools: BTreeMap<Index, Vec<Pool>>,

    // A virtual block has these instead.
    pub stats: Option<Stats>,
    pub details: Option<Block>,

    // VMA 2 has these instead of `CustomPools`.
    #[serde(default)]
    pub pools: Numbered<Pool>,
    #[serde(default)]
    pub dedicated_allocations: BTreeMap<Index, Vec<Entry>>,
}

#[derive(Deserialize)]
pub struct General {
    /// Read only to refuse the very similar dumps of Direct3D allocators.
    #[serde(rename = "API")]
    _api: Api,
    #[serde(rename = "apiVersion")]
    pub api_version: String,
    #[serde(rename = "GPU")]
    pub gpu: String,
    #[serde(rename = "vma-rs", default)]
    pub extras: Extras,
}

/// What vma-rs adds to VMA's format.
#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase", default)]
pub struct Extras {
    pub failure: Option<Failure>,
    pub pools: Vec<PoolExtras>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase", default)]
pub struct PoolExtras {
    pub memory_type: u32,
    /// Among the custom pools of its memory type. A default pool has none.
    pub position: Option<usize>,
    pub min_block_count: usize,
    pub algorithm: String,
    /// By block, those of its allocations in ascending order.
    pub alignments: BTreeMap<u64, Vec<NonZeroU64>>,
}

#[derive(Deserialize)]
enum Api {
    Vulkan,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Stats {
    #[serde(alias = "Allocations")]
    pub allocation_count: u64,
    #[serde(alias = "Blocks")]
    pub block_count: Option<u64>,
    pub block_bytes: Option<u64>,
}

/// The number in a key such as `Heap 1` or `Type 10`.
#[derive(Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub struct Index(pub u32);

impl TryFrom<String> for Index {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        key.split_once(' ')
            .and_then(|(_, number)| number.parse().ok())
            .map(Self)
            .ok_or_else(|| format!("the key `{key}` names no heap or memory type"))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Heap {
    pub flags: Vec<Flag>,
    pub size: u64,
    pub budget: Option<Budget>,
    pub memory_pools: BTreeMap<Index, MemoryType>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct MemoryType {
    pub flags: Vec<Flag>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a flag's name or bits")]
pub enum Flag {
    Named(String),
    Unnamed(u32),
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Unnamed(bits) => write!(f, "{bits:#x}"),
        }
    }
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase")]
pub struct Pool {
    /// For a custom pool, its position, and then ` - name` if it has one.
    #[serde(default)]
    pub name: String,
    pub blocks: Numbered<Block>,
    #[serde(default)]
    pub dedicated_allocations: Vec<Entry>,

    // Only the custom pools of VMA 2 have these.
    pub memory_type_index: Option<u32>,
    #[serde(default)]
    pub block_count: BlockCount,
    #[serde(default)]
    pub algorithm: String,
    #[serde(default)]
    pub linear_algorithm: bool,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase", default)]
pub struct BlockCount {
    pub min: usize,
}

/// An object whose keys are numbers or, in early releases of VMA 2, an array.
pub struct Numbered<T>(pub BTreeMap<u64, T>);

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Numbered<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberedVisitor(PhantomData))
    }
}

/// An untagged enum would do the same, but with a second copy of the whole dump in memory.
struct NumberedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for NumberedVisitor<T> {
    type Value = Numbered<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        BTreeMap::deserialize(MapAccessDeserializer::new(map)).map(Numbered)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        let items = Vec::<T>::deserialize(SeqAccessDeserializer::new(items))?;
        Ok(Numbered((0..).zip(items).collect()))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Block {
    #[serde(default)]
    pub map_ref_count: u64,
    pub total_bytes: u64,
    pub suballocations: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Entry {
    /// Dedicated allocations have none.
    #[serde(default)]
    pub offset: u64,
    /// Virtual allocations have none.
    #[serde(default)]
    pub r#type: EntryType,
    pub size: u64,
    #[serde(default)]
    pub usage: u64,
    pub name: Option<Box<str>>,
    pub custom_data: Option<Box<str>>,
    /// VMA 2 has this for either of the last two.
    pub user_data: Option<Box<str>>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum EntryType {
    Free,
    #[default]
    Unknown,
    Buffer,
    ImageUnknown,
    ImageLinear,
    ImageOptimal,
}
