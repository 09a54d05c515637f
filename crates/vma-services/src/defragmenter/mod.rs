//! Automatic defragmentation: the object that manages resources, and moves some in every frame.
//!
//! What moves where is decided by policies, [`residency`] and [`compaction`]. The [`Mover`]
//! carries that out.

mod compaction;
mod residency;
mod trigger;

use core::time::Duration;

use ash::vk;

pub use residency::{ResidencySettings, ResidencyStatistics};

use super::call_lock::lock_for_call;
use super::managed::{Consent, Record, Sizes};
use super::moves::{Moved, Mover};
use super::resizing::{Request, Resizer};
use super::resource::{Blueprint, Handles};
use super::timeline::Timeline;
use compaction::Compaction;
use residency::Residency;
use vma_core::allocator::{Allocation, Allocator, Call, Pool};
use vma_host::sync::{AtomicU64, Relaxed};
use vma_host::{Lock, Ptr, Result, misuse, system};

/// A discrete GPU copies this in under a millisecond, and it admits a 4,096² texture of 4 bytes.
const DEFAULT_BYTES: u64 = 64 << 20;
/// Destroying the old resources and releasing blocks come on top. On an H100 they about double it,
/// on average, and the whole should stay under half a millisecond a frame.
const DEFAULT_TIME: Duration = Duration::from_micros(150);
/// No less can be gained, since it is the smallest block of a default pool.
const DEFAULT_MIN_UNUSED: u64 = 4 << 20;

/// Zero is the default of each limit.
pub struct DefragmenterInfo {
    pub timeline: Ptr<Timeline>,
    /// `None` covers all default pools.
    pub pool: Option<Ptr<Pool>>,
    pub max_bytes: u64,
    pub max_time: Duration,
    pub min_unused: u64,
}

/// A `VmaxDefragmenter`. Any thread may add and remove resources; one at a time moves them.
pub struct Defragmenter {
    pub allocator: Ptr<Allocator>,
    info: DefragmenterInfo,
    /// The size of the resources that have been added since the last [`Defragmenter::advance`].
    added_bytes: AtomicU64,
    resizer: Resizer,
    /// With the default limit on bytes, an evictable resource that is larger moves in a call of its
    /// own. Otherwise the largest textures would never return to video memory.
    largest_evictable: u64,
    /// It is locked before the registry's tables.
    residency: Lock<residency::Shared>,
    /// Never waited for.
    state: Lock<State>,
}

struct State {
    mover: Mover,
    residency: Residency,
    compaction: Compaction,
}

/// One call of [`Defragmenter::advance`], whose limits its policies share.
struct Frame<'a> {
    /// What the records of the defragmenter's resources know it by.
    owner: usize,
    mover: &'a mut Mover,
    bytes_left: u64,
    deadline: Duration,
    /// The bytes of video memory that the moves so far give up once the step has completed.
    vacated: u64,
}

impl Defragmenter {
    /// # Safety
    /// A pool must be one of the timeline's allocator.
    pub unsafe fn new(mut info: DefragmenterInfo) -> Result<Ptr<Self>> {
        let largest_evictable = or_default(info.max_bytes, u64::MAX);
        info.max_bytes = or_default(info.max_bytes, DEFAULT_BYTES);
        info.max_time = or_default(info.max_time, DEFAULT_TIME);
        info.min_unused = or_default(info.min_unused, DEFAULT_MIN_UNUSED);
        let allocator = info.timeline.allocator();
        let state = State {
            mover: Mover::new(info.timeline)?,
            residency: Residency::new(),
            compaction: Compaction::new(&info)?,
        };
        let this = Self {
            allocator,
            resizer: Resizer::new(info.timeline),
            info,
            added_bytes: AtomicU64::new(0),
            largest_evictable,
            residency: Lock::new(residency::Shared::new(allocator.host)),
            state: Lock::new(state),
        };
        Ptr::new(this, allocator.host)
    }

    /// The resources stay, as the user's.
    ///
    /// # Safety
    /// Unless this fails, it may not be used again.
    pub unsafe fn destroy(this: Ptr<Self>) -> Result {
        lock_for_call(&this.state)?.compaction.end_run();
        this.info.timeline.registry().remove_all_of(this.address());
        // SAFETY: the caller gives it up, and no record names it any more.
        unsafe { this.reclaim(this.allocator.host) };
        Ok(())
    }

