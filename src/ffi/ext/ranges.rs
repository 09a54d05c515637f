//! Buffer ranges: parts of shared buffers, for data that is too small to be worth a `VkBuffer`.

use core::ffi::c_void;
use core::ptr::{self, NonNull};

use ash::vk;

use super::structure::VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO;
use super::timeline::{VmaxTimeline, timeline_of};
use crate::ffi::boundary::{
    Handle, Owner, enter, enter_void, handle, input, object, output, put, tagged,
};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{Allocator, Call, ToOptions};
use vma_core::device::{Chain, Direction};
use vma_host::{Error, Ptr, Result};
use vma_services::ranges::{
    BufferPool, BufferPoolInfo, Place, PoolKind, RangeHandle, Totals, Usage,
};

/// Allocates ranges of large buffers, which all have the same usage and the same kind of memory.
/// Any thread may use it at any time.
///
/// The pool creates buffers as it needs them, and destroys those that become empty. It keeps one
/// empty buffer for some seconds, unless the memory is needed elsewhere.
pub type VmaxBufferPool = *mut VmaxBufferPool_T;
pub struct VmaxBufferPool_T;

/// The handle of a range from `vmaxAllocateRange`, by which you free, flush or invalidate it. It is
/// valid only with its own buffer pool.
pub type VmaxRange = *mut VmaxRange_T;
pub struct VmaxRange_T;

handle!(VmaxBufferPool => BufferPool);

impl Handle for VmaxRange {
    type Object = RangeHandle;

    #[inline(always)]
    unsafe fn object(self) -> Option<RangeHandle> {
        Some(RangeHandle::from_raw(NonNull::new(self)?.cast()))
    }

    #[inline(always)]
    fn of(range: RangeHandle) -> Self {
        range.as_raw().cast()
    }
}

impl Owner for BufferPool {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator.report(call, error)
    }
}

/// Describes a buffer pool. Besides `sType`, only `usage` is required.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxBufferPoolCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Null, or a pointer to a `VkBufferUsageFlags2CreateInfo`, whose 64-bit flags then replace
    /// `usage`.
    pub pNext: *const c_void,
    /// The timeline that `vmaxFreeRangeLater` waits for. It may be null if you never call that.
    pub timeline: VmaxTimeline,
    /// The usage of the pool's buffers. Every range is aligned as Vulkan requires for these uses,
    /// and to at least 16 bytes.
    pub usage: VkBufferUsageFlags,
    /// A further alignment for the offset and device address of every range. It must be a power of
    /// two, or 0 for none.
    pub minAlignment: VkDeviceSize,
    /// The size of the first buffer, or 0 for 1 MiB. Later buffers grow from this size up to 64
    /// MiB. A range that is larger than the next buffer would be gets a buffer of its own size.
    pub bufferSize: VkDeviceSize,
    /// How to allocate the buffers' memory. Null means `VMA_MEMORY_USAGE_AUTO`, which prefers
    /// device-local memory.
    ///
    /// With a `HOST_ACCESS` flag, the ranges are mapped. The flags `DONT_BIND` and
    /// `USER_DATA_COPY_STRING` are not allowed, and `pUserData` is ignored.
    pub pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    /// The number of elements in `pQueueFamilyIndices`, which may be 0.
    pub queueFamilyIndexCount: u32,
    /// The queue families that use the buffers. The same family may appear more than once. If there
    /// are at least two different ones, the buffers have `VK_SHARING_MODE_CONCURRENT`, and
    /// otherwise `VK_SHARING_MODE_EXCLUSIVE`.
    pub pQueueFamilyIndices: *const u32,
}

impl VmaxBufferPoolCreateInfo {
    pub unsafe fn decode(&self, allocator: Ptr<Allocator>) -> Result<BufferPoolInfo<'_>> {
        let pQueueFamilyIndices = self.pQueueFamilyIndices;
        let chain = Chain::new(self.pNext);
        let chained = chain.find::<vk::BufferUsageFlags2CreateInfoKHR>().map(|it| it.usage);
        let own = vk::BufferUsageFlags2KHR::from_raw(self.usage.as_raw().into());
        Ok(BufferPoolInfo {
            timeline: timeline_of(allocator, self.timeline)?,
            usage: Usage { flags: chained.unwrap_or(own), is_chained: chained.is_some() },
            min_alignment: self.minAlignment,
            buffer_size: self.bufferSize,
            options: self.pAllocationCreateInfo.as_ref().map(ToOptions::to_options),
            queue_families: input!(pQueueFamilyIndices, self.queueFamilyIndexCount)?,
        })
    }
}

/// A range of a shared buffer. All members stay valid for as long as the range does, since
/// defragmentation never moves such a buffer.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxBufferRange {
    /// The buffer that the range lies in. It belongs to the buffer pool or the per-frame memory, so
    /// do not destroy it.
    pub buffer: VkBuffer,
    /// The offset of the range in `buffer`.
    pub offset: VkDeviceSize,
    /// The size that you asked for.
    pub size: VkDeviceSize,
    /// A pointer to the range's first byte, or null if its memory is not mapped.
    pub pMappedData: *mut c_void,
    /// The device address of the range's first byte, or 0 if the usage lacks
    /// `VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT`.
    pub deviceAddress: VkDeviceAddress,
    /// The handle by which you free, flush or invalidate the range. It is null for a range of
    /// per-frame memory.
    pub handle: VmaxRange,
}

