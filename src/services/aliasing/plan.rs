//! A plan: resources, the memory that they are bound to, and their barriers.
//!
//! A plan is built beside the one that it replaces and borrows that one's memory. Whichever of the
//! two then goes leaves to the other what they have in common.

use super::PlanFlags;
use super::barriers::PassBarriers;
use super::layout::{Group, lay_out};
use super::member::{Member, Transient};
use super::packing::peak;
use crate::allocator::{Allocation, Allocator, Call};
use crate::host::{Host, Result, Vec};
use crate::services::external::keep_private;
use crate::services::timeline::Garbage;

/// A `VmaxAliasingStatistics`. Lazily allocated memory counts only in `lazy`.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub resources: u64,
    pub peak: u64,
    pub planned: u64,
    pub held: u64,
    pub lazy: u64,
}

pub struct Plan {
    pub members: Vec<Member>,
    backings: Vec<Backing>,
    pub barriers: PassBarriers,
    pub totals: Totals,
}

/// The memory of one group.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Backing {
    allocation: Allocation,
    /// The type that it was asked to be of. `None` if it is dedicated to a resource, or may be
    /// known outside the device.
    reusable_as: Option<u32>,
}

impl Plan {
    pub fn empty(host: Host) -> Self {
        let (members, backings) = (Vec::new(host), Vec::new(host));
        Self { members, backings, barriers: PassBarriers::none(host), totals: Totals::default() }
    }

    /// Fills an empty plan. After a failure it is fit only to be discarded.
    ///
    /// # Safety
    /// The create infos must be valid for the device.
    pub unsafe fn build(
        &mut self,
        allocator: &Allocator,
        call: Call,
        flags: PlanFlags,
        transients: impl Iterator<Item = Result<Transient>>,
        old: &Self,
    ) -> Result {
        for (index, transient) in transients.enumerate() {
            self.members.reserve(1)?;
            // SAFETY: passed on to the caller.
            self.members.push(unsafe { Member::new(allocator, index, &transient?) }?)?;
        }
        let groups = lay_out(allocator, &mut self.members, flags)?;
        self.backings.reserve(groups.len())?;
        for group in groups.iter() {
            let is_external = group.members.iter().all(|&index| self.members[index].is_external);
            let options = group.options();
            let options = if is_external { options } else { keep_private(allocator, options) };
            let allocation = match self.find_reusable(old, group, flags).filter(|_| !is_external) {
                Some(allocation) => allocation,
                None => allocator.allocate(call, &group.needs, options)?,
            };
            let reusable_as = (group.is_shared() && !is_external).then_some(group.memory_type);
            self.backings.push(Backing { allocation, reusable_as })?;
            for &index in group.members.iter() {
                // SAFETY: each member is in one group, whose needs cover its own.
                unsafe { self.members[index].bind(allocator, allocation) }?;
            }
        }
        self.barriers = PassBarriers::new(&self.members, allocator.host)?;
        self.totals = self.add_up(&groups, allocator.host)?;
        Ok(())
    }

    /// The smallest of `old`'s memory objects that holds `group` and has not been taken.
    fn find_reusable(&self, old: &Self, group: &Group, flags: PlanFlags) -> Option<Allocation> {
        if !group.is_shared() {
            return None;
        }
        let needs = group.needs.requirements;
        let largest = if flags.contains(PlanFlags::SHRINK) { needs.size } else { u64::MAX };
        let is_allowed = |memory_type: u32| needs.memory_type_bits >> memory_type & 1 == 1;
        old.backings_not_in(self)
            .filter(|backing| backing.reusable_as == Some(group.memory_type))
            .map(|backing| backing.allocation)
            .filter(|it| it.memory().is_ok_and(|memory| is_allowed(memory.memory_type)))
            .filter(|it| (needs.size..=largest).contains(&it.size()))
            .min_by_key(|it| it.size())
    }

    fn backings_not_in(&self, other: &Self) -> impl Iterator<Item = &Backing> + Clone {
        // What is dedicated is never in two plans, and there may be one for every resource.
        let is_own = |it: &&Backing| it.reusable_as.is_none() || !other.backings.contains(it);
        self.backings.iter().filter(is_own)
    }

    fn add_up(&self, groups: &[Group], host: Host) -> Result<Totals> {
        let mut totals = Totals::default();
        for (group, backing) in groups.iter().zip(self.backings.iter()) {
            if group.is_lazy {
                totals.lazy += group.needs.requirements.size;
            } else {
                totals.planned += group.needs.requirements.size;
                totals.held += backing.allocation.size();
            }
        }
        let backed = groups.iter().filter(|it| !it.is_lazy).flat_map(|it| it.members.iter());
        let backed = backed.map(|&index| &self.members[index]);
        totals.resources = backed.clone().map(Member::size).sum();
        totals.peak = peak(backed.map(|member| (member.lifetime, member.size())), host)?;
        Ok(totals)
    }

    /// All that must be destroyed when `heir` takes over.
    pub fn garbage(&self, heir: &Self) -> impl Iterator<Item = Garbage> + Clone {
        let memory = self.backings_not_in(heir).map(|it| Garbage::Allocation(it.allocation));
        self.members.iter().map(|member| member.handles.garbage(None)).chain(memory)
    }

    /// Destroys the same at once.
    ///
    /// # Safety
    /// The plan's resources may not be in use, and the plan may not be used again.
    pub unsafe fn discard(&self, allocator: &Allocator, call: Call, heir: &Self) {
        // SAFETY: passed on to the caller.
        self.garbage(heir).for_each(|garbage| unsafe { garbage.destroy(allocator, call) });
    }
}
