//! A resource that has opted in: what it takes to make it again and to copy it.

use ash::vk::{self, ImageLayout as Layout};
use bitflags::bitflags;

use crate::allocator::{Allocation, Allocator};
use crate::device::{Chain, Device, Purpose, Resource};
use crate::host::{Result, Vec, misuse};
use crate::services::format::copy_aspects;
use crate::services::timeline::Garbage;

bitflags! {
    /// The bits are those of `VmaxMovableFlags`.
    #[derive(Clone, Copy)]
    pub struct Consent: u32 {
        const MAPPED = 1 << 0;
        const DEVICE_ADDRESS = 1 << 1;
        const EXPORTED = 1 << 2;
        const LASTING_CHAIN = 1 << 3;
    }
}

/// A buffer or an image. The other handle is null.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Handles {
    pub buffer: vk::Buffer,
    pub image: vk::Image,
}

impl Handles {
    pub(super) fn with(self, allocation: Option<Allocation>) -> Garbage {
        match self.image == vk::Image::null() {
            true => Garbage::Buffer(self.buffer, allocation),
            false => Garbage::Image(self.image, allocation),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Blueprint {
    Buffer(vk::BufferCreateInfo<'static>),
    /// With the layout that all of the image is in between frames.
    Image(vk::ImageCreateInfo<'static>, Layout),
}

pub struct Movable {
    pub(super) allocation: Allocation,
    pub(super) handles: Handles,
    pub(super) blueprint: Blueprint,
    pub(super) consent: Consent,
    /// What the blueprint's `p_queue_family_indices` points to.
    _queue_families: Vec<u32>,
    /// It is something that the user has not allowed to move.
    pub(super) stays: bool,
}

impl Movable {
    /// # Safety
    /// `handles` must have been made from `blueprint` and bound to `allocation`. The blueprint's
    /// pointers must be valid now, and with [`Consent::LASTING_CHAIN`] its chain from now on.
    pub unsafe fn new(
        allocator: &Allocator,
        allocation: Allocation,
        handles: Handles,
        mut blueprint: Blueprint,
        consent: Consent,
    ) -> Result<Self> {
        let sharing = allocation.sharing()?;
        // SAFETY: passed on to the caller.
        let (chain, purpose) = unsafe { blueprint.check(&allocator.device) }?;
        let mut needed = Consent::empty();
        needed.set(Consent::MAPPED, allocation.is_open_to_host());
        needed.set(Consent::DEVICE_ADDRESS, purpose.may_need_address());
        needed.set(Consent::EXPORTED, sharing.imported || !sharing.exportable.is_empty());
        let stays = !consent.contains(needed);
        if !stays && !chain.is_empty() && !consent.contains(Consent::LASTING_CHAIN) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the create info has a pNext, which cannot be copied; \
                 keep it alive and set VMAX_MOVABLE_LASTING_CHAIN_BIT"
            ));
        }

        let mut queue_families = Vec::new(allocator.host);
        if let Some((count, first)) = blueprint.queue_families() {
            // SAFETY: Vulkan demands this array of a resource that is shared concurrently.
            let indices = unsafe { core::slice::from_raw_parts(*first, count) };
            queue_families.extend_from_slice(indices)?;
            *first = queue_families.as_ptr();
        }
        if let Blueprint::Image(info, _) = &mut blueprint {
            info.initial_layout = Layout::UNDEFINED;
            // An upload adds this unbeknown to the user, and without it the image may not fit.
            info.usage |= allocation.image_usage() & vk::ImageUsageFlags::HOST_TRANSFER_EXT;
        }
        Ok(Self { allocation, handles, blueprint, consent, _queue_families: queue_families, stays })
    }

    /// Makes an equal resource in `place`.
    pub(super) fn recreate(&self, allocator: &Allocator, place: Allocation) -> Result<Handles> {
        let none = Handles::default();
        // SAFETY: promised to `new`; and one whose chain does not last is never moved.
        Ok(unsafe {
            match &self.blueprint {
                Blueprint::Buffer(info) => {
                    Handles { buffer: allocator.create_aliasing(place, 0, info)?, ..none }
                }
                Blueprint::Image(info, _) => {
                    Handles { image: allocator.create_aliasing(place, 0, info)?, ..none }
                }
            }
        })
    }
}

impl Blueprint {
    /// Refuses what cannot be copied. Returns the chain and the purpose.
    ///
    /// # Safety
    /// The chain must be valid.
    unsafe fn check(&self, device: &Device) -> Result<(Chain, Purpose)> {
        // SAFETY: passed on to the caller.
        let (chain, purpose) = unsafe {
            match self {
                Self::Buffer(info) => (Chain::new(info.p_next), vk::Buffer::purpose(device, info)),
                Self::Image(info, _) => (Chain::new(info.p_next), vk::Image::purpose(device, info)),
            }
        };
        if !purpose.can_be_copied() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "usage {usage:#x} lacks TRANSFER_SRC or TRANSFER_DST, which a move needs",
                usage = purpose.usage
            ));
        }
        let is_protected = match self {
            Self::Buffer(info) => {
                check_buffer(purpose)?;
                info.flags.contains(vk::BufferCreateFlags::PROTECTED)
            }
            Self::Image(info, layout) => {
                check_image(info, *layout)?;
                info.flags.contains(vk::ImageCreateFlags::PROTECTED)
            }
        };
        if is_protected {
            return Err(misuse!(ERROR_FEATURE_NOT_PRESENT, "a protected resource cannot be moved"));
        }
        Ok((chain, purpose))
    }

    /// The count and the pointer, if Vulkan reads them.
    fn queue_families(&mut self) -> Option<(usize, &mut *const u32)> {
        let (sharing, count, first) = match self {
            Self::Buffer(info) => {
                (info.sharing_mode, info.queue_family_index_count, &mut info.p_queue_family_indices)
            }
            Self::Image(info, _) => {
                (info.sharing_mode, info.queue_family_index_count, &mut info.p_queue_family_indices)
            }
        };
        (sharing == vk::SharingMode::CONCURRENT && !first.is_null())
            .then_some((count as usize, first))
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

fn check_image(info: &vk::ImageCreateInfo, layout: Layout) -> Result {
    if layout == Layout::UNDEFINED || layout == Layout::PREINITIALIZED {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "layout is {layout}; it must be the one that the image has when vmaxDefragment is called",
            layout = layout.as_raw()
        ));
    }
    if info.tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT
        || copy_aspects(info.format).next().is_none()
    {
        return Err(misuse!(
            ERROR_FEATURE_NOT_PRESENT,
            "an image of format {format} and tiling {tiling} cannot be moved",
            format = info.format.as_raw(),
            tiling = info.tiling.as_raw()
        ));
    }
    Ok(())
}
