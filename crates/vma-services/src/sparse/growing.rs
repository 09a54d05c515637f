//! A sparse buffer that has memory from its start up to an end that moves.
//!
//! ```text
//! │ 2 │ 2 │  4  │    8    │        16 MiB       │ · · · no memory · · · │
//!                               size ┘   capacity ┘             reserved ┘
//! ```
//!
//! It needs no record of tiles, only a stack of slabs, each of which is bound as a whole.

use ash::vk;

use super::pages::{first_memory_type, slab_size};
use super::queue::BindQueue;
use super::support::Support;
use crate::external::keep_private;
use crate::options::KeptOptions;
use crate::resizing::GrowingBufferInfo;
use crate::shortage::shrinking;
use crate::timeline::{Garbage, Signal, Step, Timeline};
use vma_core::allocator::{Allocation, AllocationFlags, Call, INTERNAL, Options};
use vma_core::device::{MemoryUsage, Needs, Resource};
use vma_host::{Ptr, Result, Vec, failure};

/// On an H100, memory that is bound in pieces of 64 KiB takes a hundred times as long to bind as in
/// pieces of this size, and is copied at half the speed.
const PAGE: u64 = 2 << 20;
/// A large step takes slabs of this size, which is then about the most that a buffer keeps beyond
/// its size after it has shrunk.
const USUAL_SLAB: u64 = 64 << 20;

pub struct GrowingMemory {
    timeline: Ptr<Timeline>,
    buffer: vk::Buffer,
    /// The size that the buffer was created with.
    reserved: u64,
    /// Their alignment is the size of a page.
    needs: Needs,
    options: KeptOptions,
    /// In order and without gaps. There is always one.
    slabs: Vec<Slab>,
    surplus: Option<Surplus>,
    /// Those of the call in hand.
    binds: Vec<vk::SparseMemoryBind>,
    queue: BindQueue,
}

#[derive(Clone, Copy)]
struct Slab {
    allocation: Allocation,
    start: u64,
    end: u64,
}

/// Once `step` has completed, nothing uses the bytes from `start` on.
#[derive(Clone, Copy)]
struct Surplus {
    start: u64,
    step: Step,
}

impl GrowingMemory {
    /// Creates `buffer` with memory for its size. Fails with `ERROR_FEATURE_NOT_PRESENT` if it cannot
    /// be sparse.
    ///
    /// # Safety
    /// That of [`GrowingBuffer::new`](crate::resizing::GrowingBuffer::new).
    pub unsafe fn new(
        call: Call,
        info: &GrowingBufferInfo,
        buffer: &vk::BufferCreateInfo<'static>,
        options: Options,
    ) -> Result<Self> {
        use vk::BufferCreateFlags as Flags;
        let (timeline, allocator) = (info.timeline, info.timeline.allocator());
        let device = &allocator.device;
        let queue = info.sparse_queue.filter(|_| !is_for_host(&options)).ok_or_else(|| {
            failure!(
                ERROR_FEATURE_NOT_PRESENT,
                "without a defragmenter the buffer must be sparse, which needs a sparseQueue and \
                 memory without host access"
            )
        })?;
        let most = device.largest_buffer / PAGE * PAGE;
        let reserved = info.max_size.min(most).next_multiple_of(PAGE).max(PAGE);
        let sparse = buffer
            .flags(buffer.flags | Flags::SPARSE_BINDING | Flags::SPARSE_RESIDENCY)
            .size(reserved);
        Support::new(device, info.enabled_features)?.check_buffer(&sparse)?;
        let address_space = device.properties.limits.sparse_address_space_size;
        if reserved > address_space || buffer.flags.contains(Flags::PROTECTED) {
            return Err(failure!(
                ERROR_FEATURE_NOT_PRESENT,
                "without a defragmenter the buffer must be sparse, so it cannot be protected, and \
                 its maxSize cannot exceed sparseAddressSpaceSize, {address_space}",
                address_space
            ));
        }

        let options: KeptOptions =
            keep_private(&allocator, Options { pinned: true, ..options }).into();
        // SAFETY: the caller vouches for the queue and the create info. The buffer is this
        // function's until it returns.
        unsafe {
            let queue = BindQueue::new(allocator, queue)?;
            let equip = |handle: vk::Buffer| {
                let needs = handle.needs(device, vk::Buffer::purpose(&sparse));
                let page = needs.requirements.alignment.max(PAGE);
                let mut this = Self {
                    timeline,
                    buffer: handle,
                    reserved: reserved / page * page,
                    needs: Needs::new(needs.requirements.alignment(page), needs.purpose),
                    options,
                    slabs: Vec::new(allocator.host),
                    surplus: None,
                    binds: Vec::new(allocator.host),
                    queue,
                };
                first_memory_type(&allocator, &this.needs, &options)?;
                this.grow(call, buffer.size, None).map(|()| this)
            };
            allocator.create_with(&sparse, equip).map(|(_, this)| this)
        }
    }

    pub fn handle(&self) -> vk::Buffer {
        self.buffer
    }

    pub fn capacity(&self) -> u64 {
        self.slabs.last().map_or(0, |slab| slab.end)
    }

    /// What a timeline knows its garbage by.
    pub fn address(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }

    /// The buffer and its memory. The buffer comes with memory, so its pending uploads are dropped.
    pub fn garbage(&self) -> impl Iterator<Item = Garbage> + Clone {
        self.slabs.iter().map(|slab| match slab.start {
            0 => Garbage::Buffer(self.buffer, Some(slab.allocation)),
            _ => Garbage::Allocation(slab.allocation),
        })
    }

