//! Automatic defragmentation: one call in each frame moves resources, so that blocks can be
//! released.

use core::ffi::c_void;
use core::mem::offset_of;
use core::ptr;
use core::time::Duration;

use super::structure::{
    VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO, VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
};
use super::timeline::{VmaxTimeline, timeline_of};
use crate::ffi::boundary::{
    Handle, Owner, enter, enter_void, flags, handle, input, object, output, put, required, tagged,
    vulkan_handle,
};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::Call;
use vma_core::device::Resource;
use vma_host::{Error, Result, misuse};
use vma_services::defragmenter::{Defragmenter, DefragmenterInfo};
use vma_services::managed::Consent;
use vma_services::moves::Moved;
use vma_services::resource::{Blueprint, Handles};

/// Moves the buffers and images that you have added to it, in order to empty whole blocks so that
/// they can be released. It also carries out resizes, and moves evictable resources between video
/// memory and system memory.
///
/// One thread at a time may call `vmaxDefragment`. Any thread may call the other functions at any
/// time, and upload to or read back movable resources. A thread that may run during
/// `vmaxDefragment` should identify a resource by its allocation instead of its handle. It must not
/// read the allocation's memory handle, offset or mapped pointer, nor map it, since a move changes
/// those.
pub type VmaxDefragmenter = *mut VmaxDefragmenter_T;
pub struct VmaxDefragmenter_T;

handle!(VmaxDefragmenter => Defragmenter);

impl Owner for Defragmenter {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator.report(call, error)
    }
}

/// Describes a defragmenter. Besides `sType`, only `timeline` is required.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxDefragmenterCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The timeline that tells when the old buffer or image of a move may be destroyed. It must not
    /// be null.
    pub timeline: VmaxTimeline,
    /// The pool to defragment, or null for all default pools. It must not use the linear algorithm,
    /// and must outlive the defragmenter.
    pub pool: VmaPool,
    /// The most bytes that one `vmaxDefragment` copies, or 0 for 64 MiB.
    ///
    /// A resource that is larger than this moves only when you resize it. If you leave the member
    /// 0, a larger evictable resource still moves between video memory and system memory, in a call
    /// that copies nothing else.
    pub maxBytesPerCall: VkDeviceSize,
    /// The host time that one `vmaxDefragment` aims to stay within, or 0 for 150 microseconds. A
    /// call can take longer, since it checks the time only between pieces of work, such as moves.
    pub maxMicrosecondsPerCall: u32,
    /// Defragmentation starts only when at least this many bytes in the blocks are unused, and at
    /// least a tenth of all their bytes. 0 means 4 MiB.
    pub minUnusedBytes: VkDeviceSize,
}

/// Which moves you allow for a resource, and what you promise about it.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxMovableFlagBits {
    /// Allows moves although the host may access the resource. That is assumed if its memory is
    /// host-visible, and its allocation has a `HOST_ACCESS` flag, has a memory usage other than the
    /// `AUTO` ones, or has ever been mapped.
    ///
    /// After a move, use `VmaxMove::pMappedData`, and neither read nor write the resource from the
    /// host until the step of the move has completed.
    VMAX_MOVABLE_MAPPED_BIT = 0x0000_0001,
    /// Allows moves although the buffer has the usage `SHADER_DEVICE_ADDRESS`. After a move, ask
    /// the new buffer for its address.
    VMAX_MOVABLE_DEVICE_ADDRESS_BIT = 0x0000_0002,
    /// Allows moves although the resource's memory is exportable. After a move, export it again.
    VMAX_MOVABLE_EXPORTED_BIT = 0x0000_0004,
    /// You promise to keep the `pNext` chain of the resource's create info valid for as long as the
    /// resource is movable, since each move creates the resource again. Without this flag, a create
    /// info with a chain is refused.
    VMAX_MOVABLE_LASTING_CHAIN_BIT = 0x0000_0008,
    /// Allows the resource to be *evicted* to system memory while video memory is short, and to be
    /// *promoted* back. `vmaxUseMovables` tells the defragmenter which resources to keep in video
    /// memory.
    ///
    /// You promise that the host does not access the resource. It must not be mapped, in external
    /// memory or in a custom pool. Only one of an allocator's defragmenters may have evictable
    /// resources, and its `pool` must be null.
    VMAX_MOVABLE_EVICTABLE_BIT = 0x0000_0010,
    /// Makes the resource evictable, and tells the defragmenter that you can load it again. If it
    /// has to make room while it is idle, as `vmaxUseMovables` defines that, it is *dropped*:
    /// destroyed instead of being copied to system memory.
    ///
    /// You learn of that from a `VmaxMove` whose new handles are both null. Once you have ended
    /// that step, no thread may use the allocation.
    VMAX_MOVABLE_DROPPABLE_BIT = 0x0000_0020,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_MOVABLE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

