//! The promotions and evictions of one call.

use core::time::Duration;

use super::pressure::Levels;
use crate::defragmenter::{Defragmenter, Frame};
use crate::managed::{
    Activity, Candidate, Group, Location, PRIORITY_CLASSES, Rebuild, Registry, Totals,
};
use crate::moves::Outcome;
use vma_core::allocator::{Allocation, HeapFigures, INTERNAL};
use vma_core::device::{Dedication, MemoryUsage};
use vma_host::{Result, system};

/// After this many members of a group could not move, a call goes on to the next group.
const MOST_FAILURES: u64 = 8;

/// For each priority class, the bytes that would be promoted if those of less worth made room.
type Demand = [u64; PRIORITY_CLASSES];

/// Makes the most valuable promotions first, and then evicts the least valuable to make room for the
/// rest. That room is free only when the step has completed, so a later call fills it.
pub(super) struct Balancer<'a, 'b> {
    owner: &'a Defragmenter,
    frame: &'a mut Frame<'b>,
    levels: Levels,
    budget: u64,
    /// The bytes of video memory that will be taken once the moves so far have completed.
    live: u64,
    /// The bytes that earlier calls have vacated, and that are not free yet.
    pending_frees: u64,
    deadline: Duration,
    is_out_of_bytes: bool,
    has_evicted: bool,
    pub has_moved: bool,
    /// A promotion has failed although there were enough unused bytes.
    pub lacked_gap: bool,
}

/// From the lowest priority to the highest.
fn groups(location: Location, activity: Activity) -> impl DoubleEndedIterator<Item = Group> {
    (0..PRIORITY_CLASSES).map(move |class| Group { location, activity, class })
}

impl<'a, 'b> Balancer<'a, 'b> {
    pub fn new(
        owner: &'a Defragmenter,
        frame: &'a mut Frame<'b>,
        levels: Levels,
        HeapFigures { usage, budget, unused }: HeapFigures,
        pending_frees: u64,
        deadline: Duration,
    ) -> Self {
        let live = usage.saturating_sub(unused + pending_frees);
        let (is_out_of_bytes, has_evicted, has_moved, lacked_gap) = Default::default();
        Self {
            owner,
            frame,
            levels,
            budget,
            live,
            pending_frees,
            deadline,
            is_out_of_bytes,
            has_evicted,
            has_moved,
            lacked_gap,
        }
    }

    pub fn totals(&self) -> Totals {
        self.registry().totals(self.frame.owner).unwrap_or_default()
    }

    pub fn is_done_evicting(&self) -> bool {
        self.live <= self.levels.evict_in_use || !self.has_evicted
    }

    pub fn run(&mut self) -> Result {
        use Activity::{Idle, InUse};
        let levels = self.levels;
        if self.owner.allocator.device.memory_types.overflow_types() == 0 {
            // There is nowhere to copy to, but droppable resources can still leave.
            return self.evict_idle(&self.totals(), levels.evict_idle);
        }
        let demand = self.promote_by_priority(InUse, levels.promote_in_use)?;
        let totals = self.totals();
        self.evict_idle(&totals, levels.evict_idle.saturating_sub(demand.iter().sum()))?;
        // These levels are higher, so they are passed only if no idle resource is left that can go.
        self.evict_by_priority(InUse, &demand, levels.promote_in_use, levels.evict_in_use)?;
        if totals.waiting().count == 0 && !self.has_evicted {
            let demand = self.promote_by_priority(Idle, levels.promote_idle)?;
            self.evict_by_priority(Idle, &demand, levels.promote_idle, u64::MAX)?;
        }
        Ok(())
    }

    fn evict_idle(&mut self, totals: &Totals, level: u64) -> Result {
        groups(Location::VideoMemory, Activity::Idle)
            .try_for_each(|group| self.evict(group, totals, level))
    }

