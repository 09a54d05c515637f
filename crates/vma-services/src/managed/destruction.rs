//! What deferred destruction asks of the registry.

#![forbid(unsafe_code)]

use super::{Registry, Tables, Unwanted, never_added};
use crate::resource::Handles;
use vma_core::allocator::Allocation;
use vma_host::Result;

impl Registry {
    /// Takes over what the user hands to a timeline, so that it does not move again. Returns the
    /// resource's present handle; for `None`, that of the managed resource in `allocation`.
    pub fn mark_free_pending(
        &self,
        handles: Option<Handles>,
        allocation: Option<Allocation>,
    ) -> Result<Handles> {
        let mut tables = match allocation {
            Some(allocation) => self.lock_unless_rebuilding(allocation)?,
            None => self.tables.lock(),
        };
        allocation.map(Allocation::check_owned).transpose()?;
        let managed = || Some(tables.records.get(allocation?)?.handles.get());
        let handles = tables.follow(handles.or_else(managed).ok_or_else(never_added)?);
        let record = allocation.and_then(|allocation| {
            allocation.mark_free_pending();
            tables.remove(allocation)
        });
        drop(tables);
        self.free(record);
        Ok(handles)
    }

    /// Whether a receiving queue family may yet record a command that names `resource`.
    pub fn awaits_receipt(&self, resource: Handles) -> bool {
        let contexts = self.contexts.lock();
        contexts
            .iter()
            .filter_map(|entry| entry.context().state_of(resource))
            .any(|it| it.awaits_receipt)
    }

    /// Cancels the `unwanted` transfers of a resource that the user is done with. Returns whether
    /// the services are done with it too, in which case they have forgotten its handle.
    pub fn release(&self, resource: Handles, unwanted: Unwanted) -> bool {
        let contexts = self.contexts.lock();
        let is_unfinished =
            |entry: &super::ContextEntry| entry.context().state_of(resource).is_some();
        for entry in contexts.iter().filter(|entry| is_unfinished(entry)) {
            entry.context().cancel(resource, unwanted);
            entry.context().look_at_submissions();
        }
        let mut tables = self.tables.lock();
        let is_being_filled = tables
            .moves
            .get(resource)
            .is_some_and(|it| it.successor.is_none() && !it.has_arrived());
        let is_in_use = is_being_filled
            || tables.is_accessed(resource)
            || contexts.iter().any(|entry| is_unfinished(&entry));
        if is_in_use && unwanted != Unwanted::All {
            return false;
        }
        tables.forget_move_of(resource);
        true
    }
}

impl Tables {
    fn forget_move_of(&mut self, resource: Handles) {
        if let Some(copy) = self.moves.remove(resource)
            && let Some(successor) = copy.successor
            && self
                .moves
                .get(successor)
                .is_some_and(|it| it.successor.is_none() && it.step == copy.step)
        {
            self.moves.remove(successor);
        }
    }
}
