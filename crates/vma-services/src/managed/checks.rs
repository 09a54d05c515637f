//! Which resources can be moved, and which evicted.

use ash::vk;

use super::Consent;
use crate::format::{barrier_aspects, copy_aspects};
use crate::image::{common_usage, needs_sample_locations};
use crate::resource::Blueprint;
use vma_core::allocator::Allocation;
use vma_core::device::Purpose;
use vma_host::{Result, misuse};

/// Refuses what a move's barriers and copy commands may not be used on.
///
/// # Safety
/// The blueprint's chain must be valid.
pub unsafe fn check_copyable(blueprint: &Blueprint, mut purpose: Purpose) -> Result {
    if let Blueprint::Image(info, _) = blueprint {
        // SAFETY: the caller promises that the chain is valid.
        purpose.usage = unsafe { common_usage(info, barrier_aspects(info.format)) }.as_raw().into();
    }
    if !purpose.can_be_copied() {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "usage {usage:#x} lacks TRANSFER_SRC or TRANSFER_DST, which a move needs for its copy; \
             a chained stencilUsage must have both too",
            usage = purpose.usage
        ));
    }
    if let Some(layout) = blueprint.unreachable_layout() {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "imageLayout is {layout}, to which no transition of the whole image leads; give the \
             layout that all of the image has when vmaxDefragment is called",
            layout = layout.as_raw()
        ));
    }
    if blueprint.is_protected() || blueprint.is_sparse() {
        return Err(misuse!(
            ERROR_FEATURE_NOT_PRESENT,
            "a protected or sparse resource cannot be moved"
        ));
    }
    match blueprint {
        Blueprint::Buffer(_) => check_buffer(purpose),
        Blueprint::Image(info, _) => check_image(info),
    }
}

fn check_buffer(purpose: Purpose) -> Result {
    // These are objects of their own, which only their own commands can copy.
    let opaque = vk::BufferUsageFlags::ACCELERATION_STRUCTURE_STORAGE_KHR
        | vk::BufferUsageFlags::MICROMAP_STORAGE_EXT;
    if purpose.usage & u64::from(opaque.as_raw()) != 0 {
        return Err(misuse!(
            ERROR_FEATURE_NOT_PRESENT,
            "a buffer that stores acceleration structures or micromaps cannot be moved"
        ));
    }
    Ok(())
}

fn check_image(info: &vk::ImageCreateInfo) -> Result {
    use vk::ImageCreateFlags as Flags;
    if needs_sample_locations(info, barrier_aspects(info.format)) {
        return Err(misuse!(
            ERROR_FEATURE_NOT_PRESENT,
            "an image with SAMPLE_LOCATIONS_COMPATIBLE_DEPTH cannot be moved, since a layout \
             transition that lacks its sample locations would lose its depth"
        ));
    }
    if info.tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT
        || info.flags.intersects(Flags::SUBSAMPLED_EXT | Flags::DISJOINT)
        || copy_aspects(info.format).next().is_none()
    {
        return Err(misuse!(
            ERROR_FEATURE_NOT_PRESENT,
            "an image cannot be moved if it is disjoint or subsampled, has a DRM format modifier, \
             or has a format that the library does not know; this one has format {format}, tiling \
             {tiling} and flags {flags:#x}",
            format = info.format.as_raw(),
            tiling = info.tiling.as_raw(),
            flags = info.flags.as_raw()
        ));
    }
    Ok(())
}

/// Refuses a resource that must keep its memory type, or its place.
pub fn check_evictable(allocation: Allocation, needed: Consent, consent: Consent) -> Result {
    if allocation.is_mapped()
        || allocation.pool()?.is_custom()
        || needed.contains(Consent::EXPORTED)
    {
        return Err(misuse!(
            ERROR_FEATURE_NOT_PRESENT,
            "a resource that is mapped, in a custom pool or in external memory cannot be evictable"
        ));
    }
    if !consent.contains(needed) {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "eviction changes a buffer's device address; allow that with \
             VMAX_MOVABLE_DEVICE_ADDRESS_BIT"
        ));
    }
    Ok(())
}
