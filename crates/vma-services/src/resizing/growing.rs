//! A buffer that grows and shrinks: in place if it can be sparse, and otherwise by moving.

use core::ffi::c_void;
use core::ptr::NonNull;

use ash::vk;

use super::Request;
use crate::call_lock::lock_for_call;
use crate::defragmenter::Defragmenter;
use crate::external::keep_private_unless_declared;
use crate::managed::Consent;
use crate::options::for_bound_resource;
use crate::resource::Blueprint;
use crate::shortage::is_shortage;
use crate::size::Size;
use crate::sparse::GrowingMemory;
use crate::timeline::{Garbage, Signal, Timeline};
use vma_core::allocator::{Allocation, Allocator, Call, Options};
use vma_core::device::Resource;
use vma_host::{Box, Lock, Ptr, Result, misuse};

pub struct GrowingBufferInfo<'a> {
    pub timeline: Ptr<Timeline>,
    /// Without it, the buffer moves.
    pub sparse_queue: Option<vk::Queue>,
    pub enabled_features: Option<&'a vk::PhysicalDeviceFeatures>,
    /// Without it, the buffer must be sparse.
    pub defragmenter: Option<Ptr<Defragmenter>>,
    pub consent: Consent,
    /// With the size that it has at first.
    pub buffer: vk::BufferCreateInfo<'static>,
    pub max_size: u64,
    pub memory: Option<Options>,
}

/// What a resize has set off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    /// There is nothing to wait for.
    Done,
    /// A bind has been submitted, which gives the caller's signal.
    Binding,
    /// The defragmenter will move the buffer.
    Moving,
}

#[derive(Clone, Copy)]
pub struct Status {
    pub buffer: vk::Buffer,
    /// `None` if it is sparse.
    pub allocation: Option<Allocation>,
    /// The size that was last asked for, or less until a move has made room for that.
    pub size: u64,
    /// The bytes that have memory.
    pub capacity: u64,
}

/// A `VmaxGrowingBuffer`. One thread uses it at a time.
pub struct GrowingBuffer {
    pub allocator: Ptr<Allocator>,
    timeline: Ptr<Timeline>,
    max_size: u64,
    /// Never waited for.
    state: Lock<State>,
}

struct State {
    size: u64,
    backing: Backing,
}

#[expect(clippy::large_enum_variant, reason = "each is boxed with its buffer")]
enum Backing {
    Sparse(GrowingMemory),
    Movable(Movable),
}

#[derive(Clone, Copy)]
struct Movable {
    defragmenter: Ptr<Defragmenter>,
    allocation: Allocation,
}

impl GrowingBuffer {
    /// # Safety
    /// The buffer's create info must be valid, and with [`Consent::LASTING_CHAIN`] its chain for as
    /// long as the buffer lives. The queue must be one of the device that can bind sparse memory,
    /// and no other thread may use it meanwhile. It, the timeline, the defragmenter and any pool
    /// must belong to one allocator and outlive the buffer. The options must be
    /// [valid](crate#safety), and the features as for [`Pager::new`](crate::sparse::Pager::new).
    pub unsafe fn new(call: Call, info: &GrowingBufferInfo) -> Result<Ptr<Self>> {
        let &GrowingBufferInfo { timeline, max_size, defragmenter, mut buffer, .. } = info;
        let (allocator, size) = (timeline.allocator(), buffer.size);
        check_size(size, max_size)?;
        if defragmenter.is_some_and(|it| it.timeline() != timeline) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the defragmenter was created with another timeline than the buffer"
            ));
        }
        // Whichever way this device takes, a program must be right for both.
        let options = for_bound_resource(info.memory, vk::Buffer::is_sparse(&buffer))?;
        if info.consent.is_evictable() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a growing buffer cannot be evictable or droppable"
            ));
        }
        if defragmenter.is_some() {
            info.consent.check_chain(!buffer.p_next.is_null())?;
        }
        buffer.usage |= vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        buffer.size = size.max(1);

        timeline.check_alive()?;
        let place = allocator.host.empty_box()?;
        // SAFETY: the caller vouches for the create info, the queue and the pool.
        let backing =
            match (unsafe { GrowingMemory::new(call, info, &buffer, options) }, defragmenter) {
                (Err(error), Some(it)) if error.code == vk::Result::ERROR_FEATURE_NOT_PRESENT => {
                    // SAFETY: as above.
                    Backing::Movable(unsafe {
                        Movable::new(call, it, &buffer, options, info.consent)
                    }?)
                }
                (sparse, _) => Backing::Sparse(sparse?),
            };
        let state = Lock::new(State { size, backing });
        Ok(Ptr::leak(Box::write(place, Self { allocator, timeline, max_size, state })))
    }

    /// Destroys it when the open step has completed.
    ///
    /// # Safety
    /// Unless this fails, the host may not use it again, nor the GPU after that step.
    pub unsafe fn destroy_later(this: Ptr<Self>) -> Result {
        unsafe extern "system" fn reclaim(address: *mut c_void) {
            // SAFETY: the timeline calls this once, with the address below, after the last bind.
            unsafe {
                let this = Ptr::<GrowingBuffer>::from_raw(NonNull::new_unchecked(address).cast());
                this.reclaim(this.allocator.host);
            }
        }
        let (timeline, state) = (this.timeline, lock_for_call(&this.state)?);
        // SAFETY: the caller gives it all up.
        unsafe {
            match &state.backing {
                Backing::Sparse(sparse) => {
                    let last = timeline.reserve_garbage(1)?;
                    timeline.defer_all(sparse.address(), sparse.garbage())?;
                    drop(state);
                    timeline.retire(last, Garbage::Callback(reclaim, this.as_raw().cast()));
                }
                Backing::Movable(movable) => {
                    timeline.defer_managed(movable.allocation)?;
                    drop(state);
                    reclaim(this.as_raw().cast());
                }
            }
        }
        Ok(())
    }

    /// Without a `signal`, this waits for any bind that it makes. After an error nothing has changed.
    ///
    /// # Safety
    /// No other thread may use the sparse queue meanwhile. `signal` must be fit for a bind on it, and
    /// if it is used, the open step may complete only after it. The GPU may use the bytes beyond
    /// `size` only until that step has completed.
    pub unsafe fn resize(&self, call: Call, size: u64, signal: Option<Signal>) -> Result<Growth> {
        check_size(size, self.max_size)?;
        self.allocator.device.check_buffer_size(size)?;
        let mut state = lock_for_call(&self.state)?;
        let growth = self.timeline.unless_lost(|| match &mut state.backing {
            // SAFETY: the caller vouches for the queue and the signal, and gives up the bytes
            // beyond the size.
            Backing::Sparse(sparse) => match unsafe { sparse.resize(call, size, signal) }? {
                true if signal.is_some() => Ok(Growth::Binding),
                _ => Ok(Growth::Done),
            },
            Backing::Movable(movable) => movable.resize(call, size.max(1), self.max_size),
        })?;
        state.size = size;
        Ok(growth)
    }

    pub fn status(&self) -> Result<Status> {
        let State { size, backing } = &*lock_for_call(&self.state)?;
        let (buffer, allocation, capacity) = match backing {
            Backing::Sparse(sparse) => (sparse.handle(), None, sparse.capacity()),
            Backing::Movable(movable) => {
                let (buffer, capacity, _) = movable.find()?;
                (buffer, Some(movable.allocation), capacity)
            }
        };
        Ok(Status { buffer, allocation, size: capacity.min(*size), capacity })
    }
}

