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

/// Gives the type among `memoryTypeBits` that an allocation would try first. `pool` is ignored, and
/// the `AUTO` usages cannot be used.
///
/// If none qualifies, this and the next two functions give `UINT32_MAX` and return
/// `VK_ERROR_FEATURE_NOT_PRESENT`.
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

/// Gives the type that `vmaCreateBuffer` would try first. Without Vulkan 1.3 or maintenance4, it
/// creates and destroys such a buffer.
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

/// The same for `vmaCreateImage`, and like it refuses a disjoint image.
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
