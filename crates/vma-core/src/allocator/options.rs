//! What the user asks of an allocation.

#![forbid(unsafe_code)]

use core::ffi::c_void;
use core::ptr;

use ash::vk;
use bitflags::bitflags;

use super::Pool;
use crate::device::{Chain, HostAccess, MemoryUsage, Needs, TypeCriteria};
use vma_host::{LentText, Ptr, Result, misuse};
use vma_placement::{Alignment, Strategy};

bitflags! {
    /// The bits are those of `VmaAllocationCreateFlags`.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct AllocationFlags: u32 {
        const DEDICATED = 1 << 0;
        const NEVER_ALLOCATE = 1 << 1;
        const MAPPED = 1 << 2;
        const NAMED = 1 << 5;
        const UPPER_ADDRESS = 1 << 6;
        const DONT_BIND = 1 << 7;
        const WITHIN_BUDGET = 1 << 8;
        const CAN_ALIAS = 1 << 9;
        const SEQUENTIAL_WRITE = 1 << 10;
        const RANDOM_ACCESS = 1 << 11;
        const TRANSFER_INSTEAD = 1 << 12;
        const MIN_MEMORY = 1 << 16;
        const MIN_TIME = 1 << 17;
        const MIN_OFFSET = 1 << 18;
        const NO_HEAP_FALLBACK = 1 << 28;
        const NO_DEDICATED_FALLBACK = 1 << 29;
    }
}

impl AllocationFlags {
    pub const FALLBACKS: Self = Self::NO_HEAP_FALLBACK.union(Self::NO_DEDICATED_FALLBACK);
    /// Those that ask for another strategy than the default. `MIN_TIME` is what the default does.
    pub const STRATEGIES: Self =
        Self::UPPER_ADDRESS.union(Self::MIN_MEMORY).union(Self::MIN_OFFSET);

    #[inline(always)]
    pub fn strategy(self) -> Strategy {
        if self.contains(Self::UPPER_ADDRESS) {
            Strategy::Upper
        } else if self.contains(Self::MIN_OFFSET) {
            Strategy::Lowest
        } else if self.contains(Self::MIN_MEMORY) {
            Strategy::Tight
        } else {
            Strategy::Good
        }
    }

    #[inline(always)]
    pub fn host_access(self) -> HostAccess {
        HostAccess::from_bits_truncate(self.bits() / Self::SEQUENTIAL_WRITE.bits())
    }
}

/// A `VmaAllocationCreateInfo`, not yet checked.
#[derive(Clone, Copy)]
pub struct Options {
    pub flags: AllocationFlags,
    pub usage: MemoryUsage,
    pub required: vk::MemoryPropertyFlags,
    pub preferred: vk::MemoryPropertyFlags,
    /// Zero allows all.
    pub memory_type_bits: u32,
    pub pool: Option<Ptr<Pool>>,
    pub user_data: *mut c_void,
    /// Read only with [`AllocationFlags::NAMED`].
    pub name: LentText,
    pub priority: f32,
    pub min_alignment: u64,
    /// For dedicated memory, in place of the pool's chain.
    pub next: Chain,
    /// For a service's own memory: no defragmentation lists it, whose user would not know what
    /// lies in it. To say so afterwards would be too late for one on another thread. In a default
    /// pool it gets a block to itself if at all possible, so that it keeps no other from draining.
    pub pinned: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            flags: AllocationFlags::empty(),
            usage: MemoryUsage::UNKNOWN,
            required: vk::MemoryPropertyFlags::empty(),
            preferred: vk::MemoryPropertyFlags::empty(),
            memory_type_bits: 0,
            pool: None,
            user_data: ptr::null_mut(),
            name: LentText::default(),
            priority: 0.5,
            min_alignment: 0,
            next: Chain::default(),
            pinned: false,
        }
    }
}

impl Options {
    #[inline(always)]
    pub(super) fn criteria(&self, needs: &Needs) -> TypeCriteria {
        let own_bits = if self.memory_type_bits == 0 { !0 } else { self.memory_type_bits };
        TypeCriteria {
            usage: self.usage,
            access: self.flags.host_access(),
            required: self.required,
            preferred: self.preferred,
            allowed: needs.requirements.memory_type_bits & own_bits,
            purpose: needs.purpose,
        }
    }

    /// Whether the user has said, or need not say, that the host will touch the memory.
    #[inline(always)]
    pub(super) fn announces_host_access(&self) -> bool {
        let access = AllocationFlags::SEQUENTIAL_WRITE | AllocationFlags::RANDOM_ACCESS;
        self.flags.intersects(access) || !self.usage.is_automatic()
    }
}

/// Something that [`Options`] can be read from. The fast path takes this instead of the struct, so
/// that it loads only the members that it looks at, and only once the driver has been called.
pub trait ToOptions: Copy {
    fn to_options(self) -> Options;
}

impl ToOptions for Options {
    #[inline(always)]
    fn to_options(self) -> Options {
        self
    }
}

impl ToOptions for &Options {
    #[inline(always)]
    fn to_options(self) -> Options {
        *self
    }
}

/// An alignment that the user has given. Zero stands for one.
#[inline(always)]
pub fn checked_alignment(alignment: u64) -> Result<Alignment> {
    Alignment::new(alignment).ok_or_else(|| {
        misuse!(
            ERROR_INITIALIZATION_FAILED,
            "alignment {alignment} is not a power of two",
            alignment
        )
    })
}
