//! The ring: mapped buffers that are filled front to back, and reused once nothing needs them.
//!
//! It is made of chunks, not one buffer, so that it costs only what is used, and so that a claim
//! which is held for long blocks its own chunk and no more.

use core::cell::Cell;
use core::ptr::NonNull;

use ash::vk::{self, BufferUsageFlags as Usage};

use super::job::Flow;
use crate::external::keep_private;
use crate::shortage::shrinking;
use crate::timeline::Step;
use vma_core::allocator::{
    Allocation, AllocationFlags, Allocator, Demand, INTERNAL, LastUse, Options,
};
use vma_core::device::{Direction, MemoryUsage};
use vma_host::sync::{AcqRel, Acquire, AtomicU32, AtomicU64, Relaxed};
use vma_host::{Box, Event, LentText, Linked, Links, List, Lock, Ptr, Result};
use vma_placement::Alignment;

/// With eight, the host can be several chunks ahead of the GPU, and several threads each fill one.
const CHUNKS_PER_RING: u64 = 8;
/// Larger staging chunks would only delay the GPU's start.
const MAX_STAGING_CHUNK: u64 = 8 << 20;
/// Most readbacks are a few query results, and one that the user keeps holds its whole chunk.
const MAX_READBACK_CHUNK: u64 = 1 << 20;
/// Threads that fill neighbouring claims share no cache line.
const STAGING_ALIGNMENT: u64 = 64;
/// The most that Vulkan lets a device demand of a storage buffer's offset.
const READBACK_ALIGNMENT: u64 = 256;

pub struct Chunk {
    pub buffer: vk::Buffer,
    pub flow: Flow,
    allocation: Allocation,
    first: NonNull<u8>,
    size: u64,
    /// These two belong to the ring's lock.
    used: Cell<u64>,
    last_use: LastUse,
    /// Claims that have not been released. It leaves zero only under the ring's lock.
    holds: AtomicU32,
    /// Those of them that only a call of the user's releases, so that waiting for the GPU is no use.
    user_holds: AtomicU32,
    /// The latest step in which the GPU uses it.
    step: AtomicU64,
    /// That of its ring.
    progress: Ptr<Event>,
    links: Links<Self>,
}

// SAFETY: `used` and `last_use` are touched only under the ring's lock. `first` is followed only for
// a claim, and claims do not overlap.
unsafe impl Sync for Chunk {}

impl Linked for Chunk {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Chunk {
    fn is_idle(&self, completed: Step) -> bool {
        self.holds.load(Acquire) == 0 && self.step.load(Acquire) <= completed
    }

    fn waits_for_user(&self) -> bool {
        self.user_holds.load(Relaxed) != 0
    }
}

/// Bytes of a chunk. The chunk stays until each claim, and each share of one, has been released.
#[derive(Clone, Copy)]
pub struct Claim {
    pub chunk: Ptr<Chunk>,
    pub offset: u64,
    pub size: u64,
}

impl Claim {
    #[inline]
    fn new(chunk: Ptr<Chunk>, offset: u64, size: u64) -> Self {
        chunk.used.set(offset + size);
        chunk.last_use.renew();
        Self { chunk, offset, size }.share()
    }

    #[inline]
    pub fn share(self) -> Self {
        self.chunk.holds.fetch_add(1, Relaxed);
        self
    }

    /// Gives it up, from the completion of `step` on. Returns whether it was its chunk's last.
    pub fn release(self, step: Step) -> bool {
        self.chunk.step.fetch_max(step, AcqRel);
        // Another thread may destroy the chunk as soon as it is idle.
        let progress = self.chunk.progress;
        let was_last = self.chunk.holds.fetch_sub(1, AcqRel) == 1;
        progress.announce();
        was_last
    }

    pub fn set_waits_for_user(self, waits: bool) {
        match waits {
            true => self.chunk.user_holds.fetch_add(1, Relaxed),
            false => self.chunk.user_holds.fetch_sub(1, Relaxed),
        };
        self.chunk.progress.announce();
    }

    pub fn data(self) -> *mut u8 {
        self.chunk.first.as_ptr().wrapping_add(self.offset as usize)
    }

