//! The record of a managed resource: what it takes to make it again and to copy it.

use core::cell::Cell;

use ash::vk::{self, ImageLayout as Layout};
use bitflags::bitflags;

use super::Resize;
use super::evictables::Status;
use crate::format::{barrier_aspects, copy_aspects};
use crate::image::{common_usage, needs_sample_locations};
use crate::resource::{Blueprint, Handles};
use vma_core::allocator::{Allocation, Allocator};
use vma_core::device::Purpose;
use vma_host::{Linked, Links, Result, Vec, misuse};

bitflags! {
    /// The bits are those of `VmaxMovableFlags`.
    #[derive(Clone, Copy)]
    pub struct Consent: u32 {
        const MAPPED = 1 << 0;
        const DEVICE_ADDRESS = 1 << 1;
        const EXPORTED = 1 << 2;
        const LASTING_CHAIN = 1 << 3;
        const EVICTABLE = 1 << 4;
        const DROPPABLE = 1 << 5;
    }
}

impl Consent {
    pub fn is_evictable(self) -> bool {
        self.intersects(Self::EVICTABLE | Self::DROPPABLE)
    }
}

impl Consent {
    /// Refuses a create info that has a chain, unless the user keeps that alive.
    pub fn check_chain(self, has_chain: bool) -> Result {
        if has_chain && !self.contains(Self::LASTING_CHAIN) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the create info has a pNext, which cannot be copied; \
                 keep it alive and set VMAX_MOVABLE_LASTING_CHAIN_BIT"
            ));
        }
        Ok(())
    }
}

/// It keeps its address until it is removed. The cells belong to the lock of the registry's tables.
pub struct Record {
    /// The name that stays the same through moves.
    pub(super) allocation: Allocation,
    /// The address of the service that may move it.
    pub(super) owner: usize,
    pub(super) handles: Cell<Handles>,
    /// An image's layout is its resting layout: the one that it has between frames.
    pub(super) blueprint: Cell<Blueprint>,
    pub(super) consent: Consent,
    /// `Some` while it is in a queue of evictable resources, which then uses its links.
    pub(super) status: Cell<Option<Status>>,
    /// The usage that all aspects of an image have, whatever its chain says.
    common_usage: vk::ImageUsageFlags,
    /// The thread that is making its successor.
    pub(super) rebuilder: Cell<Option<usize>>,
    pub(super) resize: Cell<Option<Resize>>,
    links: Links<Self>,
    /// What the blueprint's `p_queue_family_indices` points to.
    _queue_families: Vec<u32>,
    /// It is something that the user has not allowed to move.
    pub stays: bool,
}

// SAFETY: only the registry touches the cells: under the lock of its tables, or before the record has
// entered them or after it has left.
unsafe impl Sync for Record {}

impl Linked for Record {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Record {
    /// # Safety
    /// `handles` must have been made from `blueprint` and bound to `allocation`. The blueprint's
    /// pointers must be valid now, and with [`Consent::LASTING_CHAIN`] its chain from now on.
    pub unsafe fn new(
        allocator: &Allocator,
        owner: usize,
        allocation: Allocation,
        handles: Handles,
        mut blueprint: Blueprint,
        mut consent: Consent,
    ) -> Result<Self> {
        allocation.check_owned()?;
        let sharing = allocation.sharing()?;
        // SAFETY: the caller promises that the blueprint's pointers are valid.
        let (chain, purpose) = unsafe { (blueprint.chain(), blueprint.purpose()) };
        // SAFETY: as above.
        unsafe { check_copyable(&blueprint, purpose) }?;
        let mut needed = Consent::empty();
        needed.set(Consent::MAPPED, allocation.is_open_to_host());
        needed.set(Consent::DEVICE_ADDRESS, purpose.may_need_address());
        needed.set(Consent::EXPORTED, sharing.imported || !sharing.exportable.is_empty());
        if consent.is_evictable() {
            // The user promises that the host leaves it alone. If they map it after all, it stays.
            (needed, consent) = (needed - Consent::MAPPED, consent - Consent::MAPPED);
            check_evictable(allocation, needed, consent)?;
        }
        let stays = !consent.contains(needed);
        consent.check_chain(!stays && !chain.is_empty())?;

        let mut queue_families = Vec::new(allocator.host);
        if let Some((count, first)) = queue_families_of(&mut blueprint) {
            // SAFETY: Vulkan demands this array of a resource that is shared concurrently.
            let indices = unsafe { core::slice::from_raw_parts(*first, count) };
            queue_families.extend_from_slice(indices)?;
            *first = queue_families.as_ptr();
        }
        let mut common = vk::ImageUsageFlags::empty();
        if let Blueprint::Image(info, _) = &mut blueprint {
            info.initial_layout = Layout::UNDEFINED;
            // An upload adds this unbeknown to the user, and without it the image may not fit.
            info.usage |= allocation.image_usage() & vk::ImageUsageFlags::HOST_TRANSFER_EXT;
            // SAFETY: as above.
            common = unsafe { common_usage(info, barrier_aspects(info.format)) };
        }
        Ok(Self {
            allocation,
            owner,
            handles: Cell::new(handles),
            blueprint: Cell::new(blueprint),
            consent,
            status: Cell::new(None),
            common_usage: common,
            rebuilder: Cell::new(None),
            resize: Cell::new(None),
            links: Links::default(),
            _queue_families: queue_families,
            stays,
        })
    }

