//! Allocation policy: which memory a request gets, and when memory goes back to the driver.
//!
//! ```text
//! Allocator ── Pool ── Arena ── Block ── Allocation
//!              one for each memory type, and the user's own
//!                      a lock, a placement space and whole blocks; more of them as threads collide
//!                               one VkDeviceMemory
//! ```
//!
//! Locks are taken in this order: the list of pools, a pool, its arenas, and last a block's mapping
//! or the device's count of memory objects. Only the holder of a pool's lock takes two arenas, and
//! only a [trade] takes two pools, in the order of their addresses. No
//! lock is held while memory of either kind is allocated or freed, or while the user is called. The
//! exceptions are a clock or a thread id that the user supplies, which must not call the library.
//!
//! # Safety
//!
//! Handles are `Copy`, so the compiler cannot know who has one. The unsafe functions speak of that in
//! these words:
//!
//! - The caller *owns* an allocation if this allocator made it, it has not been freed, and no other
//!   thread uses it during the call.
//! - The caller *gives up* an allocation that it owns by promising that the GPU is done with it, and
//!   that no copy of the handle, and no reference or pointer that came from one, is used again.
//!
//! Where a function reports an allocation that has already been freed, that is a courtesy to C
//! programs, on which Rust code must not rely.

mod allocate;
mod allocation;
mod arena;
mod attempt;
mod block;
mod budget;
mod checks;
mod counters;
mod debug;
mod debug_names;
mod defragment;
mod expiry;
mod free;
mod idle;
mod json;
mod mapping;
mod options;
mod pool;
mod release;
mod residency;
mod resources;
mod settings;
mod statistics;
mod supply;
mod trade;
mod tuning;
mod virtual_block;
mod watcher;

use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::AtomicPtr;

use ash::vk;

pub use allocation::Allocation;
pub use defragment::{
    Algorithm, Defragmentation, DefragmentationInfo, Interrupt, Move, Next, Operation,
};
pub use idle::{Demand, Holder, LastUse, Registration};
pub use options::{AllocationFlags, Options, ToOptions, checked_alignment};
pub use pool::{Pool, PoolHold, PoolInfo, PoolSettings, Retention};
pub use residency::HeapFigures;
pub use settings::{Settings, Switches};
pub use statistics::{Counts, Statistics};
pub use virtual_block::{VirtualAllocation, VirtualBlock};
pub use watcher::{BudgetEvent, Pressure, Watcher};

use crate::device::{Device, DeviceInfo};
use counters::HeapCounters;
use debug::DebugAids;
use debug_names::DebugNames;
use expiry::Expiry;
use idle::Holders;
use json::{Dumps, Failure};
use release::TrimHistory;
use vma_host::sync::AtomicU32;
use vma_host::{AtomicLink, Box, Error, Host, List, Lock, Messages, Ptr, Result, Storage};
use vma_placement::Alignment;
use watcher::Watch;

/// The name of the exported function that is running. Only what warns about the user's arguments, or
/// reports leaks, takes one: errors are returned, and the boundary names the function then.
pub type Call = &'static str;

/// The [`Call`] for the library's own allocations, such as those of a service. Its requests are
/// valid, so all there can be to report is a damaged margin, which shows when the memory is freed.
pub const INTERNAL: Call = "vmaFreeMemory";

// Threads share these. The compiler derives that from their fields, down to a few `unsafe impl`s
// for callbacks, placement's links and the cells of a block.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Allocator>();
    is_shareable::<Pool>();
    is_shareable::<Allocation>();
    is_shareable::<Device>();
};

/// The key to the lists of the types that other crates see, which so cannot relink them.
struct Private;

