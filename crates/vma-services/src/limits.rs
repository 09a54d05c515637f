//! Which images a device can make.

use ash::vk;

use super::functions::functions;
use vma_core::device::{Device, driver};
use vma_host::{Result, misuse};

functions! {
    pub struct ImageLimits {
        query: PFN_vkGetPhysicalDeviceImageFormatProperties,
    }
}

impl ImageLimits {
    /// Refuses an image that the device does not support.
    ///
    /// # Safety
    /// The members of `info` must be valid values.
    pub unsafe fn check(&self, device: &Device, info: &vk::ImageCreateInfo) -> Result {
        let &vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = info;
        check_attachment(device, info)?;
        // The query does not take this tiling, whose limits depend on the chain.
        if tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT {
            return Ok(());
        }
        let (physical, mut limits) = (device.physical, vk::ImageFormatProperties::default());
        // SAFETY: the device is live, and the caller vouches for the rest.
        let result = unsafe {
            (self.query)(physical, format, image_type, tiling, usage, flags, &mut limits)
        };
        if result != vk::Result::ERROR_FORMAT_NOT_SUPPORTED {
            driver!(result, "vkGetPhysicalDeviceImageFormatProperties")?;
        }
        if result == vk::Result::SUCCESS && is_within(info, &limits) {
            return Ok(());
        }
        Err(misuse!(
            ERROR_FORMAT_NOT_SUPPORTED,
            "the device has no image of format {format} and usage {usage:#x} with the given flags, \
             type, tiling, extent, mip levels, layers and samples; \
             vkGetPhysicalDeviceImageFormatProperties gives its limits",
            format = format.as_raw(),
            usage = usage.as_raw()
        ))
    }
}

/// The query's largest extent need not allow for this limit.
fn check_attachment(device: &Device, info: &vk::ImageCreateInfo) -> Result {
    use vk::ImageUsageFlags as Usage;
    let attachment = Usage::COLOR_ATTACHMENT
        | Usage::DEPTH_STENCIL_ATTACHMENT
        | Usage::TRANSIENT_ATTACHMENT
        | Usage::INPUT_ATTACHMENT;
    let (vk::Extent3D { width, height, .. }, limits) = (info.extent, &device.properties.limits);
    let (max_width, max_height) = (limits.max_framebuffer_width, limits.max_framebuffer_height);
    if !info.usage.intersects(attachment) || (width <= max_width && height <= max_height) {
        return Ok(());
    }
    Err(misuse!(
        ERROR_FORMAT_NOT_SUPPORTED,
        "an attachment of {width} x {height} exceeds maxFramebufferWidth and \
         maxFramebufferHeight, which are {max_width} x {max_height}",
        width,
        height,
        max_width,
        max_height
    ))
}

pub fn is_within(info: &vk::ImageCreateInfo, limits: &vk::ImageFormatProperties) -> bool {
    let (extent, most) = (info.extent, limits.max_extent);
    extent.width <= most.width
        && extent.height <= most.height
        && extent.depth <= most.depth
        && info.mip_levels <= limits.max_mip_levels
        && info.array_layers <= limits.max_array_layers
        && limits.sample_counts.contains(info.samples)
}

/// The question whether the device can make an image of `info`, without its chain.
pub fn format_info(info: &vk::ImageCreateInfo) -> vk::PhysicalDeviceImageFormatInfo2<'static> {
    vk::PhysicalDeviceImageFormatInfo2::default()
        .format(info.format)
        .ty(info.image_type)
        .tiling(info.tiling)
        .usage(info.usage)
        .flags(info.flags)
}
