//! Readback: buffers, images, and ranges that your own commands fill.

use core::ffi::c_void;
use core::ptr;

use super::transfer_context::VmaxTransferContext;
use super::transfer_regions::{VmaxBufferRegion, VmaxImageRegion, buffer_region, image_region};
use crate::ffi::boundary::{Handle, enter, handle, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::Call;
use vma_host::{Ptr, Result};
use vma_services::transfers::{Flow, OpenTransfer, Transfers};

/// A copy from the GPU into memory that the host can read quickly, and the memory that receives it.
///
/// The copy is submitted or recorded together with the context's uploads, in the order of the
/// calls. Get the data with `vmaxPollReadback` or `vmaxWaitReadback`, and then call
/// `vmaxDestroyReadback`. One thread at a time may use a readback.
pub type VmaxReadback = *mut VmaxReadback_T;
pub struct VmaxReadback_T;

handle!(VmaxReadback => OpenTransfer);

unsafe fn begin_readback(
    call: Call,
    context: VmaxTransferContext,
    pReadback: *mut VmaxReadback,
    begin: impl FnOnce(Ptr<Transfers>, Call) -> Result<Ptr<OpenTransfer>>,
) -> VkResult {
    put(pReadback, ptr::null_mut());
    enter(call, context, |context, call| {
        output!(pReadback)?.set(VmaxReadback::of(begin(context, call)?));
        Ok(())
    })
}

/// Starts a readback of a region of a buffer, without waiting for the GPU. Destroy `*pReadback`
/// with `vmaxDestroyReadback`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxReadBuffer(
    context: VmaxTransferContext,
    pRegion: *const VmaxBufferRegion,
    pReadback: *mut VmaxReadback,
) -> VkResult {
    begin_readback("vmaxReadBuffer", context, pReadback, |context, _| {
        OpenTransfer::for_buffer(context, Flow::Readback, &buffer_region(pRegion)?)
    })
}

/// Starts a readback of a region of one aspect of an image, without waiting for the GPU. Destroy
/// `*pReadback` with `vmaxDestroyReadback`.
///
/// The texels arrive tightly packed, in the order that `VmaxImageRegion` describes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxReadImage(
    context: VmaxTransferContext,
    pRegion: *const VmaxImageRegion,
    pReadback: *mut VmaxReadback,
) -> VkResult {
    begin_readback("vmaxReadImage", context, pReadback, |context, _| {
        OpenTransfer::for_image(context, Flow::Readback, &image_region(pRegion)?)
    })
}

/// Creates a readback of `size` bytes that your own commands fill, such as
/// `vkCmdCopyQueryPoolResults`. Destroy `*pReadback` with `vmaxDestroyReadback`.
///
/// Let your commands write to `*pBuffer` at `*pOffset`, which is a multiple of 256, and then call
/// `vmaxCommitReadback`. The buffer belongs to the context, so use only these bytes of it, and only
/// for this readback. It has the usages `TRANSFER_DST` and `STORAGE_BUFFER`, and is for the
/// context's queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxReserveReadback(
    context: VmaxTransferContext,
    size: VkDeviceSize,
    pReadback: *mut VmaxReadback,
    pBuffer: *mut VkBuffer,
    pOffset: *mut VkDeviceSize,
) -> VkResult {
    put(pBuffer, VkBuffer::null());
    put(pOffset, 0);
    begin_readback("vmaxReserveReadback", context, pReadback, |context, _| {
        let outputs = (output!(pBuffer)?, output!(pOffset)?);
        let readback = OpenTransfer::reserve(context, size)?;
        let (buffer, offset) = readback.place();
        outputs.0.set(buffer);
        outputs.1.set(offset);
        Ok(readback)
    })
}

/// Tells the context that the commands which fill a readback from `vmaxReserveReadback` come before
/// the context's next commands. It then adds the barrier that makes their writes visible to the
/// host.
///
/// If the context has a queue, call this after you have submitted your commands to that queue.
/// Otherwise call it after you have recorded them, and call `vmaxRecordTransfers` afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCommitReadback(readback: VmaxReadback) -> VkResult {
    enter("vmaxCommitReadback", readback, |readback, _| OpenTransfer::commit(readback))
}

unsafe fn deliver(
    call: Call,
    readback: VmaxReadback,
    (ppData, pSize): (*mut *const c_void, *mut usize),
    too_early: VkResult,
    has_arrived: impl FnOnce(&OpenTransfer) -> Result<bool>,
) -> VkResult {
    put(ppData, ptr::null());
    put(pSize, 0);
    enter(call, readback, |readback, _| {
        let output = output!(ppData)?;
        if !has_arrived(&readback)? {
            return Ok(too_early);
        }
        let (data, size) = readback.bytes();
        output.set(data.cast_const().cast());
        put(pSize, size as usize);
        Ok(VkResult::SUCCESS)
    })
}

/// Sets `*ppData` to the readback's data if that has arrived, and otherwise returns `VK_NOT_READY`.
/// It never waits.
///
/// The data belongs to the readback, and is valid until you destroy that. `pSize` may be null;
/// otherwise it receives the number of bytes.
///
/// A context with a queue submits the copy if it is still pending. In one without, the data arrives
/// only once a call of its timeline has found the step completed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxPollReadback(
    readback: VmaxReadback,
    ppData: *mut *const c_void,
    pSize: *mut usize,
) -> VkResult {
    deliver("vmaxPollReadback", readback, (ppData, pSize), VkResult::NOT_READY, OpenTransfer::poll)
}

/// Waits until the readback's data has arrived, and returns it as `vmaxPollReadback` does. `pSize`
/// may be null.
///
/// Returns `VK_TIMEOUT` if the data has not arrived after `timeout` nanoseconds; with `UINT64_MAX`
/// there is no time limit. It also does so at once if the copy has to stay pending, as
/// `vmaxSubmitTransfers` describes.
///
/// The call fails if the wait could never end: if a reserved readback has not been committed or, in
/// a context without a queue, if the copy has not been recorded in a step that has been ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxWaitReadback(
    readback: VmaxReadback,
    timeout: u64,
    ppData: *mut *const c_void,
    pSize: *mut usize,
) -> VkResult {
    deliver("vmaxWaitReadback", readback, (ppData, pSize), VkResult::TIMEOUT, |readback| {
        readback.wait(timeout)
    })
}

/// Destroys a readback, which makes its data pointer invalid. It does nothing if `readback` is
/// null.
///
/// You need not wait for the data first: the copy still runs, and the context keeps the memory
/// until it has. If your own commands fill the readback, call `vmaxCommitReadback` before this, so
/// that the context knows of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyReadback(readback: VmaxReadback) {
    if let Some(readback) = readback.object() {
        OpenTransfer::destroy(readback);
    }
}