    /// The user may have mapped it since it was added.
    pub(super) fn may_move(&self) -> bool {
        !self.stays
            && (!self.allocation.is_open_to_host() || self.consent.contains(Consent::MAPPED))
    }

    /// As much of the blueprint as a transfer needs. It has no pointers, so it may outlive the record.
    pub(super) fn description(&self) -> Blueprint {
        let (p_next, p_queue_family_indices) = (core::ptr::null(), core::ptr::null());
        match self.blueprint.get() {
            Blueprint::Buffer(info) => {
                Blueprint::Buffer(vk::BufferCreateInfo { p_next, p_queue_family_indices, ..info })
            }
            Blueprint::Image(info, layout) => {
                let usage = self.common_usage;
                Blueprint::Image(
                    vk::ImageCreateInfo { p_next, p_queue_family_indices, usage, ..info },
                    layout,
                )
            }
        }
    }
}

/// Refuses a resource that must keep its memory type, or its place.
fn check_evictable(allocation: Allocation, needed: Consent, consent: Consent) -> Result {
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
            "eviction changes a buffer's device address; allow that with VMAX_MOVABLE_DEVICE_ADDRESS_BIT"
        ));
    }
    Ok(())
}

/// The count and the pointer, if Vulkan reads them.
fn queue_families_of(blueprint: &mut Blueprint) -> Option<(usize, &mut *const u32)> {
    let (sharing, count, first) = match blueprint {
        Blueprint::Buffer(info) => {
            (info.sharing_mode, info.queue_family_index_count, &mut info.p_queue_family_indices)
        }
        Blueprint::Image(info, _) => {
            (info.sharing_mode, info.queue_family_index_count, &mut info.p_queue_family_indices)
        }
    };
    (sharing == vk::SharingMode::CONCURRENT && !first.is_null()).then_some((count as usize, first))
}

/// Refuses what a move's barriers and copy commands may not be used on.
///
/// # Safety
/// The blueprint's chain must be valid.
unsafe fn check_copyable(blueprint: &Blueprint, mut purpose: Purpose) -> Result {
    if let Blueprint::Image(info, _) = blueprint {
        // SAFETY: the caller promises that the chain is valid.
        purpose.usage = unsafe { common_usage(info, barrier_aspects(info.format)) }.as_raw().into();
    }
    if !purpose.can_be_copied() {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "usage {usage:#x} lacks TRANSFER_SRC or TRANSFER_DST, which a move needs in every aspect",
            usage = purpose.usage
        ));
    }
    if let Some(layout) = blueprint.unreachable_layout() {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "layout is {layout}; it must be one that all of the image has when vmaxDefragment is called",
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
            "an image with SAMPLE_LOCATIONS_COMPATIBLE_DEPTH cannot be moved, \
             since a change of layout without its sample locations would lose its depth"
        ));
    }
    if info.tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT
        || info.flags.intersects(Flags::SUBSAMPLED_EXT | Flags::DISJOINT)
        || copy_aspects(info.format).next().is_none()
    {
        return Err(misuse!(
            ERROR_FEATURE_NOT_PRESENT,
            "an image of format {format}, tiling {tiling} and flags {flags:#x} cannot be moved",
            format = info.format.as_raw(),
            tiling = info.tiling.as_raw(),
            flags = info.flags.as_raw()
        ));
    }
    Ok(())
}