impl Movable {
    /// # Safety
    /// That of [`GrowingBuffer::new`].
    unsafe fn new(
        call: Call,
        defragmenter: Ptr<Defragmenter>,
        info: &vk::BufferCreateInfo<'static>,
        options: Options,
        consent: Consent,
    ) -> Result<Self> {
        let allocator = defragmenter.allocator;
        let consent = consent | Consent::MAPPED | Consent::DEVICE_ADDRESS | Consent::EXPORTED;
        allocator.device.check_buffer_size(info.size)?;
        // SAFETY: the caller vouches for the create info and the pool. After a failure, nobody has
        // seen the buffer.
        unsafe {
            let options = keep_private_unless_declared::<vk::Buffer>(&allocator, info, options)?;
            let (buffer, allocation) = allocator.create::<vk::Buffer>(call, info, options)?;
            defragmenter
                .add(allocation, buffer.into(), Blueprint::Buffer(*info), consent)
                .inspect_err(|_| Garbage::Buffer(buffer, Some(allocation)).destroy(&allocator))?;
            Ok(Self { defragmenter, allocation })
        }
    }

    /// The present handle and capacity, and the capacity that a move is to give it.
    fn find(self) -> Result<(vk::Buffer, u64, Option<u64>)> {
        let bytes = |size| match size {
            Size::Bytes(bytes) => bytes,
            Size::Texels(..) => unreachable!("it was added as a buffer"),
        };
        let found = self.defragmenter.size_of(self.allocation)?;
        Ok((found.handles.buffer, bytes(found.size), found.next.map(bytes)))
    }

    /// The capacity grows by at least half and shrinks only when half is unused, so that all copies
    /// together cost a small multiple of the growth, however small its steps are.
    fn resize(self, call: Call, size: u64, max_size: u64) -> Result<Growth> {
        let (_, capacity, next) = self.find()?;
        let suits = |capacity: u64| size <= capacity && size > capacity / 2;
        let (best, least) = match next {
            _ if suits(capacity) => (capacity, capacity),
            Some(next) if suits(next) => (next, next),
            _ if size > capacity => ((capacity + capacity / 2).clamp(size, max_size), size),
            // To shrink is no reason to fail for lack of memory.
            _ => (size, capacity),
        };
        let request = |bytes| {
            self.defragmenter.resize(call, self.allocation, Request::Bytes(bytes))?;
            Ok(if bytes == capacity { Growth::Done } else { Growth::Moving })
        };
        match request(best) {
            Err(error) if best != least && is_shortage(&error) => request(least),
            result => result,
        }
    }
}

fn check_size(size: u64, max_size: u64) -> Result {
    if size <= max_size && max_size != 0 {
        return Ok(());
    }
    Err(misuse!(
        ERROR_INITIALIZATION_FAILED,
        "the size is {size} and maxSize is {max_size}, but the size must be within a maxSize that \
         is not 0",
        size,
        max_size
    ))
}
