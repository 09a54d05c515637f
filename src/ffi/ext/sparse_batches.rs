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
    Batch, Region, RegionFlags, Semaphores, Share, Synchronization, TileCounts,
};

/// Options of a `VmaxSparseRegion`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxSparseRegionFlagBits {
    /// The region's offset and size count tiles, instead of texels or bytes.
    VMAX_SPARSE_REGION_IN_TILES_BIT = 0x0000_0001,
    /// The region is the whole mip tail of its array layer, and its `offset` and `extent` are
    /// ignored. If the image has no mip tail, the region is empty.
    VMAX_SPARSE_REGION_MIP_TAIL_BIT = 0x0000_0002,
    /// The tiles are never evicted, and stay resident until you release them. This applies to a
    /// commit, and to the destination of a share. A mip tail is always pinned.
    VMAX_SPARSE_REGION_PINNED_BIT = 0x0000_0004,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_SPARSE_REGION_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

/// A combination of `VmaxSparseRegionFlagBits`.
pub type VmaxSparseRegionFlags = VkFlags;

/// A range of a sparse buffer, or a box in one mip level and layer of a sparse image. The resource
/// must have been created with `SPARSE_RESIDENCY`.
///
/// A commit or a query applies to every tile that the region touches, but a release only to the
/// tiles that lie wholly inside it. So a region in a level of the mip tail commits the whole tail,
/// and releases nothing; use `VMAX_SPARSE_REGION_MIP_TAIL_BIT` to release a tail.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxSparseRegion {
    /// The resource that the region lies in. It must not be null, and must belong to the pager that
    /// you call.
    pub resource: VmaxSparseResource,
    /// A combination of `VmaxSparseRegionFlagBits`, or 0.
    pub flags: VmaxSparseRegionFlags,
    /// For an image: the aspects, mip level and array layer. An `aspectMask` of 0 means all
    /// aspects. Aspects that the driver binds together, as some do with depth and stencil, are
    /// always committed and released together.
    pub subresource: VkImageSubresource,
    /// For an image: the first texel of the box.
    pub offset: VkOffset3D,
    /// For an image: the size of the box in texels. Along each axis, `UINT32_MAX` means up to the
    /// edge of the mip level. A depth of 0 means 1.
    pub extent: VkExtent3D,
    /// For a buffer: the offset of the range's first byte.
    pub bufferOffset: VkDeviceSize,
    /// For a buffer: the number of bytes in the range. `VK_WHOLE_SIZE` means up to the end of the
    /// buffer.
    pub bufferSize: VkDeviceSize,
}

/// Binds the pages of one region's tiles to those of another region too, so that a write to either
/// is a write to both.
///
/// Both resources must have been created with `SPARSE_ALIASED`. Both regions must consist of whole
/// tiles of one aspect, outside the mip tail. A shared page stays for as long as any tile has it,
/// and counts once against the limit.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxSparseShare {
    /// The tiles whose pages are shared, which must be resident. There must be either as many along
    /// each axis as in `destination`, or a single tile, whose page all of `destination` then gets.
    pub source: VmaxSparseRegion,
    /// The tiles that get those pages, and lose any that they had. They must have the same shape
    /// and memory type as the tiles of `source`.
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

