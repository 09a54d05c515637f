//! Gets blocks from the driver. No lock is held across that call.

use core::ops::RangeInclusive;

use ash::vk;

use super::allocation::{Allocation, AllocationSpec};
use super::block::{Block, Contents, Spare};
use super::pool::PendingBlock;
use super::release::BlocksToFree;
use super::tuning::MemoryKind;
use super::watcher::Ceiling;
use super::{Allocator, Pool};
use crate::device::{DeviceMemory, MemoryInfo};
use vma_host::{Box, Error, Obstacle, Ptr, Result, failure};
use vma_placement::Span;

/// When memory is short, blocks shrink down to this, so that small requests still share them.
const SMALLEST_BLOCK: u64 = 64 << 10;

impl Pool {
    /// The error for a request that found no room in a pool that cannot grow for it.
    #[inline]
    pub(super) fn full(&self, size: u64) -> Error {
        let (largest, heap) = (self.largest_block(), self.heap_index());
        if size <= largest {
            return self.at_block_limit(size);
        }
        failure!(
            ERROR_OUT_OF_DEVICE_MEMORY,
            "{size} bytes exceed the pool's block size of {largest} bytes, in heap {heap}",
            size,
            largest,
            heap
        )
        .due_to(Obstacle::Rule)
    }

    #[inline]
    pub(super) fn at_block_limit(&self, size: u64) -> Error {
        failure!(
            ERROR_OUT_OF_DEVICE_MEMORY,
            "the pool has no room for {size} bytes in its {bytes} bytes of heap {heap}, \
             and has reached its maxBlockCount of {limit}",
            size,
            bytes = self.shared_totals().1,
            heap = self.heap_index(),
            limit = self.max_blocks
        )
        .due_to(Obstacle::Rule)
    }

    /// The error for a request that found no room, and did not let the pool grow.
    #[cold]
    pub(super) fn no_gap(&self, size: u64) -> Error {
        failure!(
            ERROR_OUT_OF_DEVICE_MEMORY,
            "the pool has no room for {size} bytes in its {bytes} bytes of heap {heap}, \
             and NEVER_ALLOCATE forbids a new block",
            size,
            bytes = self.shared_totals().1,
            heap = self.heap_index()
        )
        .due_to(Obstacle::Rule)
    }

    /// A memory object of `size` bytes, made as the pool's blocks are.
    pub(super) fn memory_info(&self, size: u64, ceiling: u64) -> MemoryInfo {
        MemoryInfo {
            memory_type: self.memory_type,
            size,
            shared: true,
            owner: None,
            addressable: true,
            priority: self.priority,
            next: self.next,
            ceiling,
        }
    }
}

