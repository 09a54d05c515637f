//! Custom pools. Most programs need none.

use core::ffi::c_char;
use core::ptr;

use super::types::*;
use crate::ffi::boundary::{Handle, enter, enter_void, input, object, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::PoolInfo;
use vma_core::device::Chain;
use vma_host::LentText;
use vma_placement::Algorithm;

/// Creates a custom pool and allocates its first `minBlockCount` blocks.
///
/// Allocate from it by setting `VmaAllocationCreateInfo::pool`, and destroy it with
/// `vmaDestroyPool`. Fails with `VK_ERROR_FEATURE_NOT_PRESENT` if the memory type does not exist or
/// may not be used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCreatePool(
    allocator: VmaAllocator,
    pCreateInfo: *const VmaPoolCreateInfo,
    pPool: *mut VmaPool,
) -> VkResult {
    use VmaPoolCreateFlagBits::*;
    put(pPool, ptr::null_mut());
    enter("vmaCreatePool", allocator, |allocator, call| {
        let (info, output) = (input!(pCreateInfo)?, output!(pPool)?);
        let known = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT as u32
            | VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT as u32;
        allocator.messages.check_flags(call, info.flags, known);
        let has = |flag| info.flags & flag as u32 != 0;
        let linear = has(VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT);
        let info = PoolInfo {
            memory_type: info.memoryTypeIndex,
            algorithm: if linear { Algorithm::Linear } else { Algorithm::BestFit },
            ignore_granularity: has(VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT),
            block_size: info.blockSize,
            min_blocks: info.minBlockCount,
            max_blocks: info.maxBlockCount,
            priority: info.priority,
            min_alignment: info.minAllocationAlignment,
            next: Chain::new(info.pMemoryAllocateNext),
        };
        output.set(VmaPool::of(allocator.create_pool(&info)?));
        Ok(())
    })
}

/// Destroys a custom pool and gives its blocks back to the driver. `pool` may be null.
///
/// Allocations that are still in the pool are reported as leaks and freed with it. If a
/// `VmaxTimeline` has yet to free some, all of this happens when it has freed the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaDestroyPool(allocator: VmaAllocator, pool: VmaPool) {
    enter_void("vmaDestroyPool", allocator, |allocator, call| {
        pool.object().map_or(Ok(()), |pool| allocator.destroy_pool(call, pool))
    });
}

/// Fills `*pPoolStats` with the counts of a pool's blocks and allocations, dedicated ones included.
/// It is cheap enough to call in every frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetPoolStatistics(
    allocator: VmaAllocator,
    pool: VmaPool,
    pPoolStats: *mut VmaStatistics,
) {
    enter_void("vmaGetPoolStatistics", allocator, |_, _| {
        output!(pPoolStats)?.set(object!(pool)?.counts().into());
        Ok(())
    });
}

/// Fills `*pPoolStats` with a pool's detailed figures. Like `vmaCalculateStatistics`, it may visit
/// every allocation, so `vmaGetPoolStatistics` is better for every frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCalculatePoolStatistics(
    allocator: VmaAllocator,
    pool: VmaPool,
    pPoolStats: *mut VmaDetailedStatistics,
) {
    enter_void("vmaCalculatePoolStatistics", allocator, |_, _| {
        output!(pPoolStats)?.set(object!(pool)?.statistics().into());
        Ok(())
    });
}

/// Like `vmaCheckCorruption`, with the same results, but checks the allocations of one pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCheckPoolCorruption(
    allocator: VmaAllocator,
    pool: VmaPool,
) -> VkResult {
    enter("vmaCheckPoolCorruption", allocator, |allocator, _| {
        allocator.check_corruption(!0, Some(object!(pool)?))
    })
}

/// Sets `*ppName` to a pool's name, or to null if it has none. The library owns the string, which
/// is valid until the pool is renamed or destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetPoolName(
    allocator: VmaAllocator,
    pool: VmaPool,
    ppName: *mut *const c_char,
) {
    put(ppName, ptr::null());
    enter_void("vmaGetPoolName", allocator, |_, _| {
        output!(ppName)?.set(object!(pool)?.name());
        Ok(())
    });
}

/// Gives a pool a name, which appears in JSON dumps and messages.
///
/// The string is copied. A null `pName` removes the name. If host memory runs out, the old name
/// stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaSetPoolName(
    allocator: VmaAllocator,
    pool: VmaPool,
    pName: *const c_char,
) {
    enter_void("vmaSetPoolName", allocator, |_, _| object!(pool)?.set_name(LentText::new(pName)));
}
