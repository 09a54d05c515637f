//! Between VMA's types and ours.

use core::ptr::{self, NonNull};

use super::types::*;
use crate::ffi::boundary::{Handle, Output, handle};
use vma_core::allocator::{
    Allocation, AllocationFlags, Allocator, Counts, Defragmentation, Options, Pool, Statistics,
    ToOptions, VirtualAllocation, VirtualBlock,
};
use vma_core::device::{Chain, MemoryUsage};
use vma_host::{LentText, Ptr, Result};

handle!(VmaAllocator => Allocator);
handle!(VmaPool => Pool);
handle!(VmaDefragmentationContext => Defragmentation);
handle!(VmaVirtualBlock => VirtualBlock);

impl Handle for VmaAllocation {
    type Object = Allocation;

    #[inline(always)]
    unsafe fn object(self) -> Option<Allocation> {
        Some(Allocation::from_raw(NonNull::new(self)?.cast()))
    }

    #[inline(always)]
    fn of(allocation: Allocation) -> Self {
        allocation.as_raw().cast()
    }
}

impl Handle for VmaVirtualAllocation {
    type Object = VirtualAllocation;

    #[inline(always)]
    unsafe fn object(self) -> Option<VirtualAllocation> {
        NonNull::new(ptr::with_exposed_provenance_mut(self as usize)).map(|raw| Ptr::from_raw(raw))
    }

    #[inline(always)]
    fn of(allocation: VirtualAllocation) -> Self {
        allocation.as_raw().expose_provenance() as u64
    }
}

impl ToOptions for &VmaAllocationCreateInfo {
    #[inline(always)]
    fn to_options(self) -> Options {
        let flags = AllocationFlags::from_bits_retain(self.flags);
        let named = flags.contains(AllocationFlags::NAMED);
        // SAFETY: such a struct only ever comes from C, so the layer's contract covers its members.
        let (pool, name) = unsafe { (self.pool.object(), LentText::new(self.pUserData.cast())) };
        Options {
            flags,
            usage: MemoryUsage(self.usage),
            required: self.requiredFlags,
            preferred: self.preferredFlags,
            memory_type_bits: self.memoryTypeBits,
            pool,
            user_data: if named { ptr::null_mut() } else { self.pUserData },
            name,
            priority: self.priority,
            #[cfg(not(feature = "abi-3-3"))]
            min_alignment: self.minAlignment,
            ..Options::default()
        }
    }
}

impl VmaAllocationCreateInfo {
    /// The same request, for memory of its own that is allocated with the chain `next`.
    pub unsafe fn dedicated(&self, next: *const core::ffi::c_void) -> Options {
        let options = self.to_options();
        Options {
            flags: options.flags | AllocationFlags::DEDICATED,
            next: Chain::new(next),
            ..options
        }
    }
}

#[inline(always)]
pub fn describe(allocation: Allocation) -> Result<VmaAllocationInfo> {
    let memory = allocation.memory()?;
    Ok(VmaAllocationInfo {
        memoryType: memory.memory_type,
        deviceMemory: memory.handle,
        offset: allocation.offset(),
        size: allocation.size(),
        pMappedData: allocation.mapped_data(&memory).cast(),
        pUserData: allocation.user_data(),
        pName: allocation.name(),
    })
}

/// Gives the user a new allocation, and its description if there is a place for that.
#[inline(always)]
pub unsafe fn hand_over(
    allocation: Allocation,
    handle: Output<VmaAllocation>,
    description: *mut VmaAllocationInfo,
) -> Result {
    handle.set(VmaAllocation::of(allocation));
    Output::new(description).map_or(Ok(()), |output| describe(allocation).map(|it| output.set(it)))
}

impl From<Counts> for VmaStatistics {
    #[inline]
    fn from(counts: Counts) -> Self {
        Self {
            blockCount: counts.blocks,
            allocationCount: counts.allocations,
            blockBytes: counts.block_bytes,
            allocationBytes: counts.allocation_bytes,
        }
    }
}

impl From<Statistics> for VmaDetailedStatistics {
    #[inline]
    fn from(Statistics { counts, survey }: Statistics) -> Self {
        Self {
            statistics: counts.into(),
            unusedRangeCount: survey.gaps as u32,
            allocationSizeMin: survey.range_sizes.min,
            allocationSizeMax: survey.range_sizes.max,
            unusedRangeSizeMin: survey.gap_sizes.min,
            unusedRangeSizeMax: survey.gap_sizes.max,
        }
    }
}
