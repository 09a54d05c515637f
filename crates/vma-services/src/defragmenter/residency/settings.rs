//! What any thread may tell residency, and ask of it.

use core::time::Duration;

use ash::vk;

use crate::defragmenter::{Defragmenter, or_default};
use crate::functions::functions;
use crate::managed::{Location, Total};
use vma_core::allocator::Allocation;
use vma_host::{Host, Result, Vec, misuse};

/// The budget callback's default too. It leaves a tenth for what is created while evictions run.
const DEFAULT_THRESHOLD: f32 = 0.9;
/// The default time for a call, enough for some dozens of moves.
const USUAL_TIME: Duration = Duration::from_millis(1);
/// The same while something in use is in system memory. A frame that reads system memory loses more than this.
const URGENT_TIME: Duration = Duration::from_millis(4);

functions! {
    pub(super) struct Pageable {
        set_priority: PFN_vkSetDeviceMemoryPriorityEXT,
    }
}

/// Zero is the default of each.
#[derive(Clone, Copy, Default)]
pub struct ResidencySettings {
    /// The share of the budget that usage is kept below.
    pub threshold: f32,
    pub max_time: Duration,
    /// The device has the feature `pageableDeviceLocalMemory`.
    pub is_pageable: bool,
}

#[derive(Clone, Copy, Default, Debug, PartialEq, Eq)]
pub struct ResidencyStatistics {
    pub in_video_memory: Total,
    pub in_system_memory: Total,
    /// What is in system memory although it is in use.
    pub waiting: Total,
    pub evicted: Total,
    pub promoted: Total,
    pub dropped: Total,
}

/// [`ResidencySettings`] that have been checked.
#[derive(Clone, Copy)]
pub(super) struct CheckedSettings {
    pub threshold: f32,
    /// Zero for the default.
    max_time: Duration,
    pub pageable: Option<Pageable>,
}

impl CheckedSettings {
    pub fn max_time(&self, is_urgent: bool) -> Duration {
        or_default(self.max_time, if is_urgent { URGENT_TIME } else { USUAL_TIME })
    }
}

pub(in crate::defragmenter) struct Shared {
    pub(super) settings: CheckedSettings,
    /// Only the totals of moves are kept here. The registry knows what is where.
    pub(super) statistics: ResidencyStatistics,
    /// The resources whose priority the driver has yet to hear.
    pub(super) reprioritized: Vec<Allocation>,
}

impl Shared {
    pub fn new(host: Host) -> Self {
        let settings = CheckedSettings {
            threshold: DEFAULT_THRESHOLD,
            max_time: Duration::ZERO,
            pageable: None,
        };
        Self { settings, statistics: ResidencyStatistics::default(), reprioritized: Vec::new(host) }
    }
}

impl Defragmenter {
    /// # Safety
    /// With `is_pageable`, the feature must be enabled.
    pub unsafe fn configure_residency(&self, settings: &ResidencySettings) -> Result {
        if !(0.0..=1.0).contains(&settings.threshold) {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "threshold is not between 0 and 1"));
        }
        let pageable = settings.is_pageable.then(|| Pageable::load(&self.allocator.device));
        let checked = CheckedSettings {
            threshold: or_default(settings.threshold, DEFAULT_THRESHOLD),
            max_time: settings.max_time,
            pageable: pageable.transpose()?,
        };
        self.residency.lock().settings = checked;
        Ok(())
    }

    /// Notes that the open step uses these resources.
    #[inline]
    pub fn note_uses(&self, allocations: impl Iterator<Item = Allocation>) {
        let timeline = self.info.timeline;
        timeline.registry().note_uses(allocations, || timeline.open_step());
    }

    pub fn set_priority(&self, allocation: Allocation, priority: f32) -> Result {
        if !(0.0..=1.0).contains(&priority) {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "priority is not between 0 and 1"));
        }
        let mut shared = self.residency.lock();
        while shared.settings.pageable.is_some() && shared.reprioritized.room() == 0 {
            let capacity = 2 * shared.reprioritized.len() + 16;
            drop(shared);
            self.residency.grow(|it| &mut it.reprioritized, capacity, self.allocator.host)?;
            shared = self.residency.lock();
        }
        let is_change = self.info.timeline.registry().set_priority(allocation, priority)?;
        if is_change && shared.settings.pageable.is_some() {
            shared.reprioritized.append_within_room(&[allocation]);
        }
        Ok(())
    }

    pub fn residency_statistics(&self) -> ResidencyStatistics {
        let totals = self.info.timeline.registry().totals(self.address()).unwrap_or_default();
        ResidencyStatistics {
            in_video_memory: totals.at(Location::VideoMemory),
            in_system_memory: totals.at(Location::SystemMemory),
            waiting: totals.waiting(),
            ..self.residency.lock().statistics
        }
    }

    /// Tells the driver the priority of the memory that a resource lies in, unless that has gone.
    pub(super) fn publish_priority(&self, pageable: Pageable, allocation: Allocation) -> Result {
        let registry = self.info.timeline.registry();
        if allocation.is_movable()
            && let Some(held) = registry.begin_rebuild(allocation, self.address())?
        {
            let memory: vk::DeviceMemory = allocation.memory()?.handle;
            let priority = held.priority_of_memory()?;
            // SAFETY: the user has enabled the feature, and the rebuild keeps the memory alive.
            unsafe { (pageable.set_priority)(self.allocator.device.handle, memory, priority) };
        }
        Ok(())
    }
}