    /// Makes what one side has written visible to the other, if the memory is not coherent.
    #[inline]
    pub fn update_caches(self, allocator: &Allocator) -> Result {
        let direction = match self.chunk.flow {
            Flow::Upload => Direction::Flush,
            Flow::Readback => Direction::Invalidate,
        };
        // SAFETY: a chunk is never unmapped, and stays for as long as some of it is claimed.
        unsafe {
            allocator.update_caches(
                INTERNAL,
                direction,
                (self.chunk.allocation, self.offset, self.size),
            )
        }
    }
}

#[derive(Default)]
struct Ring {
    /// The last is the one being filled.
    chunks: List<Chunk>,
    /// Bytes of these chunks, and of those that are being made.
    held: u64,
}

pub struct Chunks {
    ring: Lock<Ring>,
    /// Something has happened that a thread without room may be waiting for: a job is ready to be
    /// submitted, a claim has been released or left to the user, or a chunk has come or gone.
    pub progress: Event,
    allocator: Ptr<Allocator>,
    flow: Flow,
    /// One bit for each memory type to try before host memory. Staging prefers the GPU's own, if
    /// it is mappable: an H100 starts each copy from there in 1.9 µs instead of 3.3, and its host
    /// writes there no slower.
    preferred_types: u32,
    /// What is held beyond this is overflow, and goes as soon as it is idle.
    pub capacity: u64,
    /// Only a claim that cannot be split, and overflow, get larger chunks.
    pub chunk_size: u64,
    /// Of every claim.
    pub alignment: u64,
    /// Of a claim for texels, and so of each chunk in its memory. Vulkan speaks only of offsets in
    /// the buffer, but AMDVLK adds the buffer's own and asserts that the sum is aligned.
    pub texel_alignment: u64,
}

/// For a ring of `bytes`.
fn chunk_size(flow: Flow, bytes: u64) -> u64 {
    let most = if flow == Flow::Upload { MAX_STAGING_CHUNK } else { MAX_READBACK_CHUNK };
    most.min(bytes / CHUNKS_PER_RING)
}

impl Chunks {
    pub fn new(allocator: Ptr<Allocator>, flow: Flow, capacity: u64, preferred_types: u32) -> Self {
        let chunk_size = chunk_size(flow, capacity);
        let alignment = if flow == Flow::Upload { STAGING_ALIGNMENT } else { READBACK_ALIGNMENT };
        let optimal = allocator.device.properties.limits.optimal_buffer_copy_offset_alignment;
        let texel_alignment = Alignment::at_least(alignment.max(optimal)).get();
        Self {
            ring: Lock::default(),
            progress: Event::default(),
            allocator,
            flow,
            preferred_types,
            capacity,
            chunk_size,
            alignment,
            texel_alignment,
        }
    }

    pub fn held(&self) -> u64 {
        self.ring.lock().held
    }

    /// Claims from the chunk that is being filled.
    #[inline]
    pub fn claim_next(&self, size: u64, alignment: u64) -> Option<Claim> {
        let ring = self.ring.lock();
        let chunk = ring.chunks.last()?;
        let offset = chunk.used.get().next_multiple_of(alignment);
        (size <= chunk.size.checked_sub(offset)?).then(|| Claim::new(chunk, offset, size))
    }

    /// Starts over in the smallest idle chunk that is large enough.
    pub fn claim_idle(&self, size: u64, completed: Step) -> Option<Claim> {
        let mut ring = self.ring.lock();
        let suits = |chunk: &Ptr<Chunk>| chunk.size >= size && chunk.is_idle(completed);
        let chunk = ring.chunks.iter().filter(suits).min_by_key(|chunk| chunk.size)?;
        ring.chunks.remove(chunk);
        ring.chunks.push(chunk);
        Some(Claim::new(chunk, 0, size))
    }

    /// Adds a chunk, in place of idle ones if need be, unless more than `limit` would be held.
    /// While memory is short, the chunk may be as small as the claim.
    pub fn claim_new(&self, size: u64, completed: Step, limit: u64) -> Result<Option<Claim>> {
        // The chunks are searched one by one, so a small ring must not overflow into thousands.
        let doublings = (self.held() / self.capacity).max(1).ilog2();
        let chunk_size = size.max(chunk_size(self.flow, self.capacity << doublings));
        self.shrink_to(self.capacity.saturating_sub(chunk_size), completed);
        let reserved = self.ring.with(|ring| {
            let held = ring.held.checked_add(chunk_size).filter(|&held| held <= limit);
            held.inspect(|&held| ring.held = held)
        });
        if reserved.is_none() {
            return Ok(None);
        }
        let chunk = shrinking(chunk_size, size, |size| self.create(size));
        let mut ring = self.ring.lock();
        ring.held -= chunk_size - chunk.map_or(0, |chunk| chunk.size);
        self.progress.announce();
        let chunk = chunk?;
        ring.chunks.push(chunk);
        Ok(Some(Claim::new(chunk, 0, size)))
    }

    /// Whether a chunk for `size` bytes will become idle without the user's help.
    pub fn will_recycle(&self, size: u64) -> bool {
        self.ring.lock().chunks.iter().any(|chunk| chunk.size >= size && !chunk.waits_for_user())
    }

