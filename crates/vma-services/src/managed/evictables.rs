//! The evictable resources, in queues by place, activity and priority.
//!
//! ```text
//!            a sweep finds it unused for `idle_after` steps
//!   in use ────────────────────────────────────────────────────► idle, and watched
//!          ◄──────────────────── its next use ───────────────────
//! ```
//!
//! So the use of a resource that is in use only sets a flag in its allocation, idle resources cost
//! nothing, and their queues have the one that has been idle longest in front.

#![forbid(unsafe_code)]

use core::ops::{Index, IndexMut};

use super::Record;
use crate::step::Step;
use vma_core::allocator::Allocation;
use vma_host::{Host, List, Ptr, Vec};

/// Priorities are rounded to sixteenths, from 0 to 1, and those of one class count as equal.
pub const PRIORITY_CLASSES: usize = 17;
pub const DEFAULT_PRIORITY: f32 = 0.5;
/// The sweep looks at every resource in use once in this many calls.
const CALLS_PER_SWEEP: usize = 8;
/// The most that one call sweeps, which takes some tens of microseconds.
const LONGEST_SWEEP: usize = 4096;
/// A resource is idle after this many steps without a use, unless it is used in a cycle.
const LEAST_IDLE_AFTER: Step = 8;
/// A resource that is used again within this many steps may well be used in a cycle. From then on it is
/// idle only after twice that pause, so that the resources of a cycle do not keep evicting each other.
const LONGEST_CYCLE: Step = 128;
/// A resource that stays in use for this many steps has repaid a move, which costs about two reads.
/// It forgets its cycle, or it would keep its place from others long after its last use.
const LONG_USE: Step = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Location {
    /// The main device-local heap.
    VideoMemory,
    /// Any other heap.
    SystemMemory,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Idle,
    InUse,
    /// It has turned out that it cannot leave its heap.
    Immovable,
}

/// Names a queue.
#[derive(Clone, Copy)]
pub struct Group {
    pub location: Location,
    pub activity: Activity,
    pub class: usize,
}

/// One `T` for each [`Group`].
#[derive(Clone, Copy, Default)]
pub struct ByGroup<T>([[[T; PRIORITY_CLASSES]; 3]; 2]);

impl<T> Index<Group> for ByGroup<T> {
    type Output = T;

    fn index(&self, group: Group) -> &T {
        &self.0[group.location as usize][group.activity as usize][group.class]
    }
}

impl<T> IndexMut<Group> for ByGroup<T> {
    fn index_mut(&mut self, group: Group) -> &mut T {
        &mut self.0[group.location as usize][group.activity as usize][group.class]
    }
}

/// Some resources, and their bytes.
#[derive(Clone, Copy, Default, Debug, PartialEq, Eq)]
pub struct Total {
    pub count: u64,
    pub bytes: u64,
}

impl Total {
    pub fn add(&mut self, bytes: u64) {
        (self.count, self.bytes) = (self.count + 1, self.bytes + bytes);
    }

    fn sum<'a>(totals: impl Iterator<Item = &'a Self>) -> Self {
        let add = |sum: Self, it: &Self| Self {
            count: sum.count + it.count,
            bytes: sum.bytes + it.bytes,
        };
        totals.fold(Self::default(), add)
    }
}

/// What each queue holds.
pub type Totals = ByGroup<Total>;

impl Totals {
    pub fn at(&self, location: Location) -> Total {
        Total::sum(self.0[location as usize].iter().flatten())
    }

    /// What is in video memory, and worth less than the members of `group`.
    pub fn in_video_memory_below(&self, group: Group) -> Total {
        let by_worth = self.0[Location::VideoMemory as usize].as_flattened();
        Total::sum(by_worth[..group.activity as usize * PRIORITY_CLASSES + group.class].iter())
    }

    /// What is in system memory although it is in use.
    pub fn waiting(&self) -> Total {
        Total::sum(self.0[Location::SystemMemory as usize][Activity::InUse as usize].iter())
    }
}

