//! Makes, configures and destroys pools.

use core::ffi::c_char;
use core::{mem, ptr};

use ash::vk;

use super::sizes::BlockSizes;
use super::{Cause, Pool, PoolHold, PoolState, Retention};
use crate::allocator::allocation::Marks;
use crate::allocator::block::Spare;
use crate::allocator::release::BlocksToFree;
use crate::allocator::supply::is_shortage;
use crate::allocator::tuning::MemoryKind;
use crate::allocator::watcher::Ceiling;
use crate::allocator::{AllocationFlags, Allocator, Call, INTERNAL, Settings};
use crate::device::Chain;
use vma_host::sync::{AtomicU64, Relaxed};
use vma_host::{
    Box, LentText, List, Lock, Name, Obstacle, Ptr, Result, Storage, failure, misuse, refusal,
};
use vma_placement::{Algorithm, Alignment};

/// Vulkan's own default.
const DEFAULT_PRIORITY: f32 = 0.5;

/// A `VmaPoolCreateInfo`, not yet checked.
#[derive(Clone, Copy)]
pub struct PoolInfo {
    pub memory_type: u32,
    pub algorithm: Algorithm,
    pub ignore_granularity: bool,
    /// Zero lets blocks grow, and allows dedicated ones.
    pub block_size: u64,
    pub min_blocks: usize,
    /// Zero means no limit.
    pub max_blocks: usize,
    pub priority: f32,
    pub min_alignment: u64,
    pub next: Chain,
}

impl PoolInfo {
    pub fn new(memory_type: u32) -> Self {
        Self {
            memory_type,
            algorithm: Algorithm::BestFit,
            ignore_granularity: false,
            block_size: 0,
            min_blocks: 0,
            max_blocks: 0,
            priority: DEFAULT_PRIORITY,
            min_alignment: 0,
            next: Chain::default(),
        }
    }
}

/// A `VmaxPoolSettings`. What is zero or `None` returns to the pool's default.
#[derive(Clone, Copy, Default)]
pub struct PoolSettings {
    pub first_block: u64,
    pub largest_block: u64,
    pub retention: Option<Retention>,
    pub fallback_flags: AllocationFlags,
}

impl Allocator {
    #[inline]
    pub fn default_pool(&self, memory_type: u32) -> Result<Ptr<Pool>> {
        let existing = self.default_pools.get(memory_type as usize).and_then(|pool| pool.get());
        existing.map_or_else(|| self.create_default_pool(memory_type), Ok)
    }

    #[cold]
    fn create_default_pool(&self, memory_type: u32) -> Result<Ptr<Pool>> {
        let pool = self.new_pool(&PoolInfo::new(memory_type), false)?;
        let slot = &self.default_pools[memory_type as usize];
        let rival = self.pools.with(|pools| {
            let rival = slot.get();
            if rival.is_none() {
                pools.push(pool);
                slot.set(Some(pool));
            }
            rival
        });
        if rival.is_some() {
            // SAFETY: another thread was quicker, and nobody has seen ours, which holds nothing.
            unsafe { pool.reclaim(self.host) };
        }
        Ok(rival.unwrap_or(pool))
    }

    pub fn create_pool(&self, info: &PoolInfo) -> Result<Ptr<Pool>> {
        let pool = self.new_pool(info, true)?;
        self.pools.lock().push(pool);
        let fill = |_| self.add_spare(pool, None).map(drop);
        (0..info.min_blocks).try_for_each(fill).inspect_err(|_| {
            // SAFETY: the user has not seen the pool.
            unsafe { self.dismantle_pool(INTERNAL, pool) }
        })?;
        Ok(pool)
    }

