//! How memory that a service holds without using it comes back to the allocator.
//!
//! A service registers as a [`Holder`], and the allocator calls it with a [`Demand`]:
//!
//! - before a request fails, falls back to another memory type or calls the budget callback;
//! - in `vmaxTrim`, and in a frame that finds a heap under pressure;
//! - about once a second, for what has not been used for some seconds.
//!
//! No lock is held during that call. It may come from any thread, from several at once, and from
//! inside an allocation of the holder's own. So a holder takes one idle thing at a time out of its
//! lists under its own lock, and frees it after unlocking.

use core::cell::Cell;

use super::tuning::SECOND;
use super::{Allocation, Allocator, Pool, Private};
use crate::device::{Heap, Object};
use vma_host::sync::{AtomicBool, AtomicU64, Relaxed};
use vma_host::{Event, Linked, Links, List, Lock, LockedCell, Ptr};

/// In nanoseconds: how often holders are asked for what has expired.
const REVIEW_INTERVAL: u64 = SECOND;
/// How long a service's memory stays unused before it has expired.
const IDLE_LIFETIME: u64 = 8 * SECOND;

/// Something that keeps allocations for later use, and can do without them.
pub trait Holder {
    fn registration(&self) -> &Registration;

    /// Frees the idle allocations that `demand` [takes](Demand::take). It may not wait for the GPU
    /// or for a call that another thread is making.
    fn give_back(&self, demand: &Demand);

    /// Within [`Allocator::with_adoption`], it is offered each buffer or image that is about to be
    /// destroyed. Returns whether it will do that later instead.
    ///
    /// # Safety
    /// The caller must give up both, as for [`Allocator::destroy_resource`].
    unsafe fn adopt(&self, _resource: Object, _allocation: Option<Allocation>) -> bool {
        false
    }
}

/// A holder's place in the allocator's list.
pub struct Registration {
    links: Links<Self>,
    /// `None` once the holder has begun to leave, so that no further call starts.
    holder: LockedCell<Option<AnyHolder>, List<Self, Private>>,
    /// The threads that are inside [`Holder::give_back`]. It stays in the list while there are any.
    callers: LockedCell<u32, List<Self, Private>>,
}

#[derive(Clone, Copy)]
struct AnyHolder(Ptr<dyn Holder>);

// SAFETY: the caller of `register` promises that the holder may be called on any thread.
unsafe impl Send for AnyHolder {}

impl Default for Registration {
    fn default() -> Self {
        // SAFETY: the caller of `register` promises that it joins only one list, which is the key.
        let (holder, callers) = unsafe { (LockedCell::new(None), LockedCell::new(0)) };
        Self { links: Links::default(), holder, callers }
    }
}

impl Linked<Private> for Registration {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

#[derive(Default)]
pub(super) struct Holders {
    /// Whether the list has any, so that a program without services pays one load.
    has_any: AtomicBool,
    /// When they were last asked for what has expired.
    reviewed_at: AtomicU64,
    /// How many threads are in [`Allocator::with_adoption`].
    adopters: AtomicU64,
    list: Lock<List<Registration, Private>>,
    call_ended: Event,
}

/// When an allocation was last used, found out without reading the clock at each use. It belongs to
/// its holder's lock.
#[derive(Default)]
pub struct LastUse(Cell<Option<u64>>);

impl LastUse {
    /// Notes a use. The next review dates it.
    #[inline(always)]
    pub fn renew(&self) {
        self.0.set(None);
    }
}

/// Which idle memory the allocator wants back.
pub struct Demand<'a> {
    allocator: &'a Allocator,
    scope: Scope,
}

#[derive(Clone, Copy)]
enum Scope {
    All,
    Heap(u32),
    /// What lies in this heap, and has not been used since the latest review.
    Unused(u32),
    Pool(Ptr<Pool>),
    Expired {
        previous_review: u64,
        now: u64,
    },
}

/// Keep this until the allocation has been freed. Meanwhile, other threads' requests to its heap
/// wait for it instead of failing, and afterwards they try again.
#[must_use]
pub struct Returning<'a>(&'a Heap);

impl Drop for Returning<'_> {
    fn drop(&mut self) {
        self.0.traffic.complete();
    }
}

impl Demand<'_> {
    /// Whether nothing is short, and the memory is only asked for because time has passed.
    pub fn is_for_expired(&self) -> bool {
        matches!(self.scope, Scope::Expired { .. })
    }

    /// Has the request try again, because something was freed without [`Self::take`]. That may have
    /// left a gap, which the request would not hear of otherwise.
    pub fn note_freed(&self) {
        for heap in self.allocator.device.heaps() {
            heap.traffic.begin();
            heap.traffic.complete();
        }
    }

    /// Whether `allocation`, which is idle, is to be freed. Without `last_use` it expires at once.
    pub fn take(
        &self,
        allocation: Allocation,
        last_use: Option<&LastUse>,
    ) -> Option<Returning<'_>> {
        let pool = allocation.block().ok()?.arena().pool;
        let is_wanted = match self.scope {
            Scope::All => true,
            Scope::Heap(index) => pool.heap_index() == index,
            Scope::Unused(index) => {
                pool.heap_index() == index && last_use.is_none_or(|it| it.0.get().is_some())
            }
            Scope::Pool(wanted) => pool == wanted,
            Scope::Expired { previous_review, now } => last_use.is_none_or(|LastUse(time)| {
                let used_at = time.get().unwrap_or(previous_review);
                time.set(Some(used_at));
                now.saturating_sub(used_at) >= IDLE_LIFETIME
            }),
        };
        is_wanted.then(|| {
            let heap = self.allocator.device.heap_of(pool.memory_type);
            heap.traffic.begin();
            Returning(heap)
        })
    }
}

