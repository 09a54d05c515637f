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
use vma_services::managed::Name;
use vma_services::transfers::{BufferRegion, ImageRegion, RegionFlags};

/// What you know of a region, and want of it.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxRegionFlagBits {
    /// The GPU is not using the region, and no earlier transfer of it is pending or under way. An
    /// upload may then write it at once: a buffer if its `allocation` is host-visible, an image if
    /// it has `VK_IMAGE_USAGE_HOST_TRANSFER_BIT`. For an image the promise covers the whole mip
    /// level of the region's layers, since they have one layout.
    ///
    /// The flag is ignored for a resource that has moved, until the move's step is known to have
    /// completed, since the move's copy would overwrite the upload.
    VMAX_REGION_IDLE_BIT = 0x0000_0001,
    /// The buffer has `VK_SHARING_MODE_CONCURRENT`, so it needs no hand-over.
    VMAX_REGION_CONCURRENT_BIT = 0x0000_0002,
    /// An upload with `oldLayout` `VK_IMAGE_LAYOUT_UNDEFINED` may cover only part of its mip level
    /// and aspects. The rest becomes undefined.
    VMAX_REGION_DISCARD_BIT = 0x0000_0004,
    /// After an upload, all smaller mip levels of its layers are made from the region's level, and
    /// left in `newLayout` too. The image needs `VK_IMAGE_USAGE_TRANSFER_SRC_BIT`.
    VMAX_REGION_GENERATE_MIPS_BIT = 0x0000_0008,
    /// The data of `vmaxUploadBuffer` or `vmaxUploadImage` stays as it is for as long as the upload's
    /// ticket is pending. A context without a queue then copies it in `vmaxRecordTransfers`, as far as
    /// the ring and `maxBytesPerRecording` allow each time, so that data of any size passes the ring.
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

/// Bytes of a buffer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxBufferRegion {
    /// Must be `VMAX_STRUCTURE_TYPE_BUFFER_REGION`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// `IDLE`, `CONCURRENT` and `LASTING_DATA` apply.
    pub flags: VmaxRegionFlags,
    /// It needs the usage `TRANSFER_DST` for an upload, and `TRANSFER_SRC` for a readback. Null
    /// stands for the movable buffer of `allocation`, wherever that is by now.
    pub buffer: VkBuffer,
    /// The first byte.
    pub offset: VkDeviceSize,
    /// How many bytes. Neither 0 nor `VK_WHOLE_SIZE`.
    pub size: VkDeviceSize,
    /// Optional. The size that the buffer was created with. Without it, the region is checked
    /// against the buffer's memory requirements, which may be a little larger.
    pub bufferSize: VkDeviceSize,
    /// Optional. What the buffer is bound to, for `VMAX_REGION_IDLE_BIT`.
    pub allocation: VmaAllocation,
    /// Where in `allocation` the buffer starts.
    pub allocationOffset: VkDeviceSize,
}

/// A box of texels in one mip level of an image. With only the image named, it is all of level 0.
///
/// In memory its texels go by aspect, then by layer or depth, then by row; compressed formats go
/// by rows of blocks. Depth takes 2 or 4 bytes a texel, and stencil 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxImageRegion {
    /// Must be `VMAX_STRUCTURE_TYPE_IMAGE_REGION`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// `IDLE`, `DISCARD`, `GENERATE_MIPS` and `LASTING_DATA` apply.
    pub flags: VmaxRegionFlags,
    /// It needs the usage `TRANSFER_DST` for an upload, and `TRANSFER_SRC` for a readback. Null
    /// stands for the movable image of `allocation`, wherever that is by now.
    pub image: VkImage,
    /// What the image was created with. It is not kept. For a movable image it may be null, and both
    /// layouts are then by default the one that it was added with. It is not read if `image` is null.
    pub pImageInfo: *const VkImageCreateInfo,
    /// Colour, depth, stencil or planes. The default is all that the format has. Only
    /// `vmaxUploadImage` takes more than one.
    pub aspectMask: VkImageAspectFlags,
    /// The mip level.
    pub mipLevel: u32,
    /// The first array layer.
    pub baseArrayLayer: u32,
    /// How many layers. The default is the rest.
    pub layerCount: u32,
    /// The box's corner, in texels of the aspect.
    pub offset: VkOffset3D,
    /// The box's size. Along each axis, the default is the rest.
    pub extent: VkExtent3D,
    /// The layout that the subresources are in when the transfer runs. `VK_IMAGE_LAYOUT_UNDEFINED`
    /// is refused where it would lose texels. Depth and stencil change their layout together,
    /// unless this or `newLayout` is a layout of the region's aspect alone.
    pub oldLayout: VkImageLayout,
    /// The layout to leave them in. The default is `oldLayout`; or, if an image can only start in that,
    /// `SHADER_READ_ONLY_OPTIMAL` for a sampled image and `GENERAL` for any other.
    pub newLayout: VkImageLayout,
    /// Read only if `image` is null.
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
        is_new: false,
        must_wait: false,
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
    check_tag(region.sType, VMAX_STRUCTURE_TYPE_IMAGE_REGION)?;
    let (info, managed) = match (region.image != VkImage::null(), region.pImageInfo.as_ref()) {
        (true, Some(info)) => (VkImage::resolved(info), None),
        (true, None) => (Default::default(), Some(Name::Image(region.image.into()))),
        (false, _) => (Default::default(), (*pRegion).allocation.object().map(Name::Allocation)),
    };
    Ok(ImageRegion {
        flags: flags(region.flags)?,
        image: region.image,
        info,
        managed,
        must_wait: false,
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
