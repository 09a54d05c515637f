//! The record of a managed resource: what it takes to make it again and to copy it.

use core::cell::Cell;

use ash::vk::{self, ImageLayout as Layout};
use bitflags::bitflags;

use super::Resize;
use super::checks::{check_copyable, check_evictable};
use super::evictables::Status;
use crate::format::barrier_aspects;
use crate::image::common_usage;
use crate::resource::{Blueprint, Handles};
use vma_core::allocator::{Allocation, Allocator};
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

    /// Refuses a create info that has a chain, unless the user keeps that alive.
    pub(crate) fn check_chain(self, has_chain: bool) -> Result {
        if has_chain && !self.contains(Self::LASTING_CHAIN) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the create info has a pNext chain, which each move needs and the library cannot \
                 copy; keep it alive, and set VMAX_MOVABLE_LASTING_CHAIN_BIT"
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
// entered them or after it has left. What the blueprint points to is only read.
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

    /// As much of the blueprint as a transfer needs. It has no pointers, so it may outlive the
    /// record.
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