const _: () = {
    use VmaxMovableFlagBits::*;
    assert!(
        VMAX_MOVABLE_MAPPED_BIT as u32 == Consent::MAPPED.bits()
            && VMAX_MOVABLE_DEVICE_ADDRESS_BIT as u32 == Consent::DEVICE_ADDRESS.bits()
            && VMAX_MOVABLE_EXPORTED_BIT as u32 == Consent::EXPORTED.bits()
            && VMAX_MOVABLE_LASTING_CHAIN_BIT as u32 == Consent::LASTING_CHAIN.bits()
            && VMAX_MOVABLE_EVICTABLE_BIT as u32 == Consent::EVICTABLE.bits()
            && VMAX_MOVABLE_DROPPABLE_BIT as u32 == Consent::DROPPABLE.bits()
    );
};

/// A combination of `VmaxMovableFlagBits`.
pub type VmaxMovableFlags = VkFlags;

/// Describes a buffer or image for `vmaxAddMovable`. Set either `buffer` and `pBufferInfo`, or
/// `image` and `pImageInfo`.
///
/// The resource must be the only one in its allocation, and have the usages `TRANSFER_SRC` and
/// `TRANSFER_DST`. It must not be protected or sparse. An image must not be disjoint or subsampled,
/// or have a DRM format modifier or `SAMPLE_LOCATIONS_COMPATIBLE_DEPTH`. A buffer must not store
/// acceleration structures or micromaps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxMovableInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_MOVABLE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// A combination of `VmaxMovableFlagBits`, or 0. A resource that the host may access, that has
    /// a device address or that is exportable is accepted without the flag for that, but is then
    /// never moved.
    pub flags: VmaxMovableFlags,
    /// The allocation that the resource is bound to. It must not be null. It stays the same through
    /// moves, so it identifies the resource from now on.
    pub allocation: VmaAllocation,
    /// The buffer, or null for an image.
    pub buffer: VkBuffer,
    /// The create info of `buffer`. It may be null for an image. The library copies it, except for
    /// its `pNext` chain.
    pub pBufferInfo: *const VkBufferCreateInfo,
    /// The image, or null for a buffer.
    pub image: VkImage,
    /// The create info of `image`, or the one that you gave to `vmaxCreateImageWithData`. It may be
    /// null for a buffer. The library copies it, except for its `pNext` chain.
    pub pImageInfo: *const VkImageCreateInfo,
    /// The layout that the whole image is in at the point of each frame where you call
    /// `vmaxDefragment`, once its uploads so far have run. A move leaves the new image in the same
    /// layout. If you change that layout, add the image again. It is ignored for a buffer.
    pub imageLayout: VkImageLayout,
}

impl VmaxMovableInfo {
    unsafe fn decode(&self) -> Result<(Handles, Blueprint, Consent)> {
        let &Self { buffer, image, pBufferInfo, pImageInfo, .. } = self;
        let blueprint = match (buffer != VkBuffer::null(), image != VkImage::null()) {
            (true, false) => Blueprint::Buffer(VkBuffer::resolved(input!(pBufferInfo)?)),
            (false, true) => {
                Blueprint::Image(VkImage::resolved(input!(pImageInfo)?), self.imageLayout)
            }
            _ => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a VmaxMovableInfo needs either a buffer or an image, but not both"
            ))?,
        };
        Ok((Handles { buffer, image }, blueprint, flags(self.flags)?))
    }
}

/// Tells you that a resource has moved, and has a new handle. For a buffer both image members are
/// null, and for an image both buffer members.
///
/// If `newBuffer` and `newImage` are both null, a resource with `VMAX_MOVABLE_DROPPABLE_BIT` has
/// been dropped. The open step may still use it, and then it is destroyed for you, together with
/// its allocation.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxMove {
    /// The resource's allocation. The handle is unchanged, and it already describes the new memory.
    pub allocation: VmaAllocation,
    /// The `pUserData` of the allocation, through which you can find your own record of the
    /// resource.
    pub pUserData: *mut c_void,
    /// The buffer from before the move. The library destroys it once the open step has completed.
    /// Its views are yours to destroy, for instance with `vmaxDestroyLater`.
    pub oldBuffer: VkBuffer,
    /// The image from before the move. The library destroys it once the open step has completed.
    /// Its views and framebuffers are yours to destroy, for instance with `vmaxDestroyLater`.
    pub oldImage: VkImage,
    /// The buffer to use in all commands after those that `vmaxDefragment` has recorded. It is
    /// yours, in place of `oldBuffer`.
    pub newBuffer: VkBuffer,
    /// The image to use in all commands after those that `vmaxDefragment` has recorded. It is
    /// yours, in place of `oldImage`.
    pub newImage: VkImage,
    /// The new mapped pointer of the allocation, or null if it is not mapped. The GPU copies the
    /// contents there, so the host must neither read nor write them until the open step has
    /// completed.
    pub pMappedData: *mut c_void,
}

const _: () = assert!(
    size_of::<VmaxMove>() == size_of::<Moved>()
        && offset_of!(VmaxMove, pUserData) == offset_of!(Moved, user_data)
        && offset_of!(VmaxMove, oldImage) == offset_of!(Moved, old.image)
        && offset_of!(VmaxMove, newImage) == offset_of!(Moved, new.image)
);

