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

/// Creates a buffer, allocates memory for it and binds the two. End both with `vmaDestroyBuffer`.
///
/// Fails as `vmaAllocateMemory` does; and with `VK_ERROR_INITIALIZATION_FAILED` if the size is 0, or
/// the usage has a device address and the allocator's flags do not.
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

/// `vmaCreateBuffer` at an offset that is also a multiple of `minAlignment`, a power of two.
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

/// `vmaCreateBuffer` in a `VkDeviceMemory` of its own, with an optional chain for its
/// `VkMemoryAllocateInfo`. The chain is not kept.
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

/// Creates an image, allocates memory for it and binds the two. End both with `vmaDestroyImage`.
///
/// Fails as `vmaAllocateMemory` does; with `VK_ERROR_INITIALIZATION_FAILED` if the image is empty;
/// and with `VK_ERROR_FEATURE_NOT_PRESENT` if it is disjoint.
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

/// `vmaCreateDedicatedBuffer` for an image.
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

/// Destroys a buffer and then frees an allocation. Either may be null.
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

/// Destroys an image and then frees an allocation. Either may be null.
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
