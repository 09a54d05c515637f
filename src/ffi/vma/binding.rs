//! Resources in memory that is already allocated. Offsets count from the allocation's first byte.

use core::ffi::c_void;
use core::ptr;

use super::types::*;
use crate::ffi::boundary::{enter, input, object, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::Call;
use vma_core::device::{Chain, Resource};

#[inline(always)]
unsafe fn bind(
    call: Call,
    allocator: VmaAllocator,
    (allocation, offset): (VmaAllocation, u64),
    resource: impl Resource,
    next: *const c_void,
) -> VkResult {
    enter(call, allocator, |allocator, call| {
        let allocation = object!(allocation)?;
        if !resource.is_null() {
            allocator.check_dedication(call, allocation, Some(resource))?;
        }
        allocator.bind(allocation, offset, resource, Chain::new(next))
    })
}

/// Binds a buffer to an allocation. Unlike `vkBindBufferMemory`, this is safe while other threads
/// map allocations of the same block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaBindBufferMemory(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    buffer: VkBuffer,
) -> VkResult {
    bind("vmaBindBufferMemory", allocator, (allocation, 0), buffer, ptr::null())
}

/// `vmaBindBufferMemory` at an offset, with an optional chain for `VkBindBufferMemoryInfo`.
///
/// A chain fails with `VK_ERROR_EXTENSION_NOT_PRESENT` without Vulkan 1.1 or
/// `VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaBindBufferMemory2(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    allocationLocalOffset: VkDeviceSize,
    buffer: VkBuffer,
    pNext: *const c_void,
) -> VkResult {
    bind("vmaBindBufferMemory2", allocator, (allocation, allocationLocalOffset), buffer, pNext)
}

/// `vmaBindBufferMemory` for an image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaBindImageMemory(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    image: VkImage,
) -> VkResult {
    bind("vmaBindImageMemory", allocator, (allocation, 0), image, ptr::null())
}

/// `vmaBindBufferMemory2` for an image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaBindImageMemory2(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    allocationLocalOffset: VkDeviceSize,
    image: VkImage,
    pNext: *const c_void,
) -> VkResult {
    bind("vmaBindImageMemory2", allocator, (allocation, allocationLocalOffset), image, pNext)
}

#[inline(always)]
unsafe fn alias<R: Resource>(
    call: Call,
    allocator: VmaAllocator,
    (allocation, offset): (VmaAllocation, u64),
    pCreateInfo: *const R::Info,
    pResource: *mut R,
) -> VkResult {
    put(pResource, R::default());
    enter(call, allocator, |allocator, call| {
        let (info, output) = (input!(pCreateInfo)?, output!(pResource)?);
        let allocation = object!(allocation)?;
        allocator.check_dedication::<R>(call, allocation, None)?;
        output.set(allocator.create_aliasing(allocation, offset, info)?);
        Ok(())
    })
}

/// Creates a buffer and binds it to an allocation, which other resources may share. Destroy it with
/// `vmaDestroyBuffer` and a null allocation.
///
/// Fails if the buffer would pass the allocation's end, or needs another alignment or memory type.
/// Make the allocation with `VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT`: without it, the call fails if
/// the driver wanted the memory dedicated to the resource that it was allocated for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateAliasingBuffer(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    pBufferCreateInfo: *const VkBufferCreateInfo,
    pBuffer: *mut VkBuffer,
) -> VkResult {
    alias("vmaCreateAliasingBuffer", allocator, (allocation, 0), pBufferCreateInfo, pBuffer)
}

/// `vmaCreateAliasingBuffer` at an offset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateAliasingBuffer2(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    allocationLocalOffset: VkDeviceSize,
    pBufferCreateInfo: *const VkBufferCreateInfo,
    pBuffer: *mut VkBuffer,
) -> VkResult {
    let place = (allocation, allocationLocalOffset);
    alias("vmaCreateAliasingBuffer2", allocator, place, pBufferCreateInfo, pBuffer)
}

/// `vmaCreateAliasingBuffer` for an image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateAliasingImage(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    pImageCreateInfo: *const VkImageCreateInfo,
    pImage: *mut VkImage,
) -> VkResult {
    alias("vmaCreateAliasingImage", allocator, (allocation, 0), pImageCreateInfo, pImage)
}

/// `vmaCreateAliasingImage` at an offset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateAliasingImage2(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    allocationLocalOffset: VkDeviceSize,
    pImageCreateInfo: *const VkImageCreateInfo,
    pImage: *mut VkImage,
) -> VkResult {
    let place = (allocation, allocationLocalOffset);
    alias("vmaCreateAliasingImage2", allocator, place, pImageCreateInfo, pImage)
}
