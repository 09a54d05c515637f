//! Growing a virtual block.

use crate::ffi::vma::types::*;
use crate::ffi::vma::virtual_block::enter;
use crate::ffi::vulkan::*;

/// Enlarges a virtual block to `newSize`, by adding free space at its end. Every virtual allocation
/// keeps its offset and handle. The call must not overlap another on the same block.
///
/// A block with the linear algorithm may not be able to use the new space at once. As a double
/// stack, it can once the upper stack is empty. As a ring buffer that has wrapped around, it can
/// once the allocations from before the wrap have been freed.
///
/// Fails with `VK_ERROR_INITIALIZATION_FAILED` if the block is already larger than `newSize`. After
/// any failure the block is unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGrowVirtualBlock(
    virtualBlock: VmaVirtualBlock,
    newSize: VkDeviceSize,
) -> VkResult {
    enter("vmaxGrowVirtualBlock", virtualBlock, |block| block.grow(newSize))
}