    /// Whether one would fit once all others that can become idle are gone. Those that are being
    /// made cannot while the budget callback runs: it may be our caller, or be waiting for it.
    pub fn will_have_room(&self, size: u64) -> bool {
        let is_stalled = self.allocator.is_asking_watcher();
        let ring = self.ring.lock();
        let bytes = |waits| -> u64 {
            ring.chunks.iter().filter(|it| it.waits_for_user() == waits).map(|it| it.size).sum()
        };
        let staying = if is_stalled { ring.held - bytes(false) } else { bytes(true) };
        size.max(self.chunk_size) <= self.capacity.saturating_sub(staying)
    }

    /// Gives back the overflow that is idle.
    pub fn trim(&self, completed: Step) {
        self.shrink_to(self.capacity, completed);
    }

    /// Frees the idle chunks that the allocator wants back.
    pub fn give_back(&self, demand: &Demand, completed: Step) {
        self.free_chosen(|ring| {
            let mut idle = ring.chunks.iter().filter(|chunk| chunk.is_idle(completed));
            idle.find_map(|it| Some((it, demand.take(it.allocation, Some(&it.last_use))?)))
        });
    }

    fn shrink_to(&self, bytes: u64, completed: Step) {
        self.free_chosen(|ring| {
            let idle = ring.chunks.iter().filter(|chunk| chunk.is_idle(completed));
            let largest = (ring.held > bytes).then(|| idle.max_by_key(|chunk| chunk.size))??;
            Some((largest, ()))
        });
    }

    /// Frees idle chunks for as long as `choose` names one. What it gives with a chunk is dropped
    /// when that is gone.
    fn free_chosen<T>(&self, choose: impl Fn(&Ring) -> Option<(Ptr<Chunk>, T)>) {
        let take = |ring: &mut Ring| {
            choose(ring).inspect(|&(chunk, _)| {
                ring.chunks.remove(chunk);
                ring.held -= chunk.size;
            })
        };
        while let Some((chunk, _until_freed)) = self.ring.with(take) {
            self.progress.announce();
            // SAFETY: it is idle, and out of the list through which claims are made.
            unsafe { self.destroy_chunk(chunk) };
        }
    }

    /// # Safety
    /// The GPU must be done with every chunk, and no claim may be used again.
    pub unsafe fn destroy(&self) {
        while let Some(chunk) = self.ring.with(|ring| ring.chunks.take()) {
            // SAFETY: the caller promises that no chunk is in use, and this one has left the ring.
            unsafe { self.destroy_chunk(chunk) };
        }
    }

    fn create(&self, size: u64) -> Result<Ptr<Chunk>> {
        self.allocator.device.check_buffer_size(size)?;
        let (usage, access, name) = match self.flow {
            Flow::Upload => {
                (Usage::TRANSFER_SRC, AllocationFlags::SEQUENTIAL_WRITE, c"vmax staging")
            }
            Flow::Readback => (
                Usage::TRANSFER_DST | Usage::STORAGE_BUFFER,
                AllocationFlags::RANDOM_ACCESS,
                c"vmax readback",
            ),
        };
        let flags = access | AllocationFlags::MAPPED | AllocationFlags::NAMED;
        // SAFETY: the name is a literal.
        let name = unsafe { LentText::new(name.as_ptr()) };
        let options = Options {
            flags,
            usage: MemoryUsage::PREFER_HOST,
            name,
            min_alignment: self.texel_alignment,
            pinned: true,
            ..Options::default()
        };
        let options = keep_private(&self.allocator, options);
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        let place = self.allocator.host.empty_box()?;
        let create_in = |memory_type_bits| {
            // SAFETY: the create info is valid.
            unsafe {
                self.allocator.create(INTERNAL, &info, Options { memory_type_bits, ..options })
            }
        };
        let (buffer, allocation) = match self.preferred_types {
            0 => create_in(0),
            types => create_in(types).or_else(|_| create_in(0)),
        }?;
        let first = allocation.mapped_data(&*allocation.memory()?);
        let chunk = Chunk {
            buffer,
            flow: self.flow,
            allocation,
            first: NonNull::new(first).expect("memory for host access is mapped when asked to be"),
            size,
            used: Cell::new(0),
            last_use: LastUse::default(),
            holds: AtomicU32::new(0),
            user_holds: AtomicU32::new(0),
            step: AtomicU64::new(0),
            // SAFETY: the ring does not move once it has chunks, and outlives them.
            progress: unsafe { Ptr::from_raw(NonNull::from(&self.progress)) },
            links: Links::default(),
        };
        Ok(Ptr::leak(Box::write(place, chunk)))
    }

    /// # Safety
    /// Neither the GPU nor anybody else may use it again.
    unsafe fn destroy_chunk(&self, chunk: Ptr<Chunk>) {
        // SAFETY: the caller gives up the chunk. It cannot fail, since the allocation is live.
        unsafe {
            let _ = self.allocator.destroy_resource(INTERNAL, chunk.buffer, Some(chunk.allocation));
            chunk.reclaim(self.allocator.host);
        }
    }
}
