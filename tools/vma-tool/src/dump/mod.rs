//! A statistics dump, checked and in order.
//!
//! The sizes of a dump's blocks sum to a `u64`, and allocations lie apart inside their blocks. So
//! no sum of sizes within one dump can overflow.

mod convert;
mod json;
mod read;
mod version2;

use std::fmt;
use std::num::NonZeroU64;

use ash::vk;
use serde::Deserialize;

use crate::text;

pub struct Dump {
    pub source: Source,
    pub heaps: Vec<Heap>,
    /// The pools that hold memory, and all custom pools.
    pub pools: Vec<Pool>,
    /// The call for which vma-rs wrote the dump.
    pub failure: Option<Failure>,
    /// The dump's own totals, taken a moment apart from its list of allocations.
    stated: json::Stats,
}

impl Dump {
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.pools.iter().flat_map(Pool::all_blocks)
    }

    pub fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        self.pools.iter().flat_map(Pool::allocations)
    }

    /// A reason to doubt the figures, if there is one.
    pub fn caveat(&self) -> Option<String> {
        let count = self.allocations().count() as u64;
        let held: u64 = self.blocks().map(|block| block.size).sum();
        let (stated, listed) = if count != self.stated.allocation_count {
            (text::counted(self.stated.allocation_count, "allocation"), text::count(count))
        } else {
            let stated = self.stated.block_bytes.filter(|&stated| stated != held)?;
            (format!("{} of blocks", text::counted(stated, "byte")), text::count(held))
        };
        Some(format!(
            "the dump counts {stated} but lists {listed}, so it was edited or taken while other \
             threads allocated; the figures follow the list"
        ))
    }
}

#[derive(PartialEq)]
pub enum Source {
    Device {
        name: String,
        api_version: String,
    },
    /// Its dumps do not name the device.
    Vma2,
    VirtualBlock,
    Trace {
        device: String,
    },
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Device { name, api_version } => {
                f.write_str(&text::printable(&format!("{name}, Vulkan {api_version}")))
            }
            Self::Trace { device } => write!(f, "Recorded on {}", text::printable(device)),
            Self::Vma2 => f.write_str("A dump of VMA 2"),
            Self::VirtualBlock => f.write_str("Virtual block"),
        }
    }
}

/// A call that ran out of device memory.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Failure {
    call: String,
    reason: String,
    /// What the call asked for, if it failed while placing an allocation.
    pub size: Option<u64>,
    pub heap: Option<u32>,
    memory_type: Option<u32>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let request = [
            self.size.map(|size| format!(" for {}", text::bytes(size))),
            self.heap.map(|heap| format!(" in heap {heap}")),
            self.memory_type.map(|memory_type| format!(" (memory type {memory_type})")),
        ];
        let request: String = request.into_iter().flatten().collect();
        let Self { call, reason, .. } = self;
        f.write_str(&text::printable(&format!("{call} found no memory{request}: {reason}.")))
    }
}

pub struct Heap {
    pub index: u32,
    pub flags: Vec<String>,
    pub size: u64,
    pub budget: Option<Budget>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub struct Budget {
    #[serde(rename = "BudgetBytes", alias = "Budget")]
    pub budget: u64,
    /// The whole process's usage, where the driver reports it.
    #[serde(rename = "UsageBytes", alias = "Usage")]
    pub usage: u64,
}

#[derive(Clone)]
pub struct MemoryType {
    pub index: u32,
    pub heap: u32,
    pub flags: Vec<String>,
}

pub struct Pool {
    /// Such as `Default, type 1`. No two pools of a dump have the same label. A pool has the same
    /// one in a later dump, except that custom pools without a name of their own are renumbered
    /// when an earlier one is destroyed.
    pub label: String,
    /// A virtual block has none.
    pub memory_type: Option<MemoryType>,
    /// 0 where the dump does not say.
    pub min_block_count: usize,
    /// A linear pool cannot be defragmented. False where the dump does not say.
    pub is_linear: bool,
    pub blocks: Vec<Block>,
    /// Blocks that one allocation fills, largest first.
    pub dedicated: Vec<Block>,
}

impl Pool {
    pub fn all_blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().chain(&self.dedicated)
    }

    pub fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        self.all_blocks().flat_map(|block| &block.allocations)
    }
}

pub struct Block {
    pub id: u64,
    pub size: u64,
    pub mapped: bool,
    /// In ascending order.
    pub allocations: Vec<Allocation>,
}

impl Block {
    pub fn allocated(&self) -> u64 {
        self.allocations.iter().map(|allocation| allocation.size).sum()
    }

    /// The free bytes before each allocation, and then those after the last.
    pub fn gaps(&self) -> impl Iterator<Item = u64> {
        let starts = self.allocations.iter().map(|allocation| allocation.offset);
        let ends = self.allocations.iter().map(|allocation| allocation.offset + allocation.size);
        let previous_ends = std::iter::once(0).chain(ends);
        starts.chain([self.size]).zip(previous_ends).map(|(start, end)| start - end)
    }
}

pub struct Allocation {
    pub offset: u64,
    pub size: u64,
    /// Only vma-rs records it.
    pub alignment: Option<NonZeroU64>,
    pub kind: Kind,
    /// The resource's usage flags, or 0 if the allocator never saw them.
    pub usage: u64,
    pub name: Option<Box<str>>,
    pub user_data: Option<Box<str>>,
}

/// What an allocation backs, as far as the allocator knows.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Buffer,
    OptimalImage,
    LinearImage,
    /// An image of unknown tiling.
    Image,
    Raw,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Buffer, Self::OptimalImage, Self::LinearImage, Self::Image, Self::Raw];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Buffer => "buffer",
            Self::OptimalImage => "optimal image",
            Self::LinearImage => "linear image",
            Self::Image => "other image",
            Self::Raw => "raw allocation",
        }
    }

    /// The names of a resource's usage flags.
    pub fn usage_names(self, usage: u64) -> String {
        match (self, u32::try_from(usage)) {
            (Self::Buffer, Ok(bits)) => format!("{:?}", vk::BufferUsageFlags::from_raw(bits)),
            (Self::Buffer, Err(_)) => format!("{:?}", vk::BufferUsageFlags2KHR::from_raw(usage)),
            (_, Ok(bits)) => format!("{:?}", vk::ImageUsageFlags::from_raw(bits)),
            (_, Err(_)) => format!("{usage:#x}"),
        }
    }
}
