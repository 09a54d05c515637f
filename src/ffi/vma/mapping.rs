//! Reading and writing memory from the host. Offsets count from the allocation's first byte.

use core::ffi::c_void;
use core::ptr;

use ash::vk;

use super::types::*;
use crate::ffi::boundary::{
    Handle, Output, array, enter, enter_void, object, output, put, required,
};
use crate::ffi::vulkan::*;
use vma_core::allocator::{Allocation, Call};
use vma_core::device::Direction;

/// The allocation, for an attempt to finish the call before it needs a stack frame. These calls take
/// a nanosecond or two, and the frame that errors need would double that.
#[inline(always)]
unsafe fn quick(allocator: VmaAllocator, allocation: VmaAllocation) -> Option<Allocation> {
    allocation.object().filter(|_| !allocator.is_null())
}

/// Maps an allocation and points at its first byte. Calls nest, up to 65,535 deep, and each needs
/// its `vmaUnmapMemory`. Other allocations of the block may be mapped meanwhile.
///
/// It does not invalidate. Fails with `VK_ERROR_MEMORY_MAP_FAILED` unless the memory is
/// host-visible.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaMapMemory(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    ppData: *mut *mut c_void,
) -> VkResult {
    if let Some(output) = Output::new(ppData)
        && let Some(first) = quick(allocator, allocation).and_then(|it| it.map_quickly())
    {
        output.set(first.cast());
        return VkResult::SUCCESS;
    }
    map(allocator, allocation, ppData)
}

#[inline(never)]
unsafe fn map(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    ppData: *mut *mut c_void,
) -> VkResult {
    put(ppData, ptr::null_mut());
    enter("vmaMapMemory", allocator, |allocator, call| {
        output!(ppData)?.set(allocator.map(call, object!(allocation)?)?.cast());
        Ok(())
    })
}

/// Undoes one `vmaMapMemory`. It does not flush. A block that is mapped again and again stays
/// mapped, so do not call `vkMapMemory` on a shared block yourself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaUnmapMemory(allocator: VmaAllocator, allocation: VmaAllocation) {
    if !quick(allocator, allocation).is_some_and(|it| it.unmap_quickly()) {
        unmap(allocator, allocation);
    }
}

#[inline(never)]
unsafe fn unmap(allocator: VmaAllocator, allocation: VmaAllocation) {
    enter_void("vmaUnmapMemory", allocator, |allocator, _| allocator.unmap(object!(allocation)?));
}

#[inline(always)]
unsafe fn has_nothing_to_do(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    offset: u64,
    size: u64,
) -> bool {
    quick(allocator, allocation).is_some_and(|it| it.is_coherent_at(offset, size))
}

#[inline(always)]
unsafe fn update_one(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    offset: VkDeviceSize,
    size: VkDeviceSize,
    job: &(Call, Direction),
) -> VkResult {
    if has_nothing_to_do(allocator, allocation, offset, size) {
        return VkResult::SUCCESS;
    }
    update_one_slowly(allocator, allocation, offset, size, job)
}

#[inline(never)]
unsafe fn update_one_slowly(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    offset: VkDeviceSize,
    size: VkDeviceSize,
    &(call, direction): &(Call, Direction),
) -> VkResult {
    enter(
        call,
        allocator,
        #[inline(always)]
        |allocator, call| {
            allocator.update_caches(call, direction, (object!(allocation)?, offset, size))
        },
    )
}

/// Makes what the host wrote to a mapped allocation visible to the device. `size` may be
/// `VK_WHOLE_SIZE`, and neither it nor `offset` need be aligned. In coherent memory it does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFlushAllocation(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    offset: VkDeviceSize,
    size: VkDeviceSize,
) -> VkResult {
    update_one(allocator, allocation, offset, size, &("vmaFlushAllocation", Direction::Flush))
}

/// Makes what the device wrote visible to the host. The arguments are as for a flush.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaInvalidateAllocation(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    offset: VkDeviceSize,
    size: VkDeviceSize,
) -> VkResult {
    update_one(
        allocator,
        allocation,
        offset,
        size,
        &("vmaInvalidateAllocation", Direction::Invalidate),
    )
}

