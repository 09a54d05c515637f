//! Keeps memory objects within the device's limits and the user's.
//!
//! An object is counted before the driver is asked for it, so that threads cannot overshoot
//! together. The counts change under one lock, and are read without it.

#![forbid(unsafe_code)]

use super::Device;
use vma_host::sync::{AtomicU32, Relaxed};
use vma_host::{Lock, Result, failure};

pub(super) struct ObjectCount {
    /// How many memory objects there may be.
    count_limit: u32,
    /// How many there are, or are about to be.
    count: AtomicU32,
    /// How many requests a limit has turned away. The lock also covers `count` and the heaps' counts.
    refusals: Lock<u32>,
}

impl ObjectCount {
    pub fn new(count_limit: u32) -> Self {
        Self { count_limit, count: AtomicU32::new(0), refusals: Lock::new(0) }
    }
}

/// A memory object that has been counted, and that the driver may yet refuse.
#[derive(Clone, Copy)]
pub(super) struct Reservation {
    memory_type: u32,
    size: u64,
    earlier_refusals: u32,
}

impl Device {
    /// Whether so many memory objects exist that the rest should be kept for shared blocks.
    pub fn is_crowded(&self) -> bool {
        self.objects.count.load(Relaxed) > self.objects.count_limit / 4 * 3
    }

    /// The size beyond which no memory object of a type is asked for.
    pub fn largest_request(&self, memory_type: u32) -> u64 {
        if self.enforce_heap_size { self.heap_of(memory_type).size } else { u64::MAX }
    }

    /// The most that we ask for of our own accord. Drivers may grant more than their
    /// `maxMemoryAllocationSize`, as NVIDIA's does, so a single larger request is left to them.
    pub fn largest_block(&self, memory_type: u32) -> u64 {
        self.largest_request(memory_type).min(self.largest_allocation)
    }

    pub(super) fn reserve(&self, memory_type: u32, size: u64, ceiling: u64) -> Result<Reservation> {
        let (heap, count) = (self.heap_of(memory_type), &self.objects.count);
        let mut refusals = self.objects.refusals.lock();
        self.admit(&mut refusals, memory_type, size, ceiling)?;
        heap.set_held(heap.blocks() + 1, heap.block_bytes() + size);
        count.store(count.load(Relaxed) + 1, Relaxed);
        Ok(Reservation { memory_type, size, earlier_refusals: *refusals })
    }

    /// Undoes a reservation that the driver has refused. It may have been in another request's way.
    pub(super) fn cancel(&self, Reservation { memory_type, size, earlier_refusals }: Reservation) {
        self.unreserve(memory_type, size);
        if *self.objects.refusals.lock() != earlier_refusals {
            self.heap_of(memory_type).traffic.prompt_retries();
        }
    }

    pub(super) fn unreserve(&self, memory_type: u32, size: u64) {
        let (heap, count) = (self.heap_of(memory_type), &self.objects.count);
        let _refusals = self.objects.refusals.lock();
        heap.set_held(heap.blocks() - 1, heap.block_bytes() - size);
        count.store(count.load(Relaxed) - 1, Relaxed);
    }

    #[inline]
    fn admit(&self, refusals: &mut u32, memory_type: u32, size: u64, ceiling: u64) -> Result {
        let heap = self.memory_types.heap(memory_type);
        if size > self.largest_request(memory_type) {
            return Err(failure!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "{size} bytes exceed the size of heap {heap}, which is {heap_size} bytes",
                size,
                heap,
                heap_size = self.heap_of(memory_type).size,
            ));
        }
        let count = self.objects.count.load(Relaxed);
        let verdict = match self.heap_of(memory_type).admit(heap, size, ceiling) {
            Ok(()) if count == self.objects.count_limit => Err(failure!(
                ERROR_TOO_MANY_OBJECTS,
                "there are {count} memory objects, which is all that maxMemoryAllocationCount allows",
                count
            )),
            verdict => verdict,
        };
        *refusals = refusals.wrapping_add(verdict.is_err().into());
        verdict
    }
}
