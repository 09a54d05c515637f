//! Automatic defragmentation: one call a frame moves resources until blocks can be released.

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

/// Moves the resources that were added to it, to empty whole blocks.
///
/// Any thread may add, remove, upload to and destroy movable resources at any time. One thread at a
/// time calls `vmaxDefragment`. A thread that runs beside that one should name a resource by its
/// allocation, and leave the allocation's place and mapping alone, since a move changes them.
pub type VmaxDefragmenter = *mut VmaxDefragmenter_T;
pub struct VmaxDefragmenter_T;

handle!(VmaxDefragmenter => Defragmenter);

impl Owner for Defragmenter {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator.report(call, error)
    }
}

/// Describes a defragmenter. Only `timeline` is required.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxDefragmenterCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// Says when old resources may be destroyed.
    pub timeline: VmaxTimeline,
    /// A pool that is not linear and outlives the defragmenter, or null for all default pools.
    pub pool: VmaPool,
    /// The most that one call copies; 0 is 64 MiB. A larger resource moves only to be resized, except
    /// that with 0 an evictable one is evicted or promoted in a call that copies nothing else.
    pub maxBytesPerCall: VkDeviceSize,
    /// The host time that one call aims at; 0 is 150. A call does not stop in the middle of a move,
    /// or of planning a block.
    pub maxMicrosecondsPerCall: u32,
    /// Nothing is done until this many bytes are unused, and a tenth of the memory; 0 is 4 MiB.
    pub minUnusedBytes: VkDeviceSize,
}

/// What you allow of a movable resource, and promise of it.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxMovableFlagBits {
    /// Moves it although the host may touch it: its memory is host-visible, and it has a
    /// `HOST_ACCESS` flag, a usage other than the `AUTO` ones, or has ever been mapped. After a move,
    /// take the new pointer, and neither read nor write until that step has completed.
    VMAX_MOVABLE_MAPPED_BIT = 0x0000_0001,
    /// Moves it although it has `SHADER_DEVICE_ADDRESS` usage. Ask the new buffer for its address.
    VMAX_MOVABLE_DEVICE_ADDRESS_BIT = 0x0000_0002,
    /// Moves it although its memory can be exported. Export it again afterwards.
    VMAX_MOVABLE_EXPORTED_BIT = 0x0000_0004,
    /// The create info's `pNext` chain stays valid for as long as the resource is movable.
    VMAX_MOVABLE_LASTING_CHAIN_BIT = 0x0000_0008,
    /// Lets it move to system memory while video memory is short, and back; see `vmaxUseMovables`.
    /// You promise that the host does not touch it. It may not be mapped, external or in a custom
    /// pool. Of an allocator's defragmenters, only one without a `pool` may have such resources.
    VMAX_MOVABLE_EVICTABLE_BIT = 0x0000_0010,
    /// It is evictable, and you can load it again: while it is idle, it is destroyed instead of being
    /// evicted. You are told by a `VmaxMove` without a new handle, and from the end of that step on
    /// no thread may name its allocation.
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

/// A buffer or an image that is the only resource in its allocation.
///
/// It needs the usages `TRANSFER_SRC` and `TRANSFER_DST`. It may not be protected, sparse, disjoint
/// or subsampled, have a DRM format modifier, or store acceleration structures or micromaps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxMovableInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_MOVABLE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// Without them, what the host may touch, has a device address or is exported is added but
    /// stays put.
    pub flags: VmaxMovableFlags,
    /// Names the resource from now on, since it stays the same through moves.
    pub allocation: VmaAllocation,
    /// Null for an image.
    pub buffer: VkBuffer,
    /// What the buffer was created with. It is copied, but for its `pNext` chain.
    pub pBufferInfo: *const VkBufferCreateInfo,
    /// Null for a buffer.
    pub image: VkImage,
    /// What the image was created with, or was given to `vmaxCreateImageWithData`. It is copied,
    /// but for its `pNext` chain.
    pub pImageInfo: *const VkImageCreateInfo,
    /// The layout that all of the image has wherever you call `vmaxDefragment`, and has again
    /// after a move, once its uploads so far have run. If that changes, add the image again.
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
                "a movable is either a buffer or an image"
            ))?,
        };
        Ok((Handles { buffer, image }, blueprint, flags(self.flags)?))
    }
}

