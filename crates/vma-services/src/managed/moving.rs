//! What a move asks of the registry.

#![forbid(unsafe_code)]

use super::{ContextEntry, QueueOrder, Record, Registry, Resize, Resized, Tables};
use crate::resource::{Blueprint, Handles};
use crate::size::Size;
use crate::step::{Step, Steps};
use vma_core::allocator::Allocation;
use vma_host::{List, Ptr, Result, Table, misuse, system};

/// A copy from a resource to its successor. Both have such an entry.
#[derive(Clone, Copy)]
pub(super) struct MoveInFlight {
    /// `None` in the successor's own entry.
    pub successor: Option<Handles>,
    /// How the successor differs, if it does.
    pub resized: Option<Resized>,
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
    pub fn holds_back(&self, queue_order: QueueOrder) -> bool {
        match queue_order {
            QueueOrder::Recorded => false,
            QueueOrder::SameQueue => self.timeline.open() == self.step,
            QueueOrder::OtherQueue => !self.has_arrived(),
        }
    }
}

/// The time in which a successor is being made. Whoever would remove the record waits for its end.
pub struct Rebuild<'a> {
    pub(super) registry: &'a Registry,
    pub(super) record: Ptr<Record>,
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
        let rebuild = self.hold(allocation, owner)?.filter(|it| it.record.may_move());
        if rebuild.is_none() {
            // Or its neighbours would be moved for nothing, again and again.
            self.tables.with(|tables| {
                let is_ours = |it: &Ptr<Record>| it.owner == owner && it.may_move();
                if !tables.records.get(allocation).is_some_and(is_ours)
                    && allocation.check_owned().is_ok()
                {
                    allocation.set_movable(false);
                }
            });
        }
        Ok(rebuild)
    }

    /// Begins a rebuild although the resource may have to stay. `None` unless `owner` has added it;
    /// in that case the allocation need not exist any more.
    pub fn hold(&self, allocation: Allocation, owner: usize) -> Result<Option<Rebuild<'_>>> {
        let tables = loop {
            let tables = self.lock_unless_rebuilding(allocation)?;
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
        let record = tables.records.get(allocation).filter(|it| it.owner == owner);
        let Some(&record) = record else { return Ok(None) };
        record.rebuilder.set(Some(system::thread_id()));
        let (handles, blueprint) = (record.handles.get(), record.blueprint.get());
        Ok(Some(Rebuild { registry: self, record, handles, blueprint }))
    }

    /// Whether a transfer of `resource` might still run after the open step has completed.
    pub fn has_unordered_transfer(&self, resource: Handles) -> bool {
        let contexts = self.contexts.lock();
        Self::look_at_transfers(&contexts, resource);
        self.tables.lock().has_unordered_transfer(&contexts, resource)
    }
}

impl Tables {
    /// Whether a transfer of `resource` is not ordered before the commands of the open step.
    fn has_unordered_transfer(&self, contexts: &List<ContextEntry>, resource: Handles) -> bool {
        self.is_accessed(resource)
            || contexts.iter().any(|entry| {
                let state = entry.context().state_of(resource);
                state.is_some_and(|it| {
                    it.is_pending || entry.context().queue_order() == QueueOrder::OtherQueue
                })
            })
    }

    fn has_room_for_a_move(&self) -> bool {
        self.moves.room() >= 2 && (self.images.is_empty() || self.images.room() != 0)
    }
}

impl Rebuild<'_> {
    pub fn allocation(&self) -> Allocation {
        self.record.allocation
    }

    /// Refuses a resource that has to stay, or that the user has destroyed without removing it.
    pub fn check_movable(&self) -> Result {
        if self.record.may_move() && self.allocation().is_movable() {
            return Ok(());
        }
        Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "the resource cannot be moved, and so cannot be resized: it has been destroyed, or it \
             is mappable, has a device address or is exported, and was added without the \
             VmaxMovableFlags that allow that"
        ))
    }

    pub fn resize(&self) -> Option<Resize> {
        self.registry.tables.with(|_| self.record.resize.get())
    }

    /// The size that it is to get, if any.
    pub fn next_size(&self) -> Option<Size> {
        self.resize().map(|it| it.size)
    }

    /// The place of the earlier resize is then the caller's.
    pub fn replace_resize(&self, resize: Option<Resize>) -> Option<Resize> {
        self.registry.tables.with(|_| self.record.resize.replace(resize))
    }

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
            let (before, size) = (self.blueprint.size(), blueprint.size());
            let resized = (size != before)
                .then(|| Resized { size, levels_gained: size.levels_gained_over(before) });
            let copy =
                MoveInFlight { successor: None, resized: None, timeline, step, held_back_in: 0 };
            tables.moves.insert_within_room(successor, copy);
            tables.moves.insert_within_room(
                self.handles,
                MoveInFlight { successor: Some(successor), resized, ..copy },
            );
            if let Some(allocation) = tables.images.remove(self.handles) {
                tables.images.insert_within_room(successor, allocation);
            }
            self.record.handles.set(successor);
            self.record.blueprint.set(blueprint);
            take_new_place();
            tables.evictables.note_move(self.record);
        };
        self.if_ready(timeline, replace).is_some()
    }

    fn if_ready<T>(&self, timeline: Ptr<Steps>, act: impl FnOnce(&mut Tables) -> T) -> Option<T> {
        let (contexts, resource) = (self.registry.contexts.lock(), self.handles);
        Registry::look_at_transfers(&contexts, resource);
        let mut tables = self.registry.tables.lock();
        // The copies of one call share their barriers, so none may read what another writes.
        let has_just_moved =
            tables.moves.get(resource).is_some_and(|it| it.step == timeline.open());
        let is_ready = !tables.has_unordered_transfer(&contexts, resource)
            && !has_just_moved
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
