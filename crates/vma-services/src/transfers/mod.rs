//! Uploads and readback.
//!
//! ```text
//!  data ──┬─ direct write, host image copy ──────────────────────────────────────► resource
//!         └─ claim of a chunk ─► pending job ─► batch ─► commands ─► step completes ─┘
//!                 ▲                                                        │
//!                 └───────────────── the chunk is idle again ──────────────┘
//! ```
//!
//! A call copies its data at once and leaves a [`job`]. Commands are recorded only when the pending
//! jobs are [dispatched](dispatch), which lets the [`schedule`] share barriers and copy commands
//! among them. A readback is the same job in the other direction.
//!
//! Locks are taken in this order: the turn to dispatch, then any one other. Data is copied, memory
//! allocated and the GPU awaited under none. The turn is held while commands are recorded and
//! submitted, and so across the user's `pfnSubmit`.

mod batch;
mod chunks;
mod create;
mod create_image;
mod direct;
mod dispatch;
mod draft;
mod family;
mod host_copy;
mod job;
mod mips;
mod part;
mod pending;
mod pixels;
mod plan;
mod queue;
mod record;
mod region;
mod room;
mod schedule;
mod stream;
mod ticket;
mod upload;

use bitflags::bitflags;

pub use job::Flow;
pub use pixels::Pixels;
pub use queue::Queue;
pub use region::{BufferRegion, ImageRegion, RegionFlags};
pub use ticket::Ticket;

use super::functions::functions;
use super::limits::ImageLimits;
use super::timeline::Timeline;
use batch::{Batch, Batches};
use chunks::Chunks;
use family::Family;
use host_copy::HostCopy;
use job::Job;
use vma_core::allocator::{Allocator, Call, Registration};
use vma_host::sync::AtomicU64;
use vma_host::{Box, List, Lock, Ptr, Result, Vec, misuse};

/// Holds a 4096 × 4096 texture of four bytes a texel.
const DEFAULT_STAGING_SIZE: u64 = 64 << 20;
const MIN_STAGING_SIZE: u64 = 4 << 10;

functions! {
    struct Functions {
        queue_families: PFN_vkGetPhysicalDeviceQueueFamilyProperties,
        format_properties: PFN_vkGetPhysicalDeviceFormatProperties,
        subresource_layout: PFN_vkGetImageSubresourceLayout,
        barrier: PFN_vkCmdPipelineBarrier,
        copy_buffer: PFN_vkCmdCopyBuffer,
        copy_to_image: PFN_vkCmdCopyBufferToImage,
        copy_from_image: PFN_vkCmdCopyImageToBuffer,
        blit: PFN_vkCmdBlitImage,
    }
}

bitflags! {
    /// The bits are those of `VmaxTransferContextCreateFlags`.
    #[derive(Clone, Copy)]
    pub struct TransferFlags: u32 {
        const HOST_IMAGE_COPY = 1 << 0;
        const HAND_OVER = 1 << 1;
        const ALWAYS_STAGE = 1 << 2;
        const NO_OVERFLOW = 1 << 3;
    }
}

/// How commands reach the GPU.
pub enum Route {
    /// We submit them, and each submission is a step.
    Queue(Queue),
    /// The user has them recorded and submits them, in the steps of this timeline.
    Recorded(Ptr<Timeline>),
}

pub struct TransfersInfo {
    pub flags: TransferFlags,
    pub route: Route,
    pub family: u32,
    /// Read only with [`TransferFlags::HAND_OVER`].
    pub receiving_family: u32,
    /// Zero is the default.
    pub staging_size: u64,
}

/// Bytes that have taken each way.
#[derive(Default)]
pub struct Counters {
    pub direct: AtomicU64,
    pub host_copied: AtomicU64,
    pub staged: AtomicU64,
    pub read: AtomicU64,
}

/// A `VmaxTransferContext`. Any thread may use it.
pub struct Transfers {
    allocator: Ptr<Allocator>,
    functions: Functions,
    image_limits: ImageLimits,
    flags: TransferFlags,
    queue: Option<Queue>,
    /// Our own if we have a queue, and otherwise the user's.
    timeline: Ptr<Timeline>,
    family: Family,
    /// The other family that uploads are handed over to, if there is one.
    receiver: Option<Family>,
    /// One bit for each memory type that a new resource tries first, to be written directly.
    direct_types: u32,
    host_copy: Option<HostCopy>,
    staging: Chunks,
    readback: Chunks,
    /// In the order of the calls that made them.
    pending: Lock<Vec<Job>>,
    /// Held while commands are recorded and submitted, which keeps batches in order. It guards the
    /// jobs of every batch, and holds the one whose submission failed.
    turn: Lock<Option<Ptr<Batch>>>,
    batches: Lock<Batches>,
    tickets: Lock<List<Ticket>>,
    pub counters: Counters,
    registration: Registration,
}