    /// Binds memory up to `size`, or unbinds what has been beyond it for long enough. Returns whether
    /// it has submitted a bind, for which it waits if there is no `signal`.
    ///
    /// # Safety
    /// That of [`GrowingBuffer::resize`](crate::resizing::GrowingBuffer::resize).
    pub unsafe fn resize(&mut self, call: Call, size: u64, signal: Option<Signal>) -> Result<bool> {
        let size = size.max(1);
        let surplus = self.surplus.map(|it| Surplus { start: it.start.max(size), ..it });
        let surplus = surplus.filter(|it| self.slabs_within(it.start) < self.slabs.len());
        let released = surplus.filter(|it| it.step <= self.timeline.completed());
        let grows = size > self.capacity();
        // SAFETY: the caller vouches for the queue and the signal, and gave up the surplus in a
        // step that has completed.
        unsafe {
            if grows {
                self.grow(call, size, signal)?;
            } else if let Some(Surplus { start, .. }) = released {
                self.shrink(self.slabs_within(start), signal)?;
            }
        }
        self.surplus = surplus.filter(|_| released.is_none()).or_else(|| {
            // A transfer that the open step does not cover may still name the bytes beyond the size.
            let is_due = self.slabs_within(size) < self.slabs.len()
                && !self.timeline.registry().has_unordered_transfer(self.buffer.into());
            is_due.then(|| Surplus { start: size, step: self.timeline.open_step() })
        });
        Ok(grows || released.is_some())
    }

    /// How many slabs hold some of the first `size` bytes.
    fn slabs_within(&self, size: u64) -> usize {
        self.slabs.partition_point(|slab| slab.start < size)
    }

    /// # Safety
    /// That of [`Self::resize`].
    unsafe fn grow(&mut self, call: Call, size: u64, signal: Option<Signal>) -> Result {
        let (allocator, kept) = (self.timeline.allocator(), self.slabs.len());
        // SAFETY: the caller vouches for the queue and the signal.
        let result = self.add_slabs(call, size).and_then(|()| unsafe {
            self.bind(kept, signal, |slab| {
                Ok((slab.allocation.memory()?.handle, slab.allocation.offset()))
            })
        });
        while result.is_err() && self.slabs.len() > kept {
            let slab = self.slabs.pop().expect("there are more than before");
            // SAFETY: it was never bound, unless the device is lost and the bind waited for.
            unsafe { allocator.free(INTERNAL, slab.allocation) };
        }
        result
    }

    fn add_slabs(&mut self, call: Call, size: u64) -> Result {
        let (allocator, reserved) = (self.timeline.allocator(), self.reserved);
        if size > reserved {
            return Err(failure!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "no sparse buffer on this device holds {size} bytes; the most is {reserved}",
                size,
                reserved
            ));
        }
        let (mut needs, page) = (self.needs, self.needs.requirements.alignment);
        while self.capacity() < size {
            self.slabs.reserve(1)?;
            let start = self.capacity();
            // No slab is larger than all before it, so a buffer that has shrunk keeps at most twice
            // its size.
            let wanted = (size - start).min(start).min(USUAL_SLAB).max(slab_size(start));
            let most = wanted.min(reserved - start).div_ceil(page).max(1);
            self.slabs.push(shrinking(most, 1, |pages| {
                needs.requirements.size = pages * page;
                // SAFETY: a slab is dedicated to no resource, and our maker vouched for the pool.
                let allocation = unsafe { allocator.allocate(call, &needs, *self.options) }?;
                Ok(Slab { allocation, start, end: start + pages * page })
            })?)?;
        }
        Ok(())
    }

    /// # Safety
    /// That of [`Self::resize`]. Nothing may use the slabs after the first `kept`.
    unsafe fn shrink(&mut self, kept: usize, signal: Option<Signal>) -> Result {
        let timeline = self.timeline;
        let room = timeline.reserve_garbage(self.slabs.len() - kept)?;
        // SAFETY: the caller vouches for the queue and the signal, and promises that the slabs are
        // unused. The open step completes after the bind.
        unsafe {
            self.bind(kept, signal, |_| Ok(Default::default()))?;
            timeline.retire_all(room, self.address(), self.garbage().skip(kept));
        }
        while self.slabs.len() > kept {
            self.slabs.pop();
        }
        Ok(())
    }

    /// Binds the ranges of the slabs from `first` on, each to the memory and offset that `place`
    /// gives.
    ///
    /// # Safety
    /// That of [`Self::resize`].
    unsafe fn bind(
        &mut self,
        first: usize,
        signal: Option<Signal>,
        place: impl Fn(&Slab) -> Result<(vk::DeviceMemory, u64)>,
    ) -> Result {
        self.binds.clear();
        for slab in &self.slabs[first..] {
            let (memory, offset) = place(slab)?;
            let range = vk::SparseMemoryBind::default().resource_offset(slab.start);
            self.binds
                .push(range.size(slab.end - slab.start).memory(memory).memory_offset(offset))?;
        }
        let buffers =
            [vk::SparseBufferMemoryBindInfo::default().buffer(self.buffer).binds(&self.binds)];
        let binds = vk::BindSparseInfo::default().buffer_binds(&buffers);
        // SAFETY: the caller promises that the signal suits the queue, which no other thread uses.
        unsafe { self.queue.submit_with_signal(binds, signal, &self.timeline) }
    }
}

/// Whether the user means to map the memory, which would be in many pieces if it could be at all.
fn is_for_host(options: &Options) -> bool {
    let host_usages = MemoryUsage::CPU_ONLY.0..=MemoryUsage::GPU_TO_CPU.0;
    !options.flags.host_access().is_empty()
        || options.flags.contains(AllocationFlags::MAPPED)
        || options.required.contains(vk::MemoryPropertyFlags::HOST_VISIBLE)
        || host_usages.contains(&options.usage.0)
}
