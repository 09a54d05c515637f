//! Buffers and images.

use core::ffi::c_void;
use core::ptr;

use super::convert::hand_over;
use super::types::*;
use crate::ffi::boundary::{Handle, enter, enter_void, input, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::{Call, Options, ToOptions};
use vma_core::device::Resource;

/// Where a new resource, its allocation and the optional description of that go.
pub(crate) type Outputs<R> = (*mut R, *mut VmaAllocation, *mut VmaAllocationInfo);

#[inline(always)]
unsafe fn create<'a, R: Resource, O: ToOptions>(
    call: Call,
    allocator: VmaAllocator,
    pCreateInfo: *const R::Info,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    (pResource, pAllocation, pAllocationInfo): Outputs<R>,
    options: impl FnOnce(&'a VmaAllocationCreateInfo) -> O,
) -> VkResult {
    put(pResource, R::default());
    put(pAllocation, ptr::null_mut());
    enter(call, allocator, |allocator, call| {
        let (info, options) = (input!(pCreateInfo)?, options(input!(pAllocationCreateInfo)?));
        let outputs = (output!(pResource)?, output!(pAllocation)?);
        let (resource, allocation) = allocator.create(call, info, options)?;
        outputs.0.set(resource);
        hand_over(allocation, outputs.1, pAllocationInfo)
    })
}

/// Creates a buffer, allocates memory for it and binds the two.
///
/// You own the new `*pBuffer` and `*pAllocation`; destroy both with `vmaDestroyBuffer`. If
/// `pAllocationInfo` is not null, it receives what `vmaGetAllocationInfo` would give.
///
/// Fails with:
///
/// - `VK_ERROR_OUT_OF_DEVICE_MEMORY` if no suitable memory type has room;
/// - `VK_ERROR_FEATURE_NOT_PRESENT` if no memory type is suitable;
/// - `VK_ERROR_INITIALIZATION_FAILED` if the size is 0, or if the buffer has
///   `VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT` and the allocator was created without
///   `VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateBuffer(
    allocator: VmaAllocator,
    pBufferCreateInfo: *const VkBufferCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pBuffer: *mut VkBuffer,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let outputs = (pBuffer, pAllocation, pAllocationInfo);
    create("vmaCreateBuffer", allocator, pBufferCreateInfo, pAllocationCreateInfo, outputs, |it| it)
}

/// Like `vmaCreateBuffer`, but the buffer's offset in its memory is also a multiple of
/// `minAlignment`, which must be a power of two.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateBufferWithAlignment(
    allocator: VmaAllocator,
    pBufferCreateInfo: *const VkBufferCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    minAlignment: VkDeviceSize,
    pBuffer: *mut VkBuffer,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let (call, outputs) = ("vmaCreateBufferWithAlignment", (pBuffer, pAllocation, pAllocationInfo));
    create(call, allocator, pBufferCreateInfo, pAllocationCreateInfo, outputs, |info| {
        let options = info.to_options();
        // One that is no power of two wins, so that it is refused.
        let rank = |alignment: &u64| (alignment.count_ones() > 1, *alignment);
        let min_alignment = core::cmp::max_by_key(options.min_alignment, minAlignment, rank);
        Options { min_alignment, ..options }
    })
}

/// Like `vmaCreateBuffer`, but always gives the buffer a `VkDeviceMemory` of its own.
///
/// `pMemoryAllocateNext` is null, or a `pNext` chain for the `VkMemoryAllocateInfo`, for example to
/// import or export the memory. It is read only during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateDedicatedBuffer(
    allocator: VmaAllocator,
    pBufferCreateInfo: *const VkBufferCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pMemoryAllocateNext: *mut c_void,
    pBuffer: *mut VkBuffer,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let (call, outputs) = ("vmaCreateDedicatedBuffer", (pBuffer, pAllocation, pAllocationInfo));
    create(call, allocator, pBufferCreateInfo, pAllocationCreateInfo, outputs, |info| {
        info.dedicated(pMemoryAllocateNext)
    })
}

/// Creates an image, allocates memory for it and binds the two.
///
/// You own the new `*pImage` and `*pAllocation`; destroy both with `vmaDestroyImage`. If
/// `pAllocationInfo` is not null, it receives what `vmaGetAllocationInfo` would give.
///
/// Fails with:
///
/// - `VK_ERROR_OUT_OF_DEVICE_MEMORY` if no suitable memory type has room;
/// - `VK_ERROR_FEATURE_NOT_PRESENT` if no memory type is suitable, or if the image has
///   `VK_IMAGE_CREATE_DISJOINT_BIT`, whose planes each need a `vmaAllocateMemory`;
/// - `VK_ERROR_INITIALIZATION_FAILED` if the width, height, depth, number of mip levels or number
///   of layers is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateImage(
    allocator: VmaAllocator,
    pImageCreateInfo: *const VkImageCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pImage: *mut VkImage,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let outputs = (pImage, pAllocation, pAllocationInfo);
    create("vmaCreateImage", allocator, pImageCreateInfo, pAllocationCreateInfo, outputs, |it| it)
}

/// Like `vmaCreateImage`, but always gives the image a `VkDeviceMemory` of its own.
///
/// `pMemoryAllocateNext` is null, or a `pNext` chain for the `VkMemoryAllocateInfo`, for example to
/// import or export the memory. It is read only during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreateDedicatedImage(
    allocator: VmaAllocator,
    pImageCreateInfo: *const VkImageCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pMemoryAllocateNext: *mut c_void,
    pImage: *mut VkImage,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let (call, outputs) = ("vmaCreateDedicatedImage", (pImage, pAllocation, pAllocationInfo));
    create(call, allocator, pImageCreateInfo, pAllocationCreateInfo, outputs, |info| {
        info.dedicated(pMemoryAllocateNext)
    })
}

/// Destroys a buffer and then frees an allocation. The GPU must have finished using them.
///
/// Either handle may be null, in which case only the other is destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaDestroyBuffer(
    allocator: VmaAllocator,
    buffer: VkBuffer,
    allocation: VmaAllocation,
) {
    enter_void("vmaDestroyBuffer", allocator, |allocator, call| {
        allocator.destroy_resource(call, buffer, allocation.object())
    });
}

/// Destroys an image and then frees an allocation. The GPU must have finished using them.
///
/// Either handle may be null, in which case only the other is destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaDestroyImage(
    allocator: VmaAllocator,
    image: VkImage,
    allocation: VmaAllocation,
) {
    enter_void("vmaDestroyImage", allocator, |allocator, call| {
        allocator.destroy_resource(call, image, allocation.object())
    });
}
