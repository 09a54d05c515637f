//! What eviction and promotion ask of the registry.

use arrayvec::ArrayVec;

use super::evictables::{Activity, DEFAULT_PRIORITY, Group, Total, Totals};
use super::{Consent, Rebuild, Record, Registry, Tables};
use crate::resource::Handles;
use crate::step::Step;
use vma_core::allocator::Allocation;
use vma_host::{Ptr, Result, misuse};

/// An evictable resource, as it was a moment ago. Another thread may have removed it since.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub allocation: Allocation,
    pub bytes: u64,
    pub is_droppable: bool,
}

impl Tables {
    fn evictable(&self, allocation: Allocation) -> Option<Ptr<Record>> {
        self.records.get(allocation).copied().filter(|record| record.status.get().is_some())
    }

    /// `None` if it is not evictable.
    fn priority_of(&self, allocation: Allocation) -> Option<f32> {
        Some(self.records.get(allocation)?.status.get()?.priority)
    }
}

impl Registry {
    /// Notes that the step `now` uses these resources. Those that are not evictable do no harm.
    #[inline]
    pub fn note_uses(&self, allocations: impl Iterator<Item = Allocation>, now: impl Fn() -> Step) {
        let mut unnoted = ArrayVec::<Allocation, 64>::new();
        let note = |unnoted: &mut ArrayVec<Allocation, _>| {
            unnoted.drain(..).filter(|it| it.note_use()).for_each(|it| self.reactivate(it, now()));
        };
        // With no atomic operation and no branch on a flag, this loop's cache misses overlap.
        for allocation in allocations {
            unnoted.push(allocation);
            unnoted.truncate(unnoted.len() - usize::from(allocation.has_use()));
            if unnoted.is_full() {
                note(&mut unnoted);
            }
        }
        note(&mut unnoted);
    }

    #[cold]
    #[inline(never)]
    fn reactivate(&self, allocation: Allocation, now: Step) {
        let mut tables = self.tables.lock();
        tables.evictable(allocation).inspect(|&record| tables.evictables.reactivate(record, now));
    }

    /// `priority` is between 0 and 1. Returns whether that is a change.
    pub fn set_priority(&self, allocation: Allocation, priority: f32) -> Result<bool> {
        let mut tables = self.tables.lock();
        let record = tables.evictable(allocation).ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the resource has not been added with VMAX_MOVABLE_EVICTABLE_BIT"
            )
        })?;
        let is_change = tables.priority_of(allocation) != Some(priority);
        if is_change {
            tables.evictables.update(record, |it| it.priority = priority);
        }
        Ok(is_change)
    }

    /// Whether it is evictable, and its priority is not the default.
    pub fn has_own_priority(&self, allocation: Allocation) -> bool {
        self.tables.lock().priority_of(allocation).is_some_and(|it| it != DEFAULT_PRIORITY)
    }

    /// `None` unless `owner` has evictable resources.
    pub fn totals(&self, owner: usize) -> Option<Totals> {
        self.tables
            .with(|it| (it.evictables.owner() == Some(owner)).then_some(it.evictables.totals))
    }

    /// Looks for resources that have become idle, and returns what is in use but in system memory.
    /// `None` unless `owner` has evictable resources.
    pub fn sweep(&self, owner: usize, now: Step) -> Option<Total> {
        let evictables = &mut self.tables.lock().evictables;
        (evictables.owner() == Some(owner)).then(|| {
            evictables.sweep(now);
            evictables.totals.waiting()
        })
    }

    /// Each call gives another member of the group, starting with the one that joined it first.
    pub fn next_candidate(&self, group: Group) -> Option<Candidate> {
        let mut tables = self.tables.lock();
        let (record, status) = tables.evictables.next_in(group)?;
        let is_droppable = record.consent.contains(Consent::DROPPABLE);
        Some(Candidate { allocation: record.allocation, bytes: status.bytes, is_droppable })
    }

    /// Makes a candidate the next of its group again.
    pub fn put_back(&self, allocation: Allocation) {
        let mut tables = self.tables.lock();
        tables.evictable(allocation).inspect(|&record| tables.evictables.move_to_front(record));
    }

    /// Stops offering a resource that cannot leave its heap, until it is added again.
    pub fn mark_immovable(&self, allocation: Allocation) {
        let mut tables = self.tables.lock();
        if let Some(record) = tables.evictable(allocation) {
            tables.evictables.update(record, |it| it.activity = Activity::Immovable);
        }
    }

    /// If `owner`'s resource is still droppable and idle, does what handing it to a timeline would,
    /// and returns its handle.
    pub fn take_droppable(&self, allocation: Allocation, owner: usize) -> Option<Handles> {
        let mut tables = self.tables.lock();
        let record = tables.evictable(allocation).filter(|it| {
            it.owner == owner
                && it.consent.contains(Consent::DROPPABLE)
                && it.status.get().is_some_and(|it| it.activity == Activity::Idle)
                && allocation.is_movable()
                && it.may_move()
                && it.rebuilder.get().is_none()
        })?;
        let handles = record.handles.get();
        allocation.mark_free_pending();
        let removed = tables.remove(allocation);
        drop(tables);
        self.free(removed);
        Some(handles)
    }
}

impl Rebuild<'_> {
    pub fn is_evictable(&self) -> bool {
        self.registry.tables.with(|_| self.record.status.get().is_some())
    }

    /// The highest priority in the resource's memory object. That of a shared block is at least the
    /// default, since any allocation may be placed there later.
    pub fn priority_of_memory(&self) -> Result<f32> {
        let is_shared = !self.record.allocation.is_dedicated();
        let mut highest = if is_shared { DEFAULT_PRIORITY } else { 0.0 };
        let tables = self.registry.tables.lock();
        let include = |it: Allocation| {
            if it.check_owned().is_ok() {
                highest = highest.max(tables.priority_of(it).unwrap_or(DEFAULT_PRIORITY));
            }
        };
        // SAFETY: a rebuild keeps the resource alive and in its place, and the others are only
        // looked up.
        unsafe { self.record.allocation.visit_block(include) }?;
        Ok(highest)
    }
}
