//! The JSON of `vmaBuildStatsString` and `vmaBuildVirtualBlockStatsString`, as far as we use it.
//!
//! Nothing depends on the order of keys, which formatters change.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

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
}

#[derive(Deserialize)]
enum Api {
    Vulkan,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Stats {
    pub allocation_count: u64,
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
    pub budget: Budget,
    pub memory_pools: BTreeMap<Index, MemoryType>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Budget {
    pub budget_bytes: u64,
    pub usage_bytes: u64,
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

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Pool {
    /// For a custom pool, its position, and then ` - name` if it has one.
    #[serde(default)]
    pub name: String,
    pub blocks: BTreeMap<u64, Block>,
    pub dedicated_allocations: Vec<Entry>,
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
