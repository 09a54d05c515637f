//! What a transfer asks of the registry, and what the registry asks of a transfer context.

use core::cell::Cell;
use core::ptr::NonNull;

use super::{Registry, Resized, Tables};
use crate::resource::{Blueprint, Handles};
use vma_core::allocator::Allocation;
use vma_host::sync::{Relaxed, Release};
use vma_host::{Error, Linked, Links, List, Ptr, Result, misuse};

/// Transfers are numbered from 1 in the order of their calls, across all contexts. Ticket 0 has
/// always arrived.
pub type Ticket = u64;

/// How a context's commands are ordered against those of moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum QueueOrder {
    /// The user submits both to one queue, in the order in which they were recorded.
    Recorded,
    /// The context submits to the queue of the user's frames, at any moment.
    SameQueue,
    /// Only the host can order the two, by waiting for one to complete.
    OtherQueue,
}

/// How far the last unfinished transfer of a resource has come.
#[derive(Clone, Copy)]
pub struct TransferState {
    /// It has no commands yet.
    pub is_pending: bool,
    /// The receiving queue family has yet to record its half of a hand-over.
    pub awaits_receipt: bool,
    /// All transfers of its context up to this one have arrived.
    pub arrived: Ticket,
}

/// A transfer context. All of this is called under the registry's locks.
pub trait Context: Sync {
    fn queue_order(&self) -> QueueOrder;

    /// `None` if all transfers of the resource have arrived.
    fn state_of(&self, resource: Handles) -> Option<TransferState>;

    /// Finds out, without waiting, which of the context's own submissions have completed.
    fn look_at_submissions(&self);

    /// Drops a hand-over of the resource that has not been received, and those of its pending
    /// transfers that are `unwanted`, from the last one back.
    fn cancel(&self, resource: Handles, unwanted: Unwanted);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unwanted {
    None,
    Uploads,
    All,
}

/// A context's place in the registry's list.
#[derive(Default)]
pub struct ContextEntry {
    context: Cell<Option<Ptr<dyn Context>>>,
    links: Links<Self>,
}

// SAFETY: the cell is set once, before the entry joins the list through which other threads find it.
unsafe impl Sync for ContextEntry {}

impl ContextEntry {
    pub(super) fn context(&self) -> Ptr<dyn Context> {
        self.context.get().expect("it is listed")
    }
}

impl Linked for ContextEntry {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

/// A transfer that has begun and is not yet all pending, such as an open upload. Its resource is
/// neither moved nor destroyed meanwhile. The cells belong to the lock of the tables.
#[derive(Default)]
pub struct Access {
    resource: Cell<Handles>,
    links: Links<Self>,
}

// SAFETY: only `begin_access` and `is_accessed` touch the cell, and both have the tables locked.
unsafe impl Sync for Access {}

impl Linked for Access {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

/// Ends an access when it is dropped.
struct Listed<'a>(&'a Registry, Ptr<Access>);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.end_access(self.1);
    }
}

/// How the user names the resource of a transfer.
#[derive(Clone, Copy)]
pub enum ResourceName {
    /// Any resource. The transfer has its description from the user.
    Described(Handles),
    /// A managed image.
    Image(Handles),
    /// A managed buffer or image.
    Allocation(Allocation),
}

/// What a [`ResourceName`] stands for, until its [`Access`] ends.
pub struct Found {
    pub handles: Handles,
    /// Without pointers. `None` for [`ResourceName::Described`].
    pub blueprint: Option<Blueprint>,
    /// How the resource has changed since it had the handle that the user gave.
    pub resized: Option<Resized>,
    /// It was named by its allocation, and may get another size at any moment.
    pub is_size_in_doubt: bool,
    /// The GPU may not have copied the resource to its new place yet.
    pub is_moving: bool,
    /// So the context cannot pass the transfer on yet.
    pub must_wait: bool,
}

impl Tables {
    pub(super) fn is_accessed(&self, resource: Handles) -> bool {
        self.accesses.iter().any(|access| access.resource.get() == resource)
    }
}

impl Registry {
    pub fn add_context(&self, entry: Ptr<ContextEntry>, context: Ptr<dyn Context>) {
        entry.context.set(Some(context));
        self.contexts.lock().push(entry);
    }

    pub fn remove_context(&self, entry: Ptr<ContextEntry>) {
        self.contexts.lock().remove(entry);
    }

    /// Brings up to date what the contexts know of their transfers of `resource`.
    pub(super) fn look_at_transfers(contexts: &List<ContextEntry>, resource: Handles) {
        for entry in contexts.iter().filter(|entry| entry.context().state_of(resource).is_some()) {
            entry.context().look_at_submissions();
        }
    }

