//! Host image copy: the driver lays out an image's texels on the CPU, with no staging or queue.

use ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage};

use super::checks::CheckedRegion;
use super::pixels::Rows;
use super::{Pixels, Transfers};
use crate::format::{barrier_aspects, copy_aspects};
use crate::functions::functions;
use crate::image::common_usage;
use crate::limits::{format_info, is_within};
use vma_core::device::Device;
use vma_host::Result;

/// More than Vulkan has.
const MAX_LAYOUTS: usize = 64;

functions! {
    struct Functions {
        properties: PFN_vkGetPhysicalDeviceProperties2,
        format_properties: PFN_vkGetPhysicalDeviceFormatProperties2,
        image_format_properties: PFN_vkGetPhysicalDeviceImageFormatProperties2,
        transition: PFN_vkTransitionImageLayoutEXT,
        copy: PFN_vkCopyMemoryToImageEXT,
    }
}

pub struct HostCopy {
    functions: Functions,
    /// Those that an image can be written in, and then `UNDEFINED`.
    layouts: [Layout; MAX_LAYOUTS],
}

impl HostCopy {
    pub fn new(device: &Device) -> Result<Self> {
        let functions = Functions::load(device)?;
        let mut layouts = [Layout::UNDEFINED; MAX_LAYOUTS];
        let mut own =
            vk::PhysicalDeviceHostImageCopyPropertiesEXT::default().copy_dst_layouts(&mut layouts);
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut own);
        // SAFETY: the caller of `Transfers::new` promises that the device has host image copy.
        unsafe { (functions.properties)(device.physical, &mut all) };
        Ok(Self { functions, layouts })
    }

    /// Whether an image can have the usage for host copies, and be no slower on the GPU for it.
    pub fn is_optimal(&self, device: &Device, info: &vk::ImageCreateInfo, layout: Layout) -> bool {
        // What a chain would change about the answer is beyond us.
        if !info.p_next.is_null() || !suits(info.format) || !self.layouts.contains(&layout) {
            return false;
        }
        let mut features = vk::FormatProperties3::default();
        let mut all = vk::FormatProperties2::default().push_next(&mut features);
        // SAFETY: the structs come with host image copy, and the create info has been checked.
        unsafe { (self.functions.format_properties)(device.physical, info.format, &mut all) };
        let features = match info.tiling {
            vk::ImageTiling::LINEAR => features.linear_tiling_features,
            _ => features.optimal_tiling_features,
        };
        if !features.contains(vk::FormatFeatureFlags2::HOST_IMAGE_TRANSFER_EXT) {
            return false;
        }
        let image = format_info(info).usage(info.usage | Usage::HOST_TRANSFER_EXT);
        let mut speed = vk::HostImageCopyDevicePerformanceQueryEXT::default();
        let mut all = vk::ImageFormatProperties2::default().push_next(&mut speed);
        // SAFETY: as above.
        let result =
            unsafe { (self.functions.image_format_properties)(device.physical, &image, &mut all) };
        let limits = all.image_format_properties;
        result == vk::Result::SUCCESS
            && is_within(info, &limits)
            && speed.optimal_device_access != vk::FALSE
    }

    /// Writes one level, unless Vulkan cannot express the copy or the driver fails.
    fn write(&self, device: &Device, checked: &CheckedRegion, pixels: &mut Pixels) -> Option<()> {
        let (image, before, after) =
            (checked.transitions.image, checked.transitions.before?, checked.transitions.after?);
        // With these old layouts, staging can still start afresh if a call below fails.
        let can_restart = before == Layout::UNDEFINED || before == after.layout;
        (can_restart && after.mips.is_none() && self.layouts.contains(&after.layout))
            .then_some(())?;
        if before != after.layout {
            let change = vk::HostImageLayoutTransitionInfoEXT::default()
                .image(image)
                .new_layout(after.layout)
                .subresource_range(checked.transitions.range);
            // SAFETY: the user vouches that the image is live and idle; the rest has been checked.
            unsafe { (self.functions.transition)(device.handle, 1, &change) }.result().ok()?;
        }
        checked.parts().try_for_each(|part| {
            let regions = [region(&pixels.take(part).ok()?)?];
            let info = vk::CopyMemoryToImageInfoEXT::default()
                .dst_image(image)
                .dst_image_layout(after.layout)
                .regions(&regions);
            // SAFETY: as above.
            unsafe { (self.functions.copy)(device.handle, &info) }.result().ok()
        })
    }
}

/// NVIDIA's driver 580 writes a second plane over the first, so planar images are staged.
fn suits(format: vk::Format) -> bool {
    copy_aspects(format).all(|aspect| aspect.bit != vk::ImageAspectFlags::PLANE_0)
}

/// Vulkan counts pitches in texels, so they must be whole blocks and whole rows.
fn region(rows: &Rows) -> Option<vk::MemoryToImageCopyEXT<'static>> {
    let texels = |pitch: u64, unit: u64, per_unit: u32| {
        let units = i32::try_from(pitch)
            .ok()
            .filter(|_| pitch.is_multiple_of(unit))
            .map(|_| pitch / unit)?;
        (units as u32).checked_mul(per_unit)
    };
    let (block, copy) = (rows.part.block, rows.part.copy(0));
    let region = vk::MemoryToImageCopyEXT::default()
        .host_pointer(rows.bytes.as_ptr().cast())
        .memory_row_length(texels(rows.row_pitch, block.bytes.into(), block.width)?)
        .memory_image_height(texels(rows.slice_pitch, rows.row_pitch, block.height)?)
        .image_subresource(copy.image_subresource)
        .image_offset(copy.image_offset)
        .image_extent(copy.image_extent);
    Some(region)
}

impl Transfers {
    pub(super) fn allows_host_copy(&self, info: &vk::ImageCreateInfo) -> bool {
        // SAFETY: the create info is a record's, which has no chain, or came through an unsafe
        // function whose caller vouches for it.
        let usage = || unsafe { common_usage(info, barrier_aspects(info.format)) };
        self.host_copy.is_some() && suits(info.format) && usage().contains(Usage::HOST_TRANSFER_EXT)
    }

    /// Writes an idle image that allows host copies. If that fails, it can be staged instead.
    pub(super) fn copy_on_host(&self, levels: &[CheckedRegion], mut pixels: Pixels) -> bool {
        self.host_copy.as_ref().is_some_and(|host_copy| {
            levels.iter().all(|checked| {
                host_copy.write(&self.allocator.device, checked, &mut pixels).is_some()
            })
        })
    }
}
