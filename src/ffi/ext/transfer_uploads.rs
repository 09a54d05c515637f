//! Uploads: textures, buffers and images with their data, updates, and writing into staging memory.

use core::ffi::c_void;
use core::ptr;

use super::structure::VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS;
use super::transfer_context::VmaxTransferContext;
use super::transfer_regions::{VmaxBufferRegion, VmaxImageRegion, buffer_region, image_region};
use crate::ffi::boundary::{Handle, Owner, enter, handle, input, output, put, tagged};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{Call, ToOptions};
use vma_core::device::Resource;
use vma_host::{Error, Ptr, Result, misuse};
use vma_services::transfers::{Flow, OpenTransfer, Pixels, Transfers};

/// A sampled 2D image in `VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL`. End it with `vmaDestroyImage`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxTexture {
    /// The image.
    pub image: VkImage,
    /// Its memory.
    pub allocation: VmaAllocation,
    /// What it was created with, for views and for a `VmaxImageRegion`.
    pub info: VkImageCreateInfo,
}

/// Texels in your memory, in the order that `VmaxImageRegion` describes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxPixels {
    /// The first texel.
    pub pData: *const c_void,
    /// How many bytes there are. Too few are refused.
    pub size: usize,
    /// Bytes from one row to the next. The default leaves no gap. Both pitches must be 0 for data
    /// of several mip levels or aspects.
    pub rowPitch: usize,
    /// Bytes from one layer or depth slice to the next. The default is a whole number of rows.
    pub slicePitch: usize,
}

impl VmaxPixels {
    unsafe fn decode<'a>(&self) -> Result<Pixels<'a>> {
        let (row_pitch, slice_pitch) = (self.rowPitch as u64, self.slicePitch as u64);
        Ok(Pixels { bytes: bytes(self.pData, self.size as u64)?, row_pitch, slice_pitch })
    }
}

unsafe fn bytes<'a>(pData: *const c_void, size: u64) -> Result<&'a [u8]> {
    if isize::try_from(size).is_err() {
        return Err(misuse!(ERROR_INITIALIZATION_FAILED, "no data has {size} bytes", size));
    }
    let pData = pData.cast::<u8>();
    input!(pData, size)
}

/// What a new image holds.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxImageContents {
    /// Must be `VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// All mip levels from the largest on, each with all its layers, and without gaps.
    pub pixels: VmaxPixels,
    /// If true, `pixels` is level 0 alone, and the GPU makes the others from it.
    pub generateMips: VkBool32,
    /// The layout to leave the image in. The default is that of `VmaxImageRegion::newLayout`.
    pub layout: VkImageLayout,
}

/// Staging memory that you are filling. One thread at a time may use it.
pub type VmaxUpload = *mut VmaxUpload_T;
pub struct VmaxUpload_T;

handle!(VmaxUpload => OpenTransfer);

impl Owner for OpenTransfer {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator().report(call, error)
    }
}

/// Makes a texture from `size` bytes of rows without gaps.
///
/// It has all mip levels if the GPU can make them, and otherwise one, as with compressed formats.
/// A context with a queue submits at once, so the texture is ready for that queue's next commands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateTexture(
    context: VmaxTransferContext,
    format: VkFormat,
    width: u32,
    height: u32,
    pData: *const c_void,
    size: usize,
    pTexture: *mut VmaxTexture,
) -> VkResult {
    put(pTexture, core::mem::zeroed());
    enter("vmaxCreateTexture", context, |context, call| {
        let (output, extent) = (output!(pTexture)?, ash::vk::Extent2D { width, height });
        let texture = context.create_texture(call, format, extent, bytes(pData, size as u64)?)?;
        let allocation = VmaAllocation::of(texture.allocation);
        output.set(VmaxTexture { image: texture.image, allocation, info: texture.info });
        Ok(())
    })
}

/// `vmaCreateBuffer`, and an upload of the whole buffer from `pData`.
///
/// The usage `TRANSFER_DST` is added. A null `pAllocationCreateInfo` means `VMA_MEMORY_USAGE_AUTO`.
/// With that or `AUTO_PREFER_DEVICE`, and no pool, type bits or host access, the buffer goes to
/// the mappable part of the GPU's main heap if there is one. Mappable memory is written directly.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateBufferWithData(
    context: VmaxTransferContext,
    pBufferCreateInfo: *const VkBufferCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pData: *const c_void,
    pBuffer: *mut VkBuffer,
    pAllocation: *mut VmaAllocation,
) -> VkResult {
    put(pBuffer, VkBuffer::null());
    put(pAllocation, ptr::null_mut());
    enter("vmaxCreateBufferWithData", context, |context, call| {
        let (info, outputs) =
            (input!(pBufferCreateInfo)?, (output!(pBuffer)?, output!(pAllocation)?));
        let options = pAllocationCreateInfo.as_ref().map(ToOptions::to_options);
        let (buffer, allocation) =
            context.create_buffer(call, info, options, bytes(pData, info.size)?)?;
        outputs.0.set(buffer);
        outputs.1.set(VmaAllocation::of(allocation));
        Ok(())
    })
}