/// A resource that has a new handle. The handles of the other kind are null.
///
/// If both new handles are null, a droppable resource has been dropped. The open step may still use
/// it, and then it is destroyed for you, with its allocation.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxMove {
    /// It already describes the new place.
    pub allocation: VmaAllocation,
    /// The allocation's.
    pub pUserData: *mut c_void,
    /// It is destroyed for you when the open step has completed.
    pub oldBuffer: VkBuffer,
    /// Likewise. Its views are yours to destroy, for instance with `vmaxDestroyLater`.
    pub oldImage: VkImage,
    /// For all commands after the call.
    pub newBuffer: VkBuffer,
    /// Likewise.
    pub newImage: VkImage,
    /// Null unless it is mapped. The contents are there once the open step has completed, and
    /// until then the host may neither read nor write any resource that has moved.
    pub pMappedData: *mut c_void,
}

const _: () = assert!(
    size_of::<VmaxMove>() == size_of::<Moved>()
        && offset_of!(VmaxMove, pUserData) == offset_of!(Moved, user_data)
        && offset_of!(VmaxMove, oldImage) == offset_of!(Moved, old.image)
        && offset_of!(VmaxMove, newImage) == offset_of!(Moved, new.image)
);

/// Creates a defragmenter. A pool should have only one, and no manual defragmentation beside it.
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

/// Destroys the defragmenter, unless it is null, at any stage of its work. Resources stay yours,
/// under their latest handles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyDefragmenter(defragmenter: VmaxDefragmenter) {
    if !defragmenter.is_null() {
        enter_void("vmaxDestroyDefragmenter", defragmenter, |defragmenter, _| {
            Defragmenter::destroy(defragmenter)
        });
    }
}

/// Lets a resource be moved. Adding an allocation again replaces what was said of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxAddMovable(
    defragmenter: VmaxDefragmenter,
    pInfo: *const VmaxMovableInfo,
) -> VkResult {
    enter("vmaxAddMovable", defragmenter, |defragmenter, _| {
        let info = tagged!(pInfo, VMAX_STRUCTURE_TYPE_MOVABLE_INFO)?;
        let (handles, blueprint, consent) = info.decode()?;
        defragmenter.add(object!(info.allocation)?, handles, blueprint, consent)
    })
}

/// Leaves a resource where it is from now on. A copy into it may still be in flight, which transfers
/// and `vmaxDestroyBufferLater` or `vmaxDestroyImageLater` allow for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxRemoveMovable(
    defragmenter: VmaxDefragmenter,
    allocation: VmaAllocation,
) -> VkResult {
    enter("vmaxRemoveMovable", defragmenter, |defragmenter, _| {
        defragmenter.remove(object!(allocation)?)
    })
}

/// Removes a resource, unless `allocation` is null, and destroys both once the open step has
/// completed. This is right at any time, also with transfers pending or just after a move. After a
/// failure it is still movable, and yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyMovableLater(
    defragmenter: VmaxDefragmenter,
    allocation: VmaAllocation,
) -> VkResult {
    enter("vmaxDestroyMovableLater", defragmenter, |defragmenter, _| {
        allocation.object().map_or(Ok(()), |allocation| defragmenter.destroy_later(allocation))
    })
}

/// Does a frame's share of the work: recreates some resources, and records their copies and
/// barriers. With little to gain it records nothing.
///
/// `commandBuffer` must be outside a render pass, for a queue that owns the resources, and be
/// submitted in the open step: after all commands that use the old handles, and before any that use
/// the new ones. Multisampled images, and those with depth or stencil, need a graphics queue.
/// A resource that has a transfer pending or open waits for a later call.
///
/// Returns `VK_INCOMPLETE` while work is under way and `VK_SUCCESS` otherwise; either way, switch
/// to the handles in `*ppMoves`, which is valid until the next call. After an error nothing has
/// moved, and you may call again, unless the timeline has found the device lost.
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
