//! Custom pools, and the tuning of all pools.

use std::ffi::CStr;

use vma_core::allocator as inner;
use vma_host::{LentText, Ptr};

use crate::owner::{Share, Shares};
use crate::{AllocationFlags, Allocator, DetailedStatistics, Result, Statistics, debug_by};

/// How a pool or a virtual block finds room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    /// Takes a gap that fits well. Allocations may be freed in any order.
    #[default]
    BestFit,
    /// Places each allocation after the last, as a stack, a double stack or a ring does.
    Linear,
}

impl Algorithm {
    pub(crate) fn to_inner(self) -> vma_placement::Algorithm {
        match self {
            Self::BestFit => vma_placement::Algorithm::BestFit,
            Self::Linear => vma_placement::Algorithm::Linear,
        }
    }
}

/// Describes a custom [`Pool`].
#[derive(Clone, Copy, Debug, Default)]
pub struct PoolOptions<'a> {
    /// How it finds room.
    pub algorithm: Algorithm,
    /// The size of every block. By default blocks grow, and large requests get dedicated memory.
    pub block_size: Option<u64>,
    /// How many blocks it has from the start, and keeps even when they are empty.
    pub min_blocks: usize,
    /// The most blocks that it may have. By default there is no limit, nor with 0.
    pub max_blocks: Option<usize>,
    /// From 0 to 1: how hard the driver should try to keep its memory resident. The default is 0.5.
    pub priority: Option<f32>,
    /// A power of two that every offset is a multiple of.
    pub min_alignment: Option<u64>,
    /// A name for dumps. It is copied.
    pub name: Option<&'a CStr>,
}

/// How long a pool keeps its empty blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// Until they have gone unused for some seconds, as the default pools do.
    Expiring,
    /// Up to this many bytes, for any length of time.
    Fixed(u64),
}

/// Tunes a pool at any time. What is `None` returns to the pool's default.
#[derive(Clone, Copy, Debug, Default)]
pub struct PoolSettings {
    /// The size of the first block, unless the pool has a fixed block size.
    pub first_block_size: Option<u64>,
    /// The size that blocks grow to, unless the pool has a fixed block size.
    pub largest_block_size: Option<u64>,
    /// How long empty blocks are kept.
    pub retention: Option<Retention>,
    /// `NO_HEAP_FALLBACK` and `NO_DEDICATED_FALLBACK`, for every request to this pool.
    pub fallback_flags: AllocationFlags,
}

impl PoolSettings {
    fn to_inner(self) -> inner::PoolSettings {
        inner::PoolSettings {
            first_block: self.first_block_size.unwrap_or(0),
            largest_block: self.largest_block_size.unwrap_or(0),
            retention: self.retention.map(|retention| match retention {
                Retention::Expiring => inner::Retention::Expiring,
                Retention::Fixed(bytes) => inner::Retention::Fixed(bytes),
            }),
            fallback_flags: self.fallback_flags.to_inner(),
        }
    }
}

/// Blocks of one memory type that are kept apart from all others. Most programs need none.
///
/// A clone is another handle to the same pool, which is destroyed when the last handle and the last
/// of its allocations have been dropped.
///
/// ```
/// # use ash::vk;
/// # use vma_ash::{AllocationOptions, PoolOptions};
/// # unsafe fn example(allocator: &vma_ash::Allocator, info: &vk::BufferCreateInfo) -> vma_ash::Result {
/// let upload = AllocationOptions::UPLOAD;
/// let memory_type = unsafe { allocator.find_memory_type_for_buffer(info, &upload) }?;
/// let limited = PoolOptions { block_size: Some(16 << 20), max_blocks: Some(4), ..Default::default() };
/// let pool = allocator.create_pool(memory_type, &limited)?;
///
/// let in_pool = AllocationOptions { pool: Some(&pool), ..upload };
/// let buffer = unsafe { allocator.create_buffer(info, &in_pool) }?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Pool {
    pub(crate) shares: Shares,
}

debug_by!(Pool: memory_type, statistics);

impl Allocator {
    /// Creates a custom pool in the memory type with this index.
    pub fn create_pool(&self, memory_type: u32, options: &PoolOptions) -> Result<Pool> {
        let base = inner::PoolInfo::new(memory_type);
        let info = inner::PoolInfo {
            algorithm: options.algorithm.to_inner(),
            block_size: options.block_size.unwrap_or(0),
            min_blocks: options.min_blocks,
            max_blocks: options.max_blocks.unwrap_or(0),
            priority: options.priority.unwrap_or(base.priority),
            min_alignment: options.min_alignment.unwrap_or(0),
            ..base
        };
        // SAFETY: the pool is new, and the name is borrowed for this call.
        self.share().run("create_pool", |allocator, _| unsafe {
            let inner = allocator.create_pool(&info)?;
            let pool = Pool { shares: self.shares.of_pool(inner) };
            if let Some(name) = options.name {
                inner.set_name(LentText::new(name.as_ptr()))?;
            }
            Ok(pool)
        })
    }

    /// Tunes the default pool of the memory type with this index.
    pub fn configure(&self, memory_type: u32, settings: &PoolSettings) -> Result {
        self.share().run("configure", |allocator, _| {
            allocator.configure_pool(allocator.default_pool(memory_type)?, &settings.to_inner())
        })
    }

    /// Makes sure that the default pool of a memory type has `bytes` in empty blocks, which stay
    /// until they are used. Call it while loading, so that no frame waits for the driver.
    pub fn reserve(&self, memory_type: u32, bytes: u64) -> Result {
        self.share().run("reserve", |allocator, _| {
            allocator.reserve(allocator.default_pool(memory_type)?, bytes)
        })
    }
}

impl Pool {
    #[inline(always)]
    pub(crate) fn inner(&self) -> Ptr<inner::Pool> {
        self.share().pool().expect("the shares are those of a custom pool")
    }

    #[inline(always)]
    fn share(&self) -> &Share {
        self.shares.any()
    }

    /// The index of its memory type.
    pub fn memory_type(&self) -> u32 {
        self.inner().memory_type
    }

    /// Tunes the pool.
    pub fn configure(&self, settings: &PoolSettings) -> Result {
        self.share().run("Pool::configure", |allocator, _| {
            allocator.configure_pool(self.inner(), &settings.to_inner())
        })
    }

    /// Makes sure that the pool has `bytes` in empty blocks, which stay until they are used.
    pub fn reserve(&self, bytes: u64) -> Result {
        self.share().run("Pool::reserve", |allocator, _| allocator.reserve(self.inner(), bytes))
    }

    /// Gives its empty blocks back to the driver, and returns how many bytes they had.
    pub fn trim(&self) -> u64 {
        self.share().allocator().trim(Some(self.inner()))
    }

    /// What it holds. This is cheap enough for every frame.
    pub fn statistics(&self) -> Statistics {
        Statistics::of(self.inner().counts())
    }

    /// What it holds, and how its blocks are divided.
    pub fn detailed_statistics(&self) -> DetailedStatistics {
        DetailedStatistics::of(&self.inner().statistics())
    }
}