impl VmaxBufferRange {
    #[inline(always)]
    pub fn new(
        Place { buffer, offset, data, address }: Place,
        size: u64,
        handle: VmaxRange,
    ) -> Self {
        Self { buffer, offset, size, pMappedData: data.cast(), deviceAddress: address, handle }
    }
}

impl From<Totals> for VmaStatistics {
    fn from(totals: Totals) -> Self {
        Self {
            blockCount: totals.buffers,
            allocationCount: totals.ranges,
            blockBytes: totals.buffer_bytes,
            allocationBytes: totals.range_bytes,
        }
    }
}

/// Creates a buffer pool and its first buffer. Destroy the pool with `vmaxDestroyBufferPool`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateBufferPool(
    allocator: VmaAllocator,
    pCreateInfo: *const VmaxBufferPoolCreateInfo,
    pBufferPool: *mut VmaxBufferPool,
) -> VkResult {
    put(pBufferPool, ptr::null_mut());
    enter("vmaxCreateBufferPool", allocator, |allocator, call| {
        let info = tagged!(pCreateInfo, VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO)?;
        let (info, output) = (info.decode(allocator)?, output!(pBufferPool)?);
        output.set(VmaxBufferPool::of(BufferPool::new(allocator, call, &info, PoolKind::Lasting)?));
        Ok(())
    })
}

/// Destroys a buffer pool with all of its buffers and ranges, which the GPU must have finished
/// using. A buffer with an unfinished transfer is left to the pool's timeline. Ranges that you have
/// not freed are reported as a leak. It does nothing if `bufferPool` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyBufferPool(bufferPool: VmaxBufferPool) {
    if let Some(pool) = bufferPool.object() {
        BufferPool::destroy(pool, "vmaxDestroyBufferPool");
    }
}

/// Allocates a range of `size` bytes, which must not be 0. Free it by giving `pRange->handle` to
/// `vmaxFreeRange` or `vmaxFreeRangeLater`. The driver is called only if no buffer has room.
///
/// The range's offset is a multiple of the pool's alignment, and also of `alignment` unless that is
/// 0. `alignment` need not be a power of two, so it can be the stride of a vertex.
///
/// After a failure, all of `*pRange` is zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxAllocateRange(
    bufferPool: VmaxBufferPool,
    size: VkDeviceSize,
    alignment: VkDeviceSize,
    pRange: *mut VmaxBufferRange,
) -> VkResult {
    let result = enter("vmaxAllocateRange", bufferPool, |pool, call| {
        let output = output!(pRange)?;
        let (range, place) = pool.allocate(call, size, alignment)?;
        output.set(VmaxBufferRange::new(place, size, VmaxRange::of(range)));
        Ok(())
    });
    if result != VkResult::SUCCESS {
        put(pRange, VmaxBufferRange::default());
    }
    result
}

/// Frees a range at once. The GPU must have finished using it. It does nothing if `range` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFreeRange(bufferPool: VmaxBufferPool, range: VmaxRange) {
    enter_void("vmaxFreeRange", bufferPool, |pool, _| {
        range.object().map_or(Ok(()), |range| pool.release(range))
    });
}

/// Frees a range once the open step has completed, and the transfers that its buffer has had so far
/// have arrived. The pool must have a timeline. It does nothing if `range` is null.
///
/// It needs no memory, so a valid call cannot fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFreeRangeLater(
    bufferPool: VmaxBufferPool,
    range: VmaxRange,
) -> VkResult {
    enter("vmaxFreeRangeLater", bufferPool, |pool, _| {
        range.object().map_or(Ok(()), |range| pool.release_later(range, 0).map(drop))
    })
}

/// Makes what the host has written to a range available to the GPU. In host-coherent memory this is
/// not needed, and does nothing.
///
/// In other memory, ranges are aligned to `nonCoherentAtomSize`, so flushing or invalidating one
/// never affects its neighbours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFlushRange(bufferPool: VmaxBufferPool, range: VmaxRange) -> VkResult {
    enter("vmaxFlushRange", bufferPool, |pool, _| {
        pool.update_caches(Direction::Flush, object!(range)?)
    })
}

/// Makes what the GPU has written to a range visible to the host. In host-coherent memory this is
/// not needed, and does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxInvalidateRange(
    bufferPool: VmaxBufferPool,
    range: VmaxRange,
) -> VkResult {
    enter("vmaxInvalidateRange", bufferPool, |pool, _| {
        pool.update_caches(Direction::Invalidate, object!(range)?)
    })
}

/// Destroys all of the pool's empty buffers at once, instead of keeping one for reuse.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxTrimBufferPool(bufferPool: VmaxBufferPool) {
    enter_void("vmaxTrimBufferPool", bufferPool, |pool, _| {
        pool.trim();
        Ok(())
    });
}

/// Fills `*pStatistics` with the pool's buffers, counted as blocks, and its ranges, counted as
/// allocations.
///
/// A range that you gave to `vmaxFreeRangeLater` counts until it has been freed. `allocationBytes`
/// includes the bytes by which the pool rounded sizes up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetBufferPoolStatistics(
    bufferPool: VmaxBufferPool,
    pStatistics: *mut VmaStatistics,
) {
    put(pStatistics, Totals::default().into());
    enter_void("vmaxGetBufferPoolStatistics", bufferPool, |pool, _| {
        output!(pStatistics)?.set(pool.totals().into());
        Ok(())
    });
}
