//! How a program that uses VMA's API would ask for a recorded resource.

use ash::vk::{self, ImageCreateFlags, ImageUsageFlags, MemoryPropertyFlags};

use super::types::*;
use crate::format::{Image, Resource, Shape};
use crate::program::Memory;

// The bits of Vulkan 1.0, which need no optional feature.
const CORE_BUFFER_USAGE: u64 = 0x1FF;
const CORE_IMAGE_USAGE: u64 = 0xFF;

/// The last format of Vulkan 1.0.
const LAST_CORE_FORMAT: vk::Format = vk::Format::ASTC_12X12_SRGB_BLOCK;

/// Whether the program could reach the resource's contents through a pointer.
pub fn is_mappable(resource: &Resource, memory: &Memory) -> bool {
    let opaque = matches!(resource.shape, Shape::Image(it) if it.tiling != vk::ImageTiling::LINEAR);
    memory.memory_type.property_flags.contains(MemoryPropertyFlags::HOST_VISIBLE) && !opaque
}

/// Asks for the kind of memory that the program chose, and leaves the type to the library.
pub fn allocation_info(resource: &Resource, memory: &Memory) -> VmaAllocationCreateInfo {
    let has = |flag| memory.memory_type.property_flags.contains(flag);
    let mappable = is_mappable(resource, memory);
    let usage = match (has(MemoryPropertyFlags::DEVICE_LOCAL), mappable) {
        (true, false) => VMA_MEMORY_USAGE_AUTO,
        (true, true) => VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE,
        (false, _) => VMA_MEMORY_USAGE_AUTO_PREFER_HOST,
    };
    let access = if has(MemoryPropertyFlags::HOST_CACHED) {
        VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT
    } else {
        VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
    };
    let mapped = if memory.mapped { VMA_ALLOCATION_CREATE_MAPPED_BIT } else { 0 };
    let flags = if mappable { access | mapped } else { 0 };
    VmaAllocationCreateInfo { usage, flags, ..Default::default() }
}

pub fn buffer_info(size: u64, usage: u64) -> vk::BufferCreateInfo<'static> {
    let usage = vk::BufferUsageFlags::from_raw((usage & CORE_BUFFER_USAGE) as u32);
    let usage = if usage.is_empty() { vk::BufferUsageFlags::STORAGE_BUFFER } else { usage };
    vk::BufferCreateInfo::default().size(size).usage(usage)
}

pub fn image_info(image: &Image, usage: u64, flags: u32) -> vk::ImageCreateInfo<'static> {
    let usage = ImageUsageFlags::from_raw((usage & CORE_IMAGE_USAGE) as u32);
    let core_flags = ImageCreateFlags::MUTABLE_FORMAT | ImageCreateFlags::CUBE_COMPATIBLE;
    vk::ImageCreateInfo::default()
        .flags(ImageCreateFlags::from_raw(flags) & core_flags)
        .image_type(image.image_type)
        .format(image.format)
        .extent(image.extent)
        .mip_levels(image.levels)
        .array_layers(image.layers)
        .samples(image.samples)
        .tiling(image.tiling)
        .usage(if usage.is_empty() { ImageUsageFlags::SAMPLED } else { usage })
}

/// Whether a real device can create the image without any optional feature. A trace may come from
/// another GPU, and drivers do not check.
///
/// # Safety
/// `gpu` belongs to `instance`.
pub unsafe fn is_supported(
    instance: &ash::Instance,
    gpu: vk::PhysicalDevice,
    info: &vk::ImageCreateInfo,
) -> bool {
    let vk::ImageCreateInfo { image_type, format, tiling, usage, flags, samples, .. } = *info;
    let vk::Extent3D { width, height, depth } = info.extent;
    let is_core = (1..=LAST_CORE_FORMAT.as_raw()).contains(&format.as_raw())
        && matches!(tiling, vk::ImageTiling::OPTIMAL | vk::ImageTiling::LINEAR)
        && (vk::ImageType::TYPE_1D..=vk::ImageType::TYPE_3D).contains(&image_type)
        && (samples == vk::SampleCountFlags::TYPE_1 || !usage.contains(ImageUsageFlags::STORAGE));
    if !is_core {
        return false;
    }
    // SAFETY: Every argument is a value of Vulkan 1.0.
    let Ok(limits) = (unsafe {
        instance.get_physical_device_image_format_properties(
            gpu, format, image_type, tiling, usage, flags,
        )
    }) else {
        return false;
    };
    let full_chain = u32::BITS - (width | height | depth).leading_zeros();
    let within = |value, limit| (1..=limit).contains(&value);
    within(width, limits.max_extent.width)
        && within(height, limits.max_extent.height)
        && within(depth, limits.max_extent.depth)
        && within(info.mip_levels, limits.max_mip_levels.min(full_chain))
        && within(info.array_layers, limits.max_array_layers)
        && samples.as_raw().is_power_of_two()
        && limits.sample_counts.contains(samples)
}
