//! Committing, releasing and sharing regions of sparse resources, and asking what is resident.

use core::ffi::c_void;
use core::mem::offset_of;
use core::slice;

use super::sparse::{VmaxPager, VmaxSparseResource};
use super::structure::VMAX_STRUCTURE_TYPE_SPARSE_BATCH;
use crate::ffi::boundary::{array, enter, input, output, put, tagged};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vulkan::*;
use vma_services::sparse::{
    Batch, Region, RegionFlags, Residency, Semaphores, Share, Synchronization,
};

/// How to read a region.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxSparseRegionFlagBits {
    /// Offsets and sizes count tiles, not texels or bytes.
    VMAX_SPARSE_REGION_IN_TILES_BIT = 0x0000_0001,
    /// The region is the whole mip tail of its layer, or nothing if the image has no tail. Its
    /// offset and extent are ignored.
    VMAX_SPARSE_REGION_MIP_TAIL_BIT = 0x0000_0002,
    /// In a commit or a share's destination: the tiles stay until they are released, whatever the
    /// limit. A mip tail always does.
    VMAX_SPARSE_REGION_PINNED_BIT = 0x0000_0004,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_SPARSE_REGION_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

/// A combination of `VmaxSparseRegionFlagBits`.
pub type VmaxSparseRegionFlags = VkFlags;

/// A part of a resource that was created with `SPARSE_RESIDENCY`.
///
/// A commit or a query takes in every tile that the region touches; a release, only those that it
/// covers. So a region in a level of the mip tail commits the whole tail, and releases nothing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxSparseRegion {
    /// The buffer or image.
    pub resource: VmaxSparseResource,
    /// Options.
    pub flags: VmaxSparseRegionFlags,
    /// For an image. An `aspectMask` of 0 means all. Aspects that the driver binds together, as it
    /// may depth and stencil, are committed and released together.
    pub subresource: VkImageSubresource,
    /// For an image.
    pub offset: VkOffset3D,
    /// For an image. `UINT32_MAX` runs to the level's edge, and a depth of 0 means 1.
    pub extent: VkExtent3D,
    /// For a buffer.
    pub bufferOffset: VkDeviceSize,
    /// For a buffer. `VK_WHOLE_SIZE` runs to its end.
    pub bufferSize: VkDeviceSize,
}

/// Makes tiles use the pages of others, so that a write to either is a write to both.
///
/// Both resources need `SPARSE_ALIASED`, and both regions must be whole tiles of one aspect, outside
/// the mip tail. A page stays for as long as any tile has it, and counts once against the limit.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxSparseShare {
    /// Resident tiles: as many along each axis as the destination has, or one for all of those.
    pub source: VmaxSparseRegion,
    /// Tiles of the same shape and memory type. They lose any pages that they had.
    pub destination: VmaxSparseRegion,
}

const _: () = {
    use VmaxSparseRegion as C;
    use VmaxSparseRegionFlagBits::*;
    assert!(size_of::<C>() == size_of::<Region>());
    assert!(offset_of!(C, flags) == offset_of!(Region, flags));
    assert!(offset_of!(C, subresource) == offset_of!(Region, subresource));
    assert!(offset_of!(C, offset) == offset_of!(Region, offset));
    assert!(offset_of!(C, extent) == offset_of!(Region, extent));
    assert!(offset_of!(C, bufferOffset) == offset_of!(Region, buffer_offset));
    assert!(offset_of!(VmaxSparseShare, destination) == offset_of!(Share, destination));
    assert!(VMAX_SPARSE_REGION_IN_TILES_BIT as u32 == RegionFlags::IN_TILES.bits());
    assert!(VMAX_SPARSE_REGION_MIP_TAIL_BIT as u32 == RegionFlags::MIP_TAIL.bits());
    assert!(VMAX_SPARSE_REGION_PINNED_BIT as u32 == RegionFlags::PINNED.bits());
};

/// Changes to make together: first the releases, then the commits, then the shares. Regions may
/// overlap, and be of any of the pager's resources.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxSparseBatch {
    /// Must be `VMAX_STRUCTURE_TYPE_SPARSE_BATCH`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The number of elements in `pReleases`.
    pub releaseCount: u32,
    /// Tiles that lose their pages. Make the batch wait for any work that still uses them.
    pub pReleases: *const VmaxSparseRegion,
    /// The number of elements in `pCommits`.
    pub commitCount: u32,
    /// Tiles that the open step uses. Those that are not resident get a page.
    pub pCommits: *const VmaxSparseRegion,
    /// The number of elements in `pShares`.
    pub shareCount: u32,
    /// Tiles that are to use the pages of others. Both sides count as used by the open step.
    pub pShares: *const VmaxSparseShare,
    /// The number of elements in `pWaitSemaphores`.
    pub waitSemaphoreCount: u32,
    /// What the batch waits for. Their signals must have been submitted before the next batch is.
    pub pWaitSemaphores: *const VkSemaphore,
    /// A value for each, or null if none is a timeline semaphore.
    pub pWaitValues: *const u64,
    /// The number of elements in `pSignalSemaphores`.
    pub signalSemaphoreCount: u32,
    /// Signalled when this batch and all earlier ones have taken effect.
    pub pSignalSemaphores: *const VkSemaphore,
    /// A value for each, or null if none is a timeline semaphore.
    pub pSignalValues: *const u64,
    /// Optional. Signalled likewise.
    pub fence: VkFence,
}