/// Where an evictable resource is, and how it is used. It is part of its record.
#[derive(Clone, Copy)]
pub(super) struct Status {
    pub priority: f32,
    pub location: Location,
    pub activity: Activity,
    pub bytes: u64,
    /// The step in which a use was last noticed.
    last_use: Option<Step>,
    /// The step since which every sweep has found it used.
    used_since: Option<Step>,
    /// The steps without a use after which it is idle.
    idle_after: Step,
    /// While it is in use, its index in [`Evictables::in_use`].
    index: usize,
}

impl Status {
    /// Notes a use that has been noticed `now`, up to `delay` steps late.
    fn note_use(&mut self, now: Step, delay: Step) {
        let pause = self.last_use.map(|last_use| now.saturating_sub(last_use + delay));
        let cycle = pause.filter(|&pause| pause <= LONGEST_CYCLE).unwrap_or(0);
        let is_long = now.saturating_sub(*self.used_since.get_or_insert(now)) >= LONG_USE;
        self.idle_after = if is_long { LEAST_IDLE_AFTER } else { self.idle_after.max(2 * cycle) };
        self.last_use = Some(now);
    }

    fn group(&self) -> Group {
        let class = (self.priority * (PRIORITY_CLASSES - 1) as f32 + 0.5) as usize;
        Group { location: self.location, activity: self.activity, class }
    }
}

pub(super) struct Evictables {
    video_heap: u32,
    /// The service that has added the resources. It means nothing while there are none.
    owner: usize,
    len: usize,
    queues: ByGroup<List<Record>>,
    pub totals: Totals,
    /// The members of the queues of resources in use, in no order, with room for all that are
    /// evictable. Walking the queues themselves would wait for one cache miss after another.
    pub in_use: Vec<(Allocation, Ptr<Record>)>,
    /// The sweep goes down from here. What takes the place of a removed entry has then been seen.
    sweep_from: usize,
}

impl Evictables {
    pub fn new(video_heap: u32, host: Host) -> Self {
        let (owner, len, queues, totals, sweep_from) = Default::default();
        Self { video_heap, owner, len, queues, totals, in_use: Vec::new(host), sweep_from }
    }

    /// The capacity that [`Self::in_use`] must be given before a record can be added, if any.
    pub fn capacity_wanted(&self) -> Option<usize> {
        (self.in_use.len() + self.in_use.room() == self.len).then_some(2 * self.len + 16)
    }

    /// The service that has resources in it, if any.
    pub fn owner(&self) -> Option<usize> {
        (self.len != 0).then_some(self.owner)
    }

    /// Takes in a record, with what was known of the same resource `before`.
    pub fn add(&mut self, record: Ptr<Record>, before: Option<Status>, now: Step) {
        self.owner = record.owner;
        let (location, bytes) = self.place_of(record);
        // What has just been made in video memory is probably about to be used.
        let last_use = (location == Location::VideoMemory).then_some(now);
        let activity = if last_use.is_some() { Activity::InUse } else { Activity::Idle };
        let (priority, idle_after) = (DEFAULT_PRIORITY, LEAST_IDLE_AFTER);
        let status = match before {
            Some(before) if before.activity != Activity::Immovable => {
                Status { location, bytes, ..before }
            }
            _ => {
                // The flag may be left from an earlier allocation.
                record.allocation.take_use();
                let is_idle = activity == Activity::Idle && record.allocation.watch_unless_used();
                let activity = if is_idle { activity } else { Activity::InUse };
                let priority = before.map_or(priority, |before| before.priority);
                Status {
                    priority,
                    location,
                    activity,
                    bytes,
                    last_use,
                    used_since: None,
                    idle_after,
                    index: 0,
                }
            }
        };
        self.insert(record, status);
    }

    /// Takes a record out, if it is in.
    pub fn remove(&mut self, record: Ptr<Record>) -> Option<Status> {
        let status = record.status.take()?;
        self.queues[status.group()].remove(record);
        let total = &mut self.totals[status.group()];
        (total.count, total.bytes) = (total.count - 1, total.bytes - status.bytes);
        self.len -= 1;
        if status.activity == Activity::InUse
            && let Some(last) = self.in_use.pop().filter(|&(_, last)| last != record)
        {
            self.in_use[status.index] = last;
            last.1.status.update(|it| it.map(|it| Status { index: status.index, ..it }));
        }
        Some(status)
    }

