//! What memory a request asks for.

use std::ffi::CStr;
use std::ptr;

use ash::vk;
use bitflags::bitflags;
use vma_core::allocator::{AllocationFlags as Inner, Options, ToOptions};
use vma_core::device::MemoryUsage as InnerUsage;
use vma_host::LentText;

use crate::owner::Shares;
use crate::{Allocator, Pool, Result};

/// How the memory type is chosen.
///
/// The three `Auto` values read the resource's usage. So outside custom pools, they work only in
/// functions that take a buffer's or an image's create info.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum MemoryUsage {
    /// From the resource's usage and the host access in [`AllocationFlags`].
    #[default]
    Auto = InnerUsage::AUTO.0,
    /// As `Auto`, leaning towards device-local memory.
    AutoPreferDevice = InnerUsage::PREFER_DEVICE.0,
    /// As `Auto`, leaning away from device-local memory.
    AutoPreferHost = InnerUsage::PREFER_HOST.0,
    /// From [`AllocationOptions::required_flags`] and `preferred_flags` alone.
    ByFlags = InnerUsage::UNKNOWN.0,
    /// Lazily allocated memory, which tiled GPUs offer for transient attachments.
    LazilyAllocated = InnerUsage::LAZILY_ALLOCATED.0,
}

bitflags! {
    /// Switches of one allocation.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct AllocationFlags: u32 {
        /// The host will only write the memory, front to back. It may be uncached, which makes
        /// reading it very slow.
        const HOST_SEQUENTIAL_WRITE = Inner::SEQUENTIAL_WRITE.bits();
        /// The host will read the memory, or write it in any order. Cached memory is preferred.
        const HOST_RANDOM_ACCESS = Inner::RANDOM_ACCESS.bits();
        /// Beside one of the two flags above: accepts memory that cannot be mapped, if it suits the
        /// device better. Look at the allocation's properties, and if so use a staging buffer.
        const ALLOW_TRANSFER_INSTEAD = Inner::TRANSFER_INSTEAD.bits();
        /// Keeps the allocation mapped for its whole life, if it is in host-visible memory.
        const MAPPED = Inner::MAPPED.bits();
        /// Gives the allocation a `VkDeviceMemory` of its own.
        const DEDICATED = Inner::DEDICATED.bits();
        /// Other resources will be bound to this memory too.
        const CAN_ALIAS = Inner::CAN_ALIAS.bits();
        /// Uses existing blocks only, and fails rather than call `vkAllocateMemory`.
        const NEVER_ALLOCATE = Inner::NEVER_ALLOCATE.bits();
        /// Passes over a memory type if new device memory would take its heap over budget.
        const WITHIN_BUDGET = Inner::WITHIN_BUDGET.bits();
        /// Fails rather than go to another heap when the best one is full.
        const NO_HEAP_FALLBACK = Inner::NO_HEAP_FALLBACK.bits();
        /// Fails rather than take dedicated memory when no new block can be had.
        const NO_DEDICATED_FALLBACK = Inner::NO_DEDICATED_FALLBACK.bits();
        /// Looks for a gap that fits tightly.
        const MIN_MEMORY = Inner::MIN_MEMORY.bits();
        /// Takes the lowest gap of a block that fits. This packs best and searches longest.
        const MIN_OFFSET = Inner::MIN_OFFSET.bits();
        /// Allocates from the stack that grows down from the end of a linear pool's only block.
        const UPPER_ADDRESS = Inner::UPPER_ADDRESS.bits();
    }
}

impl AllocationFlags {
    #[inline(always)]
    pub(crate) fn to_inner(self) -> Inner {
        Inner::from_bits_retain(self.bits() & Self::all().bits())
    }
}

/// Describes the memory that you want. Start from one of the three constants.
///
/// ```
/// use vma_ash::AllocationOptions;
///
/// let options = AllocationOptions { name: Some(c"terrain"), ..AllocationOptions::DEVICE };
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AllocationOptions<'a> {
    /// How the memory type is chosen.
    pub usage: MemoryUsage,
    /// Host access, and other switches.
    pub flags: AllocationFlags,
    /// Properties that the memory type must have, beyond those that `usage` requires.
    pub required_flags: vk::MemoryPropertyFlags,
    /// Properties that the memory type should have, beyond those that `usage` prefers.
    pub preferred_flags: vk::MemoryPropertyFlags,
    /// One bit for each memory type that may be used; 0 allows all.
    pub memory_type_bits: u32,
    /// The custom pool to allocate from, which then fixes the memory type.
    pub pool: Option<&'a Pool>,
    /// A name for dumps and debuggers. It is copied.
    pub name: Option<&'a CStr>,
    /// From 0 to 1: how hard the driver should try to keep dedicated memory resident.
    pub priority: f32,
    /// A power of two that the offset must be a multiple of, beside the resource's alignment.
    pub min_alignment: u64,
}

impl AllocationOptions<'_> {
    /// For what only the GPU touches. This is the default.
    pub const DEVICE: Self = Self {
        usage: MemoryUsage::Auto,
        flags: AllocationFlags::empty(),
        required_flags: vk::MemoryPropertyFlags::empty(),
        preferred_flags: vk::MemoryPropertyFlags::empty(),
        memory_type_bits: 0,
        pool: None,
        name: None,
        priority: 0.5,
        min_alignment: 1,
    };

    /// For what the host writes and the GPU reads, such as uniforms and staging buffers.
    pub const UPLOAD: Self = Self {
        flags: AllocationFlags::HOST_SEQUENTIAL_WRITE.union(AllocationFlags::MAPPED),
        ..Self::DEVICE
    };

    /// For what the GPU writes and the host reads.
    pub const READBACK: Self = Self {
        flags: AllocationFlags::HOST_RANDOM_ACCESS.union(AllocationFlags::MAPPED),
        ..Self::DEVICE
    };
}

impl Default for AllocationOptions<'_> {
    fn default() -> Self {
        Self::DEVICE
    }
}

/// Options whose pool is known to be of the allocator that they are given to.
#[derive(Clone, Copy)]
pub struct CheckedOptions<'a>(&'a AllocationOptions<'a>);

impl ToOptions for CheckedOptions<'_> {
    #[inline(always)]
    fn to_options(self) -> Options {
        let Self(options) = self;
        let named = if options.name.is_some() { Inner::NAMED } else { Inner::empty() };
        Options {
            flags: options.flags.to_inner() | named,
            usage: InnerUsage(options.usage as u32),
            required: options.required_flags,
            preferred: options.preferred_flags,
            memory_type_bits: options.memory_type_bits,
            pool: options.pool.map(Pool::inner),
            // SAFETY: the result is used only within the call that has borrowed the options.
            name: unsafe { LentText::new(options.name.map_or(ptr::null(), CStr::as_ptr)) },
            priority: options.priority,
            min_alignment: options.min_alignment,
            ..Options::default()
        }
    }
}

impl Allocator {
    /// The shares of `pool`, which must be of this allocator, or else of the default pools.
    #[inline(always)]
    pub(crate) fn shares_of<'a>(&'a self, pool: Option<&'a Pool>) -> Result<&'a Shares> {
        let Some(Pool { shares, .. }) = pool else { return Ok(&self.shares) };
        self.share().check_same_allocator(shares.any()).map(|()| shares)
    }

    /// Checks a request's options, and gives the shares of which its allocation must take one.
    #[inline(always)]
    pub(crate) fn check<'a>(
        &'a self,
        options: &'a AllocationOptions,
    ) -> Result<(&'a Shares, CheckedOptions<'a>)> {
        Ok((self.shares_of(options.pool)?, CheckedOptions(options)))
    }
}
