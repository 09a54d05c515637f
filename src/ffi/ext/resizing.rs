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

/// A buffer that grows and shrinks, and keeps its contents.
///
/// Where it can be sparse, its handle and device address never change and nothing is copied.
/// Elsewhere it is a movable resource of a defragmenter. Use it from one thread at a time.
pub type VmaxGrowingBuffer = *mut VmaxGrowingBuffer_T;
pub struct VmaxGrowingBuffer_T;

handle!(VmaxGrowingBuffer => GrowingBuffer);

impl Owner for GrowingBuffer {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator.report(call, error)
    }
}

/// Describes a growing buffer. What it names must outlive the buffer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxGrowingBufferCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// Required. Says when the GPU is done with what the buffer has given up.
    pub timeline: VmaxTimeline,
    /// Required, without sparse flags, and copied. Its size is the buffer's first, and may be 0.
    /// The usages `TRANSFER_SRC` and `TRANSFER_DST` are added.
    pub pBufferInfo: *const VkBufferCreateInfo,
    /// Required. The largest size that it may ever have. This takes addresses, but no memory.
    pub maxSize: VkDeviceSize,
    /// Optional. By default the memory is what is best for the GPU. With host access, the buffer
    /// is never sparse.
    pub pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    /// A queue of a family with `VK_QUEUE_SPARSE_BINDING_BIT`, or null if the buffer is to move.
    pub sparseQueue: VkQueue,
    /// Optional. What the device was created with. By default, `sparseBinding` and
    /// `sparseResidencyBuffer` are taken to be enabled if the device supports them.
    pub pEnabledFeatures: *const VkPhysicalDeviceFeatures,
    /// One of the same timeline, which moves the buffer if that cannot be sparse. If this is null,
    /// creating such a buffer fails with `VK_ERROR_FEATURE_NOT_PRESENT`.
    pub defragmenter: VmaxDefragmenter,
    /// With a defragmenter, a `pNext` in `pBufferInfo` needs `VMAX_MOVABLE_LASTING_CHAIN_BIT`. The
    /// other bits are implied.
    pub movableFlags: VmaxMovableFlags,
}

/// A growing buffer as it is now.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxGrowingBufferInfo {
    /// The library owns it. If it is sparse, it was created with about `maxSize` bytes, so do not
    /// name its ranges with `VK_WHOLE_SIZE`.
    pub buffer: VkBuffer,
    /// Null if the buffer is sparse, and so never moves. Otherwise it names the buffer in a
    /// `VmaxMove` and in transfers, and may be mapped. The library owns it.
    pub allocation: VmaAllocation,
    /// The bytes that you may use: as many as you last asked for, or fewer until it has moved.
    pub size: VkDeviceSize,
    /// The bytes that have memory. Growing up to here costs nothing.
    pub capacity: VkDeviceSize,
}

/// What `vmaxResizeGrowingBuffer` has left to be done.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxGrowth {
    /// Nothing. The buffer has its new size, and your signal was not used.
    VMAX_GROWTH_DONE = 0,
    /// Memory is being bound or unbound. The open step's work must wait for your signal, and so must
    /// any other use of the new bytes.
    VMAX_GROWTH_BINDING = 1,
    /// `vmaxDefragment` will move the buffer to a new handle and address, and list that among its
    /// moves. Until then it has its old capacity. Your signal was not used.
    VMAX_GROWTH_MOVING = 2,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_GROWTH_MAX_ENUM = 0x7FFF_FFFF,
}

/// The size of a movable resource. The members for the other kind of resource are 0.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxMovableSize {
    /// The bytes of a buffer.
    pub size: VkDeviceSize,
    /// The extent of an image's level 0.
    pub extent: VkExtent3D,
    /// The number of an image's mip levels.
    pub mipLevels: u32,
    /// Whether another size has been asked for, which `vmaxDefragment` has yet to give it.
    pub resizePending: VkBool32,
}

/// Creates a growing buffer, which can be used at once. If it is sparse, the call binds its first
/// memory and waits for that, and no other thread may use `sparseQueue` meanwhile.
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

/// Gives up a growing buffer, unless it is null. The GPU may use it until the open step has
/// completed. After a failure it is still yours.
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

/// Gives the buffer a size of up to its `maxSize`. It keeps the bytes that both sizes have, and new
/// ones are undefined. After an error it is as it was, and nothing has been submitted.
///
/// The GPU may use bytes that the buffer loses until the open step has completed. A sparse buffer
/// gives their memory back in a later call of this function, so call it in every frame: with the
/// same size and nothing to give back, it returns at once.
///
/// No other thread may use `sparseQueue` meanwhile. If `pSignal` is null, the call waits for any
/// bind that it submits there. Otherwise the bind gives that signal, which may also be a binary
/// semaphore with the value 0, and `*pGrowth` says whether there is one.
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

/// Tells the buffer's present handle and size.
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

/// Asks for another size for a movable buffer, which keeps the bytes that both sizes have.
///
/// This call allocates the new memory, in the same pool or memory type. The next `vmaxDefragment`
/// that no transfer of the buffer is in the way of makes the move, whatever its limits, and lists it
/// with the others. A later request replaces this one, so asking for the present size withdraws it.
/// After an error, the buffer and any earlier request are as they were. Any thread may call this.
///
/// Until the move, destroy the buffer only with a `Later` function, or remove it first.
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

/// `vmaxResizeMovableBuffer` for an image, which drops or gains its largest mip levels so that
/// level 0 has the extent `*pExtent`.
///
/// That must be the extent of one of its levels, or one that halves down to its present extent. The
/// levels that stay keep their texels and get new numbers. New ones have undefined texels, in the
/// image's layout.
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

/// Tells the size that a movable resource has under its present handle. Ask after a move, since
/// that may have been a resize.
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