/// The changes that one `vmaxBindSparse` makes: first the releases, then the commits, and then the
/// shares.
///
/// The regions may overlap, and may lie in any of the pager's resources. An array may be null if
/// its count is 0. The semaphores and the fence stay yours, and must live until the batch has taken
/// effect.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxSparseBatch {
    /// Must be `VMAX_STRUCTURE_TYPE_SPARSE_BATCH`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The number of elements in `pReleases`.
    pub releaseCount: u32,
    /// The regions whose tiles lose their pages. If submitted work still uses them, make the batch
    /// wait for it with `pWaitSemaphores`.
    pub pReleases: *const VmaxSparseRegion,
    /// The number of elements in `pCommits`.
    pub commitCount: u32,
    /// The regions that the open step uses. Those of their tiles that are not resident get a page.
    /// List the resident ones too, since that is how the pager knows not to evict them.
    pub pCommits: *const VmaxSparseRegion,
    /// The number of elements in `pShares`.
    pub shareCount: u32,
    /// The regions that are to use the pages of others. Both sides of each count as used by the
    /// open step.
    pub pShares: *const VmaxSparseShare,
    /// The number of elements in `pWaitSemaphores`.
    pub waitSemaphoreCount: u32,
    /// The semaphores that the batch waits for. Submit the work that signals them before you submit
    /// the pager's next batch.
    pub pWaitSemaphores: *const VkSemaphore,
    /// The value to wait for in each of `pWaitSemaphores`. It may be null if none of them is a
    /// timeline semaphore.
    pub pWaitValues: *const u64,
    /// The number of elements in `pSignalSemaphores`.
    pub signalSemaphoreCount: u32,
    /// The semaphores to signal when this batch and all earlier ones have taken effect.
    pub pSignalSemaphores: *const VkSemaphore,
    /// The value to signal in each of `pSignalSemaphores`. It may be null if none of them is a
    /// timeline semaphore.
    pub pSignalValues: *const u64,
    /// A fence to signal when this batch and all earlier ones have taken effect, or null.
    pub fence: VkFence,
}

/// Which tiles a batch has made resident, and which it has evicted.
///
/// The arrays belong to the pager, and are valid until its next `vmaxBindSparse` begins or it is
/// destroyed. So copy them before you use them in another batch.
///
/// Each region is a run of neighbouring tiles in one row, given in texels or bytes and clipped to
/// the resource. A mip tail is given with `VMAX_SPARSE_REGION_MIP_TAIL_BIT` and its first level.
/// The regions are in no particular order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxSparseResult {
    /// The number of elements in `pCommitted`.
    pub committedCount: u32,
    /// The tiles of your commits that were not resident, and have got a page. Their contents are
    /// undefined until you write them.
    pub pCommitted: *const VmaxSparseRegion,
    /// The number of elements in `pEvicted`.
    pub evictedCount: u32,
    /// The tiles that have lost their pages so that the pager stays within its limit.
    pub pEvicted: *const VmaxSparseRegion,
    /// The number of binds that the driver was given, after those of neighbouring tiles were
    /// merged.
    pub bindCount: u32,
}

/// How much of a sparse region is resident, as `vmaxGetResidency` reports it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxResidency {
    /// The number of tiles that the region touches.
    pub tileCount: u32,
    /// How many of those tiles are resident.
    pub residentCount: u32,
}

/// Carries out a batch with one `vkQueueBindSparse`, or with none if there is nothing to bind, wait
/// for or signal. No other thread may use the pager or its queue during the call. `pResult` may be
/// null.
///
/// Batches take effect in the order of their calls, but Vulkan does not order them against other
/// work. This batch belongs to the open step, which must not complete before it: let the step's
/// submission wait for a semaphore that the batch signals. The pages that the batch unbinds are
/// reused once that step has completed.
///
/// To stay within the limit, the pager evicts the tiles that were last committed longest ago. It
/// never evicts a tile that is pinned, or that was committed in a step which the timeline has not
/// yet found completed. If that leaves too little room, the call fails with
/// `VK_ERROR_OUT_OF_DEVICE_MEMORY`: wait for an earlier step, or commit less.
///
/// After any error nothing has been submitted, and every tile is as it was. Once the driver has
/// reported a lost device to the pager or its timeline, every batch fails with
/// `VK_ERROR_DEVICE_LOST`.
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

/// Counts the tiles of a region, and how many of them are resident once all batches so far have
/// taken effect. Unlike a commit, this does not protect them from eviction.
///
/// `pMap` may be null. Otherwise it has room for `mapSize` bytes, which must be at least the number
/// of tiles, and receives a byte for each: 1 if it is resident, and 0 if not. The bytes are in the
/// order of x, which changes fastest, then y, z and the aspect.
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
        let TileCounts { tiles, resident } = pager.residency(input!(pRegion)?, map)?;
        output.set(VmaxResidency { tileCount: tiles, residentCount: resident });
        Ok(())
    })
}
