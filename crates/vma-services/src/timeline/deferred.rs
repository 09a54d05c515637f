//! Deferred destruction: garbage waits for its step and for the services, and goes in order.
//!
//! A resource that a transfer still needs is skipped. Later garbage overtakes it, except for what
//! may be its [`Memory`].

use core::iter;

use ash::vk::{self, Handle};

use super::queue::Reservation;
use super::{Garbage, Receipt, Step, Timeline};
use crate::managed::Unwanted;
use vma_core::allocator::{Allocation, Allocator, Demand, Holder, PoolHold, Registration};
use vma_core::device::Object;
use vma_host::{Result, system};

#[derive(Clone, Copy)]
pub struct Deferred {
    garbage: Garbage,
    receipt: Receipt,
    memory: Memory,
    pool: Option<PoolHold>,
}

/// Where the memory of a resource is, which must outlast it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Memory {
    /// In the same piece of garbage.
    Own,
    /// Among the allocations that the service with this address hands over.
    OfService(usize),
    /// Any later garbage may free it, even a function of the user's.
    Unknown,
}

impl Memory {
    fn of(garbage: Garbage) -> Self {
        // An allocation that was made for no resource may be one of several pages or planes.
        let is_all = |it: Allocation| {
            it.is_for_resource() && it.sharing().is_ok_and(|sharing| !sharing.imported)
        };
        if garbage.allocation().is_some_and(is_all) { Self::Own } else { Self::Unknown }
    }
}

impl Deferred {
    /// # Safety
    /// That of [`Garbage::destroy`]. It must have left the queue.
    unsafe fn destroy(self, allocator: &Allocator) {
        // SAFETY: the caller vouches for the garbage, which alone needed this hold.
        unsafe {
            self.garbage.destroy(allocator);
            self.pool.into_iter().for_each(|hold| hold.release("vmaDestroyPool"));
        }
    }
}

/// The thread that is destroying garbage. One at a time does, which keeps the order.
#[derive(Default)]
pub(super) struct Collector {
    thread: Option<usize>,
    /// Another thread has come by since the collector last looked at the queue.
    is_wanted: bool,
    /// It is inside a destroy function of the user's, which may take any lock of theirs.
    is_with_user: bool,
    /// How many things have been destroyed so far.
    destroyed: u64,
}

/// What a call does when it finds another thread destroying garbage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfBusy {
    Wait,
    Leave,
}

/// Garbage of a completed step is left while a transfer of it is under way, or while another thread
/// has yet to get to it. The user's signals are not looked at, nor their destroy functions called:
/// an allocation is not a call in which they expect either.
impl Holder for Timeline {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn give_back(&self, demand: &Demand) {
        let earlier = self.collector.lock().destroyed;
        if self.garbage.peek(self.completed()).is_some() || self.collector.lock().thread.is_some() {
            let if_busy = if demand.is_for_expired() { IfBusy::Leave } else { IfBusy::Wait };
            self.collect_as(if_busy, Caller::Allocator);
        }
        if self.collector.lock().destroyed != earlier {
            demand.note_freed();
        }
    }

