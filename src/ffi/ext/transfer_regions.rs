//! The regions of buffers and images that are uploaded to and read back.

use core::ffi::c_void;
use core::mem::{self, offset_of};
use core::ptr::NonNull;

use super::structure::{VMAX_STRUCTURE_TYPE_BUFFER_REGION, VMAX_STRUCTURE_TYPE_IMAGE_REGION};
use crate::ffi::boundary::{Handle, check_tag, flags, required, tagged};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::device::Resource;
use vma_host::Result;
use vma_services::managed::ResourceName;
use vma_services::transfers::{BufferRegion, ImageRegion, RegionFlags};

/// Options of an upload to, or a readback of, a `VmaxBufferRegion` or `VmaxImageRegion`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxRegionFlagBits {
    /// You promise that the GPU is not using the region, and that no earlier transfer of it is
    /// pending or under way. For an image, the promise covers the whole mip level of the region's
    /// layers, since a layout applies to all of that.
    ///
    /// The host may then write the region during the upload call, without staging. That is possible
    /// for a buffer if the region names a host-visible `allocation`, and for an image if it has
    /// `VK_IMAGE_USAGE_HOST_TRANSFER_BIT` and the context uses host image copy.
    ///
    /// After a defragmenter has moved the resource, the flag is ignored until the timeline has
    /// found the step of that move completed, since the move's copy would overwrite the upload.
    VMAX_REGION_IDLE_BIT = 0x0000_0001,
    /// The buffer was created with `VK_SHARING_MODE_CONCURRENT`, so a context with
    /// `VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT` must not transfer its ownership.
    VMAX_REGION_CONCURRENT_BIT = 0x0000_0002,
    /// Allows an upload whose `oldLayout` is `VK_IMAGE_LAYOUT_UNDEFINED` to cover only a part of
    /// its mip level, or only some aspects. The other texels of that level, in the region's layers,
    /// become undefined.
    VMAX_REGION_DISCARD_BIT = 0x0000_0004,
    /// After the upload, the GPU generates all smaller mip levels of the region's layers from the
    /// uploaded level, and leaves them in `newLayout` too. The image needs
    /// `VK_IMAGE_USAGE_TRANSFER_SRC_BIT`.
    VMAX_REGION_GENERATE_MIPS_BIT = 0x0000_0008,
    /// You promise to keep the data of a `vmaxUploadBuffer` or `vmaxUploadImage` valid and
    /// unchanged for as long as the upload's `VmaxTicket` is pending.
    ///
    /// A context without a queue then does not copy the data during that call. Each
    /// `vmaxRecordTransfers` copies as much of it as the staging ring and `maxBytesPerRecording`
    /// allow, so that a small ring is enough for data of any size.
    VMAX_REGION_LASTING_DATA_BIT = 0x0000_0010,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_REGION_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

const _: () = {
    use VmaxRegionFlagBits::*;
    assert!(
        VMAX_REGION_IDLE_BIT as u32 == RegionFlags::IDLE.bits()
            && VMAX_REGION_CONCURRENT_BIT as u32 == RegionFlags::CONCURRENT.bits()
            && VMAX_REGION_DISCARD_BIT as u32 == RegionFlags::DISCARD.bits()
            && VMAX_REGION_GENERATE_MIPS_BIT as u32 == RegionFlags::GENERATE_MIPS.bits()
            && VMAX_REGION_LASTING_DATA_BIT as u32 == RegionFlags::LASTING_DATA.bits()
    );
};

/// A combination of `VmaxRegionFlagBits`.
pub type VmaxRegionFlags = VkFlags;

/// A range of a buffer to upload to or read back.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxBufferRegion {
    /// Must be `VMAX_STRUCTURE_TYPE_BUFFER_REGION`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// A combination of `VMAX_REGION_IDLE_BIT`, `VMAX_REGION_CONCURRENT_BIT` and
    /// `VMAX_REGION_LASTING_DATA_BIT`, or 0.
    pub flags: VmaxRegionFlags,
    /// The buffer. It needs the usage `TRANSFER_DST` for an upload, and `TRANSFER_SRC` for a
    /// readback.
    ///
    /// For a movable buffer this may be null. The region then lies in whichever buffer `allocation`
    /// has at the time.
    pub buffer: VkBuffer,
    /// The offset of the region's first byte in the buffer.
    pub offset: VkDeviceSize,
    /// The number of bytes in the region. It must be neither 0 nor `VK_WHOLE_SIZE`.
    pub size: VkDeviceSize,
    /// The size that the buffer was created with, against which the region is checked. With 0, it
    /// is checked against the buffer's memory requirements, which may be a little larger.
    pub bufferSize: VkDeviceSize,
    /// The allocation that the buffer is bound to. It is required if `buffer` is null. Otherwise it
    /// may be null, but `VMAX_REGION_IDLE_BIT` then has no effect.
    pub allocation: VmaAllocation,
    /// The offset in `allocation` at which the buffer is bound, which is 0 for a buffer from
    /// `vmaCreateBuffer`.
    pub allocationOffset: VkDeviceSize,
}

