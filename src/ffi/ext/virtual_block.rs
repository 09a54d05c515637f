//! Virtual blocks that grow.

use crate::ffi::vma::types::*;
use crate::ffi::vma::virtual_block::enter;
use crate::ffi::vulkan::*;

/// Moves the end of a virtual block out to `newSize`. Every range keeps its offset and handle.
///
/// A linear block gets to the new room once it has no upper stack, and a ring once its lap is done.
///
/// Fails with `VK_ERROR_INITIALIZATION_FAILED` if the block is already larger, and may run out of
/// host memory. It then stays as it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGrowVirtualBlock(
    virtualBlock: VmaVirtualBlock,
    newSize: VkDeviceSize,
) -> VkResult {
    enter("vmaxGrowVirtualBlock", virtualBlock, |block| block.grow(newSize))
}