    /// A destroy function of the user's runs when its step has completed, but a transfer of what it
    /// destroys may be later than that.
    unsafe fn adopt(&self, resource: Object, allocation: Option<Allocation>) -> bool {
        let this_thread = Some(system::thread_id());
        let garbage = match resource.kind {
            vk::ObjectType::BUFFER => {
                Garbage::Buffer(Handle::from_raw(resource.handle), allocation)
            }
            _ => Garbage::Image(Handle::from_raw(resource.handle), allocation),
        };
        self.collector.with(|it| it.is_with_user && it.thread == this_thread)
            // SAFETY: the caller gives up both.
            && unsafe { self.defer_if_in_use(self.reserve_garbage(1), garbage) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller {
    User,
    Allocator,
}

fn check_all_owned(garbage: impl Iterator<Item = Garbage>) -> Result {
    garbage.filter_map(Garbage::allocation).try_for_each(Allocation::check_owned)
}

impl Timeline {
    /// Takes over `garbage`, to destroy it when the open step has completed. After a failure it is
    /// still the caller's.
    ///
    /// # Safety
    /// Its handles must be null, or live ones of the timeline's allocator that nothing else will
    /// destroy. Once the open step has completed, neither the GPU nor the host may use them, or
    /// anything that came from them. A callback must accept its argument on any thread.
    pub unsafe fn defer(&self, garbage: Garbage) -> Result {
        // SAFETY: the caller gives up the garbage.
        unsafe { self.defer_into(self.reserve_garbage(1)?, garbage) }
    }

    /// # Safety
    /// That of [`Self::defer`].
    unsafe fn defer_into(&self, room: Reservation<Deferred>, garbage: Garbage) -> Result {
        let allocation = garbage.allocation();
        let handles = self
            .registry
            .mark_free_pending(Some(garbage.handles().unwrap_or_default()), allocation)?;
        // SAFETY: the caller gives up the garbage.
        unsafe {
            self.retire(room, garbage.handles().map_or(garbage, |_| handles.garbage(allocation)))
        };
        Ok(())
    }

    /// For garbage that the user's own commands are done with. Takes it over if a transfer still
    /// needs it, and otherwise returns false and leaves it to the caller to destroy.
    ///
    /// # Safety
    /// That of [`Self::defer`].
    pub(crate) unsafe fn defer_if_in_use(
        &self,
        room: Result<Reservation<Deferred>>,
        garbage: Garbage,
    ) -> bool {
        // SAFETY: the caller gives up the garbage.
        let defer = || unsafe { self.defer_into(room?, garbage) };
        // Nobody knows any more which resources a receipt that has been recorded names.
        let is_in_use = !self.release(garbage) || !self.has_completed(&mut Receipt::Awaited);
        is_in_use && defer().inspect_err(|_| self.abandon(garbage)).is_ok()
    }

    /// Drops the uploads that nobody could see. Returns whether the services are done with it.
    fn release(&self, garbage: Garbage) -> bool {
        // Memory that stays may be seen through another resource, so its uploads still count.
        let unwanted = garbage.allocation().map_or(Unwanted::None, |_| Unwanted::Uploads);
        garbage.handles().is_none_or(|resource| self.registry.release(resource, unwanted))
    }

    /// Drops all of its transfers that are still pending.
    fn abandon(&self, garbage: Garbage) {
        garbage.handles().inspect(|&resource| _ = self.registry.release(resource, Unwanted::All));
    }

    /// [`Self::defer`] for a managed resource, under whatever handle it has by now.
    ///
    /// # Safety
    /// That of [`Self::defer`].
    pub(crate) unsafe fn defer_managed(&self, allocation: Allocation) -> Result {
        let room = self.reserve_garbage(1)?;
        let handles = self.registry.mark_free_pending(None, Some(allocation))?;
        // SAFETY: the caller gives up the allocation and its resource.
        unsafe { self.retire(room, handles.garbage(Some(allocation))) };
        Ok(())
    }

    /// [`Self::defer`] for all of `garbage` or none. It belongs to the service at the address `owner`,
    /// so none of it is managed. That hands over no resource later than its memory.
    ///
    /// # Safety
    /// That of [`Self::defer`].
    pub(crate) unsafe fn defer_all(
        &self,
        owner: usize,
        garbage: impl Iterator<Item = Garbage> + Clone,
    ) -> Result {
        check_all_owned(garbage.clone())?;
        let room = self.reserve_garbage(garbage.clone().count())?;
        // SAFETY: the caller gives up the garbage from the completion of the open step on.
        unsafe { self.retire_all(room, owner, garbage) };
        Ok(())
    }

    /// [`Self::defer_if_in_use`] for the last garbage of the service at `owner`. Its memory may also
    /// be needed by an earlier resource of the service that is still waiting here.
    ///
    /// # Safety
    /// That of [`Self::defer`].
    pub(crate) unsafe fn defer_all_if_in_use(
        &self,
        room: Reservation<Deferred>,
        owner: usize,
        garbage: impl Iterator<Item = Garbage> + Clone,
    ) -> bool {
        let is_earlier_resource =
            |it: Deferred| it.memory == Memory::OfService(owner) && it.garbage.handles().is_some();
        let is_in_use =
            self.garbage.has(is_earlier_resource) || garbage.clone().any(|it| !self.release(it));
        let is_deferred = is_in_use && check_all_owned(garbage.clone()).is_ok();
        if is_deferred {
            // SAFETY: the caller gives up the garbage.
            unsafe { self.retire_all(room, owner, garbage) };
        }
        is_deferred
    }

    /// The part of [`Self::defer_all`] that cannot fail.
    ///
    /// # Safety
    /// That of [`Self::defer`].
    pub(crate) unsafe fn retire_all(
        &self,
        mut room: Reservation<Deferred>,
        owner: usize,
        garbage: impl Iterator<Item = Garbage>,
    ) {
        for garbage in garbage {
            garbage.allocation().inspect(|it| it.mark_free_pending());
            room.push(iter::once(self.deferred(garbage, Memory::OfService(owner))), || {
                self.open_step()
            });
        }
    }

    /// The host memory for so many calls of [`Self::retire`].
    pub(crate) fn reserve_garbage(&self, count: usize) -> Result<Reservation<'_, Deferred>> {
        self.garbage.reserve(count)
    }

    /// The part of an earlier [`Self::reserve_garbage`] that the caller has kept.
    pub(crate) fn take_kept_room(&self, count: usize) -> Reservation<'_, Deferred> {
        self.garbage.take_kept(count)
    }

    /// The part of [`Self::defer`] that cannot fail. The allocation is marked as about to be freed.
    ///
    /// # Safety
    /// That of [`Self::defer`].
    pub(crate) unsafe fn retire(&self, mut room: Reservation<Deferred>, garbage: Garbage) {
        room.push(iter::once(self.deferred(garbage, Memory::of(garbage))), || self.open_step());
    }

    fn deferred(&self, garbage: Garbage, memory: Memory) -> Deferred {
        Deferred {
            garbage,
            receipt: garbage.handles().map(|it| self.receipt_of(it)).unwrap_or_default(),
            memory,
            pool: garbage.allocation().and_then(Allocation::hold_pool),
        }
    }

    /// Destroys the garbage of the completed steps, apart from what has to wait for a transfer.
    pub(super) fn collect(&self, if_busy: IfBusy) {
        self.collect_as(if_busy, Caller::User);
    }

    fn collect_as(&self, if_busy: IfBusy, caller: Caller) {
        let this_thread = system::thread_id();
        let mut collector = self.collector.lock();
        while let Some(thread) = collector.thread {
            // A destroy function may call the library, and cannot wait for itself.
            if if_busy == IfBusy::Leave
                || thread == this_thread
                || caller == Caller::Allocator && collector.is_with_user
            {
                collector.is_wanted = true;
                return;
            }
            let listening = self.collected.listen();
            drop(collector);
            listening.wait();
            collector = self.collector.lock();
        }
        (collector.thread, collector.is_wanted) = (Some(this_thread), true);
        while core::mem::take(&mut collector.is_wanted) {
            drop(collector);
            while let Some(next) = self.take_next_garbage(caller) {
                // SAFETY: its step and its transfers are done, and it has left the queue.
                let destroy = || unsafe { next.destroy(&self.allocator) };
                if let Garbage::Callback(..) = next.garbage {
                    self.collector.lock().is_with_user = true;
                    self.collected.announce();
                    self.allocator.with_adoption(destroy);
                } else {
                    destroy();
                }
                self.collector
                    .with(|it| (it.is_with_user, it.destroyed) = (false, it.destroyed + 1));
            }
            self.garbage.rewind();
            collector = self.collector.lock();
        }
        collector.thread = None;
        drop(collector);
        self.collected.announce();
    }

    fn take_next_garbage(&self, caller: Caller) -> Option<Deferred> {
        loop {
            let (step, mut next) = self.garbage.peek(self.completed())?;
            let may_go = match (next.garbage, next.memory) {
                (Garbage::Callback(..), _) if caller == Caller::Allocator => return None,
                (Garbage::Allocation(_), Memory::OfService(_)) => {
                    !self.garbage.has_skipped(|earlier| earlier.memory == next.memory)
                }
                _ => self.release(next.garbage) && self.has_completed(&mut next.receipt),
            };
            if may_go {
                return self.garbage.pop(step);
            }
            self.garbage.skip(next);
            if next.memory == Memory::Unknown {
                return None;
            }
        }
    }

    /// Destroys all garbage, and drops the transfers of it that are still pending.
    ///
    /// # Safety
    /// The GPU must be done with all of it.
    pub(super) unsafe fn collect_all(&self) {
        // A destroy function that calls the library finds this thread at work.
        self.collector.lock().thread = Some(system::thread_id());
        while let Some(next) = self.garbage.pop(Step::MAX) {
            self.abandon(next.garbage);
            // SAFETY: the caller promises that the GPU is done with it, and it has left the queue.
            unsafe { next.destroy(&self.allocator) };
        }
    }
}
