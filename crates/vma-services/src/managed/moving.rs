//! What a move asks of the registry.

#![forbid(unsafe_code)]

use super::{Lane, Record, Registry, Tables};
use crate::resource::{Blueprint, Handles};
use crate::step::{Step, Steps};
use vma_core::allocator::Allocation;
use vma_host::{Ptr, Result, Table, system};

/// A copy from a resource to its successor. Both have such an entry.
#[derive(Clone, Copy)]
pub(super) struct MoveInFlight {
    /// `None` in the successor's own entry.
    pub successor: Option<Handles>,
    /// The older resource is garbage on this timeline, which therefore outlasts the entries.
    timeline: Ptr<Steps>,
    pub step: Step,
    /// The last selection of jobs in which a transfer had to wait for it.
    pub held_back_in: u64,
}

impl MoveInFlight {
    pub fn has_arrived(&self) -> bool {
        self.timeline.completed() >= self.step
    }

    /// Whether a transfer that was passed on now could run before the copy.
    pub fn holds_back(&self, lane: Lane) -> bool {
        match lane {
            Lane::Recorded => false,
            Lane::SameQueue => self.timeline.open() == self.step,
            Lane::OtherQueue => !self.has_arrived(),
        }
    }
}

/// The time in which a successor is being made. Whoever would remove the record waits for its end.
pub struct Rebuild<'a> {
    registry: &'a Registry,
    record: Ptr<Record>,
    pub handles: Handles,
    /// Its pointers are valid.
    pub blueprint: Blueprint,
}

impl Registry {
    /// `None` unless `owner` may move the resource of `allocation`.
    pub fn begin_rebuild(
        &self,
        allocation: Allocation,
        owner: usize,
    ) -> Result<Option<Rebuild<'_>>> {
        let tables = loop {
            let tables = self.tables.lock();
            if tables.has_room_for_a_move() {
                break tables;
            }
            let has_room_for_handles = tables.moves.room() >= 2;
            drop(tables);
            match has_room_for_handles {
                true => Table::grow_behind(&self.tables, |all| &mut all.images),
                false => Table::grow_behind(&self.tables, |all| &mut all.moves),
            }?;
        };
        let record = tables.records.get(allocation).filter(|it| it.owner == owner && it.may_move());
        let Some(&record) = record else {
            // Or its neighbours would be moved for nothing, again and again.
            if allocation.check_owned().is_ok() {
                allocation.set_movable(false);
            }
            return Ok(None);
        };
        record.rebuilder.set(Some(system::thread_id()));
        let (handles, blueprint) = (record.handles.get(), record.blueprint.get());
        Ok(Some(Rebuild { registry: self, record, handles, blueprint }))
    }
}

impl Tables {
    fn has_room_for_a_move(&self) -> bool {
        self.moves.room() >= 2 && (self.images.is_empty() || self.images.room() != 0)
    }
}

impl Rebuild<'_> {
    /// Whether a copy in the open step of `timeline` would miss nothing. That can change at any
    /// moment, so this only saves the making of a successor in vain.
    pub fn is_ready(&self, timeline: Ptr<Steps>) -> bool {
        self.if_ready(timeline, |_| ()).is_some()
    }

    /// If the resource [is ready](Self::is_ready), makes `successor` the resource from now on, and
    /// lets `take_new_place` do the same for its allocation. Returns whether it was.
    pub fn replace(
        &self,
        timeline: Ptr<Steps>,
        (successor, blueprint): (Handles, Blueprint),
        take_new_place: impl FnOnce(),
    ) -> bool {
        let replace = |tables: &mut Tables| {
            let step = timeline.open();
            let copy = MoveInFlight { successor: None, timeline, step, held_back_in: 0 };
            tables.moves.insert_within_room(successor, copy);
            tables.moves.insert_within_room(
                self.handles,
                MoveInFlight { successor: Some(successor), ..copy },
            );
            if let Some(allocation) = tables.images.remove(self.handles) {
                tables.images.insert_within_room(successor, allocation);
            }
            self.record.handles.set(successor);
            self.record.blueprint.set(blueprint);
            take_new_place();
        };
        self.if_ready(timeline, replace).is_some()
    }

    fn if_ready<T>(&self, timeline: Ptr<Steps>, act: impl FnOnce(&mut Tables) -> T) -> Option<T> {
        let (contexts, resource) = (self.registry.contexts.lock(), self.handles);
        Registry::look_at_transfers(&contexts, resource);
        let mut tables = self.registry.tables.lock();
        let has_transfer = contexts.iter().any(|entry| {
            let stage = entry.context().stage_of(resource);
            stage.is_some_and(|it| it.is_pending || entry.context().lane() == Lane::OtherQueue)
        });
        // The copies of one call share their barriers, so none may read what another writes.
        let has_just_moved =
            tables.moves.get(resource).is_some_and(|it| it.step == timeline.open());
        let is_ready = !has_transfer
            && !has_just_moved
            && !tables.is_accessed(resource)
            && tables.has_room_for_a_move();
        is_ready.then(|| act(&mut tables))
    }
}

impl Drop for Rebuild<'_> {
    fn drop(&mut self) {
        self.registry.tables.with(|_| self.record.rebuilder.set(None));
        self.registry.rebuilt.announce();
    }
}