impl Allocator {
    /// Makes the block that `pool` waits for or, if memory is short, a smaller one that holds `spec`.
    pub(super) fn fetch(
        &self,
        pool: Ptr<Pool>,
        pending: &PendingBlock,
        spec: &AllocationSpec,
        ceiling: Ceiling,
    ) -> Result<Ptr<Block>> {
        let mut size = pending.size;
        if pool.kind == MemoryKind::Device {
            // Releasing system memory would make this frame slower still, so that waits for the next.
            let mut to_free = BlocksToFree::default();
            pool.release_oldest(&mut to_free, |block| block.spare.get() == Spare::Outgrown);
            self.release_blocks(to_free);
        }
        self.expiry.note_growth(pool.kind, self.now());
        let ceiling = self.make_way(pool, size, ceiling);
        let least = if pool.fixed { size } else { spec.footprint().max(SMALLEST_BLOCK).min(size) };
        // The budget may be exceeded, so it does not justify blocks so small that they run out.
        let modest = (size / 8).max(pending.first_size);
        let heap = pool.heap();
        // Powers of two leave no odd ends in a heap that is filled with requests of one size.
        while let smaller = (size - 1).checked_ilog2().map_or(0, |log2| 1 << log2)
            && smaller >= least
            && (size > heap.room_below(ceiling)
                || smaller >= modest && size > heap.room_below(heap.budget()))
        {
            size = smaller;
        }
        let block = self.new_shared_block(pool, least..=size, ceiling, None);
        let block = block.map_err(|error| match is_shortage(&error) {
            true => error.with_code(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
            false => error,
        })?;
        block.spare.set(Spare::Since(self.now()));
        Ok(block)
    }

    /// Makes a block of the largest of `sizes`, or of smaller ones while the driver refuses, with
    /// whatever error. The spares of the `protected` pool are not released for it.
    pub(super) fn new_shared_block(
        &self,
        pool: Ptr<Pool>,
        sizes: RangeInclusive<u64>,
        ceiling: u64,
        protected: Option<Ptr<Pool>>,
    ) -> Result<Ptr<Block>> {
        let (least, most) = sizes.into_inner();
        let place = self.host.empty_box()?;
        let span = Span::new(most, self.host)?;
        let mut info = pool.memory_info(most, ceiling);
        let memory = loop {
            match self.new_memory(pool, &info, protected) {
                Ok(memory) => break memory,
                // A refusal can take the driver long, so after three halvings the steps grow.
                Err(_) if info.size > least => {
                    info.size = least.max(info.size / if info.size > most / 8 { 2 } else { 16 });
                }
                Err(error) => {
                    // SAFETY: nobody else has seen it.
                    unsafe { Span::destroy(span) };
                    return Err(error);
                }
            }
        };
        span.open(info.size);
        let block = Block::new(memory, Contents::Shared(span), self.device.sharing(&info));
        let block = Ptr::leak(Box::write(place, block));
        span.head.data.block.set(Some(block));
        Ok(block)
    }

    /// Allocates a block that holds only the allocation. `info`'s ceiling is yet to be filled in.
    pub(super) fn allocate_dedicated(
        &self,
        pool: Ptr<Pool>,
        spec: &AllocationSpec,
        info: MemoryInfo,
        ceiling: Ceiling,
    ) -> Result<Allocation> {
        let place = self.host.empty_box()?;
        let (arena, node) = pool.take_node()?;
        let info = MemoryInfo { ceiling: self.make_way(pool, info.size, ceiling), ..info };
        pool.heap().traffic.begin();
        let memory = self.new_memory(pool, &info, None);
        pool.heap().traffic.abandon();
        let memory = memory.inspect_err(|_| arena.state.lock().recycle(node))?;
        let block = Block::new(memory, Contents::Dedicated, self.device.sharing(&info));
        let block = Ptr::leak(Box::write(place, block));
        Ok(arena.state.lock().add_dedicated(arena, block, node, spec))
    }

    /// Asks for a memory object and, if releasing empty blocks might help, once more after that.
    fn new_memory(
        &self,
        pool: Ptr<Pool>,
        info: &MemoryInfo,
        protected: Option<Ptr<Pool>>,
    ) -> Result<DeviceMemory> {
        let allocate = || self.device.allocate(info, self.handle());
        let memory = allocate().or_else(|error| {
            let heap = pool.heap_index();
            let may_give = |other| Some(other) != protected;
            let released = match (error.code, protected) {
                // Any heap's blocks count towards the limit on objects.
                (vk::Result::ERROR_TOO_MANY_OBJECTS, _) => self.trim_where(may_give),
                (_, None) => self.trim_heap(heap),
                _ => self.trim_where(|other| may_give(other) && other.heap_index() == heap),
            };
            if released.blocks > 0 { allocate() } else { Err(error) }
        });
        memory.map_err(|error| match error.code {
            vk::Result::ERROR_INVALID_EXTERNAL_HANDLE => error,
            // Drivers refuse a size beyond their limit with all sorts of errors.
            _ if info.size > self.device.largest_allocation => failure!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "could not allocate {size} bytes of heap {heap}; maxMemoryAllocationSize is {limit}",
                size = info.size,
                heap = pool.heap_index(),
                limit = self.device.largest_allocation
            ),
            _ if pool.is_custom() => error,
            _ => error.with_code(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
        })
    }

    /// Releases the heap's empty blocks if `size` more bytes would not fit beside them. Returns
    /// the ceiling in bytes.
    fn make_way(&self, pool: Ptr<Pool>, size: u64, ceiling: Ceiling) -> u64 {
        self.refresh_budgets();
        let heap = pool.heap();
        let ceiling = ceiling.in_bytes(heap);
        if size > heap.room_below(ceiling.min(heap.budget())) {
            self.trim_heap(pool.heap_index());
        }
        ceiling
    }
}

/// Whether another size, pool or moment might fare better.
pub(super) fn is_shortage(error: &Error) -> bool {
    error.code != vk::Result::ERROR_OUT_OF_HOST_MEMORY
}