    /// Changes a record's status, if it has one, and puts it at the back of its queue.
    pub fn update(&mut self, record: Ptr<Record>, change: impl FnOnce(&mut Status)) {
        if let Some(mut status) = self.remove(record) {
            change(&mut status);
            self.insert(record, status);
        }
    }

    /// Notes that a record's allocation has traded places.
    pub fn note_move(&mut self, record: Ptr<Record>) {
        let Some(status) = record.status.get() else { return };
        let (location, bytes) = self.place_of(record);
        // A move within a heap must not make it look recently used.
        if (location, bytes) != (status.location, status.bytes) {
            self.update(record, |it| {
                (it.location, it.bytes) = (location, bytes);
                // Its size may have been what kept it.
                if it.activity == Activity::Immovable {
                    it.activity = Activity::InUse;
                }
            });
        }
    }

    /// Notes the use of a resource that was watched.
    pub fn reactivate(&mut self, record: Ptr<Record>, now: Step) {
        if record.status.get().is_some_and(|it| it.activity == Activity::Idle) {
            self.update(record, |it| {
                (it.activity, it.idle_after) = (Activity::InUse, LEAST_IDLE_AFTER);
                it.note_use(now, 0);
            });
        }
    }

    /// Looks at a share of the resources in use, to find those that have become idle.
    pub fn sweep(&mut self, now: Step) {
        for _ in 0..self.in_use.len().div_ceil(CALLS_PER_SWEEP).min(LONGEST_SWEEP) {
            let is_within = (1..=self.in_use.len()).contains(&self.sweep_from);
            self.sweep_from = if is_within { self.sweep_from } else { self.in_use.len() } - 1;
            let (allocation, record) = self.in_use[self.sweep_from];
            let Some(mut status) = record.status.get().filter(|_| allocation.is_movable()) else {
                // The user has freed it without telling us, or mapped it.
                self.remove(record);
                continue;
            };
            match allocation.take_use() {
                true => status.note_use(now, CALLS_PER_SWEEP as Step),
                false => status.used_since = None,
            }
            record.status.set(Some(status));
            let is_overdue = |last_use| now.saturating_sub(last_use) >= status.idle_after;
            if status.last_use.is_none_or(is_overdue) && allocation.watch_unless_used() {
                self.update(record, |it| it.activity = Activity::Idle);
            }
        }
    }

    /// The front of a queue, which goes to its back, so that one that cannot move holds up no other.
    pub fn next_in(&mut self, group: Group) -> Option<(Ptr<Record>, Status)> {
        loop {
            let record = self.queues[group].first()?;
            if record.allocation.is_movable() {
                self.queues[group].remove(record);
                self.queues[group].push(record);
                return Some((record, record.status.get()?));
            }
            // The user has freed it without telling us, or mapped it.
            self.remove(record);
        }
    }

    pub fn move_to_front(&mut self, record: Ptr<Record>) {
        if let Some(status) = record.status.get() {
            let queue = &mut self.queues[status.group()];
            queue.remove(record);
            queue.insert_before(record, queue.first());
        }
    }

    fn insert(&mut self, record: Ptr<Record>, status: Status) {
        record.status.set(Some(Status { index: self.in_use.len(), ..status }));
        if status.activity == Activity::InUse {
            self.in_use.append_within_room(&[(record.allocation, record)]);
        }
        self.queues[status.group()].push(record);
        self.totals[status.group()].add(status.bytes);
        self.len += 1;
    }

    fn place_of(&self, record: Ptr<Record>) -> (Location, u64) {
        let is_in_video_memory =
            record.allocation.pool().is_ok_and(|it| it.heap_index() == self.video_heap);
        (
            if is_in_video_memory { Location::VideoMemory } else { Location::SystemMemory },
            record.allocation.size(),
        )
    }
}
