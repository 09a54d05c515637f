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

/// Maps an allocation, and sets `*ppData` to the address of its first byte.
///
/// Undo each call with one `vmaUnmapMemory`. An allocation can be mapped up to 65,535 times at
/// once, and other allocations of the same block may be mapped at the same time. If the memory is
/// not host-coherent, call `vmaInvalidateAllocation` before you read and `vmaFlushAllocation` after
/// you write: mapping does neither.
///
/// Fails with `VK_ERROR_MEMORY_MAP_FAILED` if the memory is not host-visible. With an `AUTO` usage,
/// a `HOST_ACCESS` flag in the allocation's create info asks for memory that is.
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

/// Undoes one `vmaMapMemory`. It does not flush what you wrote.
///
/// The library may keep the block mapped, to make the next `vmaMapMemory` quick. So never call
/// `vkMapMemory` yourself on memory that allocations share.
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

/// Makes what the host wrote to a range of a mapped allocation available to the device.
///
/// `offset` counts from the start of the allocation, and `size` may be `VK_WHOLE_SIZE` for the rest
/// of it. Neither needs to be a multiple of `nonCoherentAtomSize`. For host-coherent memory the
/// call does nothing, so you can make it without checking the memory type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFlushAllocation(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    offset: VkDeviceSize,
    size: VkDeviceSize,
) -> VkResult {
    update_one(allocator, allocation, offset, size, &("vmaFlushAllocation", Direction::Flush))
}

/// Makes what the device wrote to a range of a mapped allocation visible to the host.
///
/// `offset` and `size` are as in `vmaFlushAllocation`. For host-coherent memory the call does
/// nothing.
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

/// Does `vmaFlushAllocation` for several allocations, with one call to the driver.
///
/// Each array has `allocationCount` elements. If `offsets` is null, every offset is 0, and if
/// `sizes` is null, every size is `VK_WHOLE_SIZE`. `allocations` may be null only if the count is
/// 0. If any range is invalid, the driver is not called.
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

/// Does `vmaInvalidateAllocation` for several allocations, with one call to the driver.
///
/// The arrays, and which of them may be null, are as in `vmaFlushAllocations`.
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

/// Copies `size` bytes from your memory into a host-visible allocation, at an offset that counts
/// from the allocation's start.
///
/// It maps, flushes and unmaps the allocation as needed. Fails with `VK_ERROR_MEMORY_MAP_FAILED` if
/// the memory is not host-visible, and with `VK_ERROR_INITIALIZATION_FAILED` if the bytes do not
/// fit.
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

/// Copies `size` bytes from a host-visible allocation into your memory, from an offset that counts
/// from the allocation's start.
///
/// It maps, invalidates and unmaps the allocation as needed, and fails as
/// `vmaCopyMemoryToAllocation` does. Reading uncached memory is very slow, so create the allocation
/// with `VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT`.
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