    fn address(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }

    /// Replaces what was said of the same allocation before.
    ///
    /// # Safety
    /// That of [`Record::new`].
    pub unsafe fn add(
        &self,
        allocation: Allocation,
        handles: Handles,
        blueprint: Blueprint,
        consent: Consent,
    ) -> Result {
        if consent.is_evictable() && self.info.pool.is_some() {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "a defragmenter for one pool cannot have evictable resources"
            ));
        }
        let registry = self.info.timeline.registry();
        // If it has been added before, it must not move while its place is looked at.
        let held = registry.hold(allocation, self.address())?;
        // SAFETY: the caller promises that the resource was made from the blueprint, and is bound
        // to the allocation.
        let record = unsafe {
            Record::new(&self.allocator, self.address(), allocation, handles, blueprint, consent)
        }?;
        let size = if record.stays { 0 } else { allocation.size() };
        drop(held);
        if registry.add(record, self.info.timeline.open_step())? {
            self.added_bytes.fetch_add(size, Relaxed);
        }
        Ok(())
    }

    pub fn remove(&self, allocation: Allocation) -> Result {
        self.info.timeline.registry().remove(allocation)
    }

    pub fn timeline(&self) -> Ptr<Timeline> {
        self.info.timeline
    }

    /// The handle and size that a managed resource has now, and any size that it is to get.
    pub fn size_of(&self, allocation: Allocation) -> Result<Sizes> {
        self.info.timeline.registry().size_of(allocation)
    }

    /// Asks for another size, which a later [`Defragmenter::advance`] gives the resource.
    pub fn resize(&self, call: Call, allocation: Allocation, request: Request) -> Result {
        self.resizer.request(call, self.address(), allocation, request)
    }

    /// Removes a resource, and destroys it when the open step has completed.
    ///
    /// # Safety
    /// That of [`Timeline::defer`].
    pub unsafe fn destroy_later(&self, allocation: Allocation) -> Result {
        // SAFETY: the caller gives up the allocation and its resource.
        unsafe { self.info.timeline.defer_managed(allocation) }
    }

    /// Does one frame's work. Returns the moves, which are valid until the next call, and whether
    /// more work may follow.
    ///
    /// # Safety
    /// `commands` must be recording, outside a render pass and on this thread alone. No other thread
    /// may query or map a managed allocation meanwhile.
    pub unsafe fn advance(
        &self,
        call: Call,
        commands: vk::CommandBuffer,
    ) -> Result<(*const [Moved], bool)> {
        self.info.timeline.check_alive()?;
        // Recording the copies takes about as long again as making the resources.
        let deadline = system::now().saturating_add(self.info.max_time / 2);
        let State { mover, residency, compaction } = &mut *lock_for_call(&self.state)?;
        mover.clear();
        let (owner, mut bytes_left) = (self.address(), self.info.max_bytes);
        compaction.note_added(self.added_bytes.swap(0, Relaxed));
        let resized = self.resizer.make_moves(call, owner, mover, &mut bytes_left);
        let mut frame = Frame { owner, mover, bytes_left, deadline, vacated: 0 };
        let moved = residency
            .make_moves(self, &mut frame, compaction)
            .and_then(|()| compaction.make_moves(&mut frame));
        match resized.and(moved).and(residency.end_call(self, &frame)) {
            Err(error) if mover.moves().is_empty() => return Err(error),
            // The moves so far have happened, and the user must hear of them.
            Err(error) => self.allocator.messages.report(call, &error),
            Ok(()) => {}
        }
        // SAFETY: the caller promises that `commands` is recording, outside a render pass.
        unsafe { mover.record(commands) };
        let is_under_way =
            self.resizer.is_under_way() || residency.is_under_way() || compaction.is_under_way();
        Ok((mover.moves(), is_under_way))
    }
}

fn or_default<T: Default + PartialEq>(value: T, default: T) -> T {
    if value == T::default() { default } else { value }
}