/// `vmaCreateImage`, and an upload of the whole image.
///
/// The usage that this needs is added; name yourself what later transfers need. A null
/// `pAllocationCreateInfo` means `VMA_MEMORY_USAGE_AUTO`. Fails with
/// `VK_ERROR_FORMAT_NOT_SUPPORTED` if the device has no such image or cannot make its mip levels,
/// and with `VK_ERROR_FEATURE_NOT_PRESENT` if that, or depth or stencil, lacks a graphics queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateImageWithData(
    context: VmaxTransferContext,
    pImageCreateInfo: *const VkImageCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pContents: *const VmaxImageContents,
    pImage: *mut VkImage,
    pAllocation: *mut VmaAllocation,
) -> VkResult {
    put(pImage, VkImage::null());
    put(pAllocation, ptr::null_mut());
    enter("vmaxCreateImageWithData", context, |context, call| {
        let (info, outputs) = (
            &VkImage::resolved(input!(pImageCreateInfo)?),
            (output!(pImage)?, output!(pAllocation)?),
        );
        let options = pAllocationCreateInfo.as_ref().map(ToOptions::to_options);
        let contents = tagged!(pContents, VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS)?;
        let (pixels, makes_mips) = (contents.pixels.decode()?, contents.generateMips != 0);
        let (image, allocation) =
            context.create_image(call, info, options, pixels, contents.layout, makes_mips)?;
        outputs.0.set(image);
        outputs.1.set(VmaAllocation::of(allocation));
        Ok(())
    })
}

/// Uploads `pRegion->size` bytes from `pData`.
///
/// With a queue, an upload of more than an eighth of `stagingSize`, or 8 MiB, goes in pieces. It
/// keeps the staging memory of the first, so it completes however short memory becomes. Only a driver
/// that keeps refusing to record or submit leaves the region partly written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxUploadBuffer(
    context: VmaxTransferContext,
    pRegion: *const VmaxBufferRegion,
    pData: *const c_void,
) -> VkResult {
    enter("vmaxUploadBuffer", context, |context, _| {
        let region = buffer_region(pRegion)?;
        context.upload_buffer(&region, bytes(pData, region.size)?)
    })
}

/// Uploads a region of an image.
///
/// It is split as in `vmaxUploadBuffer`, and also by aspect. After a failure the call can be
/// repeated as it is. To that end, an update of part of a `PREINITIALIZED` or `ZERO_INITIALIZED`
/// image is staged whole before any of it is submitted, and may overflow the ring.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxUploadImage(
    context: VmaxTransferContext,
    pRegion: *const VmaxImageRegion,
    pPixels: *const VmaxPixels,
) -> VkResult {
    enter("vmaxUploadImage", context, |context, _| {
        context.upload_image(&image_region(pRegion)?, input!(pPixels)?.decode()?)
    })
}

unsafe fn begin_upload(
    call: Call,
    context: VmaxTransferContext,
    (pUpload, ppData): (*mut VmaxUpload, *mut *mut c_void),
    begin: impl FnOnce(Ptr<Transfers>, Call) -> Result<Ptr<OpenTransfer>>,
) -> VkResult {
    put(pUpload, ptr::null_mut());
    put(ppData, ptr::null_mut());
    enter(call, context, |context, call| {
        let outputs = (output!(pUpload)?, output!(ppData)?);
        let upload = begin(context, call)?;
        outputs.0.set(VmaxUpload::of(upload));
        outputs.1.set(upload.bytes().0.cast());
        Ok(())
    })
}

/// Gives you staging memory for a region, so that a decoder or a file read can fill it in place.
///
/// Write all of `*ppData` and do not read it, since it may be uncached.
/// Follow with `vmaxEndUpload` or `vmaxCancelUpload`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxBeginBufferUpload(
    context: VmaxTransferContext,
    pRegion: *const VmaxBufferRegion,
    pUpload: *mut VmaxUpload,
    ppData: *mut *mut c_void,
) -> VkResult {
    begin_upload("vmaxBeginBufferUpload", context, (pUpload, ppData), |context, _| {
        OpenTransfer::for_buffer(context, Flow::Upload, &buffer_region(pRegion)?)
    })
}

/// `vmaxBeginBufferUpload` for one aspect of an image, whose texels you write without gaps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxBeginImageUpload(
    context: VmaxTransferContext,
    pRegion: *const VmaxImageRegion,
    pUpload: *mut VmaxUpload,
    ppData: *mut *mut c_void,
) -> VkResult {
    begin_upload("vmaxBeginImageUpload", context, (pUpload, ppData), |context, _| {
        OpenTransfer::for_image(context, Flow::Upload, &image_region(pRegion)?)
    })
}

/// Makes the upload pending, and ends the handle. After an error the upload is still open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxEndUpload(upload: VmaxUpload) -> VkResult {
    enter("vmaxEndUpload", upload, |upload, _| {
        OpenTransfer::commit(upload).map(|()| OpenTransfer::destroy(upload))
    })
}

/// Ends an upload without effect, unless it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCancelUpload(upload: VmaxUpload) {
    if let Some(upload) = upload.object() {
        OpenTransfer::destroy(upload);
    }
}
