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

/// Binds a buffer that you have created to the start of an allocation. The buffer remains yours.
///
/// Use this instead of `vkBindBufferMemory`: it is safe while other threads map allocations of the
/// same block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaBindBufferMemory(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    buffer: VkBuffer,
) -> VkResult {
    bind("vmaBindBufferMemory", allocator, (allocation, 0), buffer, ptr::null())
}

/// Like `vmaBindBufferMemory`, but at an offset that counts from the start of the allocation.
///
/// `pNext` is null, or a chain for `VkBindBufferMemoryInfo`. A chain needs Vulkan 1.1 or
/// `VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT`; otherwise the call fails with
/// `VK_ERROR_EXTENSION_NOT_PRESENT`.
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

/// Binds an image that you have created to the start of an allocation. The image remains yours.
///
/// Use this instead of `vkBindImageMemory`: it is safe while other threads map allocations of the
/// same block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaBindImageMemory(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    image: VkImage,
) -> VkResult {
    bind("vmaBindImageMemory", allocator, (allocation, 0), image, ptr::null())
}

/// Like `vmaBindImageMemory`, but at an offset that counts from the start of the allocation.
///
/// `pNext` is null, or a chain for `VkBindImageMemoryInfo`. A chain needs Vulkan 1.1 or
/// `VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT`; otherwise the call fails with
/// `VK_ERROR_EXTENSION_NOT_PRESENT`.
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

/// Creates a buffer and binds it to the start of an existing allocation, which other resources may
/// use too.
///
/// You own the new `*pBuffer`. To destroy it and keep the allocation, call `vmaDestroyBuffer` with
/// a null allocation.
///
/// Create the allocation with `VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT`. Without that flag, this call
/// fails if the driver asked for the memory to be dedicated to its first resource. It also fails if
/// the buffer does not fit in the allocation, or needs another alignment or memory type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateAliasingBuffer(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    pBufferCreateInfo: *const VkBufferCreateInfo,
    pBuffer: *mut VkBuffer,
) -> VkResult {
    alias("vmaCreateAliasingBuffer", allocator, (allocation, 0), pBufferCreateInfo, pBuffer)
}

/// Like `vmaCreateAliasingBuffer`, but at an offset that counts from the start of the allocation.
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

/// Creates an image and binds it to the start of an existing allocation, which other resources may
/// use too.
///
/// You own the new `*pImage`. To destroy it and keep the allocation, call `vmaDestroyImage` with a
/// null allocation. The allocation must meet the same conditions as in `vmaCreateAliasingBuffer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateAliasingImage(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    pImageCreateInfo: *const VkImageCreateInfo,
    pImage: *mut VkImage,
) -> VkResult {
    alias("vmaCreateAliasingImage", allocator, (allocation, 0), pImageCreateInfo, pImage)
}

/// Like `vmaCreateAliasingImage`, but at an offset that counts from the start of the allocation.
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
