//! Uploads: creating resources with their data, updating them, and filling staging memory in place.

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

/// A sampled 2D image from `vmaxCreateTexture`. Its upload leaves it in
/// `VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxTexture {
    /// The image. It is yours: destroy it and `allocation` with `vmaDestroyImage`.
    pub image: VkImage,
    /// The memory that the image is bound to.
    pub allocation: VmaAllocation,
    /// The image's create info. It tells the number of mip levels for your views, and serves as
    /// `VmaxImageRegion::pImageInfo`.
    pub info: VkImageCreateInfo,
}

/// Texels in your memory, laid out as `VmaxImageRegion` describes. They are read only during the
/// upload call, unless the region has `VMAX_REGION_LASTING_DATA_BIT`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxPixels {
    /// The first texel. It must not be null.
    pub pData: *const c_void,
    /// The number of bytes at `pData`. The call fails if that is less than the upload needs.
    pub size: usize,
    /// The bytes from the start of one row to the start of the next, or 0 if the rows are tightly
    /// packed. Both pitches must be 0 if the data has several mip levels or aspects.
    pub rowPitch: usize,
    /// The bytes from the start of one layer or depth slice to the start of the next. 0 means the
    /// row pitch times the number of rows.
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
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "a size of {size} bytes is too large for data in host memory",
            size
        ));
    }
    let pData = pData.cast::<u8>();
    input!(pData, size)
}

/// The initial contents of an image, for `vmaxCreateImageWithData`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxImageContents {
    /// Must be `VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The texels of all mip levels, tightly packed. Level 0 comes first with all of its layers,
    /// then level 1, and so on.
    pub pixels: VmaxPixels,
    /// If this is true, `pixels` holds only level 0, and the GPU generates the other levels from
    /// it.
    pub generateMips: VkBool32,
    /// The layout to leave the image in. 0 means `SHADER_READ_ONLY_OPTIMAL` for an image with the
    /// usage `SAMPLED`, and `GENERAL` for any other.
    pub layout: VkImageLayout,
}

/// An upload that you have begun and not yet ended, and whose staging memory you are filling.
///
/// It comes from `vmaxBeginBufferUpload` or `vmaxBeginImageUpload`, and is valid until
/// `vmaxEndUpload` or `vmaxCancelUpload`. One thread at a time may use it.
pub type VmaxUpload = *mut VmaxUpload_T;
pub struct VmaxUpload_T;

handle!(VmaxUpload => OpenTransfer);

impl Owner for OpenTransfer {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator().report(call, error)
    }
}

/// Creates a sampled 2D image, and uploads its level 0 from the `size` bytes of tightly packed rows
/// at `pData`. Destroy the texture's image and allocation with `vmaDestroyImage`.
///
/// The image gets a full chain of mip levels if the context can generate them. Otherwise, as with a
/// compressed format, it has one level.
///
/// A context with a queue submits the upload before it returns, so your next commands on that queue
/// can sample the texture, unless the context hands it over to another queue family. In a context
/// without a queue, the upload is pending like any other.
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

/// Creates a buffer as `vmaCreateBuffer` does, and uploads its whole contents from the
/// `pBufferCreateInfo->size` bytes at `pData`. Destroy the buffer and its allocation with
/// `vmaDestroyBuffer`.
///
/// The usage `TRANSFER_DST` is added for you. `pAllocationCreateInfo` may be null, which means
/// `VMA_MEMORY_USAGE_AUTO`.
///
/// If the buffer's memory is host-visible, the host writes it directly; otherwise the upload is
/// left pending. To make use of that, the buffer goes to host-visible memory in the GPU's main heap
/// if there is any, as with a resizable BAR. This needs the memory usage `AUTO` or
/// `AUTO_PREFER_DEVICE`, with no pool, `memoryTypeBits` or `HOST_ACCESS` flag.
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

/// Creates an image as `vmaCreateImage` does, and uploads its whole contents. Destroy the image and
/// its allocation with `vmaDestroyImage`.
///
/// The usages that this upload needs are added for you. If you will transfer to or from the image
/// later, set the usages for that yourself. `pAllocationCreateInfo` may be null, which means
/// `VMA_MEMORY_USAGE_AUTO`.
///
/// Fails with `VK_ERROR_FORMAT_NOT_SUPPORTED` if the device does not support such an image, or
/// cannot generate its mip levels. Fails with `VK_ERROR_FEATURE_NOT_PRESENT` if you generate mip
/// levels, or upload depth or stencil, on a queue family without graphics.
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

/// Uploads the `pRegion->size` bytes at `pData` to a region of a buffer. The data has been copied
/// when the call returns, unless the region has `VMAX_REGION_LASTING_DATA_BIT`.
///
/// A context with a queue splits an upload that is larger than an eighth of `stagingSize`, or than
/// 8 MiB, and submits the pieces as it goes. Later pieces can reuse the staging memory of the
/// first, so the upload completes even if memory runs out midway. A failed call leaves the region
/// partly written only if the driver keeps failing to record or submit.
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

/// Uploads texels to a region of an image. They have been copied when the call returns, unless the
/// region has `VMAX_REGION_LASTING_DATA_BIT`.
///
/// A large upload is split as in `vmaxUploadBuffer`. After a failure you can repeat the call with
/// the same arguments, including `oldLayout`. No image can return to the layouts `PREINITIALIZED`
/// and `ZERO_INITIALIZED`, so a partial update of an image in one of those is staged whole before
/// any of it is submitted, and may overflow the staging ring.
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

/// Begins an upload to a region of a buffer, and gives you its staging memory, so that a decoder or
/// a file read can write the data there without another copy.
///
/// `*ppData` receives a pointer to `pRegion->size` bytes. Write all of them, and do not read them,
/// since the memory may be uncached. Then pass `*pUpload` to `vmaxEndUpload` or `vmaxCancelUpload`,
/// after which the pointer is invalid.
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

/// Does the same as `vmaxBeginBufferUpload`, for a region of one aspect of an image. Write its
/// texels to `*ppData` tightly packed, in the order that `VmaxImageRegion` describes.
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

/// Ends an upload whose data you have written, which makes its copy pending. The handle and its
/// data pointer become invalid.
///
/// After an error both are still valid: call this function again, or `vmaxCancelUpload`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxEndUpload(upload: VmaxUpload) -> VkResult {
    enter("vmaxEndUpload", upload, |upload, _| {
        OpenTransfer::commit(upload).map(|()| OpenTransfer::destroy(upload))
    })
}

/// Abandons an upload that you have begun, and leaves its region unchanged. The handle and its data
/// pointer become invalid. It does nothing if `upload` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCancelUpload(upload: VmaxUpload) {
    if let Some(upload) = upload.object() {
        OpenTransfer::destroy(upload);
    }
}