    /// Promotes resources up to `level`, but leaves room for those of a higher priority that cannot
    /// come yet.
    fn promote_by_priority(&mut self, activity: Activity, level: u64) -> Result<Demand> {
        let (totals, mut demand) = (self.totals(), Demand::default());
        for group in groups(Location::SystemMemory, activity).rev() {
            if totals[group].count != 0 {
                let level = level.saturating_sub(demand.iter().sum());
                demand[group.class] = self.promote(group, &totals, level)?;
            }
        }
        Ok(demand)
    }

    /// Evicts resources until the demand of higher priorities fits below `promote_level`. If there is
    /// none, it evicts down to `evict_level`.
    fn evict_by_priority(
        &mut self,
        activity: Activity,
        demand: &Demand,
        promote_level: u64,
        evict_level: u64,
    ) -> Result {
        let totals = self.totals();
        for group in groups(Location::VideoMemory, activity).filter(|&it| totals[it].count != 0) {
            let level = match demand[group.class + 1..].iter().sum() {
                0 => evict_level,
                wanted => promote_level.saturating_sub(wanted),
            };
            self.evict(group, &totals, level)?;
        }
        Ok(())
    }

    fn registry(&self) -> &'a Registry {
        self.owner.info.timeline.registry()
    }

    /// Promotes members of `group` for as long as they fit below `level`. Returns the bytes of the
    /// others that are worth making room for.
    fn promote(&mut self, group: Group, totals: &Totals, level: u64) -> Result<u64> {
        let displaceable = totals.in_video_memory_below(group).bytes;
        let (mut could_fit, mut has_hopeless) = (0, false);
        let try_move = |this: &mut Self, candidate: Candidate| {
            let has_moved = this.live + candidate.bytes <= level
                && this.move_to(Location::VideoMemory, candidate, group.activity)?;
            if has_moved {
                this.live += candidate.bytes;
                this.owner.residency.lock().statistics.promoted.add(candidate.bytes);
            } else if this.live.saturating_sub(displaceable) + candidate.bytes <= level {
                could_fit += candidate.bytes;
            } else {
                has_hopeless = true;
            }
            Ok(has_moved)
        };
        self.work_through(group, totals, |_| true, try_move)?;
        // Those that were not looked at are taken to be like those that were.
        Ok(if has_hopeless { could_fit } else { self.totals()[group].bytes })
    }

    /// Evicts or drops members of `group` until no more than `level` is live.
    fn evict(&mut self, group: Group, totals: &Totals, level: u64) -> Result {
        let is_wanted = |this: &Self| this.live > level;
        self.work_through(group, totals, is_wanted, |this, candidate| {
            let Candidate { allocation, bytes, is_droppable } = candidate;
            let drops = is_droppable && group.activity == Activity::Idle;
            let has_left = match drops {
                true => this.frame.mover.drop_resource(this.frame.owner, allocation)?,
                false => this.move_to(Location::SystemMemory, candidate, group.activity)?,
            };
            if has_left {
                (this.live, this.has_evicted) = (this.live.saturating_sub(bytes), true);
                this.frame.vacated += bytes;
                let statistics = &mut this.owner.residency.lock().statistics;
                if drops { &mut statistics.dropped } else { &mut statistics.evicted }.add(bytes);
            }
            Ok(has_left)
        })
    }

    /// Offers each member of `group` to `try_move` at most once, while the call's limits allow.
    fn work_through(
        &mut self,
        group: Group,
        totals: &Totals,
        is_wanted: impl Fn(&Self) -> bool,
        mut try_move: impl FnMut(&mut Self, Candidate) -> Result<bool>,
    ) -> Result {
        let mut failures = 0;
        for _ in 0..totals[group].count {
            if failures == MOST_FAILURES || !is_wanted(self) || self.is_out_of_allowance() {
                break;
            }
            let Some(candidate) = self.registry().next_candidate(group) else { break };
            match try_move(self, candidate)? {
                true => self.has_moved = true,
                false => failures += 1,
            }
        }
        Ok(())
    }

    /// However short the time, each call gets a little further.
    fn is_out_of_allowance(&self) -> bool {
        self.is_out_of_bytes || self.has_moved && system::now() >= self.deadline
    }

    /// Returns whether it has moved.
    fn move_to(&mut self, to: Location, candidate: Candidate, activity: Activity) -> Result<bool> {
        let Candidate { allocation, bytes, .. } = candidate;
        let types = &self.owner.allocator.device.memory_types;
        let (usage, allowed, share) = match to {
            Location::VideoMemory => {
                let share = self.levels.usage as f64 / self.budget as f64;
                (MemoryUsage::PREFER_DEVICE, types.in_heap(types.video_heap()), share as f32)
            }
            Location::SystemMemory => (MemoryUsage::PREFER_HOST, types.overflow_types(), 1.0),
        };
        if allowed == 0 {
            return Ok(false);
        }
        if bytes > self.owner.largest_evictable {
            return Ok(self.give_up(to, candidate));
        }
        if bytes > self.frame.bytes_left && self.frame.bytes_left < self.owner.info.max_bytes {
            self.is_out_of_bytes = true;
            self.registry().put_back(allocation);
            return Ok(false);
        }
        let Some(rebuild) = self.hold(allocation)? else { return Ok(false) };
        // SAFETY: the record's blueprint is valid during a rebuild.
        let mut needs = unsafe { rebuild.blueprint.foresee_needs(&self.owner.allocator) }?;
        // Memory of a type that the allocator exports would not suit a resource that was made without.
        let allowed = allowed & types.usable & !self.owner.allocator.device.exportable_types();
        needs.requirements.memory_type_bits &= allowed;
        needs.requirements.alignment = needs.requirements.alignment.max(allocation.alignment());
        if needs.requirements.memory_type_bits == 0 || needs.dedication == Dedication::Required {
            return Ok(self.give_up(to, candidate));
        }
        let Some(place) = self.owner.allocator.allocate_below(&needs, usage, share)? else {
            self.lacked_gap |= (to, activity) == (Location::VideoMemory, Activity::InUse)
                && self.live + self.pending_frees + bytes <= self.levels.promote_in_use;
            return Ok(false);
        };
        let has_moved = self.relocate(&rebuild, place)?;
        if has_moved {
            self.frame.bytes_left = self.frame.bytes_left.saturating_sub(bytes);
        }
        Ok(has_moved)
    }

    /// For a resource that can never make this move. Returns false, as a move that has failed does.
    fn give_up(&self, to: Location, candidate: Candidate) -> bool {
        // A droppable one can still leave, once it is idle.
        if to == Location::VideoMemory || !candidate.is_droppable {
            self.registry().mark_immovable(candidate.allocation);
        }
        false
    }

    /// `None` if the resource has gone, or cannot move in this call.
    fn hold(&self, allocation: Allocation) -> Result<Option<Rebuild<'a>>> {
        let rebuild = self.registry().begin_rebuild(allocation, self.frame.owner)?;
        let steps = self.owner.info.timeline.steps();
        Ok(rebuild.filter(|it| it.is_evictable() && it.resize().is_none() && it.is_ready(steps)))
    }

    /// Moves a resource into `place`, or else frees that.
    fn relocate(&mut self, rebuild: &Rebuild, place: Allocation) -> Result<bool> {
        // SAFETY: the blueprint stays as it is. An evictable resource is in a default pool and not
        // mapped, and so is the place.
        let outcome = unsafe { self.frame.mover.relocate(rebuild, place, rebuild.blueprint) };
        let has_moved = outcome.map(|outcome| outcome == Outcome::Moved);
        if !matches!(has_moved, Ok(true)) {
            // SAFETY: nothing was bound to it, or that has been destroyed.
            unsafe { self.owner.allocator.free(INTERNAL, place) };
        }
        has_moved
    }
}