/// Creates a defragmenter. Destroy it with `vmaxDestroyDefragmenter`.
///
/// Give a pool only one defragmenter, and do not run `vmaBeginDefragmentation` on that pool at the
/// same time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateDefragmenter(
    allocator: VmaAllocator,
    pCreateInfo: *const VmaxDefragmenterCreateInfo,
    pDefragmenter: *mut VmaxDefragmenter,
) -> VkResult {
    put(pDefragmenter, ptr::null_mut());
    enter("vmaxCreateDefragmenter", allocator, |allocator, _| {
        let info = tagged!(pCreateInfo, VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO)?;
        let info = DefragmenterInfo {
            timeline: required!(timeline, timeline_of(allocator, info.timeline)?)?,
            pool: info.pool.object(),
            max_bytes: info.maxBytesPerCall,
            max_time: Duration::from_micros(info.maxMicrosecondsPerCall.into()),
            min_unused: info.minUnusedBytes,
        };
        output!(pDefragmenter)?.set(VmaxDefragmenter::of(Defragmenter::new(info)?));
        Ok(())
    })
}

/// Destroys a defragmenter. It does nothing if `defragmenter` is null.
///
/// You need not wait until it has finished its work, or for the GPU. Its resources stay yours,
/// under the handles of their latest moves, and are no longer movable. Resizes that it has not made
/// yet are cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyDefragmenter(defragmenter: VmaxDefragmenter) {
    if !defragmenter.is_null() {
        enter_void("vmaxDestroyDefragmenter", defragmenter, |defragmenter, _| {
            Defragmenter::destroy(defragmenter)
        });
    }
}

/// Makes a buffer or image movable. It stays yours, but any `vmaxDefragment` may now replace its
/// handle. Destroy it with `vmaxDestroyMovableLater`.
///
/// Adding the same allocation again replaces its earlier `VmaxMovableInfo`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxAddMovable(
    defragmenter: VmaxDefragmenter,
    pInfo: *const VmaxMovableInfo,
) -> VkResult {
    enter("vmaxAddMovable", defragmenter, |defragmenter, _| {
        let info = tagged!(pInfo, VMAX_STRUCTURE_TYPE_MOVABLE_INFO)?;
        let (handles, blueprint, consent) = info.decode()?;
        let allocation = info.allocation;
        defragmenter.add(object!(allocation)?, handles, blueprint, consent)
    })
}

/// Stops a resource from being moved. It stays yours, under the handle of its latest move. The call
/// fails if `allocation` is not that of a movable resource.
///
/// The GPU may still be copying the resource for that move. Transfers and the `Later` functions
/// take care of this, but before you destroy it in any other way, wait for the step of the move.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxRemoveMovable(
    defragmenter: VmaxDefragmenter,
    allocation: VmaAllocation,
) -> VkResult {
    enter("vmaxRemoveMovable", defragmenter, |defragmenter, _| {
        defragmenter.remove(object!(allocation)?)
    })
}

/// Takes over a movable resource and its allocation, and destroys both once the open step has
/// completed. It does nothing if `allocation` is null.
///
/// You may call it at any time, even while the resource has pending transfers or has just moved.
/// After a failure the resource is still movable, and still yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyMovableLater(
    defragmenter: VmaxDefragmenter,
    allocation: VmaAllocation,
) -> VkResult {
    enter("vmaxDestroyMovableLater", defragmenter, |defragmenter, _| {
        allocation.object().map_or(Ok(()), |allocation| defragmenter.destroy_later(allocation))
    })
}

/// Does one frame's share of the defragmenter's work. It creates new buffers and images for some
/// resources, and records the copies into them with their barriers. If there is little to gain, it
/// records nothing. Call it once in each frame, from one thread at a time.
///
/// `commandBuffer` must be recording outside a render pass, for a queue that owns the resources.
/// Multisampled images, and those with depth or stencil, need a graphics queue. Submit it in the
/// open step, after all commands that use the old handles, and before any that use the new ones. A
/// resource that has a pending transfer or an unfinished `VmaxUpload` does not move until a later
/// call.
///
/// `*ppMoves` receives an array of `*pMoveCount` moves, whose new handles you must use from now on.
/// The array belongs to the defragmenter, and is valid until the next call or until you destroy
/// that.
///
/// Returns `VK_INCOMPLETE` if work remains for later calls, and otherwise `VK_SUCCESS`. There may
/// be moves in either case. After an error nothing has moved, and you may call again unless the
/// device is lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDefragment(
    defragmenter: VmaxDefragmenter,
    commandBuffer: VkCommandBuffer,
    pMoveCount: *mut u32,
    ppMoves: *mut *const VmaxMove,
) -> VkResult {
    put(pMoveCount, 0);
    put(ppMoves, ptr::null());
    enter("vmaxDefragment", defragmenter, |defragmenter, call| {
        let (count, first) = (output!(pMoveCount)?, output!(ppMoves)?);
        let (moves, is_under_way) = defragmenter.advance(call, vulkan_handle!(commandBuffer)?)?;
        count.set(moves.len() as u32);
        first.set(moves.cast());
        Ok(if is_under_way { VkResult::INCOMPLETE } else { VkResult::SUCCESS })
    })
}