/// A box of texels in one mip level of an image, to upload to or read back. If you leave
/// `aspectMask` to `extent` zero, it is all of level 0, in all layers.
///
/// In host memory, the region's data holds one aspect after another. An aspect holds one layer or
/// depth slice after another, and each of those one row after another. In a compressed format, a
/// row is a row of blocks. A texel has 2 or 4 bytes of depth, and 1 byte of stencil.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxImageRegion {
    /// Must be `VMAX_STRUCTURE_TYPE_IMAGE_REGION`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// A combination of `VMAX_REGION_IDLE_BIT`, `VMAX_REGION_DISCARD_BIT`,
    /// `VMAX_REGION_GENERATE_MIPS_BIT` and `VMAX_REGION_LASTING_DATA_BIT`, or 0.
    pub flags: VmaxRegionFlags,
    /// The image. It needs the usage `TRANSFER_DST` for an upload, and `TRANSFER_SRC` for a
    /// readback.
    ///
    /// For a movable image this may be null. The region then lies in whichever image `allocation`
    /// has at the time. While a `vmaxResizeMovableImage` is waiting to renumber its levels, such a
    /// transfer fails with `VK_ERROR_INITIALIZATION_FAILED`.
    pub image: VkImage,
    /// The create info of the image, since Vulkan cannot be asked for its format and extent. It is
    /// read only during the call, and not at all if `image` is null.
    ///
    /// For a movable image it may be null. If it or `image` is null, both layouts default to the
    /// `VmaxMovableInfo::imageLayout` that the image was added with.
    pub pImageInfo: *const VkImageCreateInfo,
    /// The aspects to transfer: colour, depth, stencil or planes. 0 means all that the format has.
    /// Only `vmaxUploadImage` accepts more than one.
    pub aspectMask: VkImageAspectFlags,
    /// The mip level that the region lies in.
    pub mipLevel: u32,
    /// The first array layer of the region.
    pub baseArrayLayer: u32,
    /// The number of array layers. 0 means all from `baseArrayLayer` on.
    pub layerCount: u32,
    /// The first texel of the box. In a subsampled plane, this and `extent` count the texels of
    /// that plane.
    pub offset: VkOffset3D,
    /// The size of the box in texels. Along each axis, 0 means up to the edge of the mip level.
    pub extent: VkExtent3D,
    /// The layout that the region's level and layers are in when the transfer runs.
    ///
    /// `VK_IMAGE_LAYOUT_UNDEFINED` discards their contents. So it is accepted only for an upload
    /// that replaces all of them, or that has `VMAX_REGION_DISCARD_BIT`.
    ///
    /// Depth and stencil change their layout together, unless this or `newLayout` is a layout for
    /// the region's aspect alone, such as `VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_OPTIMAL`.
    pub oldLayout: VkImageLayout,
    /// The layout to leave the region's level and layers in. 0 means `oldLayout`. If no image can
    /// return to that layout, as with `UNDEFINED` and `PREINITIALIZED`, 0 means
    /// `SHADER_READ_ONLY_OPTIMAL` for an image with the usage `SAMPLED`, and `GENERAL` for any
    /// other.
    pub newLayout: VkImageLayout,
    /// The allocation of a movable image. It is required if `image` is null, and otherwise not
    /// read.
    pub allocation: VmaAllocation,
}

pub unsafe fn buffer_region(pRegion: *const VmaxBufferRegion) -> Result<BufferRegion> {
    let region = tagged!(pRegion, VMAX_STRUCTURE_TYPE_BUFFER_REGION)?;
    Ok(BufferRegion {
        flags: flags(region.flags)?,
        buffer: region.buffer,
        offset: region.offset,
        size: region.size,
        buffer_size: region.bufferSize,
        memory: region.allocation.object().map(|allocation| (allocation, region.allocationOffset)),
    })
}

pub unsafe fn image_region<'a>(pRegion: *const VmaxImageRegion) -> Result<ImageRegion<'a>> {
    // A program's struct may end before `allocation`, unless it names the image by that.
    let mut region: VmaxImageRegion = mem::zeroed();
    let known = required!(pRegion, NonNull::new(pRegion.cast_mut()))?.cast::<u8>();
    known.copy_to_nonoverlapping(
        NonNull::from(&mut region).cast(),
        offset_of!(VmaxImageRegion, allocation),
    );
    check_tag!(region.sType, VMAX_STRUCTURE_TYPE_IMAGE_REGION)?;
    let (info, managed) = match (region.image != VkImage::null(), region.pImageInfo.as_ref()) {
        (true, Some(info)) => (VkImage::resolved(info), None),
        (true, None) => (Default::default(), Some(ResourceName::Image(region.image.into()))),
        (false, _) => {
            (Default::default(), (*pRegion).allocation.object().map(ResourceName::Allocation))
        }
    };
    Ok(ImageRegion {
        flags: flags(region.flags)?,
        image: region.image,
        info,
        managed,
        aspect: region.aspectMask,
        level: region.mipLevel,
        first_layer: region.baseArrayLayer,
        layer_count: region.layerCount,
        offset: region.offset,
        extent: region.extent,
        old_layout: region.oldLayout,
        new_layout: region.newLayout,
    })
}