    fn new_pool(&self, info: &PoolInfo, custom: bool) -> Result<Ptr<Pool>> {
        let &PoolInfo { memory_type, min_blocks, min_alignment, .. } = info;
        let max_blocks = if info.max_blocks == 0 { usize::MAX } else { info.max_blocks };
        if min_blocks > max_blocks {
            return Err(refusal!(
                ERROR_INITIALIZATION_FAILED,
                "minBlockCount {min_blocks} exceeds maxBlockCount {max_blocks}",
                min_blocks,
                max_blocks
            ));
        }
        let types = &self.device.memory_types;
        if types.usable.unbounded_shr(memory_type) & 1 == 0 {
            return Err(refusal!(
                ERROR_FEATURE_NOT_PRESENT,
                "memory type {memory_type} does not exist or needs a feature that is not enabled; \
                 the usable types are the bits {usable:#x}",
                memory_type,
                usable = types.usable
            ));
        }
        let alignment = Alignment::new(min_alignment).ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "minAllocationAlignment {min_alignment} is not a power of two",
                min_alignment
            )
        })?;
        // Flushing one allocation must not touch another.
        let atom = if types.needs_flushes(memory_type) { self.device.atom } else { Alignment::ONE };
        let visible = types.flags(memory_type).contains(vk::MemoryPropertyFlags::HOST_VISIBLE);
        let mut marks = Marks::empty();
        marks.set(Marks::PERSISTENT, visible);
        marks.set(Marks::COHERENT, !types.needs_flushes(memory_type));

        let place = self.host.empty_box()?;
        let pool = Pool {
            first_arena: Default::default(),
            arena_table: Default::default(),
            quick_limit: Default::default(),
            alignment: alignment.max(atom).max(self.settings.min_alignment),
            granularity: if info.ignore_granularity { Alignment::ONE } else { self.granularity },
            memory_type,
            marks,
            // SAFETY: an allocator lives in host memory, and outlives its pools.
            allocator: unsafe { Ptr::from_raw(self.into()) },
            custom,
            kind: if types.is_system_memory(memory_type) {
                MemoryKind::System
            } else {
                MemoryKind::Device
            },
            algorithm: info.algorithm,
            fixed: info.block_size != 0,
            min_blocks,
            max_blocks,
            priority: info.priority,
            next: info.next,
            largest_block: Default::default(),
            fallback_flags: Default::default(),
            storage: Storage::new(self.host),
            block_count: Default::default(),
            block_bytes: Default::default(),
            holds: AtomicU64::new(1),
            state: Lock::new(PoolState {
                arenas: List::default(),
                spares: List::default(),
                all_blocks: List::default(),
                next_block_id: 0,
                removed_blocks: 0,
                block_count: 0,
                bytes: 0,
                pending_spares: 0,
                awaits_pending_spare: false,
                expiring_bytes: 0,
                defragmentations: 0,
                epoch: 0,
                assignments: Default::default(),
                sizes: BlockSizes::fixed(info.block_size),
                retention: Retention::OneSpare,
            }),
            name: Name::default(),
            links: Default::default(),
        };
        let pool = Ptr::leak(Box::write(place, pool));
        pool.apply(&PoolSettings::default());
        Ok(pool)
    }

    /// The size that the blocks of a memory type grow to, unless the user says otherwise.
    pub(in crate::allocator) fn preferred_block_size(&self, memory_type: u32) -> u64 {
        let heap = self.device.heap_of(memory_type).size;
        let small = heap <= self.settings.small_heap_limit;
        let size = if small { heap / 8 } else { self.settings.large_heap_block_size };
        let rounded = size.checked_next_multiple_of(32).unwrap_or(size);
        rounded.min(self.device.largest_block(memory_type)).max(1)
    }

    /// Refuses a pool of another allocator.
    pub fn check_own(&self, pool: Ptr<Pool>) -> Result {
        if ptr::eq(&*pool.allocator, self) {
            return Ok(());
        }
        Err(misuse!(ERROR_INITIALIZATION_FAILED, "the pool belongs to another allocator"))
    }

    pub fn configure_pool(&self, pool: Ptr<Pool>, settings: &PoolSettings) -> Result {
        self.check_own(pool)?;
        let &PoolSettings { first_block: first, largest_block: largest, fallback_flags, .. } =
            settings;
        if pool.fixed && (first, largest) != (0, 0) {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "the block sizes of a pool with a blockSize cannot be set"
            ));
        }
        if largest != 0 && first > largest {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "firstBlockSize {first} exceeds largestBlockSize {largest}",
                first,
                largest
            ));
        }
        if !AllocationFlags::FALLBACKS.contains(fallback_flags) {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "fallbackFlags {bits:#x} may have only NO_HEAP_FALLBACK and NO_DEDICATED_FALLBACK",
                bits = fallback_flags.bits()
            ));
        }
        pool.apply(settings);
        self.review(pool, None, Cause::Change);
        Ok(())
    }

    /// Makes sure that `pool` has `bytes` in empty blocks, which stay until they are used.
    pub fn reserve(&self, pool: Ptr<Pool>, bytes: u64) -> Result {
        self.check_own(pool)?;
        let heap = pool.heap();
        let mut missing = pool.state.with(|state| {
            state.arenas.iter().for_each(|arena| pool.collect_all(state, &mut arena.state.lock()));
            let missing = state.spares.iter().fold(bytes, |missing, spare| {
                if missing > 0 {
                    spare.spare.set(Spare::Reserved);
                }
                missing.saturating_sub(spare.size())
            });
            pool.publish_spares(state);
            missing
        });
        self.refresh_budgets();
        // Over budget, the next review would release the blocks again.
        let room = heap.room_below(heap.budget());
        if missing > room {
            return Err(failure!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "{missing} more bytes would exceed the budget of heap {heap}, \
                 which has {room} bytes left",
                missing,
                heap = pool.heap_index(),
                room
            )
            .due_to(Obstacle::Budget));
        }
        while missing > 0 {
            // The last block may be larger than what is missing.
            let added = self.add_spare(pool, Some(missing))?;
            missing = missing.saturating_sub(added);
        }
        Ok(())
    }

    /// Adds an empty block and returns its size: towards a reservation that still `lacks` so many
    /// bytes, or else one of full size towards the pool's minimum.
    fn add_spare(&self, pool: Ptr<Pool>, lacks: Option<u64>) -> Result<u64> {
        let wanted = lacks.unwrap_or(u64::MAX);
        let mut retries = self.device.retries(pool.memory_type);
        loop {
            let pending = pool.expect_spare(wanted).ok_or_else(|| pool.at_block_limit(wanted));
            let added = pending.and_then(|pending| {
                let (least, ceiling, why) = match lacks {
                    Some(_) => (pending.first_size, Ceiling::BUDGET, Spare::Reserved),
                    None => (pending.size, Ceiling::NONE, Spare::Since(self.now())),
                };
                let (sizes, ceiling) = (least..=pending.size, ceiling.in_bytes(pool.heap()));
                // Trading one of the pool's own spares for another would gain nothing.
                let block = self.new_shared_block(pool, sizes, ceiling, Some(pool));
                let size = block.map(|block| {
                    block.spare.set(why);
                    block.size()
                });
                pool.receive(&mut pool.state.lock(), pending, block.ok());
                size
            });
            if !added.is_err_and(|error| is_shortage(&error) && retries.is_worth_another()) {
                return added;
            }
        }
    }

    /// The pool goes once no service has a [`PoolHold`] on it.
    ///
    /// # Safety
    /// The caller may not use the pool or its allocations again, or meanwhile.
    pub unsafe fn destroy_pool(&self, call: Call, pool: Ptr<Pool>) -> Result {
        self.check_own(pool)?;
        if !pool.custom {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the default pool of memory type {memory_type} cannot be destroyed; \
                 it belongs to the allocator",
                memory_type = pool.memory_type
            ));
        }
        self.defragmentations
            .lock()
            .iter()
            .for_each(|defragmentation| defragmentation.forget(pool));
        // SAFETY: this is the hold that the pool was made with, which the caller gives up.
        unsafe { PoolHold(pool).release(call) };
        Ok(())
    }

    /// Reports the allocations that are left, and releases all that the pool holds.
    ///
    /// # Safety
    /// Neither the pool nor its allocations may be used again, or meanwhile.
    pub(in crate::allocator) unsafe fn dismantle_pool(&self, call: Call, pool: Ptr<Pool>) {
        // Only through these can another thread, or a callback that dumps, reach the pool.
        self.pools.with(|pools| {
            pools.remove(pool);
            if !pool.custom {
                self.default_pools[pool.memory_type as usize].set(None);
            }
        });
        let (arenas, mut spares) = pool.state.with(|state| {
            let spares = mem::take(&mut state.spares);
            pool.publish_spares(state);
            (state.arenas.iter(), spares)
        });
        self.report_leaks(call, pool, arenas.clone());

        let mut to_free = BlocksToFree::default();
        let mut free_all = |blocks: &mut List<_>| {
            while let Some(block) = blocks.take() {
                // SAFETY: the caller gives up the pool with all its allocations.
                unsafe { to_free.add(&pool, block) };
            }
        };
        for arena in arenas {
            for allocation in arena.state.with(|state| state.allocations()) {
                // SAFETY: no dump can reach the pool any more, and the name came from our host.
                unsafe { allocation.0.data.name.replace(Name::default()).free(self.host) };
            }
            let state = &mut *arena.state.lock();
            [&mut state.blocks, &mut state.queue, &mut state.emptied, &mut state.dedicated]
                .into_iter()
                .for_each(&mut free_all);
            self.heap_counters[pool.heap_index() as usize].retire(arena.counters);
        }
        free_all(&mut spares);
        self.release_blocks(to_free);
        // SAFETY: the blocks, which pointed into the pool, are gone; the user has promised the rest.
        unsafe {
            pool.name.replace(Name::default()).free(self.host);
            pool.storage.release();
            pool.reclaim(self.host);
        }
    }
}

