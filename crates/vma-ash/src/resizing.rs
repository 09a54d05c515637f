//! Resizing buffers and images together with their contents.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;

use ash::vk;
use vma_core::allocator::Call;
use vma_core::device::Resource as _;
use vma_host::{Ptr, misuse};
use vma_services::managed::Consent;
use vma_services::resizing::{self as inner, GrowingBufferInfo, Request, Status};
use vma_services::size::Size;

use crate::defragmenter::Owned;
use crate::owner::Share;
use crate::resources::buffer_info;
use crate::{
    AllocationOptions, Defragmenter, Error, ResourceId, Result, Signal, Timeline, debug_by,
};

/// Describes a [`GrowingBuffer`]. It needs a sparse queue or a defragmenter, and with both it works
/// on every device.
#[derive(Debug, Default)]
pub struct GrowingBufferOptions<'a> {
    /// By default the memory is what is best for the GPU.
    pub memory: Option<AllocationOptions<'a>>,
    /// A queue that can bind sparse memory.
    pub sparse_queue: Option<vk::Queue>,
    /// What the device was created with. By default, what it supports is taken to be enabled.
    pub enabled_features: Option<&'a vk::PhysicalDeviceFeatures>,
    /// One of the same timeline and pool, which moves the buffer if that cannot be sparse.
    pub defragmenter: Option<&'a mut Defragmenter>,
}

/// What [`GrowingBuffer::resize`] has left to be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Growth {
    /// Nothing. The buffer has its new size, and your signal was not used.
    Done,
    /// Memory is being bound or unbound. The open step's work must wait for your signal, and so must
    /// any other use of the new bytes.
    Binding,
    /// [`Defragmenter::defragment`] will move the buffer to a new handle and address, and list that
    /// among its moves. Until then it has its old capacity. Your signal was not used.
    Moving,
}

/// A buffer that grows and shrinks, and keeps its contents.
///
/// Where it can be sparse, its handle and device address never change and nothing is copied.
/// Elsewhere its defragmenter moves it. After it is dropped, the GPU may still use it until the
/// open step has completed.
///
/// ```
/// # use vma_ash::{GrowingBuffer, Growth};
/// # unsafe fn example(table: &mut GrowingBuffer) -> vma_ash::Result {
/// if unsafe { table.resize(64 << 20, None) }? == Growth::Moving {
///     println!("look for {:?} among the moves", table.id());
/// }
/// # Ok(()) }
/// ```
///
/// It can pass from one thread to another, but two cannot share it:
///
/// ```compile_fail,E0277
/// fn share(table: &vma_ash::GrowingBuffer) -> &dyn Sync { table }
/// ```
pub struct GrowingBuffer {
    inner: Ptr<inner::GrowingBuffer>,
    id: ResourceId,
    /// If it moves: its defragmenter, and what that knows it by.
    mover: Option<(Arc<Owned>, usize)>,
    share: Share,
    _timeline: Timeline,
    /// The inner buffer refuses a call that overlaps another, even one that only reads.
    _not_sync: PhantomData<Cell<()>>,
}

debug_by!(GrowingBuffer: handle, size, capacity, is_sparse);

impl Drop for GrowingBuffer {
    fn drop(&mut self) {
        if let Some((defragmenter, key)) = &self.mover {
            defragmenter.growing_buffers().remove(key);
        }
        // SAFETY: it is ours alone.
        self.share.run_in_drop("GrowingBuffer::drop", |_, _| unsafe {
            inner::GrowingBuffer::destroy_later(self.inner)
        });
    }
}

