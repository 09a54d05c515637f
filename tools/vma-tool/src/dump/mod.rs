//! A statistics dump, checked and in order.
//!
//! The sizes of a dump's blocks sum to a `u64`, and allocations lie apart inside their blocks. So
//! no sum of sizes within one dump can overflow.

mod convert;
mod json;
mod read;

use std::fmt;

use crate::text;

pub struct Dump {
    pub source: Source,
    pub heaps: Vec<Heap>,
    /// The pools that hold memory, and all custom pools.
    pub pools: Vec<Pool>,
    /// The dump's own count, taken a moment apart from its list of allocations.
    stated_allocations: u64,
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
        let listed = self.allocations().count() as u64;
        (listed != self.stated_allocations).then(|| {
            format!(
                "the dump counts {} but lists {}, so it was edited or taken while other threads \
                 allocated; the figures follow the list",
                text::counted(self.stated_allocations, "allocation"),
                text::count(listed),
            )
        })
    }
}

#[derive(PartialEq)]
pub enum Source {
    Device { name: String, api_version: String },
    VirtualBlock,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Device { name, api_version } => {
                f.write_str(&text::printable(&format!("{name}, Vulkan {api_version}")))
            }
            Self::VirtualBlock => f.write_str("Virtual block"),
        }
    }
}

pub struct Heap {
    pub index: u32,
    pub flags: Vec<String>,
    pub size: u64,
    pub budget: u64,
    /// The whole process's usage, where the driver reports it.
    pub usage: u64,
}

#[derive(Clone)]
pub struct MemoryType {
    pub index: u32,
    pub heap: u32,
    pub flags: Vec<String>,
}

pub struct Pool {
    /// Such as `Default, type 1`. The same pool has the same label in a later dump, except that
    /// unnamed custom pools are renumbered when an earlier one is destroyed.
    pub label: String,
    /// A virtual block has none.
    pub memory_type: Option<MemoryType>,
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
}
