//! Tuning pools: block sizes, empty blocks and fallback. Most programs need none of this.

use core::ffi::c_void;
use core::ptr;

use super::structure::VMAX_STRUCTURE_TYPE_POOL_SETTINGS;
use crate::ffi::boundary::{Handle, enter, enter_void, object, output, put, tagged};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{AllocationFlags, PoolSettings, Retention};
use vma_host::{Result, misuse};

/// A flag for `VmaAllocationCreateInfo::flags`. If the best memory type is full, only the other
/// types of the same heap are tried. So a texture that does not fit in the GPU's memory fails,
/// instead of being put in system memory.
pub const VMAX_ALLOCATION_CREATE_NO_HEAP_FALLBACK_BIT: VmaAllocationCreateFlags = 0x1000_0000;

/// A flag for `VmaAllocationCreateInfo::flags`. The allocation gets dedicated memory only if its
/// other flags or the driver require that. Otherwise it goes into a block, and fails if it is
/// larger than the pool's largest block size.
pub const VMAX_ALLOCATION_CREATE_NO_DEDICATED_FALLBACK_BIT: VmaAllocationCreateFlags = 0x2000_0000;

const _: () = assert!(
    VMAX_ALLOCATION_CREATE_NO_HEAP_FALLBACK_BIT == AllocationFlags::NO_HEAP_FALLBACK.bits()
        && VMAX_ALLOCATION_CREATE_NO_DEDICATED_FALLBACK_BIT
            == AllocationFlags::NO_DEDICATED_FALLBACK.bits()
);

/// Which empty blocks a pool keeps for later requests, instead of returning them to the driver.
/// Whatever you choose, they are released when the heap comes near its budget or size limit.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxRetention {
    /// A default pool uses `VMAX_RETENTION_LEARNED`. A custom pool keeps one empty block, until you
    /// free an allocation that leaves no further block empty.
    VMAX_RETENTION_DEFAULT = 0,
    /// Keeps the blocks that were in use during the last few seconds, and a few small ones for
    /// longer. In all such pools together, the empty blocks have at most as many bytes as the
    /// blocks in use, or 128 MiB if that is more.
    VMAX_RETENTION_LEARNED = 1,
    /// Keeps up to `VmaxPoolSettings::retainedBytes` in empty blocks, with no time limit.
    VMAX_RETENTION_FIXED = 2,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_RETENTION_MAX_ENUM = 0x7FFF_FFFF,
}

pub type RawVmaxRetention = u32;

/// How a pool grows and shrinks, for `vmaxConfigurePool`. A member that is zero selects its
/// default, and not the pool's previous setting.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxPoolSettings {
    /// Must be `VMAX_STRUCTURE_TYPE_POOL_SETTINGS`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The size of the pool's first block, from which later blocks grow. It must be 0 for a pool
    /// that was created with a `blockSize`.
    pub firstBlockSize: VkDeviceSize,
    /// The size at which blocks stop growing. Unless it is 0, it must be at least `firstBlockSize`.
    /// It must be 0 for a pool that was created with a `blockSize`.
    pub largestBlockSize: VkDeviceSize,
    /// Which empty blocks the pool keeps.
    pub retention: RawVmaxRetention,
    /// The most bytes to keep in empty blocks. It is read only with `VMAX_RETENTION_FIXED`.
    pub retainedBytes: VkDeviceSize,
    /// Flags to add to every request to the pool: `VMAX_ALLOCATION_CREATE_NO_HEAP_FALLBACK_BIT`,
    /// `VMAX_ALLOCATION_CREATE_NO_DEDICATED_FALLBACK_BIT`, both, or 0.
    pub fallbackFlags: VmaAllocationCreateFlags,
}

impl VmaxPoolSettings {
    fn decode(&self) -> Result<PoolSettings> {
        use VmaxRetention::*;
        let retention = match self.retention {
            raw if raw == VMAX_RETENTION_DEFAULT as u32 => None,
            raw if raw == VMAX_RETENTION_LEARNED as u32 => Some(Retention::Expiring),
            raw if raw == VMAX_RETENTION_FIXED as u32 => Some(Retention::Fixed(self.retainedBytes)),
            raw => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "retention is {raw}, which is not a value of VmaxRetention",
                raw
            ))?,
        };
        Ok(PoolSettings {
            first_block: self.firstBlockSize,
            largest_block: self.largestBlockSize,
            retention,
            fallback_flags: AllocationFlags::from_bits_retain(self.fallbackFlags),
        })
    }
}

/// Sets `*pPool` to the default pool of a memory type. You can pass it to any function that takes a
/// pool, except `vmaDestroyPool`: it belongs to the allocator, and lives as long as that does.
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

/// Replaces all settings of a default or custom pool.
///
/// Existing blocks keep their sizes. Empty blocks that the new retention does not allow are
/// released at once.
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

/// Allocates blocks until a default or custom pool has at least `size` bytes in empty ones, so that
/// later requests need not wait for the driver. Those blocks stay until they are used, you call
/// `vmaxTrim`, or their memory is needed elsewhere in the heap.
///
/// Fails with `VK_ERROR_OUT_OF_DEVICE_MEMORY` if the blocks would exceed the heap's budget or the
/// pool's limits. The pool then keeps any blocks that the call has already allocated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxReserveMemory(
    allocator: VmaAllocator,
    pool: VmaPool,
    size: VkDeviceSize,
) -> VkResult {
    enter("vmaxReserveMemory", allocator, |allocator, _| allocator.reserve(object!(pool)?, size))
}

/// Returns the empty blocks of `pool` to the driver, or those of all pools if `pool` is null. A
/// custom pool keeps its `minBlockCount` blocks.
///
/// First, the services free the memory in those pools that they keep for reuse, such as idle
/// staging memory. The result is the number of bytes that were returned to the driver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxTrim(allocator: VmaAllocator, pool: VmaPool) -> VkDeviceSize {
    let mut released = 0;
    enter_void("vmaxTrim", allocator, |allocator, _| {
        pool.object().map_or(Ok(()), |pool| allocator.check_own(pool))?;
        released = allocator.trim(pool.object());
        Ok(())
    });
    released
}
