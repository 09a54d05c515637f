//! Resizing buffers and images together with their contents.

use core::ffi::c_void;
use core::ptr;

use super::defragmenter::{VmaxDefragmenter, VmaxMovableFlags};
use super::structure::VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO;
use super::timeline::{VmaxSignal, VmaxTimeline, timeline_of};
use crate::ffi::boundary::{
    Handle, Owner, enter, enter_void, flags, handle, input, object, output, put, required, tagged,
};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{Call, ToOptions};
use vma_core::device::Resource;
use vma_host::Error;
use vma_services::resizing::{GrowingBuffer, GrowingBufferInfo, Growth, Request, Status};
use vma_services::size::Size;

/// A buffer whose size you can change while it keeps its contents. One thread at a time may use it.
///
/// If possible it is a sparse buffer: its handle and device address never change, and resizing
/// copies nothing. Otherwise it is a movable resource of a defragmenter, and gets a new handle and
/// address whenever `vmaxDefragment` moves it.
pub type VmaxGrowingBuffer = *mut VmaxGrowingBuffer_T;
pub struct VmaxGrowingBuffer_T;

handle!(VmaxGrowingBuffer => GrowingBuffer);

impl Owner for GrowingBuffer {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator.report(call, error)
    }
}

/// Describes a growing buffer. Set `sparseQueue`, `defragmenter` or both. The timeline, the
/// defragmenter and any custom pool must outlive the buffer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxGrowingBufferCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The timeline that tells when the GPU has finished using memory that the buffer no longer
    /// needs. It must not be null.
    pub timeline: VmaxTimeline,
    /// The buffer to create. It must not be null, and must have no sparse flags. Its `size` is the
    /// initial size, and may be 0. The usages `TRANSFER_SRC` and `TRANSFER_DST` are added for you.
    pub pBufferInfo: *const VkBufferCreateInfo,
    /// The largest size that the buffer may ever have, which must not be 0. A sparse buffer
    /// reserves this much address space, but no memory for it.
    pub maxSize: VkDeviceSize,
    /// How to allocate the buffer's memory. Null means `VMA_MEMORY_USAGE_AUTO`. If you ask for host
    /// access, the buffer is never sparse.
    pub pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    /// The queue on which to bind the buffer's memory, of a family with
    /// `VK_QUEUE_SPARSE_BINDING_BIT`. If it is null, the buffer is never sparse.
    pub sparseQueue: VkQueue,
    /// The features that you enabled when you created the device. A sparse buffer needs
    /// `sparseBinding` and `sparseResidencyBuffer`. If it is null, the library assumes that you
    /// enabled them if the device supports them.
    pub pEnabledFeatures: *const VkPhysicalDeviceFeatures,
    /// The defragmenter that moves the buffer if that cannot be sparse. It must use the same
    /// timeline. If it is null and the buffer cannot be sparse, creation fails with
    /// `VK_ERROR_FEATURE_NOT_PRESENT`.
    pub defragmenter: VmaxDefragmenter,
    /// If you give a defragmenter and `pBufferInfo` has a `pNext` chain, set
    /// `VMAX_MOVABLE_LASTING_CHAIN_BIT`, and keep the chain valid for as long as the buffer lives.
    /// Otherwise set this to 0. The buffer may move even if it is mapped, has a device address or
    /// is exportable, so it needs no flags for that.
    pub movableFlags: VmaxMovableFlags,
}

/// The present handles and size of a growing buffer. The handles belong to the growing buffer, so
/// do not destroy them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxGrowingBufferInfo {
    /// The buffer to use in commands and descriptors. A sparse one has about `maxSize` bytes, not
    /// all of which have memory, so give explicit sizes instead of `VK_WHOLE_SIZE`.
    pub buffer: VkBuffer,
    /// Null if the buffer is sparse, and so never moves. Otherwise its allocation, which stays the
    /// same through moves. It identifies the buffer in a `VmaxMove` and in a `VmaxBufferRegion`,
    /// and you may map it if its memory is host-visible.
    pub allocation: VmaAllocation,
    /// The number of bytes that you may use. It is the size that you last asked for, or only
    /// `capacity` while the buffer waits for a move that makes it larger.
    pub size: VkDeviceSize,
    /// The number of bytes that have memory. Growing up to this size needs no bind or move.
    pub capacity: VkDeviceSize,
}

