//! Sparse buffers and images, whose tiles get and lose memory while they are in use.
//!
//! A *tile* is a piece of a resource, and a *page* the memory behind one. A [`Pager`] owns the pages
//! of its resources, and changes them in batches.
//!
//! | File | Job |
//! |---|---|
//! | `support`, `resource` | What the device allows; creating and destroying. |
//! | `layout` | Regions to tile numbers and back. |
//! | `tiles`, `pages` | Which tile has which page; where pages come from and go. |
//! | `batch`, `notes` | Releases, commits, shares and evicts: all or nothing. |
//! | `binds`, `queue` | Merges the changes, and submits them in order. |
//! | `growing` | A growing buffer's memory, which needs no pager. |

mod batch;
mod binds;
mod growing;
mod layout;
mod notes;
mod pages;
mod queue;
mod resource;
mod support;
mod tiles;

use core::mem::MaybeUninit;

use ash::vk;
use bitflags::bitflags;

pub use batch::Batch;
pub(crate) use growing::GrowingMemory;
pub use pages::Bytes;
pub use queue::{Semaphores, Synchronization};
pub use resource::{SparseResource, TileCounts};

use super::Private;
use super::call_lock::lock_for_call;
use super::external::keep_private;
use super::timeline::{Step, Timeline};
use binds::Binds;
use notes::Notes;
use pages::Pages;
use queue::BindQueue;
use support::Support;
use tiles::Tiles;
use vma_core::allocator::{Allocator, Call, Demand, Holder, Options, Registration};
use vma_host::sync::{AtomicU64, Relaxed};
use vma_host::{Guard, List, Lock, Ptr, Result};

bitflags! {
    /// The bits are those of `VmaxSparseRegionFlags`.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct RegionFlags: u32 {
        const IN_TILES = 1 << 0;
        const MIP_TAIL = 1 << 1;
        const PINNED = 1 << 2;
    }
}

/// A `VmaxSparseRegion`, not yet checked. It has the same layout, so lists need no converting.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Region {
    pub resource: Option<Ptr<SparseResource>>,
    pub flags: RegionFlags,
    pub subresource: vk::ImageSubresource,
    pub offset: vk::Offset3D,
    pub extent: vk::Extent3D,
    pub buffer_offset: u64,
    pub buffer_size: u64,
}

/// A `VmaxSparseShare`, likewise.
#[repr(C)]
pub struct Share {
    pub source: Region,
    pub destination: Region,
}

pub struct PagerInfo<'a> {
    pub timeline: Ptr<Timeline>,
    pub queue: vk::Queue,
    /// Zero means none.
    pub limit: u64,
    pub memory: Option<Options>,
    pub enabled_features: Option<&'a vk::PhysicalDeviceFeatures>,
}

/// What a batch did. The lists last until the next one.
pub struct BatchResult {
    pub committed: *const [Region],
    pub evicted: *const [Region],
    pub binds: usize,
}

/// For one thread at a time, like its queue.
pub struct Pager {
    pub allocator: Ptr<Allocator>,
    /// As the user gave it. It is outside the lock so that a budget callback can always change it.
    limit: AtomicU64,
    /// Nobody waits for this lock. It turns away a second thread, and a callback that comes back in.
    in_call: Lock<()>,
    /// The holder of `in_call` keeps this for its whole call. Besides that one, only the allocator
    /// takes it, for moments and without waiting.
    state: Lock<State>,
    registration: Registration,
}

impl Holder for Pager {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    /// A pager that is busy is left alone. Its batches give back what they can by themselves.
    fn give_back(&self, demand: &Demand) {
        while let Some(mut state) = self.state.try_lock() {
            let completed = state.timeline.completed();
            state.reclaim(completed);
            let mut empty = state.pages.empty_slabs();
            let wanted = empty.find_map(|slab| Some((slab, demand.take(slab.allocation, None)?)));
            let Some((slab, _returning)) = wanted else { return };
            let slab = state.pages.detach(slab);
            drop(state);
            slab.free(&self.allocator);
        }
    }
}

struct State {
    /// `None` only while the pager is being made.
    pager: Option<Ptr<Pager>>,
    timeline: Ptr<Timeline>,
    support: Support,
    /// Resources whose required tiles the next batch commits.
    new_resources: List<SparseResource, Private>,
    resources: List<SparseResource, Private>,
    /// Those that the user has destroyed and the device may still use, in order of step.
    destroyed: List<SparseResource, Private>,
    tiles: Tiles,
    pages: Pages,
    notes: Notes,
    binds: Binds,
    queue: BindQueue,
}

// SAFETY: its lists lead to resources, tiles, slabs and pages of this pager alone, whose cells only
// the holder of the state touches. What the user's pointer to a resource shows never changes.
unsafe impl Send for State {}

