//! Uploads and readback.
//!
//! ```text
//!  data ──┬─ direct write, host image copy ──────────────────────────────────────► resource
//!         └─ claim of a chunk ─► pending job ─► group ─► commands ─► step completes ─┘
//!                 ▲                                                        │
//!                 └───────────────── the chunk is idle again ──────────────┘
//! ```
//!
//! A call copies its data at once and leaves a [`job`]. Commands are recorded only when the pending
//! jobs are [dispatched](dispatch), which lets the [`schedule`] share barriers and copy commands
//! among them. A readback is the same job in the other direction.
//!
//! Locks are taken in this order: `dispatching`, the registry's, then any one other. Data is
//! copied, memory allocated and the GPU awaited under none. `dispatching` is held while commands are
//! recorded and submitted, and so across the user's `pfnSubmit`.

mod checks;
mod chunks;
mod create;
mod create_image;
mod direct;
mod dispatch;
mod family;
mod groups;
mod host_copy;
mod host_data;
mod job;
mod lent;
mod mips;
mod naming;
mod open;
mod part;
mod pending;
mod pieces;
mod pixels;
mod queue;
mod record;
mod region;
mod room;
mod schedule;
mod stream;
mod tickets;
mod upload;

use core::ffi::c_void;

use bitflags::bitflags;

pub use super::managed::Ticket;
pub use dispatch::Submitted;
pub use host_data::RunTasks;
pub use job::Flow;
pub use open::OpenTransfer;
pub use pending::Progress;
pub use pixels::Pixels;
pub use queue::Queue;
pub use region::{BufferRegion, ImageRegion, RegionFlags};

use super::functions::functions;
use super::limits::ImageLimits;
use super::managed::{Context, ContextEntry, QueueOrder};
use super::timeline::Timeline;
use chunks::Chunks;
use family::Family;
use groups::{Groups, JobGroup};
use host_copy::HostCopy;
use host_data::UserData;
use open::OpenTransfers;
use pending::Pending;
use vma_core::allocator::{Allocator, Call, Registration};
use vma_host::sync::AtomicU64;
use vma_host::{Box, Lock, Ptr, Result, misuse};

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
        #[optional]
        get_queue: PFN_vkGetDeviceQueue,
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
    /// The limit of one recording. Read only without a queue.
    pub max_recorded: Option<u64>,
    pub run_tasks: Option<(RunTasks, *mut c_void)>,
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
    queue_order: QueueOrder,
    /// Our place in the registry.
    entry: ContextEntry,
    max_recorded: Option<u64>,
    run_tasks: Option<(RunTasks, UserData)>,
    family: Family,
    /// The other family that uploads are handed over to, if there is one.
    receiver: Option<Family>,
    /// One bit for each memory type that a new resource tries first, to be written directly.
    direct_types: u32,
    host_copy: Option<HostCopy>,
    staging: Chunks,
    readback: Chunks,
    pending: Lock<Pending>,
    /// Held by the thread that stages lent data. Nobody waits for it.
    staging_lent_data: Lock<()>,
    /// It is locked before `pending`.
    reserve: Lock<lent::Reserve>,
    /// Held while commands are recorded and submitted, which keeps groups in order. It guards the
    /// jobs of every group, and holds the one whose submission failed.
    dispatching: Lock<Option<Ptr<JobGroup>>>,
    groups: Lock<Groups>,
    open_transfers: Lock<OpenTransfers>,
    pub counters: Counters,
    registration: Registration,
}

impl Transfers {
    /// # Safety
    /// A timeline must be the allocator's, and a queue one of its device and of `family`. With
    /// [`TransferFlags::HOST_IMAGE_COPY`], that feature must be enabled. On any thread, `run_tasks`
    /// must run each task once and return after all.
    pub unsafe fn new(allocator: Ptr<Allocator>, info: TransfersInfo) -> Result<Ptr<Self>> {
        let TransfersInfo { flags, route, .. } = info;
        let capacity =
            if info.staging_size == 0 { DEFAULT_STAGING_SIZE } else { info.staging_size };
        if let size @ ..MIN_STAGING_SIZE = capacity.min(info.max_recorded.unwrap_or(u64::MAX)) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "stagingSize or maxBytesPerRecording is {size}; each must be at least {least}, or \
                 0 for the default",
                size,
                least = MIN_STAGING_SIZE
            ));
        }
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
        let (place, pending) = (allocator.host.empty_box()?, Pending::new(allocator.host)?);
        let (queue, timeline) = match route {
            Route::Queue(queue) => (Some(queue), Timeline::new(allocator)?),
            Route::Recorded(timeline) => (None, timeline),
        };
        let queue_order = match &queue {
            _ if flags.contains(TransferFlags::HAND_OVER) => QueueOrder::OtherQueue,
            Some(queue) if family.is_first_main_queue(device, &functions, queue.handle) => {
                QueueOrder::SameQueue
            }
            None if family.is_main => QueueOrder::Recorded,
            _ => QueueOrder::OtherQueue,
        };
        let transfers = Self {
            queue_order,
            entry: ContextEntry::default(),
            max_recorded: info.max_recorded.filter(|_| queue.is_none()),
            run_tasks: info.run_tasks.map(|(run, user_data)| (run, UserData(user_data))),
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
            pending: Lock::new(pending),
            staging_lent_data: Lock::default(),
            reserve: Lock::default(),
            dispatching: Lock::default(),
            groups: Lock::default(),
            open_transfers: Lock::default(),
            counters: Counters::default(),
            registration: Registration::default(),
        };
        let this = Ptr::leak(Box::write(place, transfers));
        timeline
            .registry()
            .add_context(this.part(|it| &it.entry), this.part(|it| it as &dyn Context));
        // SAFETY: its lists are locked whenever the allocator asks it for memory, and this is its
        // only registration.
        unsafe { allocator.register(this) };
        Ok(this)
    }

    /// Waits for our own submissions, reports what the user left behind, and releases everything.
    ///
    /// # Safety
    /// The GPU must be done with what was recorded for the user. Neither the context nor its
    /// open transfers may be used again, or meanwhile.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) {
        let allocator = this.allocator;
        // SAFETY: it was registered when it was made.
        unsafe { allocator.unregister(this) };
        let is_alive = this.drain();
        this.timeline.registry().remove_context(this.part(|it| &it.entry));
        let mut forgotten = 0;
        this.revise_undispatched(|job| forgotten += u64::from(job.is_upload()));
        if forgotten != 0 && is_alive {
            allocator.report_leak(
                call,
                format_args!(
                    "{forgotten} copies of the transfer context's uploads were never submitted or \
                     recorded, so their data is lost"
                ),
            );
        }
        // SAFETY: the GPU is done with all of it, and the caller gives it up.
        unsafe {
            while let Some(open) = this.open_transfers.with(|all| all.0.first()) {
                allocator.report_leak(call, format_args!("{}", open.describe_leak()));
                OpenTransfer::destroy(open);
            }
            let unsent = this.dispatching.with(Option::take);
            let listed = core::iter::from_fn(|| this.groups.with(Groups::take_any));
            unsent.into_iter().chain(listed).for_each(|group| this.destroy_group(group));
            this.staging.destroy();
            this.readback.destroy();
            if this.queue.is_some() {
                Timeline::destroy(this.timeline);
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
