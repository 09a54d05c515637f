//! What the services of one allocator know together about the user's buffers and images.
//!
//! Three kinds of work can meet at a resource: transfers, a move, and its destruction. Each asks the
//! `Registry` first, so that the user has no order to keep among them.
//!
//! | This        | meets a transfer       | meets a move                          |
//! |-------------|------------------------|---------------------------------------|
//! | A transfer  |                        | goes to the successor, after the copy |
//! | A move      | waits for a later call | waits for a later step                |
//! | Destruction | cancels it, or waits   | takes the successor, after the copy   |
//!
//! That holds for any resource. One that may move is *managed*: it also has a `Record`.
//!
//! Locks are taken in this order: the list of transfer contexts, the tables, and last a context's
//! pending jobs or an arena. No host memory is allocated or freed under them.

mod checks;
mod destruction;
mod evictables;
mod eviction;
mod moving;
mod record;
mod resizing;
mod transfer;

use core::ptr::NonNull;

pub use evictables::Total;
pub(crate) use evictables::{Activity, Group, Location, PRIORITY_CLASSES, Totals};
pub(crate) use eviction::Candidate;
pub(crate) use moving::Rebuild;
pub use record::Consent;
pub(crate) use record::Record;
pub use resizing::Sizes;
pub(crate) use resizing::{Resize, Resized};
pub(crate) use transfer::{
    Access, Context, ContextEntry, Found, QueueOrder, TransferState, Unwanted,
};
pub use transfer::{ResourceName, Ticket};

use super::resource::Handles;
use super::step::{Step, Steps};
use evictables::Evictables;
use moving::MoveInFlight;
use vma_core::allocator::{Allocation, Allocator, INTERNAL};
use vma_host::sync::{AtomicBool, AtomicU64, Relaxed};
use vma_host::{Error, Event, Guard, List, Lock, Ptr, Result, Table, misuse, system};

/// There is one for each allocator that has a timeline. Any thread may use it.
pub(crate) struct Registry {
    allocator: Ptr<Allocator>,
    /// They keep it alive.
    timelines: Lock<List<Steps>>,
    contexts: Lock<List<ContextEntry>>,
    /// Until something could move a resource, a transfer has nothing to look up.
    has_had_mover: AtomicBool,
    /// Of all contexts together.
    last_ticket: AtomicU64,
    tables: Lock<Tables>,
    /// A [`Rebuild`] has ended.
    rebuilt: Event,
}

struct Tables {
    records: Table<Allocation, Ptr<Record>>,
    /// The allocation of each managed image, by its present handle. Buffers need no such table,
    /// since a transfer can do without their create info.
    images: Table<Handles, Allocation>,
    /// Both resources of each move, until the older one is destroyed.
    moves: Table<Handles, MoveInFlight>,
    /// The transfers that have begun, and are not yet all pending.
    accesses: List<Access>,
    /// Counts the calls of [`Registry::with_moves`].
    selections: u64,
    evictables: Evictables,
}

impl Tables {
    /// The present handle of a resource that had `handles` before its moves in flight.
    fn follow(&self, mut handles: Handles) -> Handles {
        while let Some(successor) = self.moves.get(handles).and_then(|it| it.successor) {
            handles = successor;
        }
        handles
    }

    fn remove(&mut self, allocation: Allocation) -> Option<Ptr<Record>> {
        let record = self.records.remove(allocation)?;
        self.evictables.remove(record);
        // The user may have destroyed the image behind our back, and added another with its handle.
        if self.images.get(record.handles.get()) == Some(&allocation) {
            self.images.remove(record.handles.get());
        }
        Some(record)
    }
}

impl Registry {
    /// The allocator's registry, which stays until `timeline` has [left](Self::leave).
    pub fn join(allocator: Ptr<Allocator>, timeline: Ptr<Steps>) -> Result<Ptr<Self>> {
        let (host, mut spare) = (allocator.host, None);
        loop {
            // SAFETY: this is the crate that the slot is for.
            let mut slot = unsafe { allocator.extension() }.lock();
            if slot.get_mut().is_null()
                && let Some(new) = spare.take()
            {
                *slot.get_mut() = Ptr::<Self>::leak(new).as_raw().cast();
            }
            if let Some(shared) = NonNull::new(*slot.get_mut()) {
                // SAFETY: only this function fills the slot, and `leave` empties it in time.
                let registry = unsafe { Ptr::<Self>::from_raw(shared.cast()) };
                registry.timelines.lock().push(timeline);
                return Ok(registry);
            }
            drop(slot);
            let tables = Tables {
                records: Table::new(host),
                images: Table::new(host),
                moves: Table::new(host),
                accesses: List::default(),
                selections: 0,
                evictables: Evictables::new(allocator.device.memory_types.video_heap(), host),
            };
            let (timelines, contexts, has_had_mover, last_ticket, rebuilt) = Default::default();
            let tables = Lock::new(tables);
            spare = Some(host.boxed(Self {
                allocator,
                timelines,
                contexts,
                has_had_mover,
                last_ticket,
                tables,
                rebuilt,
            })?);
        }
    }

    /// # Safety
    /// The services of `timeline` must be gone, and it may not use the registry again.
    pub unsafe fn leave(this: Ptr<Self>, timeline: Ptr<Steps>) {
        let allocator = this.allocator;
        // SAFETY: this is the crate that the slot is for.
        let was_last = unsafe { allocator.extension() }.with(|slot| {
            let mut timelines = this.timelines.lock();
            timelines.remove(timeline);
            if timelines.is_empty() {
                *slot = Default::default();
            }
            timelines.is_empty()
        });
        if was_last {
            // SAFETY: every service reaches it through a timeline, and the slot is empty.
            unsafe { this.reclaim(allocator.host) };
        }
    }