/// The ranges of a batch, unless its allocations are missing.
#[inline(always)]
unsafe fn ranges(
    count: u32,
    allocations: *const VmaAllocation,
    offsets: *const VkDeviceSize,
    sizes: *const VkDeviceSize,
) -> Option<impl ExactSizeIterator<Item = (VmaAllocation, u64, u64)> + Clone> {
    let all = array(allocations, count as usize)?.iter().enumerate();
    Some(all.map(move |(index, &allocation)| {
        let or = |array: *const u64, none| if array.is_null() { none } else { *array.add(index) };
        (allocation, or(offsets, 0), or(sizes, vk::WHOLE_SIZE))
    }))
}

#[inline(always)]
unsafe fn update_all(
    allocator: VmaAllocator,
    count: u32,
    allocations: *const VmaAllocation,
    offsets: *const VkDeviceSize,
    sizes: *const VkDeviceSize,
    job: &(Call, Direction),
) -> VkResult {
    if !allocator.is_null()
        && let Some(mut all) = ranges(count, allocations, offsets, sizes)
        && all.all(|(it, offset, size)| has_nothing_to_do(allocator, it, offset, size))
    {
        return VkResult::SUCCESS;
    }
    update_all_slowly(allocator, count, allocations, offsets, sizes, job)
}

#[inline(never)]
unsafe fn update_all_slowly(
    allocator: VmaAllocator,
    count: u32,
    allocations: *const VmaAllocation,
    offsets: *const VkDeviceSize,
    sizes: *const VkDeviceSize,
    &(call, direction): &(Call, Direction),
) -> VkResult {
    enter(call, allocator, |allocator, call| {
        let all = required!(allocations, ranges(count, allocations, offsets, sizes))?;
        let extents =
            all.map(|(allocation, offset, size)| Ok((object!(allocation)?, offset, size)));
        allocator.update_all_caches(call, direction, extents)
    })
}

/// Flushes several allocations with one call to the driver. Null `offsets` are all 0, and null
/// `sizes` all `VK_WHOLE_SIZE`. If any range is invalid, that call is not made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFlushAllocations(
    allocator: VmaAllocator,
    allocationCount: u32,
    allocations: *const VmaAllocation,
    offsets: *const VkDeviceSize,
    sizes: *const VkDeviceSize,
) -> VkResult {
    let job = &("vmaFlushAllocations", Direction::Flush);
    update_all(allocator, allocationCount, allocations, offsets, sizes, job)
}

/// Invalidates several allocations. The arguments are as for `vmaFlushAllocations`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaInvalidateAllocations(
    allocator: VmaAllocator,
    allocationCount: u32,
    allocations: *const VmaAllocation,
    offsets: *const VkDeviceSize,
    sizes: *const VkDeviceSize,
) -> VkResult {
    let job = &("vmaInvalidateAllocations", Direction::Invalidate);
    update_all(allocator, allocationCount, allocations, offsets, sizes, job)
}

/// Copies into a host-visible allocation, mapping and flushing it as needed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCopyMemoryToAllocation(
    allocator: VmaAllocator,
    pSrcHostPointer: *const c_void,
    dstAllocation: VmaAllocation,
    dstAllocationLocalOffset: VkDeviceSize,
    size: VkDeviceSize,
) -> VkResult {
    enter("vmaCopyMemoryToAllocation", allocator, |allocator, call| {
        let extent = (object!(dstAllocation)?, dstAllocationLocalOffset, size);
        let from = required!(pSrcHostPointer, bytes(pSrcHostPointer, size))?;
        allocator.access(call, Direction::Flush, extent, |to| to.copy_from(from, size as usize))
    })
}

/// Copies out of a host-visible allocation, mapping and invalidating it as needed. This is slow
/// unless the memory is cached, as `VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT` prefers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCopyAllocationToMemory(
    allocator: VmaAllocator,
    srcAllocation: VmaAllocation,
    srcAllocationLocalOffset: VkDeviceSize,
    pDstHostPointer: *mut c_void,
    size: VkDeviceSize,
) -> VkResult {
    enter("vmaCopyAllocationToMemory", allocator, |allocator, call| {
        let extent = (object!(srcAllocation)?, srcAllocationLocalOffset, size);
        let to = required!(pDstHostPointer, bytes(pDstHostPointer, size))?;
        allocator
            .access(call, Direction::Invalidate, extent, |from| to.copy_from(from, size as usize))
    })
}

/// The user's side of a copy, which may be null only if it is empty.
#[inline(always)]
fn bytes(first: *const c_void, size: u64) -> Option<*mut u8> {
    (!first.is_null() || size == 0).then_some(first.cast_mut().cast())
}
