//! Passes the names of allocations on to debuggers, through `VK_EXT_debug_utils`.
//!
//! A debugger shows buffers and images, but a name comes with only the allocation, whose record has
//! no room for a handle. So while this aid is on, tables say which resource each allocation was made
//! for. They hold only resources that the library created or that a move brought, since it would
//! not hear of the destruction of others. If the host has no memory for an entry, that resource
//! just goes unnamed.

use super::allocation::{Allocation, Marks};
use super::{Allocator, Settings, Switches};
use crate::device::{Device, Namer, Object};
use vma_host::{Host, Key, Lock, Messages, Table, warning};

/// Does nothing unless the settings ask for names and the instance has the extension.
pub(super) struct DebugNames(Option<Names>);

struct Names {
    namer: Namer,
    /// The tables take host memory under this lock. No other lock is taken inside it, and the
    /// queries that a host-memory callback may make do not take it.
    pairs: Lock<Pairs>,
}

/// Each pair of an allocation and its resource is in both tables.
struct Pairs {
    resources: Table<Allocation, Object>,
    allocations: Table<Object, Allocation>,
}

impl Key for Allocation {
    fn bits(self) -> u64 {
        self.0.as_raw().addr() as u64
    }
}

impl Key for Object {
    fn bits(self) -> u64 {
        self.handle
    }
}

impl Pairs {
    fn insert(&mut self, allocation: Allocation, resource: Object) {
        // The user may have destroyed an earlier resource with this handle behind our back.
        self.remove_resource(resource);
        self.remove_allocation(allocation);
        if self.resources.insert(allocation, resource).is_ok()
            && self.allocations.insert(resource, allocation).is_err()
        {
            self.resources.remove(allocation);
        }
    }

    fn remove_allocation(&mut self, allocation: Allocation) -> Option<Object> {
        let resource = self.resources.remove(allocation)?;
        self.allocations.remove(resource);
        Some(resource)
    }

    fn remove_resource(&mut self, resource: Object) {
        if let Some(allocation) = self.allocations.remove(resource) {
            self.resources.remove(allocation);
        }
    }
}

impl DebugNames {
    pub fn new(device: &Device, settings: &Settings, messages: &Messages, host: Host) -> Self {
        if !settings.switches.contains(Switches::DEBUG_NAMES) {
            return Self(None);
        }
        let Some(namer) = device.namer() else {
            let warning =
                warning!("names cannot reach debuggers: VK_EXT_debug_utils is not enabled");
            messages.report("vmaCreateAllocator", &warning);
            return Self(None);
        };
        let pairs = Pairs { resources: Table::new(host), allocations: Table::new(host) };
        Self(Some(Names { namer, pairs: Lock::new(pairs) }))
    }

    /// The tables, if names are on. Every allocation then has the mark, which the fast paths have
    /// in their cache already.
    #[inline(always)]
    fn names_for(&self, allocation: Allocation) -> Option<&Names> {
        allocation.has(Marks::SLOW_FREE).then_some(self.0.as_ref())?
    }

    /// Gives the allocation's name, or its lack of one, to its resource and to memory of its own.
    #[inline(always)]
    pub fn publish(&self, allocation: Allocation) {
        if let Some(names) = self.names_for(allocation) {
            names.publish(allocation);
        }
    }

    /// From now on, `resource` has whatever name `allocation` has.
    #[inline(always)]
    pub fn share(&self, allocation: Allocation, resource: Object) {
        if let Some(names) = self.names_for(allocation) {
            names.pair(allocation, resource);
        }
    }

    /// Names a resource that has been bound to an allocation that was not made for it.
    #[inline(always)]
    pub fn name_after(&self, allocation: Allocation, resource: Object) {
        match self.names_for(allocation) {
            // It is the destination of a move, so the resource succeeds that of the source.
            Some(names) if allocation.has(Marks::LISTED) => names.pair(allocation, resource),
            Some(names) if !allocation.name().is_null() => names.name(resource, allocation),
            _ => {}
        }
    }

    /// `source` has taken the place of `destination`, and so the resource that is bound there.
    pub fn move_names(&self, source: Allocation, destination: Allocation) {
        let Some(names) = &self.0 else { return };
        self.forget_resource_of(source);
        if let Some(successor) = names.pairs.with(|pairs| pairs.remove_allocation(destination)) {
            names.pair(source, successor);
        }
    }

    pub fn forget_resource_of(&self, allocation: Allocation) {
        if let Some(names) = &self.0 {
            names.pairs.lock().remove_allocation(allocation);
        }
    }

    /// `resource` is about to be destroyed, and `allocation` to be freed.
    #[inline(always)]
    pub fn forget_resource(&self, resource: Object, allocation: Option<Allocation>) {
        if let Some(names) = allocation.map_or(self.0.as_ref(), |it| self.names_for(it)) {
            names.forget(resource);
        }
    }
}

impl Allocator {
    /// Notes that `allocation` has moved, and that `successor` is its resource from now on.
    ///
    /// # Safety
    /// The caller must [own](super#safety) the allocation. `successor` must be a resource of the
    /// device, which lives until the allocator destroys it or the allocation gets another.
    pub unsafe fn note_successor(&self, allocation: Allocation, successor: Object) {
        if let Some(names) = self.debug_names.names_for(allocation) {
            names.pairs.lock().insert(allocation, successor);
            if !allocation.name().is_null() {
                names.publish(allocation);
            }
        }
    }
}

impl Names {
    #[cold]
    fn pair(&self, allocation: Allocation, resource: Object) {
        self.pairs.lock().insert(allocation, resource);
        if !allocation.name().is_null() {
            self.name(resource, allocation);
        }
    }

    #[cold]
    fn forget(&self, resource: Object) {
        self.pairs.lock().remove_resource(resource);
    }

    #[cold]
    fn publish(&self, allocation: Allocation) {
        let resource = self.pairs.lock().resources.get(allocation).copied();
        let block = allocation.block().ok().filter(|block| block.is_dedicated());
        let memory = block.map(|block| Object::of(block.memory.handle));
        resource.into_iter().chain(memory).for_each(|object| self.name(object, allocation));
    }

    #[cold]
    fn name(&self, object: Object, allocation: Allocation) {
        // SAFETY: the caller has the allocation to itself, and so its name and memory of its own.
        // A resource is live until we are told otherwise, as the setting's documentation demands.
        unsafe { self.namer.set_name(object, allocation.0.data.name.text()) }
    }
}