    /// Must precede the first [`Registry::add`].
    pub fn expect_moves(&self) {
        self.has_had_mover.store(true, Relaxed);
    }

    /// Replaces what was said of the same allocation before, and returns whether it is new.
    pub fn add(&self, record: Record, now: Step) -> Result<bool> {
        let (allocation, is_image) = (record.allocation, !record.handles.get().is_buffer());
        let is_evictable = record.consent.is_evictable();
        let record = self.allocator.host.boxed(record)?;
        let mut tables = loop {
            let tables = self.lock_unless_rebuilding(allocation)?;
            if tables.records.room() == 0 {
                drop(tables);
                Table::grow_behind(&self.tables, |all| &mut all.records)?;
            } else if is_image && tables.images.room() == 0 {
                drop(tables);
                Table::grow_behind(&self.tables, |all| &mut all.images)?;
            } else if is_evictable && let Some(capacity) = tables.evictables.capacity_wanted() {
                drop(tables);
                self.tables.grow(
                    |all| &mut all.evictables.in_use,
                    capacity,
                    self.allocator.host,
                )?;
            } else {
                break tables;
            }
        };
        allocation.check_owned()?;
        if is_evictable && tables.evictables.owner().is_some_and(|owner| owner != record.owner) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "another defragmenter of this allocator has evictable resources; \
                 only one may, since they share the budget"
            ));
        }
        // An earlier record may be of an allocation that was freed, and whose handle is used again.
        let same = tables.records.get(allocation).filter(|_| allocation.is_movable());
        let status = same.and_then(|earlier| earlier.status.get());
        let (earlier, handles) = (tables.remove(allocation), tables.follow(record.handles.get()));
        if let Some(resized) = tables.resized_since(record.handles.replace(handles)) {
            record.blueprint.update(|it| it.with_size(resized.size));
        }
        if let Some(earlier) =
            earlier.filter(|it| (it.owner, it.handles.get()) == (record.owner, handles))
        {
            record.resize.swap(&earlier.resize);
        }
        allocation.set_movable(!record.stays);
        let record = Ptr::leak(record);
        tables.records.insert_within_room(allocation, record);
        if is_evictable {
            allocation.renounce_host_access();
            tables.evictables.add(record, status, now);
        }
        if is_image {
            tables.images.insert_within_room(handles, allocation);
        }
        drop(tables);
        self.free(earlier);
        Ok(earlier.is_none())
    }

    /// Leaves a managed resource where it is from now on.
    pub fn remove(&self, allocation: Allocation) -> Result {
        let mut tables = self.lock_unless_rebuilding(allocation)?;
        let record = tables.remove(allocation).ok_or_else(never_added)?;
        // What the user has meanwhile handed to a timeline keeps its promise to leave.
        if allocation.check_owned().is_ok() {
            allocation.set_movable(false);
        }
        drop(tables);
        self.free(Some(record));
        Ok(())
    }

    /// [`Registry::remove`] for all resources of a mover that is not at work. The user may have
    /// freed any of them.
    pub fn remove_all_of(&self, owner: usize) {
        let mut removed = List::default();
        self.tables.with(|Tables { records, images, evictables, .. }| {
            if !records.is_empty() {
                let is_owned = |it| records.get(it).is_some_and(|record| record.owner == owner);
                // SAFETY: the closure only looks the allocation up.
                unsafe { self.allocator.unmark_movables(is_owned) };
            }
            records.retain(|&mut record| {
                record.owner != owner || {
                    evictables.remove(record);
                    removed.push(record);
                    false
                }
            });
            images.retain(|&mut allocation| records.get(allocation).is_some());
        });
        core::iter::from_fn(|| removed.take()).for_each(|record| self.free(Some(record)));
    }

    /// Locks the tables at a moment when no thread is making a successor from `allocation`'s record.
    fn lock_unless_rebuilding(&self, allocation: Allocation) -> Result<Guard<'_, Tables>> {
        loop {
            let tables = self.tables.lock();
            match tables.records.get(allocation).and_then(|record| record.rebuilder.get()) {
                None => return Ok(tables),
                Some(thread) if thread == system::thread_id() => {
                    return Err(misuse!(
                        ERROR_INITIALIZATION_FAILED,
                        "the call comes from a callback while this thread is moving the same \
                         resource; make it after vmaxDefragment or the resize has returned"
                    ));
                }
                Some(_) => {
                    let listening = self.rebuilt.listen();
                    drop(tables);
                    listening.wait();
                }
            }
        }
    }

    fn free(&self, removed: Option<Ptr<Record>>) {
        if let Some(record) = removed {
            if let Some(Resize { place, .. }) = record.resize.take() {
                // SAFETY: it was the record's, and nothing is bound to it.
                unsafe { self.allocator.free(INTERNAL, place) };
            }
            // SAFETY: only the tables and a `Rebuild` point to a record. It has left the first
            // while there was none of the second.
            unsafe { record.reclaim(self.allocator.host) };
        }
    }
}

pub(crate) fn wrong_kind() -> Error {
    misuse!(
        ERROR_INITIALIZATION_FAILED,
        "the allocation was added with a buffer where an image is meant, or the reverse"
    )
}

pub(crate) fn never_added() -> Error {
    misuse!(ERROR_INITIALIZATION_FAILED, "the resource has not been added with vmaxAddMovable")
}
