//! Residency: when the world is larger than video memory, a defragmenter keeps there what is in use.

use core::ffi::c_void;
use core::time::Duration;

use super::defragmenter::VmaxDefragmenter;
use super::structure::VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS;
use crate::ffi::boundary::{Handle, enter, enter_void, input, object, output, put, tagged};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_services::defragmenter::ResidencySettings;
use vma_services::managed::Total;

/// How a defragmenter treats the resources that were added with `VMAX_MOVABLE_EVICTABLE_BIT` or
/// `VMAX_MOVABLE_DROPPABLE_BIT`. Zero is the default of each member but `sType`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxResidencySettings {
    /// Must be `VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The share of video memory's budget, from 0 to 1, that its usage is kept below; 0 means 0.9.
    /// The rest is room for what you create while evictions are under way.
    pub threshold: f32,
    /// The host time that one `vmaxDefragment` aims at for evictions and promotions, on top of its time
    /// for defragmentation. 0 means 4,000 while a resource in use is in system memory, and 1,000
    /// otherwise. The bytes that a call copies are limited by the defragmenter's `maxBytesPerCall`.
    pub maxMicrosecondsPerCall: u32,
    /// Set it only if the device was created with this feature of `VK_EXT_pageable_device_local_memory`.
    /// Priorities that you set from then on also reach the driver, in the next `vmaxDefragment`.
    /// Dedicated memory gets its resource's priority. A shared block gets the highest of its
    /// resources, and at least 0.5.
    pub pageableDeviceLocalMemory: VkBool32,
}

/// A number of resources, and the memory that they take.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxResourceTotal {
    /// How many resources there are.
    pub count: u64,
    /// The sizes of their allocations, added up.
    pub bytes: VkDeviceSize,
}

impl From<Total> for VmaxResourceTotal {
    fn from(Total { count, bytes }: Total) -> Self {
        Self { count, bytes }
    }
}

/// Where a defragmenter's evictable resources are, and what it has done with them so far.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxResidencyStatistics {
    /// What is in video memory now: the heap of the first device-local memory type.
    pub inVideoMemory: VmaxResourceTotal,
    /// What is in any other heap now.
    pub inSystemMemory: VmaxResourceTotal,
    /// The part of `inSystemMemory` that is in use, and so waits to be promoted. If it stays above
    /// zero, what you use does not fit into the budget.
    pub waiting: VmaxResourceTotal,
    /// All moves to system memory since the defragmenter was created.
    pub evicted: VmaxResourceTotal,
    /// All moves to video memory since then.
    pub promoted: VmaxResourceTotal,
    /// All droppable resources that were destroyed to make room since then.
    pub dropped: VmaxResourceTotal,
}

/// Says that the open step uses these evictable resources, so that they stay in video memory or return
/// to it. One that goes unused for 8 steps or more becomes idle, and is among the first to be evicted.
///
/// Any thread may call this, as often as it likes. Call it before the step's `vmaxDefragment` where you
/// can, so that a resource is promoted before it is read.
///
/// `pAllocations` points to `allocationCount` allocations, and may be null if that is 0. The array is
/// not kept. Entries that are null or not evictable are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxUseMovables(
    defragmenter: VmaxDefragmenter,
    allocationCount: u32,
    pAllocations: *const VmaAllocation,
) {
    enter_void("vmaxUseMovables", defragmenter, |defragmenter, _| {
        let allocations = input!(pAllocations, allocationCount)?;
        defragmenter.note_uses(allocations.iter().filter_map(|allocation| allocation.object()));
        Ok(())
    });
}

/// Sets the priority of an evictable resource, from any thread. `priority` is from 0 to 1, and is
/// rounded to sixteenths when resources are compared. It is 0.5 until you set it.
///
/// Idle resources are evicted before those in use, and of either kind the lowest priority goes first.
/// A resource in use makes way only for one in use that has a higher priority.
///
/// Returns `VK_ERROR_INITIALIZATION_FAILED` if `priority` is out of range, or if `allocation` is null
/// or was not added as evictable. After any error the priority is as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxSetMovablePriority(
    defragmenter: VmaxDefragmenter,
    allocation: VmaAllocation,
    priority: f32,
) -> VkResult {
    enter("vmaxSetMovablePriority", defragmenter, |defragmenter, _| {
        defragmenter.set_priority(object!(allocation)?, priority)
    })
}

/// Replaces all settings of residency, at any time and from any thread. Without this call they have
/// their defaults. `pSettings` may not be null, and is copied.
///
/// Returns `VK_ERROR_INITIALIZATION_FAILED` if `threshold` is out of range, and
/// `VK_ERROR_FEATURE_NOT_PRESENT` if `pageableDeviceLocalMemory` is set but the device lacks
/// `vkSetDeviceMemoryPriorityEXT`. The settings are then as they were.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxSetResidencySettings(
    defragmenter: VmaxDefragmenter,
    pSettings: *const VmaxResidencySettings,
) -> VkResult {
    enter("vmaxSetResidencySettings", defragmenter, |defragmenter, _| {
        let settings = tagged!(pSettings, VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS)?;
        defragmenter.configure_residency(&ResidencySettings {
            threshold: settings.threshold,
            max_time: Duration::from_micros(settings.maxMicrosecondsPerCall.into()),
            is_pageable: settings.pageableDeviceLocalMemory != 0,
        })
    })
}

/// Writes to `*pStatistics`, which may not be null, where the evictable resources are and what has
/// moved. It only adds up some counters, so any thread may call it in every frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetResidencyStatistics(
    defragmenter: VmaxDefragmenter,
    pStatistics: *mut VmaxResidencyStatistics,
) {
    put(pStatistics, VmaxResidencyStatistics::default());
    enter_void("vmaxGetResidencyStatistics", defragmenter, |defragmenter, _| {
        let statistics = defragmenter.residency_statistics();
        output!(pStatistics)?.set(VmaxResidencyStatistics {
            inVideoMemory: statistics.in_video_memory.into(),
            inSystemMemory: statistics.in_system_memory.into(),
            waiting: statistics.waiting.into(),
            evicted: statistics.evicted.into(),
            promoted: statistics.promoted.into(),
            dropped: statistics.dropped.into(),
        });
        Ok(())
    });
}