/// What a batch did. The arrays are the pager's, and last until its next `vmaxBindSparse`; copy them
/// to pass them to that.
///
/// Each region is neighbouring tiles of one row, in texels or bytes and clipped to the resource, or
/// a mip tail, with `VMAX_SPARSE_REGION_MIP_TAIL_BIT` and the tail's first level. They come in no
/// particular order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxSparseResult {
    /// The number of elements in `pCommitted`.
    pub committedCount: u32,
    /// The tiles of your commits that got new pages. Their contents are undefined.
    pub pCommitted: *const VmaxSparseRegion,
    /// The number of elements in `pEvicted`.
    pub evictedCount: u32,
    /// The tiles that lost their pages to keep within the limit.
    pub pEvicted: *const VmaxSparseRegion,
    /// How many binds the driver was given, after merging.
    pub bindCount: u32,
}

/// How much of a region is resident.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxResidency {
    /// The tiles that it touches.
    pub tileCount: u32,
    /// Those of them that have a page.
    pub residentCount: u32,
}

/// Carries out a batch with one `vkQueueBindSparse`, or with none if there is nothing to bind, wait
/// for or signal. No other thread may use the queue meanwhile. `pResult` is optional.
///
/// Batches take effect in order. This one belongs to the open step, whose signal must come after it:
/// let the step's work wait on a semaphore that the batch signals. The pages that it unbinds are
/// used again once that step has completed.
///
/// To keep within the limit it evicts the tiles that were committed longest ago, but none that is
/// pinned or of a step not known to have completed. If that is not enough it returns
/// `VK_ERROR_OUT_OF_DEVICE_MEMORY`; wait for a step, or ask for less. After any error nothing was
/// submitted, and every tile is as it was. Once the driver has reported a lost device, to the
/// pager or its timeline, every batch returns `VK_ERROR_DEVICE_LOST`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxBindSparse(
    pager: VmaxPager,
    pBatch: *const VmaxSparseBatch,
    pResult: *mut VmaxSparseResult,
) -> VkResult {
    let result =
        |committed: *const [Region], evicted: *const [Region], binds: usize| VmaxSparseResult {
            committedCount: committed.len() as u32,
            pCommitted: committed.cast(),
            evictedCount: evicted.len() as u32,
            pEvicted: evicted.cast(),
            bindCount: binds as u32,
        };
    put(pResult, result(&[], &[], 0));
    enter("vmaxBindSparse", pager, |pager, call| {
        let batch = tagged!(pBatch, VMAX_STRUCTURE_TYPE_SPARSE_BATCH)?;
        let &VmaxSparseBatch { pWaitSemaphores, pSignalSemaphores, .. } = batch;
        let (pReleases, pCommits) =
            (batch.pReleases.cast::<Region>(), batch.pCommits.cast::<Region>());
        let pShares = batch.pShares.cast::<Share>();
        let waits =
            semaphores(input!(pWaitSemaphores, batch.waitSemaphoreCount)?, batch.pWaitValues);
        let signals =
            semaphores(input!(pSignalSemaphores, batch.signalSemaphoreCount)?, batch.pSignalValues);
        let batch = Batch {
            releases: input!(pReleases, batch.releaseCount)?,
            commits: input!(pCommits, batch.commitCount)?,
            shares: input!(pShares, batch.shareCount)?,
            synchronization: Synchronization::new(waits, signals, batch.fence),
        };
        let outcome = pager.bind(call, &batch)?;
        put(pResult, result(outcome.committed, outcome.evicted, outcome.binds));
        Ok(())
    })
}

unsafe fn semaphores(handles: &[VkSemaphore], values: *const u64) -> Semaphores<'_> {
    Semaphores { handles, values: array(values, handles.len()).unwrap_or_default() }
}

/// Says how much of a region is resident once the batches so far have taken effect. This does not
/// count as using it.
///
/// `pMap` is optional, and has room for `mapSize` bytes. It receives 1 or 0 for each tile, with x
/// running fastest, then y, z and the aspect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetResidency(
    pager: VmaxPager,
    pRegion: *const VmaxSparseRegion,
    pResidency: *mut VmaxResidency,
    mapSize: usize,
    pMap: *mut u8,
) -> VkResult {
    put(pResidency, VmaxResidency::default());
    enter("vmaxGetResidency", pager, |pager, _| {
        let (pRegion, output) = (pRegion.cast::<Region>(), output!(pResidency)?);
        // A slice may not span more than is there, and `mapSize` may be as loose as `SIZE_MAX`.
        let map = |tiles| slice::from_raw_parts_mut(pMap.cast(), mapSize.min(tiles));
        let map = (!pMap.is_null()).then_some(map);
        let Residency { tiles, resident } = pager.residency(input!(pRegion)?, map)?;
        output.set(VmaxResidency { tileCount: tiles, residentCount: resident });
        Ok(())
    })
}