impl Pager {
    /// # Safety
    /// The queue must be one of the timeline's device that can bind sparse memory, and the options
    /// [valid](crate#safety). The device must have been created with the enabled features, or without
    /// them with every sparse feature that it supports.
    pub unsafe fn new(info: &PagerInfo) -> Result<Ptr<Self>> {
        let allocator = info.timeline.allocator();
        let near_device =
            Options { preferred: vk::MemoryPropertyFlags::DEVICE_LOCAL, ..Options::default() };
        let options = keep_private(&allocator, info.memory.unwrap_or(near_device)).into();
        let state = State {
            pager: None,
            timeline: info.timeline,
            support: Support::new(&allocator.device, info.enabled_features)?,
            new_resources: List::default(),
            resources: List::default(),
            destroyed: List::default(),
            tiles: Tiles::new(allocator.host),
            pages: Pages::new(allocator, options),
            notes: Notes::new(allocator.host),
            binds: Binds::new(allocator.host),
            // SAFETY: the caller vouches for the queue, and `destroy` demands that its batches are
            // done.
            queue: unsafe { BindQueue::new(allocator, info.queue) }?,
        };
        let (limit, state) = (AtomicU64::new(info.limit), Lock::new(state));
        let (in_call, registration) = Default::default();
        let pager =
            Ptr::new(Self { allocator, limit, in_call, state, registration }, allocator.host)?;
        pager.state.lock().pager = Some(pager);
        // SAFETY: its lists are locked whenever the allocator asks it for memory, and this is its
        // only registration.
        unsafe { allocator.register(pager) };
        Ok(pager)
    }

    /// Reports the resources that the user left behind, and releases everything.
    ///
    /// # Safety
    /// The device must be done with the batches and resources. Unless this fails, neither they nor
    /// the pager may be used again.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) -> Result {
        let allocator = this.allocator;
        let (mut state, in_call) = this.enter()?;
        // SAFETY: it was registered when it was made.
        unsafe { allocator.unregister(this) };
        while let Some(resource) = state.new_resources.first().or(state.resources.first()) {
            allocator.report_leak(call, format_args!("a sparse resource was never destroyed"));
            state.destroy_later(resource)?;
        }
        state.reclaim(Step::MAX);
        state.pages.trim();
        // SAFETY: the resources are gone, and the caller gives up the rest.
        unsafe {
            state.tiles.release();
            drop((state, in_call));
            this.reclaim(allocator.host);
        }
        Ok(())
    }

    fn enter(&self) -> Result<(Guard<'_, State>, Guard<'_, ()>)> {
        let in_call = lock_for_call(&self.in_call)?;
        Ok((self.state.lock(), in_call))
    }

    /// # Safety
    /// `info` must be valid, apart from its features and sparse flags.
    pub unsafe fn create_buffer(
        this: Ptr<Self>,
        info: &vk::BufferCreateInfo<'static>,
    ) -> Result<(vk::Buffer, Ptr<SparseResource>)> {
        // SAFETY: the caller promises that `info` is valid, and the rest is checked.
        unsafe { this.enter()?.0.create_buffer(this, info) }
    }

    /// # Safety
    /// `info` must be valid, apart from its features and sparse flags.
    pub unsafe fn create_image(
        this: Ptr<Self>,
        info: &vk::ImageCreateInfo<'static>,
    ) -> Result<(vk::Image, Ptr<SparseResource>)> {
        // SAFETY: the caller promises that `info` is valid, and the rest is checked.
        unsafe { this.enter()?.0.create_image(this, info) }
    }

    /// Destroys one of the pager's resources once the open step is complete.
    ///
    /// # Safety
    /// It must be one of this pager's. The host may not use it again, nor the GPU after that step.
    pub unsafe fn destroy_resource(&self, resource: Ptr<SparseResource>) -> Result {
        self.enter()?.0.destroy_later(resource)
    }

    /// # Safety
    /// The GPU must be done with what the batch releases by the time its waits are over, and may use
    /// an unpinned tile only in a step that has committed it. The open step may complete only after
    /// the batch has. Whatever an earlier batch waits for must have been submitted.
    pub unsafe fn bind(&self, call: Call, batch: &Batch) -> Result<BatchResult> {
        let (mut state, _in_call) = self.enter()?;
        state.pages.limit = match self.limit.load(Relaxed) {
            0 => u64::MAX,
            limit => limit,
        };
        let timeline = state.timeline;
        timeline.unless_lost(|| state.bind(call, batch))?;
        let binds = &state.binds;
        Ok(BatchResult {
            committed: &raw const *binds.committed,
            evicted: &raw const *binds.evicted,
            binds: binds.count(),
        })
    }

    pub fn residency<'m>(
        &self,
        region: &Region,
        map: Option<impl FnOnce(usize) -> &'m mut [MaybeUninit<u8>]>,
    ) -> Result<TileCounts> {
        self.enter()?.0.residency(region, map)
    }

    /// Gives the allocator back what completed steps have let go.
    pub fn trim(&self) -> Result {
        let (mut state, _in_call) = self.enter()?;
        let completed = state.timeline.completed();
        state.reclaim(completed);
        state.pages.trim();
        Ok(())
    }

    /// Takes effect with the next batch.
    pub fn set_limit(&self, limit: u64) {
        self.limit.store(limit, Relaxed);
    }

    pub fn bytes(&self) -> Result<Bytes> {
        Ok(self.enter()?.0.pages.bytes)
    }
}