#[repr(C)]
pub struct Allocator {
    /// By memory type. Each is made when it is first needed.
    default_pools: [AtomicLink<Pool>; vk::MAX_MEMORY_TYPES],
    pub device: Device,
    /// All pools, default ones included.
    pools: Lock<List<Pool, Private>>,
    defragmentations: Lock<List<Defragmentation, Private>>,
    extension: Lock<AtomicPtr<c_void>>,
    expiry: Expiry,
    holders: Holders,
    /// By heap. Their memory is `storage`'s.
    heap_counters: [HeapCounters; vk::MAX_MEMORY_HEAPS],
    storage: Storage,
    /// By heap.
    trim_history: [TrimHistory; vk::MAX_MEMORY_HEAPS],
    /// How many allocations and frees there had been when budgets were last fetched. It wraps.
    activity_at_fetch: AtomicU32,
    watch: Watch,
    granularity: Alignment,
    debug_aids: DebugAids,
    debug_names: DebugNames,
    settings: Settings,
    dumps: Dumps,
    pub messages: Messages,
    pub host: Host,
}

impl Allocator {
    /// # Safety
    /// The handles, functions and callbacks in `info` must be valid and belong together until the
    /// allocator is destroyed, the features must be enabled, and the arrays must have their stated
    /// lengths. The callbacks must accept calls on any thread, and on several at once.
    pub unsafe fn new(
        info: &DeviceInfo,
        settings: Settings,
        messages: Messages,
        host: Host,
    ) -> Result<Ptr<Self>> {
        // SAFETY: the caller vouches for the handles, functions and callbacks in `info`.
        let device = unsafe { Device::new(info) }?;
        let granularity = Alignment::at_least(device.properties.limits.buffer_image_granularity);
        let debug_aids = DebugAids::new(&device.memory_types, &settings);
        let debug_names = DebugNames::new(&device, &settings, &messages, host);
        let place = host.empty_box()?;
        let allocator = Self {
            default_pools: Default::default(),
            device,
            pools: Lock::default(),
            defragmentations: Lock::default(),
            extension: Lock::default(),
            expiry: Expiry::new(),
            holders: Holders::default(),
            heap_counters: Default::default(),
            storage: Storage::new(host),
            trim_history: Default::default(),
            activity_at_fetch: AtomicU32::new(0),
            watch: Watch::default(),
            granularity: granularity.max(settings.min_granularity),
            debug_aids,
            debug_names,
            settings,
            dumps: Dumps::from_environment(host)?,
            messages,
            host,
        };
        Ok(Ptr::leak(Box::write(place, allocator)))
    }

    /// Reports what the user left behind, and releases everything.
    ///
    /// # Safety
    /// Neither the allocator nor anything that it made may be used again, or meanwhile.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) {
        this.dumps.write_final(this.host, || this.json(true));
        while let Some(defragmentation) = this.defragmentations.with(|list| list.first()) {
            this.report_leak(call, format_args!("a defragmentation was never ended"));
            // SAFETY: the caller gives up everything.
            unsafe { this.end_defragmentation(call, defragmentation) };
        }
        while let Some(pool) = this.pools.with(|list| list.first()) {
            if pool.is_custom() {
                let name = pool.describe();
                this.report_leak(call, format_args!("{name} was never destroyed"));
            }
            // SAFETY: the caller gives up every pool and allocation.
            unsafe { this.dismantle_pool(call, pool) };
        }
        // SAFETY: the dumps were made with this host, and no other thread uses the allocator.
        unsafe { this.dumps.free(this.host) };
        // SAFETY: the pools, which pointed to the counters and the allocator, are gone.
        unsafe {
            this.storage.release();
            this.reclaim(this.host);
        }
    }

    /// Where `vma-services` finds what its objects of this allocator share. It means nothing here.
    ///
    /// # Safety
    /// Only that crate may change the pointer, since it follows it.
    pub unsafe fn extension(&self) -> &Lock<AtomicPtr<c_void>> {
        &self.extension
    }

    /// Tells the user why `call` failed, and returns the code to fail with.
    #[cold]
    pub fn report(&self, call: Call, error: &Error) -> vk::Result {
        self.messages.report(call, error);
        if error.code == vk::Result::ERROR_OUT_OF_DEVICE_MEMORY {
            let json = || self.dump(true, Some(Failure { call, error }));
            self.dumps.write_out_of_memory(error.obstacle, self.host, json);
        }
        error.code
    }

    /// The time that spares are dated with, in nanoseconds.
    #[inline]
    fn now(&self) -> u64 {
        self.settings.environment.now()
    }

    /// The `VmaAllocator` that the user knows this by.
    fn handle(&self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }
}