/// What has yet to happen when `vmaxResizeGrowingBuffer` returns.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxGrowth {
    /// Nothing: the buffer has its new size. Your signal was not used, so do not wait for it.
    VMAX_GROWTH_DONE = 0,
    /// A bind that adds or removes memory has been submitted, and will signal your fence or
    /// semaphore. The open step's work must wait for that, and so must any other use of the new
    /// bytes.
    VMAX_GROWTH_BINDING = 1,
    /// A later `vmaxDefragment` will give the buffer a new handle and address, and list it among
    /// its moves. Until then the buffer has its old capacity. Your signal was not used, so do not
    /// wait for it.
    VMAX_GROWTH_MOVING = 2,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_GROWTH_MAX_ENUM = 0x7FFF_FFFF,
}

/// The size of a movable resource, as `vmaxGetMovableSize` reports it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxMovableSize {
    /// The size of a buffer in bytes, or 0 for an image.
    pub size: VkDeviceSize,
    /// The extent of an image's mip level 0, or zero for a buffer.
    pub extent: VkExtent3D,
    /// The number of mip levels of an image, or 0 for a buffer.
    pub mipLevels: u32,
    /// True if you have asked for another size, and `vmaxDefragment` has not made that move yet.
    pub resizePending: VkBool32,
}

/// Creates a growing buffer, which you can use at once. `vmaxGetGrowingBufferInfo` gives its
/// `VkBuffer`. Destroy it with `vmaxDestroyGrowingBufferLater`.
///
/// If the buffer is sparse, the call binds its initial memory and waits for that bind. No other
/// thread may use `sparseQueue` during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateGrowingBuffer(
    allocator: VmaAllocator,
    pCreateInfo: *const VmaxGrowingBufferCreateInfo,
    pGrowingBuffer: *mut VmaxGrowingBuffer,
) -> VkResult {
    put(pGrowingBuffer, ptr::null_mut());
    enter("vmaxCreateGrowingBuffer", allocator, |allocator, call| {
        let info = tagged!(pCreateInfo, VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO)?;
        let (output, pBufferInfo) = (output!(pGrowingBuffer)?, info.pBufferInfo);
        let info = GrowingBufferInfo {
            timeline: required!(timeline, timeline_of(allocator, info.timeline)?)?,
            sparse_queue: Some(info.sparseQueue).filter(|&queue| queue != VkQueue::null()),
            enabled_features: info.pEnabledFeatures.as_ref(),
            defragmenter: info.defragmenter.object(),
            consent: flags(info.movableFlags)?,
            buffer: VkBuffer::resolved(input!(pBufferInfo)?),
            max_size: info.maxSize,
            memory: info.pAllocationCreateInfo.as_ref().map(ToOptions::to_options),
        };
        output.set(VmaxGrowingBuffer::of(GrowingBuffer::new(call, &info)?));
        Ok(())
    })
}

/// Destroys a growing buffer with its `VkBuffer` and memory, which the GPU may use until the open
/// step has completed. It does nothing if `growingBuffer` is null. After a failure the buffer is
/// still yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyGrowingBufferLater(
    growingBuffer: VmaxGrowingBuffer,
) -> VkResult {
    if growingBuffer.is_null() {
        return VkResult::SUCCESS;
    }
    enter("vmaxDestroyGrowingBufferLater", growingBuffer, |buffer, _| {
        GrowingBuffer::destroy_later(buffer)
    })
}

/// Changes the buffer's size to `size`, which must be at most its `maxSize`. The bytes that both
/// sizes cover keep their contents, and new bytes are undefined. `*pGrowth` tells you what has yet
/// to happen.
///
/// If the buffer is sparse, the call may submit a bind to `sparseQueue`, which no other thread may
/// use meanwhile. If `pSignal` is null, the call waits for that bind. Otherwise it returns
/// `VMAX_GROWTH_BINDING` in `*pGrowth`, and the bind signals `*pSignal`. Here that may also be a
/// binary semaphore, with a `value` of 0.
///
/// When the buffer shrinks, the GPU may use the lost bytes until the open step has completed. A
/// sparse buffer frees their memory in a later call of this function, so call it in every frame.
/// With an unchanged size and nothing to free, it returns at once.
///
/// After an error the buffer is unchanged, and nothing has been submitted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxResizeGrowingBuffer(
    growingBuffer: VmaxGrowingBuffer,
    size: VkDeviceSize,
    pSignal: *const VmaxSignal,
    pGrowth: *mut VmaxGrowth,
) -> VkResult {
    put(pGrowth, VmaxGrowth::VMAX_GROWTH_DONE);
    enter("vmaxResizeGrowingBuffer", growingBuffer, |buffer, call| {
        let (output, signal) = (output!(pGrowth)?, pSignal.as_ref().map(VmaxSignal::decode));
        output.set(match buffer.resize(call, size, signal.transpose()?)? {
            Growth::Done => VmaxGrowth::VMAX_GROWTH_DONE,
            Growth::Binding => VmaxGrowth::VMAX_GROWTH_BINDING,
            Growth::Moving => VmaxGrowth::VMAX_GROWTH_MOVING,
        });
        Ok(())
    })
}