    /// Sets `count` tickets aside, and returns the first.
    #[inline(always)]
    pub fn draw_tickets(&self, count: u64) -> Ticket {
        self.last_ticket.fetch_add(count, Relaxed) + 1
    }

    #[inline(always)]
    pub fn last_ticket(&self) -> Ticket {
        self.last_ticket.load(Relaxed)
    }

    /// A ticket up to which all transfers of `resource` have arrived, in every context.
    pub fn arrived_up_to(&self, resource: Handles) -> Ticket {
        let (last, contexts) = (self.last_ticket(), self.contexts.lock());
        Self::look_at_transfers(&contexts, resource);
        let states = contexts.iter().filter_map(|entry| entry.context().state_of(resource));
        states.map(|state| state.arrived).fold(last, Ticket::min)
    }

    /// Whether a [`ResourceName::Described`] may stand for anything but what it says.
    #[inline(always)]
    pub fn may_have_moves(&self) -> bool {
        self.has_had_mover.load(Relaxed)
    }

    /// Finds a resource, and keeps it in place until [`Registry::end_access`].
    pub fn begin_access(
        &self,
        access: Ptr<Access>,
        name: ResourceName,
        queue_order: QueueOrder,
    ) -> Result<Found> {
        let mut tables = self.tables.lock();
        let managed = |allocation: Option<&Allocation>| {
            let record =
                allocation.and_then(|&it| tables.records.get(it)).ok_or_else(not_managed)?;
            Ok((record.handles.get(), Some(record.description())))
        };
        let (handles, blueprint) = match name {
            ResourceName::Described(handles) => Ok((tables.follow(handles), None)),
            ResourceName::Image(handles) => managed(tables.images.get(tables.follow(handles))),
            ResourceName::Allocation(allocation) => managed(Some(&allocation)),
        }?;
        let resized = match name {
            ResourceName::Described(given) | ResourceName::Image(given) if given != handles => {
                tables.resized_since(given)
            }
            _ => None,
        };
        let is_size_in_doubt = matches!(name, ResourceName::Allocation(it)
            if tables.records.get(it).is_some_and(|record| record.next_size().is_some()));
        let in_flight = tables.moves.get(handles);
        let is_moving = in_flight.is_some_and(|it| !it.has_arrived());
        let must_wait = in_flight.is_some_and(|it| it.holds_back(queue_order));
        access.resource.set(handles);
        tables.accesses.push(access);
        Ok(Found { handles, blueprint, resized, is_size_in_doubt, is_moving, must_wait })
    }

    pub fn end_access(&self, access: Ptr<Access>) {
        self.tables.lock().accesses.remove(access);
    }

    /// Runs `transfer` within an access.
    pub fn access<T>(
        &self,
        name: ResourceName,
        queue_order: QueueOrder,
        transfer: impl FnOnce(Found) -> Result<T>,
    ) -> Result<T> {
        let access = Access::default();
        // SAFETY: it is out of the list again before this function returns or unwinds.
        let access = unsafe { Ptr::from_raw(NonNull::from(&access)) };
        let found = self.begin_access(access, name, queue_order)?;
        let _listed = Listed(self, access);
        transfer(found)
    }

    /// Lets a context `select` the jobs that it passes on, while no move begins. Unless none can, it
    /// gets a function that says whether those of a resource must wait for a move. Steps may end
    /// meanwhile, but once that has said so of a resource it goes on saying so.
    pub fn with_moves<T>(
        &self,
        queue_order: QueueOrder,
        select: impl FnOnce(Option<&mut dyn FnMut(Handles) -> bool>) -> T,
    ) -> T {
        if queue_order == QueueOrder::Recorded {
            return select(None);
        }
        let Tables { moves, selections, .. } = &mut *self.tables.lock();
        if moves.is_empty() {
            return select(None);
        }
        *selections += 1;
        select(Some(&mut |resource| {
            moves.get_mut(resource).is_some_and(|in_flight| {
                if in_flight.holds_back(queue_order) {
                    in_flight.held_back_in = *selections;
                }
                in_flight.held_back_in == *selections
            })
        }))
    }

    /// Notes that a receiving family's commands, which name resources, are part of the open step.
    pub fn note_receipt(&self) {
        for steps in self.timelines.lock().iter() {
            steps.last_receipt.store(steps.open(), Release);
        }
    }
}

fn not_managed() -> Error {
    misuse!(
        ERROR_INITIALIZATION_FAILED,
        "the region's buffer, image or pImageInfo is null, which is allowed only for a resource \
         that has been added with vmaxAddMovable"
    )
}
