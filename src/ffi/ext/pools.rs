//! Tuning pools: block sizes, retention and fallback. The defaults need none of this.

use core::ffi::c_void;
use core::ptr;

use super::structure::VMAX_STRUCTURE_TYPE_POOL_SETTINGS;
use crate::ffi::boundary::{Handle, enter, enter_void, object, output, put, tagged};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{AllocationFlags, PoolSettings, Retention};
use vma_host::{Result, misuse};

/// For `VmaAllocationCreateInfo::flags`: if the best memory type is full, tries only the other
/// types of its heap, so that a texture fails instead of landing in system memory.
pub const VMAX_ALLOCATION_CREATE_NO_HEAP_FALLBACK_BIT: VmaAllocationCreateFlags = 0x1000_0000;

/// For `VmaAllocationCreateInfo::flags`: uses shared blocks only, unless the flags or the driver
/// require dedicated memory. A request above the pool's largest block size then fails.
pub const VMAX_ALLOCATION_CREATE_NO_DEDICATED_FALLBACK_BIT: VmaAllocationCreateFlags = 0x2000_0000;

const _: () = assert!(
    VMAX_ALLOCATION_CREATE_NO_HEAP_FALLBACK_BIT == AllocationFlags::NO_HEAP_FALLBACK.bits()
        && VMAX_ALLOCATION_CREATE_NO_DEDICATED_FALLBACK_BIT
            == AllocationFlags::NO_DEDICATED_FALLBACK.bits()
);

/// Which empty blocks a pool keeps. All of them give way when the heap's budget or limit is near.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxRetention {
    /// `LEARNED` in a default pool. A custom pool keeps one block, until the next free.
    VMAX_RETENTION_DEFAULT = 0,
    /// Those that have been used in the last few seconds, and a few small ones for longer. In all
    /// pools together they have at most as many bytes as the blocks in use, or 128 MiB if that is more.
    VMAX_RETENTION_LEARNED = 1,
    /// Up to `retainedBytes`, for as long as it takes.
    VMAX_RETENTION_FIXED = 2,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_RETENTION_MAX_ENUM = 0x7FFF_FFFF,
}

pub type RawVmaxRetention = u32;

/// How a pool grows and shrinks. A member that is zero returns to its default.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxPoolSettings {
    /// Must be `VMAX_STRUCTURE_TYPE_POOL_SETTINGS`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The size of the smallest block. It must be 0 for a pool with a `blockSize`.
    pub firstBlockSize: VkDeviceSize,
    /// The size that blocks grow to. It must be 0 for a pool with a `blockSize`.
    pub largestBlockSize: VkDeviceSize,
    /// Which empty blocks stay.
    pub retention: RawVmaxRetention,
    /// For `VMAX_RETENTION_FIXED`.
    pub retainedBytes: VkDeviceSize,
    /// Either `VMAX_ALLOCATION_CREATE_NO_..._FALLBACK_BIT` or both, for every request to the pool.
    pub fallbackFlags: VmaAllocationCreateFlags,
}

impl VmaxPoolSettings {
    fn decode(&self) -> Result<PoolSettings> {
        use VmaxRetention::*;
        let retention = match self.retention {
            raw if raw == VMAX_RETENTION_DEFAULT as u32 => None,
            raw if raw == VMAX_RETENTION_LEARNED as u32 => Some(Retention::Expiring),
            raw if raw == VMAX_RETENTION_FIXED as u32 => Some(Retention::Fixed(self.retainedBytes)),
            raw => Err(misuse!(ERROR_INITIALIZATION_FAILED, "{raw} is no VmaxRetention", raw))?,
        };
        Ok(PoolSettings {
            first_block: self.firstBlockSize,
            largest_block: self.largestBlockSize,
            retention,
            fallback_flags: AllocationFlags::from_bits_retain(self.fallbackFlags),
        })
    }
}

/// Gives the default pool of a memory type, for any function that takes a pool but
/// `vmaDestroyPool`. It lives as long as the allocator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetDefaultPool(
    allocator: VmaAllocator,
    memoryTypeIndex: u32,
    pPool: *mut VmaPool,
) -> VkResult {
    put(pPool, ptr::null_mut());
    enter("vmaxGetDefaultPool", allocator, |allocator, _| {
        output!(pPool)?.set(VmaPool::of(allocator.default_pool(memoryTypeIndex)?));
        Ok(())
    })
}

/// Replaces all of a pool's settings. Its blocks keep their sizes; empty ones that the new
/// retention does not allow are released.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxConfigurePool(
    allocator: VmaAllocator,
    pool: VmaPool,
    pSettings: *const VmaxPoolSettings,
) -> VkResult {
    enter("vmaxConfigurePool", allocator, |allocator, _| {
        let settings = tagged!(pSettings, VMAX_STRUCTURE_TYPE_POOL_SETTINGS)?.decode()?;
        allocator.configure_pool(object!(pool)?, &settings)
    })
}

/// Makes sure that the pool has `size` bytes in empty blocks, so that a load need not wait for the
/// driver. They stay until they are used, trimmed, or needed elsewhere in the heap.
///
/// Fails with `VK_ERROR_OUT_OF_DEVICE_MEMORY` if that would pass the budget or the pool's limits.
/// The blocks that it got by then stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxReserveMemory(
    allocator: VmaAllocator,
    pool: VmaPool,
    size: VkDeviceSize,
) -> VkResult {
    enter("vmaxReserveMemory", allocator, |allocator, _| allocator.reserve(object!(pool)?, size))
}

/// Gives the empty blocks of a pool, or with null of all pools, back to the driver, but for those
/// that `minBlockCount` keeps. The services first free what they hold there and do not use.
/// Returns the bytes that went to the driver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxTrim(allocator: VmaAllocator, pool: VmaPool) -> VkDeviceSize {
    let mut released = 0;
    enter_void("vmaxTrim", allocator, |allocator, _| {
        released = allocator.trim(pool.object());
        Ok(())
    });
    released
}