impl GrowingBuffer {
    /// Creates a buffer of the size in `info`, which may be 0, that can grow to `max_size`. The
    /// usages `TRANSFER_SRC` and `TRANSFER_DST` are added. If it is sparse, this binds its first
    /// memory and waits for that.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateBuffer`, and its chain stay valid for as long as the buffer
    /// lives. A sparse queue must be the device's, with the features enabled, and no other thread
    /// may use it meanwhile.
    pub unsafe fn new(
        timeline: &Timeline,
        info: &vk::BufferCreateInfo,
        max_size: u64,
        options: GrowingBufferOptions,
    ) -> Result<Self> {
        let (memory, share) = timeline.allocator().check_lasting(options.memory)?;
        let defragmenter = options.defragmenter.map(|it| it.owned());
        if defragmenter.is_some_and(|it| !it.share().has_same_pool(&share)) {
            let error = misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the buffer's memory is in another pool than the one that the defragmenter covers"
            );
            return Err(Error(error));
        }
        let info = GrowingBufferInfo {
            timeline: timeline.inner(),
            sparse_queue: options.sparse_queue,
            enabled_features: options.enabled_features,
            defragmenter: defragmenter.map(|it| it.inner),
            consent: Consent::LASTING_CHAIN,
            // SAFETY: passed on to the caller.
            buffer: unsafe { vk::Buffer::resolved(buffer_info(info)) },
            max_size,
            memory,
        };
        // SAFETY: passed on to the caller. The buffer keeps the timeline, pool and defragmenter alive.
        let inner = share.run("GrowingBuffer::new", |_, call| unsafe {
            inner::GrowingBuffer::new(call, &info)
        })?;
        let (id, _timeline) = (ResourceId::new(), timeline.clone());
        let mut this = Self { inner, id, mover: None, share, _timeline, _not_sync: PhantomData };
        if let Some((defragmenter, allocation)) = defragmenter.zip(this.status().allocation) {
            let key = allocation.as_raw().addr();
            defragmenter.growing_buffers().insert(key, id);
            this.mover = Some((defragmenter.clone(), key));
        }
        Ok(this)
    }

    /// Gives it a size of up to its largest. It keeps the bytes that both sizes have, and new ones
    /// are undefined. After an error it is as it was.
    ///
    /// A sparse buffer gives back the memory that it has lost in a later call, so call this in every
    /// frame. Without a `signal`, the call waits for any bind that it submits. The signal may also be
    /// a binary semaphore with the value 0.
    ///
    /// # Safety
    /// No other thread may use the sparse queue meanwhile, and `signal` must be fit for a bind on it.
    /// After [`Growth::Binding`], the open step's work must wait for the signal. The GPU may use the
    /// bytes beyond `size` only until that step has completed.
    pub unsafe fn resize(&mut self, size: u64, signal: Option<Signal>) -> Result<Growth> {
        // SAFETY: passed on to the caller.
        let growth = self.share.run("GrowingBuffer::resize", |_, call| unsafe {
            self.inner.resize(call, size, signal.map(Signal::to_inner))
        })?;
        Ok(match growth {
            inner::Growth::Done => Growth::Done,
            inner::Growth::Binding => Growth::Binding,
            inner::Growth::Moving => Growth::Moving,
        })
    }

    fn status(&self) -> Status {
        self.inner.status().expect("no other call is under way, and its defragmenter is alive")
    }

    /// What a [`Moved`](crate::Moved) names it by.
    pub fn id(&self) -> ResourceId {
        self.id
    }

    /// Its present handle. A sparse one was created with about the largest size, so do not name its
    /// ranges with `WHOLE_SIZE`.
    pub fn handle(&self) -> vk::Buffer {
        self.status().buffer
    }

    /// The bytes that you may use: as many as you last asked for, or fewer until it has moved.
    pub fn size(&self) -> u64 {
        self.status().size
    }

    /// The bytes that have memory. Growing up to here costs nothing.
    pub fn capacity(&self) -> u64 {
        self.status().capacity
    }

    /// Whether it grows in place, and so never moves.
    pub fn is_sparse(&self) -> bool {
        self.mover.is_none()
    }
}

/// The size of one of a [`Defragmenter`]'s resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceSize {
    /// A buffer's bytes.
    Buffer(u64),
    /// The extent of an image's level 0, and the number of its mip levels.
    Image(vk::Extent3D, u32),
}

impl Defragmenter {
    /// Asks for another size for one of its buffers, which keeps the bytes that both sizes have.
    ///
    /// This allocates the new memory. The next [`Defragmenter::defragment`] that no transfer of the
    /// buffer is in the way of makes the move, whatever its limits. A later request replaces this
    /// one, so asking for the present size withdraws it. After an error nothing has changed.
    pub fn resize_buffer(&mut self, id: ResourceId, size: u64) -> Result {
        self.resize("resize_buffer", id, Request::Bytes(size))
    }

    /// [`Defragmenter::resize_buffer`] for an image, which drops or gains its largest mip levels so
    /// that level 0 has `extent`.
    ///
    /// That must be the extent of one of its levels, or one that halves down to its present extent.
    /// The levels that stay keep their texels and get new numbers. New ones have undefined texels.
    pub fn resize_image(&mut self, id: ResourceId, extent: vk::Extent3D) -> Result {
        self.resize("resize_image", id, Request::LargestLevel(extent))
    }

    fn resize(&mut self, call: Call, id: ResourceId, request: Request) -> Result {
        let allocation = self.allocation_of(id)?;
        let owned = self.owned();
        owned.share().run(call, |_, call| owned.inner.resize(call, allocation, request))
    }

    /// The size that one of its resources has under its present handle.
    pub fn size(&self, id: ResourceId) -> Option<ResourceSize> {
        Some(match self.owned().size_of(self.get(id)?.allocation().inner)? {
            Size::Bytes(bytes) => ResourceSize::Buffer(bytes),
            Size::Texels(extent, levels) => ResourceSize::Image(extent, levels),
        })
    }
}