impl Pool {
    fn apply(&self, settings: &PoolSettings) {
        let allocator = self.allocator;
        let mut state = self.state.lock();
        if !self.fixed {
            let largest = match settings.largest_block {
                0 => allocator.preferred_block_size(self.memory_type).max(settings.first_block),
                largest => largest,
            };
            let largest = largest.min(allocator.device.largest_block(self.memory_type)).max(1);
            let is_chosen = settings.largest_block != 0
                || allocator.settings.large_heap_block_size != Settings::LARGE_HEAP_BLOCK_SIZE;
            state.sizes = match self.custom {
                true => BlockSizes::doubling(largest),
                false => BlockSizes::proportional(self.kind.tuning(), largest, is_chosen),
            };
            if settings.first_block != 0 {
                state.sizes.first = settings.first_block.min(largest);
            }
        }
        let by_default = if self.custom { Retention::OneSpare } else { Retention::Expiring };
        state.retention = settings.retention.unwrap_or(by_default);

        let largest = state.sizes.largest;
        let quick_limit = match self.fixed {
            _ if !allocator.settings.allows_fast_path() => 0,
            true => largest,
            false => largest / 2,
        };
        self.quick_limit.store(quick_limit, Relaxed);
        self.largest_block.store(largest, Relaxed);
        self.fallback_flags.store(settings.fallback_flags.bits(), Relaxed);
    }

    /// Null, or a C string that lasts until the next [`Pool::set_name`].
    pub fn name(&self) -> *const c_char {
        self.name.as_ptr()
    }

    pub fn set_name(&self, name: LentText) -> Result {
        // SAFETY: the name is read and changed only under the pool's lock, or while the pool is
        // being destroyed. It came from the allocator's host.
        unsafe {
            if !self.state.with(|_| self.name.overwrite(name)) {
                let host = self.allocator.host;
                let name = Name::copy(name.get(), host)?;
                self.state.with(|_| self.name.replace(name)).free(host);
            }
        }
        Ok(())
    }
}
