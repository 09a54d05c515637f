//! Sorts a plan's resources into groups, each of which is to lie in one memory object.

#![forbid(unsafe_code)]

use ash::vk::{self, MemoryPropertyFlags as Properties};

use super::PlanFlags;
use super::member::Member;
use super::packing::{Item, Lifetime, pack, union_over_sharers};
use crate::allocator::{AllocationFlags, Allocator, Options};
use crate::device::{Dedication, Needs, Purpose};
use crate::host::{Host, Result, Vec};
use crate::placement::{Alignment, Kind};

/// Every frame touches all of this memory, so it should be the last that the driver pages out.
const PRIORITY: f32 = 1.0;

pub struct Group {
    /// Indices into the plan's members.
    pub members: Vec<usize>,
    /// If it names an owner, that is the only member. The size is known once it has been packed.
    pub needs: Needs,
    /// The best type for `needs`. Memory comes from another if this one's heap is full.
    pub memory_type: u32,
    pub is_lazy: bool,
}

/// Gives every member an offset in some group, and the stages that it must wait for there.
pub fn lay_out(
    allocator: &Allocator,
    members: &mut [Member],
    flags: PlanFlags,
) -> Result<Vec<Group>> {
    let mut groups = Vec::<Group>::new(allocator.host);
    for (index, member) in members.iter().enumerate() {
        let mut own = Group::for_one(allocator, &member.needs)?;
        match groups.iter_mut().find_map(|group| group.widen(allocator, &own).then_some(group)) {
            Some(group) => group.members.push(index)?,
            None => own.members.push(index).and_then(|()| groups.push(own))?,
        }
    }
    let mut packed = 0;
    while let Some(group) = groups.get_mut(packed) {
        packed += 1;
        if let Some(overflow) = group.pack(allocator, members, flags)? {
            groups.push(overflow)?;
        }
    }
    Ok(groups)
}

impl Group {
    /// An empty group that suits a resource with these needs.
    fn for_one(allocator: &Allocator, needs: &Needs) -> Result<Self> {
        let types = &allocator.device.memory_types;
        // Vulkan offers such a type only to transient attachments.
        let is_lazy = (0..types.count()).any(|index| {
            needs.requirements.memory_type_bits >> index & 1 == 1
                && types.flags(index).contains(Properties::LAZILY_ALLOCATED)
        });
        // Lazy memory is committed as it is touched, so there is nothing to gain by sharing it.
        let stands_alone = is_lazy || needs.dedication == Dedication::Required;
        let needs =
            if stands_alone { *needs } else { Needs::new(needs.requirements, Purpose::UNKNOWN) };
        let memory_type = allocator.find_memory_type(&needs, &options(is_lazy))?;
        Ok(Self { members: Vec::new(allocator.host), needs, memory_type, is_lazy })
    }

    pub fn is_shared(&self) -> bool {
        self.needs.owner.is_none()
    }

    pub fn options(&self) -> Options {
        options(self.is_lazy)
    }

    /// Makes this suit `other`'s members too, if a type serves both as well as their own do.
    fn widen(&mut self, allocator: &Allocator, other: &Self) -> bool {
        if !self.is_shared() || !other.is_shared() {
            return false;
        }
        let mut needs = self.needs;
        needs.requirements.memory_type_bits &= other.needs.requirements.memory_type_bits;
        let Ok(common) = allocator.find_memory_type(&needs, &self.options()) else { return false };
        let types = &allocator.device.memory_types;
        let quality = |index| (types.heap(index), types.flags(index) & Properties::DEVICE_LOCAL);
        let is_as_good = |group: &Self| quality(group.memory_type) == quality(common);
        let suits_both = is_as_good(self) && is_as_good(other);
        if suits_both {
            (self.needs, self.memory_type) = (needs, common);
        }
        suits_both
    }

    /// Places the members. Those that pass the end of the largest memory object that the device
    /// makes are returned as another group.
    fn pack(
        &mut self,
        allocator: &Allocator,
        members: &mut [Member],
        flags: PlanFlags,
    ) -> Result<Option<Self>> {
        if !self.is_shared() {
            return Ok(None);
        }
        let (device, host) = (&allocator.device, allocator.host);
        let mut items = self.items(&device.properties.limits, members, flags, host)?;
        pack(&mut items, host)?;
        // All sharers count, not just the latest, so that a frame may skip passes.
        let stages = self.members.iter().map(|&index| members[index].last_stages.as_raw());
        let awaited = union_over_sharers(&items, &Vec::collect(stages, host)?, host)?;

        let limit = device.largest_block(self.memory_type);
        let candidates = core::mem::replace(&mut self.members, Vec::new(host));
        let mut overflow = Self { members: Vec::new(host), ..*self };
        let (mut extent, mut alignment) = (0, Alignment::ONE);
        for ((&index, item), &awaited) in candidates.iter().zip(items.iter()).zip(awaited.iter()) {
            // What is too large by itself stays, for the allocator to refuse.
            if item.end() > limit && item.offset != 0 {
                overflow.members.push(index)?;
                continue;
            }
            self.members.push(index)?;
            (extent, alignment) = (extent.max(item.end()), alignment.max(item.alignment));
            members[index].offset = item.offset;
            members[index].awaited_stages = vk::PipelineStageFlags::from_raw(awaited);
        }
        self.needs.requirements.size = extent;
        self.needs.requirements.alignment = alignment.get();
        Ok(Some(overflow).filter(|overflow| !overflow.members.is_empty()))
    }

    /// The members as the packer sees them. Beside optimal images, everything else takes whole
    /// granularity pages, so that the packer need not know who its neighbours are.
    fn items(
        &self,
        limits: &vk::PhysicalDeviceLimits,
        members: &[Member],
        flags: PlanFlags,
        host: Host,
    ) -> Result<Vec<Item>> {
        let own = self.members.iter().map(|&index| &members[index]);
        let has_optimal = own.clone().any(|it| it.needs.purpose.kind.conflicts_with(Kind::Buffer));
        let granularity = Alignment::at_least(limits.buffer_image_granularity);
        let item = |member: &Member| {
            let apart = has_optimal && member.needs.purpose.kind.conflicts_with(Kind::OptimalImage);
            let page = if apart { granularity } else { Alignment::ONE };
            Item {
                size: page.round_up(member.size()),
                alignment: page.max(Alignment::at_least(member.needs.requirements.alignment)),
                lifetime: match flags.contains(PlanFlags::NO_ALIASING) {
                    true => Lifetime::FOREVER,
                    false => member.lifetime,
                },
                offset: 0,
            }
        };
        Vec::collect(own.map(item), host)
    }
}

/// The memory is dedicated so that no defragmentation offers it to a user who does not know it.
fn options(is_lazy: bool) -> Options {
    Options {
        flags: AllocationFlags::DEDICATED,
        required: if is_lazy { Properties::LAZILY_ALLOCATED } else { Properties::empty() },
        preferred: Properties::DEVICE_LOCAL,
        priority: PRIORITY,
        ..Options::default()
    }
}
