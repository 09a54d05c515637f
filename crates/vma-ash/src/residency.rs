//! Residency: when the world is larger than video memory, a defragmenter keeps there what is in use.

use std::time::Duration;

use vma_services::defragmenter as inner;
use vma_services::managed::Total;

use crate::{Defragmenter, DeviceFeatures, ResourceId, Result};

/// How a [`Defragmenter`] treats its [evictable](crate::MovableFlags::EVICTABLE) resources.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResidencySettings {
    /// The share of video memory's budget, up to 1, that its usage is kept below. The default is
    /// 0.9, which leaves room for what you create while evictions are under way.
    pub threshold: Option<f32>,
    /// The host time that one [`Defragmenter::defragment`] aims at for evictions and promotions, on
    /// top of its time for defragmentation. The default is 4 ms while a resource in use is in system
    /// memory, and 1 ms otherwise.
    pub max_time_per_call: Option<Duration>,
}

/// A number of resources, and the memory that they take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResourceTotal {
    /// How many resources there are.
    pub count: u64,
    /// The sizes of their allocations, added up.
    pub bytes: u64,
}

/// Where a [`Defragmenter`]'s evictable resources are, and what it has done with them so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResidencyStatistics {
    /// What is in video memory now.
    pub in_video_memory: ResourceTotal,
    /// What is in another heap now.
    pub in_system_memory: ResourceTotal,
    /// The part of `in_system_memory` that is in use. If it stays above zero, the working set does
    /// not fit.
    pub waiting: ResourceTotal,
    /// All moves to system memory.
    pub evicted: ResourceTotal,
    /// All moves to video memory.
    pub promoted: ResourceTotal,
    /// All resources that were dropped.
    pub dropped: ResourceTotal,
}

impl Defragmenter {
    /// Says that the open step uses these resources, which takes a few nanoseconds for each.
    ///
    /// Near the budget, [`Defragmenter::defragment`] moves idle
    /// [evictable](crate::MovableFlags::EVICTABLE) resources to system memory, where they stay
    /// usable, and brings back those that are in use. So call this first where you can, from as many
    /// threads as you like. Ids that are stale, or not of evictable resources, are passed over.
    ///
    /// ```
    /// # use ash::vk;
    /// # use vma_ash::{Defragmenter, ResourceId};
    /// # unsafe fn frame(defragmenter: &mut Defragmenter, visible: &[ResourceId],
    /// #     commands: vk::CommandBuffer) -> vma_ash::Result {
    /// defragmenter.mark_used(visible.iter().copied());
    /// for moved in unsafe { defragmenter.defragment(commands) }? {
    ///     match moved.new {
    ///         Some(handle) => println!("point the descriptors of {:?} to {handle:?}", moved.id),
    ///         None => println!("load {:?} again when it is next needed", moved.id),
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    #[inline]
    pub fn mark_used(&self, ids: impl IntoIterator<Item = ResourceId>) {
        let resources = ids.into_iter().filter_map(|id| self.get(id));
        self.owned().inner.note_uses(resources.map(|resource| resource.allocation().inner));
    }

    /// Sets the priority of an evictable resource, from 0 to 1. It starts at 0.5.
    ///
    /// Idle resources are evicted before those in use, and among either the lowest priority first.
    /// With [`DeviceFeatures::PAGEABLE_MEMORY`] the priority also reaches the driver.
    pub fn set_priority(&self, id: ResourceId, priority: f32) -> Result {
        let (owned, allocation) = (self.owned(), self.allocation_of(id)?);
        owned.share().run("set_priority", |_, _| owned.inner.set_priority(allocation, priority))
    }

    /// Replaces all settings of residency, at any time.
    ///
    /// ```
    /// # use vma_ash::{Defragmenter, ResidencySettings};
    /// # fn example(defragmenter: &Defragmenter) -> vma_ash::Result {
    /// let cautious = ResidencySettings { threshold: Some(0.75), ..Default::default() };
    /// defragmenter.set_residency_settings(&cautious)?;
    /// # Ok(()) }
    /// ```
    pub fn set_residency_settings(&self, settings: &ResidencySettings) -> Result {
        let owned = self.owned();
        let features = owned.timeline.allocator().features;
        let settings = inner::ResidencySettings {
            threshold: settings.threshold.unwrap_or(0.0),
            max_time: settings.max_time_per_call.unwrap_or_default(),
            is_pageable: features.contains(DeviceFeatures::PAGEABLE_MEMORY),
        };
        // SAFETY: whoever created the allocator has promised that its features are enabled.
        let configure = |_: &_, _| unsafe { owned.inner.configure_residency(&settings) };
        owned.share().run("set_residency_settings", configure)
    }

    /// Where its evictable resources are. This is cheap enough for every frame.
    pub fn residency_statistics(&self) -> ResidencyStatistics {
        let all = self.owned().inner.residency_statistics();
        let total = |Total { count, bytes }| ResourceTotal { count, bytes };
        ResidencyStatistics {
            in_video_memory: total(all.in_video_memory),
            in_system_memory: total(all.in_system_memory),
            waiting: total(all.waiting),
            evicted: total(all.evicted),
            promoted: total(all.promoted),
            dropped: total(all.dropped),
        }
    }
}
