//! Buffer ranges: parts of shared buffers, for data too small to deserve a `VkBuffer` each.

use core::ffi::c_void;
use core::ptr;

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
use vma_services::ranges::{BufferPool, BufferPoolInfo, Place, PoolKind, RangeNode, Totals, Usage};

/// Hands out ranges of buffers that have one usage and one kind of memory. Any thread may use it.
///
/// It makes buffers as it needs them. Of those that become empty it keeps one, for some seconds
/// or until the memory is needed elsewhere.
pub type VmaxBufferPool = *mut VmaxBufferPool_T;
pub struct VmaxBufferPool_T;

/// Names a range to its buffer pool.
pub type VmaxRange = *mut VmaxRange_T;
pub struct VmaxRange_T;

handle!(VmaxBufferPool => BufferPool);
handle!(VmaxRange => RangeNode);

impl Owner for BufferPool {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator.report(call, error)
    }
}

/// Describes a buffer pool. Only `usage` is required.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxBufferPoolCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Null, or a `VkBufferUsageFlags2CreateInfo`, whose 64 bits then replace `usage`.
    pub pNext: *const c_void,
    /// For `vmaxFreeRangeLater`, or null.
    pub timeline: VmaxTimeline,
    /// Of the buffers. Every range is aligned as Vulkan asks for these uses, and to at least 16.
    pub usage: VkBufferUsageFlags,
    /// A power of two that every offset and device address is a multiple of, or 0.
    pub minAlignment: VkDeviceSize,
    /// Of the first buffer; 0 is 1 MiB. Later ones grow from this size up to 64 MiB, and a larger
    /// range gets a buffer of its own size.
    pub bufferSize: VkDeviceSize,
    /// The buffers' memory; null is `VMA_MEMORY_USAGE_AUTO`, which is device-local. With a
    /// `HOST_ACCESS` flag, ranges are mapped. Its `pUserData` is not used.
    pub pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    /// If two of the families differ, the buffers have `VK_SHARING_MODE_CONCURRENT`.
    pub queueFamilyIndexCount: u32,
    /// The families that share the buffers. They may repeat.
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

/// Where a range is. It never moves: defragmentation leaves shared buffers alone.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxBufferRange {
    /// The library's. Do not destroy it.
    pub buffer: VkBuffer,
    /// Within `buffer`.
    pub offset: VkDeviceSize,
    /// As it was asked for.
    pub size: VkDeviceSize,
    /// The range's first byte, or null if it is not mapped.
    pub pMappedData: *mut c_void,
    /// Of the range's first byte, or 0 without `VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT`.
    pub deviceAddress: VkDeviceAddress,
    /// To free or flush it by. Null in per-frame memory.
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

/// Creates a buffer pool and its first buffer.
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

/// Destroys the pool, unless it is null, with all its buffers. The GPU must be done with them.
/// Ranges that were never freed are reported as a leak.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyBufferPool(bufferPool: VmaxBufferPool) {
    if let Some(pool) = bufferPool.object() {
        BufferPool::destroy(pool, "vmaxDestroyBufferPool");
    }
}

/// Allocates `size` bytes, without a call to the driver unless the buffers are full.
///
/// `alignment` is 0, or any number that the offset must be a multiple of besides the pool's
/// alignment, such as the stride of a vertex. After a failure `*pRange` is all zero.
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

/// Frees a range, unless it is null. The GPU must be done with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFreeRange(bufferPool: VmaxBufferPool, range: VmaxRange) {
    enter_void("vmaxFreeRange", bufferPool, |pool, _| {
        range.object().map_or(Ok(()), |range| pool.release(range))
    });
}

/// Frees a range, unless it is null, once the open step of the pool's timeline has completed.
///
/// It fails only if it is misused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFreeRangeLater(
    bufferPool: VmaxBufferPool,
    range: VmaxRange,
) -> VkResult {
    enter("vmaxFreeRangeLater", bufferPool, |pool, _| {
        range.object().map_or(Ok(()), |range| pool.release_later(range, 0).map(drop))
    })
}

/// Makes what the host wrote to a range available to the GPU. Coherent memory does not need it.
///
/// In memory that does, no two ranges share an atom, so a neighbour is never affected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFlushRange(bufferPool: VmaxBufferPool, range: VmaxRange) -> VkResult {
    enter("vmaxFlushRange", bufferPool, |pool, _| {
        pool.update_caches(Direction::Flush, object!(range)?)
    })
}

/// Makes what the GPU wrote to a range visible to the host. Coherent memory does not need it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxInvalidateRange(
    bufferPool: VmaxBufferPool,
    range: VmaxRange,
) -> VkResult {
    enter("vmaxInvalidateRange", bufferPool, |pool, _| {
        pool.update_caches(Direction::Invalidate, object!(range)?)
    })
}

/// Destroys every buffer of the pool that is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxTrimBufferPool(bufferPool: VmaxBufferPool) {
    enter_void("vmaxTrimBufferPool", bufferPool, |pool, _| {
        pool.trim();
        Ok(())
    });
}

/// Counts the pool's buffers as blocks, and as allocations its ranges, including those that still
/// wait for their step. Their bytes include what sizes were rounded up by.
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
