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

/// Data on its way from the GPU into cached host memory. One thread at a time may use it.
///
/// Its copy is pending and ordered like an upload's. End it with `vmaxDestroyReadback`.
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

/// Starts to read a region of a buffer. It never waits.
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

/// Starts to read a region of one aspect of an image. Its texels arrive without gaps.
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

/// Reserves `size` bytes for your own commands to fill, such as `vkCmdCopyQueryPoolResults`.
///
/// They lie in `*pBuffer` at `*pOffset`, a multiple of 256. The buffer has the usages
/// `TRANSFER_DST` and `STORAGE_BUFFER`, and is for the context's queue. Follow with
/// `vmaxCommitReadback`.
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

/// Says that the commands which fill a reserved readback precede the context's next ones.
///
/// With a queue, you have submitted them to it. Without, you have recorded them, and will call
/// `vmaxRecordTransfers` after them. The context adds the barrier that the host needs.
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

/// Gives the data if it has arrived, and otherwise returns `VK_NOT_READY`. It never waits.
///
/// The data stays until the readback is destroyed. `pSize` is optional. A context with a queue
/// submits the copy if it is still pending; one without goes by what its timeline last saw.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxPollReadback(
    readback: VmaxReadback,
    ppData: *mut *const c_void,
    pSize: *mut usize,
) -> VkResult {
    deliver("vmaxPollReadback", readback, (ppData, pSize), VkResult::NOT_READY, OpenTransfer::poll)
}

/// `vmaxPollReadback`, but waits, and returns `VK_TIMEOUT` after `timeout` nanoseconds.
///
/// A readback that could never arrive is refused: one that is not committed, not recorded, or in a
/// step that has not been ended. One that `vmaxSubmitTransfers` would leave pending times out at once.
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

/// Destroys a readback, unless it is null. It does not wait, and the copy still runs.
///
/// If your own commands fill it, commit it first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyReadback(readback: VmaxReadback) {
    if let Some(readback) = readback.object() {
        OpenTransfer::destroy(readback);
    }
}