impl Allocator {
    /// `holder` may be called from now on, until [`Self::unregister`] returns.
    ///
    /// # Safety
    /// It must accept those calls on any thread, always give the same [`Registration`], and be the
    /// only holder that is ever registered with that.
    pub unsafe fn register(&self, holder: Ptr<impl Holder + 'static>) {
        let (registration, now) = (holder.part(Holder::registration), self.now());
        let mut list = self.holders.list.lock();
        registration
            .holder
            .set(&mut list, Some(AnyHolder(holder.part::<dyn Holder>(|holder| holder))));
        list.push(registration);
        if !self.holders.has_any.swap(true, Relaxed) {
            self.holders.reviewed_at.store(now, Relaxed);
        }
    }

    /// Waits for the threads that are taking memory back from `holder`.
    ///
    /// # Safety
    /// It must have been registered with this allocator.
    pub unsafe fn unregister(&self, holder: Ptr<impl Holder>) {
        let registration = holder.part(Holder::registration);
        loop {
            let listening = self.holders.call_ended.listen();
            let mut list = self.holders.list.lock();
            registration.holder.set(&mut list, None);
            if registration.callers.get(&list) == 0 {
                list.remove(registration);
                return self.holders.has_any.store(!list.is_empty(), Relaxed);
            }
            drop(list);
            listening.wait();
        }
    }

    #[inline(always)]
    pub(super) fn has_holders(&self) -> bool {
        self.holders.has_any.load(Relaxed)
    }

    /// Takes back all idle memory, or that which lies in `pool`. Returns the bytes that have reached
    /// the driver; the rest has become empty blocks.
    pub(super) fn take_back_idle(&self, pool: Option<Ptr<Pool>>) -> u64 {
        if !self.has_holders() {
            return 0;
        }
        let held = || self.device.heaps().iter().map(Heap::block_bytes).sum::<u64>();
        let before = held();
        self.call_holders(pool.map_or(Scope::All, Scope::Pool));
        before.saturating_sub(held())
    }

    /// Takes back the idle memory that might make room for a new block of `pool`, of at least `size`.
    pub(super) fn take_back_idle_for(&self, pool: Ptr<Pool>, size: u64) {
        if self.has_holders() && size <= self.device.largest_request(pool.memory_type) {
            // Any heap's blocks count towards the limit on objects.
            let is_crowded = self.device.is_crowded();
            self.call_holders(if is_crowded { Scope::All } else { Scope::Heap(pool.heap_index()) });
        }
    }

    /// For a frame that finds a heap under pressure. What a service has just used stays, or it would
    /// be freed and allocated again in every frame.
    pub(super) fn take_back_unused(&self, heap: u32) {
        if self.has_holders() {
            self.call_holders(Scope::Unused(heap));
        }
    }

    /// Takes back the idle memory that has expired, unless that was done a moment ago.
    #[inline(always)]
    pub fn take_back_expired(&self) {
        if self.has_holders() {
            let (now, previous_review) = (self.now(), self.holders.reviewed_at.load(Relaxed));
            if now.saturating_sub(previous_review) >= REVIEW_INTERVAL {
                self.holders.reviewed_at.store(now, Relaxed);
                self.call_holders(Scope::Expired { previous_review, now });
            }
        }
    }

    /// Runs `work`, and meanwhile lets the holders [adopt](Holder::adopt) what is destroyed.
    pub fn with_adoption(&self, work: impl FnOnce()) {
        self.holders.adopters.fetch_add(1, Relaxed);
        work();
        self.holders.adopters.fetch_sub(1, Relaxed);
    }

    /// # Safety
    /// That of [`Holder::adopt`].
    #[inline(always)]
    pub(super) unsafe fn is_adopted(
        &self,
        resource: Object,
        allocation: Option<Allocation>,
    ) -> bool {
        // SAFETY: the caller gives up both, and only one holder gets them.
        let offer = move |holder: &dyn Holder| unsafe { holder.adopt(resource, allocation) };
        self.holders.adopters.load(Relaxed) != 0 && self.any_holder(offer)
    }

    #[cold]
    #[inline(never)]
    fn call_holders(&self, scope: Scope) {
        self.any_holder(|holder| {
            holder.give_back(&Demand { allocator: self, scope });
            false
        });
    }

    /// Calls `visit` with each holder, under no lock, until it returns true.
    #[cold]
    #[inline(never)]
    fn any_holder(&self, visit: impl Fn(&dyn Holder) -> bool) -> bool {
        let mut list = self.holders.list.lock();
        let mut next = list.first();
        while let Some(registration) = next {
            if let Some(AnyHolder(holder)) = registration.holder.get(&list) {
                registration.callers.update(&mut list, |count| count + 1);
                drop(list);
                let is_found = visit(&*holder);
                list = self.holders.list.lock();
                registration.callers.update(&mut list, |count| count - 1);
                self.holders.call_ended.announce();
                if is_found {
                    return true;
                }
            }
            next = registration.links.next();
        }
        false
    }
}