impl Transfers {
    pub fn new(allocator: Ptr<Allocator>, info: TransfersInfo) -> Result<Ptr<Self>> {
        let TransfersInfo { flags, route, .. } = info;
        let capacity = match info.staging_size {
            0 => DEFAULT_STAGING_SIZE,
            size if size >= MIN_STAGING_SIZE => size,
            size => {
                return Err(misuse!(
                    ERROR_INITIALIZATION_FAILED,
                    "stagingSize is {size}, and must be 0 or at least {least}",
                    size,
                    least = MIN_STAGING_SIZE
                ));
            }
        };
        let device = &allocator.device;
        let functions = Functions::load(device)?;
        let image_limits = ImageLimits::load(device)?;
        let family = |index| Family::query(device, &functions, index);
        let hands_over =
            flags.contains(TransferFlags::HAND_OVER) && info.receiving_family != info.family;
        let stages = flags.contains(TransferFlags::ALWAYS_STAGE);
        let copies_on_host = flags.contains(TransferFlags::HOST_IMAGE_COPY) && !stages;
        let receiver = hands_over.then(|| family(info.receiving_family)).transpose()?;
        let family = family(info.family)?;
        let host_copy = copies_on_host.then(|| HostCopy::new(device)).transpose()?;
        let direct_types = if stages { 0 } else { direct::mappable_main_memory(device) };
        let place = allocator.host.empty_box()?;
        let (queue, timeline) = match route {
            Route::Queue(queue) => (Some(queue), Timeline::new(allocator)?),
            Route::Recorded(timeline) => (None, timeline),
        };
        let transfers = Self {
            allocator,
            functions,
            image_limits,
            flags,
            queue,
            timeline,
            family,
            receiver,
            direct_types,
            host_copy,
            staging: Chunks::new(allocator, Flow::Upload, capacity, direct_types),
            readback: Chunks::new(allocator, Flow::Readback, capacity, 0),
            pending: Lock::new(Vec::new(allocator.host)),
            turn: Lock::default(),
            batches: Lock::default(),
            tickets: Lock::default(),
            counters: Counters::default(),
            registration: Registration::default(),
        };
        let transfers = Ptr::leak(Box::write(place, transfers));
        // SAFETY: its lists are locked whenever the allocator asks it for memory, and this is its
        // only registration.
        unsafe { allocator.register(transfers) };
        Ok(transfers)
    }

    /// Waits for our own submissions, reports what the user left behind, and releases everything.
    ///
    /// # Safety
    /// The GPU must be done with what was recorded for the user. Neither the context nor its
    /// tickets may be used again, or meanwhile.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) {
        let allocator = this.allocator;
        // SAFETY: it was registered when it was made.
        unsafe { allocator.unregister(this) };
        let is_alive = this.drain(call);
        let mut forgotten = 0;
        this.revise_undispatched(|job| forgotten += u64::from(job.is_upload()));
        if forgotten != 0 && is_alive {
            allocator.report_leak(
                call,
                format_args!("{forgotten} of its copies were never submitted or recorded"),
            );
        }
        // SAFETY: the GPU is done with all of it, and the caller gives it up.
        unsafe {
            while let Some(ticket) = this.tickets.with(|tickets| tickets.first()) {
                allocator.report_leak(call, format_args!("{} was never ended", ticket.describe()));
                Ticket::destroy(ticket, call);
            }
            let unsent = this.turn.with(Option::take);
            let listed = core::iter::from_fn(|| this.batches.with(Batches::take_any));
            unsent.into_iter().chain(listed).for_each(|batch| this.destroy_batch(batch));
            this.staging.destroy(call);
            this.readback.destroy(call);
            if this.queue.is_some() {
                Timeline::destroy(this.timeline, call);
            }
            this.reclaim(allocator.host);
        }
    }

    pub fn allocator(&self) -> Ptr<Allocator> {
        self.allocator
    }

    /// Bytes of staging memory, and of readback memory.
    pub fn held(&self) -> (u64, u64) {
        (self.staging.held(), self.readback.held())
    }
}
