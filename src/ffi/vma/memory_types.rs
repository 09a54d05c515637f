//! Finding a memory type, as for a custom pool.

use super::types::*;
use crate::ffi::boundary::{enter, input, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::{Allocator, Call, ToOptions};
use vma_core::device::{Needs, Purpose};
use vma_host::Result;

#[inline(always)]
unsafe fn find(
    call: Call,
    allocator: VmaAllocator,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pMemoryTypeIndex: *mut u32,
    needs: impl FnOnce(&Allocator) -> Result<Needs>,
) -> VkResult {
    put(pMemoryTypeIndex, u32::MAX);
    enter(call, allocator, |allocator, _| {
        let (create, output) = (input!(pAllocationCreateInfo)?, output!(pMemoryTypeIndex)?);
        output.set(allocator.find_memory_type(&needs(&allocator)?, &create.to_options())?);
        Ok(())
    })
}

/// Finds the memory type that an allocation with `*pAllocationCreateInfo` would try first, among
/// those whose bits are set in `memoryTypeBits`.
///
/// The create info's `pool` is ignored. The `AUTO` usages are refused, because they depend on the
/// resource: use `vmaFindMemoryTypeIndexForBufferInfo` or `vmaFindMemoryTypeIndexForImageInfo`.
///
/// If no type is suitable, the index is `UINT32_MAX` and the result `VK_ERROR_FEATURE_NOT_PRESENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFindMemoryTypeIndex(
    allocator: VmaAllocator,
    memoryTypeBits: u32,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pMemoryTypeIndex: *mut u32,
) -> VkResult {
    let requirements = VkMemoryRequirements::default().memory_type_bits(memoryTypeBits);
    find("vmaFindMemoryTypeIndex", allocator, pAllocationCreateInfo, pMemoryTypeIndex, |_| {
        Ok(Needs::new(requirements, Purpose::UNKNOWN))
    })
}

/// Finds the memory type that `vmaCreateBuffer` would try first with the same two create infos, for
/// example to create a pool for such buffers.
///
/// Without Vulkan 1.3 or `VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT`, it creates and destroys a
/// temporary buffer. If no type is suitable, the index is `UINT32_MAX` and the result
/// `VK_ERROR_FEATURE_NOT_PRESENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFindMemoryTypeIndexForBufferInfo(
    allocator: VmaAllocator,
    pBufferCreateInfo: *const VkBufferCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pMemoryTypeIndex: *mut u32,
) -> VkResult {
    let call = "vmaFindMemoryTypeIndexForBufferInfo";
    find(call, allocator, pAllocationCreateInfo, pMemoryTypeIndex, |allocator| {
        allocator.foresee_needs::<VkBuffer>(input!(pBufferCreateInfo)?)
    })
}

/// Finds the memory type that `vmaCreateImage` would try first with the same two create infos, for
/// example to create a pool for such images.
///
/// Without Vulkan 1.3 or `VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT`, it creates and destroys a
/// temporary image. If no type is suitable or the image is disjoint, the index is `UINT32_MAX` and
/// the result `VK_ERROR_FEATURE_NOT_PRESENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFindMemoryTypeIndexForImageInfo(
    allocator: VmaAllocator,
    pImageCreateInfo: *const VkImageCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pMemoryTypeIndex: *mut u32,
) -> VkResult {
    let call = "vmaFindMemoryTypeIndexForImageInfo";
    find(call, allocator, pAllocationCreateInfo, pMemoryTypeIndex, |allocator| {
        allocator.foresee_needs::<VkImage>(input!(pImageCreateInfo)?)
    })
}
