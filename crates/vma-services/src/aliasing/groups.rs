//! Sorts a plan's resources into groups, each of which is to lie in one memory object.

#![forbid(unsafe_code)]

use ash::vk::{self, MemoryPropertyFlags as Properties};

use super::PlanFlags;
use super::member::Member;
use super::packing::{Item, Lifetime, pack, union_over_sharers};
use crate::external::keep_private;
use vma_core::allocator::{AllocationFlags, Allocator, Options};
use vma_core::device::{Dedication, Needs, Purpose};
use vma_host::{Host, Result, Vec};
use vma_placement::{Alignment, Kind};

/// Every frame touches all of this memory, so it should be the last that the driver pages out.
const PRIORITY: f32 = 1.0;

pub struct Group {
    /// Indices into the plan's members.
    pub members: Vec<usize>,
    /// If it names an owner, that is the only member. For the size, see [`Group::extent`].
    pub needs: Needs,
    /// The type that each member would get alone. Memory comes from another if its heap is full.
    pub memory_type: u32,
    pub is_lazy: bool,
    /// All its members were declared external, so its memory may be exportable.
    is_external: bool,
}

/// Resources share a group only if each would get the same memory type alone. Two types can look
/// alike and yet differ: on Intel's Xe2 the first is compressed, and takes only images.
pub fn sort_into_groups(allocator: &Allocator, members: &[Member]) -> Result<Vec<Group>> {
    let mut groups = Vec::<Group>::new(allocator.host);
    for (index, member) in members.iter().enumerate() {
        let mut own = Group::for_one(allocator, member)?;
        match groups.iter_mut().find(|group| group.can_share_with(&own)) {
            Some(group) => {
                let (all, one) = (&mut group.needs.requirements, own.needs.requirements);
                all.memory_type_bits &= one.memory_type_bits;
                all.alignment = all.alignment.max(one.alignment);
                group.is_external &= own.is_external;
                group.members.push(index)?;
            }
            None => own.members.push(index).and_then(|()| groups.push(own))?,
        }
    }
    Ok(groups)
}

impl Group {
    /// An empty group that suits `member`.
    fn for_one(allocator: &Allocator, member: &Member) -> Result<Self> {
        let mut needs = member.needs;
        // Vulkan offers lazy types only to transient attachments.
        let lazy_types = allocator.device.memory_types.having(Properties::LAZILY_ALLOCATED);
        let allowed = needs.requirements.memory_type_bits;
        // MoltenVK keeps such an image in tile memory alone, and so loses it when a pass ends.
        let has_one_pass = member.lifetime.first == member.lifetime.last;
        let is_lazy = allowed & lazy_types != 0 && (has_one_pass || allowed & !lazy_types == 0);
        if !is_lazy {
            needs.requirements.memory_type_bits &= !lazy_types;
        }
        // Lazy memory is committed as it is touched, so there is nothing to gain by sharing it.
        if !is_lazy && needs.dedication != Dedication::Required {
            needs = Needs::new(needs.requirements, Purpose::UNKNOWN);
        }
        let memory_type = allocator.find_memory_type(&needs, &options(is_lazy))?;
        Ok(Self {
            members: Vec::new(allocator.host),
            needs,
            memory_type,
            is_lazy,
            is_external: member.is_external,
        })
    }

    fn is_shared(&self) -> bool {
        self.needs.owner.is_none()
    }

    /// Whether its memory can pass from one plan to the next. It cannot if it is dedicated to a
    /// resource, or may be known outside the device.
    pub fn is_reusable(&self) -> bool {
        self.is_shared() && !self.is_external
    }

    pub fn options(&self, allocator: &Allocator) -> Options {
        let options = options(self.is_lazy);
        if self.is_external { options } else { keep_private(allocator, options) }
    }

    fn can_share_with(&self, other: &Self) -> bool {
        self.is_shared() && other.is_shared() && self.memory_type == other.memory_type
    }

    /// Gives every member an offset, and the stages that it must wait for there.
    pub fn pack(&self, allocator: &Allocator, members: &mut [Member], flags: PlanFlags) -> Result {
        if !self.is_shared() {
            return Ok(());
        }
        let (device, host) = (&allocator.device, allocator.host);
        let mut items = self.items(&device.properties.limits, members, flags, host)?;
        pack(&mut items, host)?;
        // All sharers count, not just the latest, so that a frame may skip passes.
        let stages = self.members.iter().map(|&index| members[index].last_stages.as_raw());
        let awaited = union_over_sharers(&items, &Vec::collect(stages, host)?, host)?;
        for ((&index, item), &awaited) in self.members.iter().zip(items.iter()).zip(awaited.iter())
        {
            members[index].offset = item.offset;
            members[index].awaited_stages = vk::PipelineStageFlags::from_raw(awaited);
        }
        Ok(())
    }

    /// Where the last of the members ends that lie wholly below `limit`. Zero if none does.
    pub fn extent(&self, members: &[Member], limit: u64) -> u64 {
        let ends = self.members.iter().map(|&index| members[index].end());
        ends.filter(|&end| end <= limit).max().unwrap_or(0)
    }

    pub fn largest_member(&self, members: &[Member]) -> u64 {
        self.members.iter().map(|&index| members[index].size()).max().unwrap_or(0)
    }

    /// Takes out the members that end beyond `size`, as a group that is yet to be packed.
    pub fn split_off(&mut self, members: &[Member], size: u64, host: Host) -> Result<Option<Self>> {
        let those = |fit: bool| {
            self.members.iter().copied().filter(move |&index| (members[index].end() <= size) == fit)
        };
        let beyond = Vec::collect(those(false), host)?;
        if beyond.is_empty() {
            return Ok(None);
        }
        self.members = Vec::collect(those(true), host)?;
        Ok(Some(Self { members: beyond, ..*self }))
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
