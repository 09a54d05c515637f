//! A plan: resources, the memory that they are bound to, and their barriers.
//!
//! A plan is built beside the one that it replaces and borrows that one's memory. Whichever of the
//! two then goes leaves to the other what they have in common.

use super::PlanFlags;
use super::backing::{Backing, Search};
use super::barriers::PassBarriers;
use super::groups::{Group, sort_into_groups};
use super::member::{Member, Transient};
use super::packing::peak;
use crate::timeline::Garbage;
use vma_core::allocator::{Allocator, Call};
use vma_host::{Error, Host, Result, Vec};

/// A `VmaxAliasingStatistics`. Lazily allocated memory counts only in `lazy`.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub resources: u64,
    pub peak: u64,
    pub planned: u64,
    pub held: u64,
    pub lazy: u64,
    /// The part of `planned` that is not in the best heap.
    pub fallback: u64,
}

pub struct Plan {
    pub members: Vec<Member>,
    backings: Vec<Backing>,
    pub barriers: PassBarriers,
    pub totals: Totals,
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
            // SAFETY: the caller promises that each create info is valid.
            self.members.push(unsafe { Member::new(allocator, index, &transient?) }?)?;
        }
        let mut groups = sort_into_groups(allocator, &self.members)?;
        while let Some(group) = groups.get_mut(self.backings.len()) {
            group.pack(allocator, &mut self.members, flags)?;
            self.backings.reserve(1)?;
            let unused = group.is_reusable().then(|| old.backings_not_in(self));
            let unused = unused.into_iter().flatten().filter(|it| it.is_reusable);
            let (members, unused) = (&self.members, unused.map(|it| it.allocation));
            let backing = Search { allocator, call, flags, group, members, unused }.run()?;
            self.backings.push(backing)?;

            let rest = group.split_off(&self.members, backing.allocation.size(), allocator.host)?;
            for &index in group.members.iter() {
                // SAFETY: each member is in one group, whose needs cover its own.
                unsafe { self.members[index].bind(allocator, backing.allocation) }?;
            }
            rest.map(|rest| groups.push(rest)).transpose()?;
        }
        self.barriers = PassBarriers::new(&self.members, allocator.host)?;
        self.totals = self.add_up(&groups, allocator.host)?;
        Ok(())
    }

    /// Why some of the memory is not in the best heap, if that is so.
    pub fn fallback_cause(&self) -> Option<Error> {
        self.backings.iter().find_map(|backing| backing.fallback)
    }

    fn backings_not_in(&self, other: &Self) -> impl Iterator<Item = &Backing> + Clone {
        // What is dedicated is never in two plans, and there may be one for every resource.
        let is_in_other =
            |own: &Backing| other.backings.iter().any(|it| it.allocation == own.allocation);
        self.backings.iter().filter(move |own| !own.is_reusable || !is_in_other(own))
    }

    fn add_up(&self, groups: &[Group], host: Host) -> Result<Totals> {
        let mut totals = Totals::default();
        for (group, backing) in groups.iter().zip(self.backings.iter()) {
            let size = group.extent(&self.members, u64::MAX);
            if group.is_lazy {
                totals.lazy += size;
            } else {
                totals.planned += size;
                totals.fallback += backing.fallback.map_or(0, |_| size);
                totals.held += backing.allocation.size();
            }
        }
        let backed = groups.iter().filter(|it| !it.is_lazy).flat_map(|it| it.members.iter());
        let backed = backed.map(|&index| &self.members[index]);
        totals.resources = backed.clone().map(Member::size).sum();
        totals.peak = peak(backed.map(|member| (member.lifetime, member.size())), host)?;
        Ok(totals)
    }

    /// How many resources and allocations it has.
    pub fn len(&self) -> usize {
        self.members.len() + self.backings.len()
    }

    /// All that must be destroyed when only `survivor` stays.
    pub fn garbage(&self, survivor: &Self) -> impl Iterator<Item = Garbage> + Clone {
        let memory = self.backings_not_in(survivor).map(|it| Garbage::Allocation(it.allocation));
        self.members.iter().map(|member| member.handles.garbage(None)).chain(memory)
    }

    /// Destroys the same at once.
    ///
    /// # Safety
    /// The plan's resources may not be in use, and the plan may not be used again.
    pub unsafe fn discard(&self, allocator: &Allocator, survivor: &Self) {
        // SAFETY: the caller gives up the plan, and nothing that `survivor` shares is among the
        // garbage.
        self.garbage(survivor).for_each(|garbage| unsafe { garbage.destroy(allocator) });
    }
}