/// Fills `*pInfo` with the buffer's present handles and size. Ask again after each
/// `vmaxResizeGrowingBuffer`, and unless the buffer is sparse, after each `vmaxDefragment`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetGrowingBufferInfo(
    growingBuffer: VmaxGrowingBuffer,
    pInfo: *mut VmaxGrowingBufferInfo,
) {
    let (buffer, allocation) = (VkBuffer::null(), ptr::null_mut());
    put(pInfo, VmaxGrowingBufferInfo { buffer, allocation, size: 0, capacity: 0 });
    enter_void("vmaxGetGrowingBufferInfo", growingBuffer, |growing, _| {
        let Status { buffer, allocation, size, capacity } = growing.status()?;
        let allocation = allocation.map_or(ptr::null_mut(), VmaAllocation::of);
        output!(pInfo)?.set(VmaxGrowingBufferInfo { buffer, allocation, size, capacity });
        Ok(())
    });
}

/// Requests a new size for a buffer that you have added to `defragmenter`. The bytes that both
/// sizes cover keep their contents. Any thread may call this at any time.
///
/// This call allocates the new memory, in the same pool or memory type. The next `vmaxDefragment`
/// creates the new buffer, records the copy and lists it among its moves, even if that exceeds the
/// defragmenter's limits. If the buffer has an unfinished transfer that prevents the move, a later
/// `vmaxDefragment` makes it.
///
/// A later request replaces this one, and a request for the present size cancels it. Until the
/// move, destroy the buffer only with a `Later` function, or after `vmaxRemoveMovable`. After an
/// error, the buffer and any earlier request are unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxResizeMovableBuffer(
    defragmenter: VmaxDefragmenter,
    allocation: VmaAllocation,
    size: VkDeviceSize,
) -> VkResult {
    enter("vmaxResizeMovableBuffer", defragmenter, |defragmenter, call| {
        defragmenter.resize(call, object!(allocation)?, Request::Bytes(size))
    })
}

/// Requests that a movable image drop its largest mip levels, or gain larger ones, so that its
/// level 0 has the extent `*pExtent`. The request is carried out as for `vmaxResizeMovableBuffer`,
/// and any thread may make it.
///
/// To drop levels, give the extent of one of the image's levels. To gain levels, give an extent
/// from which repeated halving leads to the present one.
///
/// The levels that remain keep their texels, but are renumbered from the new level 0. New levels
/// have undefined texels, and are in the layout that the image was added with.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxResizeMovableImage(
    defragmenter: VmaxDefragmenter,
    allocation: VmaAllocation,
    pExtent: *const VkExtent3D,
) -> VkResult {
    enter("vmaxResizeMovableImage", defragmenter, |defragmenter, call| {
        defragmenter.resize(call, object!(allocation)?, Request::LargestLevel(*input!(pExtent)?))
    })
}

/// Fills `*pSize` with the size of a movable resource's present buffer or image. Ask when
/// `vmaxDefragment` has listed the resource, since that move may have resized it. Any thread may
/// call this at any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetMovableSize(
    defragmenter: VmaxDefragmenter,
    allocation: VmaAllocation,
    pSize: *mut VmaxMovableSize,
) -> VkResult {
    put(pSize, VmaxMovableSize::default());
    enter("vmaxGetMovableSize", defragmenter, |defragmenter, _| {
        let sizes = defragmenter.size_of(object!(allocation)?)?;
        let resizePending = sizes.next.is_some().into();
        let empty = VmaxMovableSize { resizePending, ..VmaxMovableSize::default() };
        output!(pSize)?.set(match sizes.size {
            Size::Bytes(size) => VmaxMovableSize { size, ..empty },
            Size::Texels(extent, mipLevels) => VmaxMovableSize { extent, mipLevels, ..empty },
        });
        Ok(())
    })
}
