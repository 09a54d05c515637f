//! Races between two threads on a real allocator, which loom runs in every order.
//!
//! Loom also lets each atomic load return every value that the memory model allows, and fails a
//! run in which two threads touch a block's count of bytes without a lock between them.

use core::ffi::c_void;
use core::mem::transmute;
use core::sync::atomic::AtomicU64;

use ash::vk::{self, Handle};

use super::{Pool, PoolInfo, PoolSettings};
use crate::allocator::{Allocation, AllocationFlags, Allocator, Options, Settings};
use crate::device::{DeviceInfo, Function, Needs, Purpose};
use vma_host::sync::{Cell, Relaxed};
use vma_host::{Host, Lock, Messages, Ptr, Result, system};

const CALL: &str = "test";
const BLOCK: u64 = 1024;
const QUARTER: u64 = BLOCK / 4;
/// The driver has no memory of this size.
const REFUSED_SIZE: u64 = BLOCK + QUARTER;
/// How often a run may take the core from a thread that could go on, unless `LOOM_MAX_PREEMPTIONS`
/// says otherwise. Each further one multiplies the runs.
const PREEMPTIONS: usize = 2;
/// Loom's default is too small for an allocator in the making.
const STACK_BYTES: usize = 1 << 18;

/// Starts a thread, and returns the function that joins it.
fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> impl FnOnce() -> T {
    let thread = loom::thread::Builder::new().stack_size(STACK_BYTES).spawn(body).unwrap();
    || thread.join().unwrap()
}

/// Runs `race` in every order, on an allocator whose one heap holds `blocks` blocks.
fn explore(blocks: u64, race: fn(Ptr<Allocator>)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(PREEMPTIONS);
    model.max_branches = 20_000;
    let run = move || {
        let allocator = new_allocator(blocks * BLOCK);
        race(allocator);
        let counts = allocator.heap_budgets().next().unwrap().0;
        assert_eq!((counts.allocations, counts.allocation_bytes), (0, 0));
        // A block that no list holds any more would survive this.
        allocator.trim(None);
        assert_eq!(allocator.device.heaps()[0].block_bytes(), 0);
        // SAFETY: the race has joined its threads.
        unsafe {
            while let Some(pool) = allocator.pools.with(|it| it.iter().find(|it| it.is_custom())) {
                allocator.destroy_pool(CALL, pool).unwrap();
            }
            Allocator::destroy(allocator, CALL);
        }
    };
    model.check(move || spawn(run)());
}

fn new_pool(allocator: Ptr<Allocator>, max_blocks: usize) -> Ptr<Pool> {
    let info = PoolInfo { block_size: BLOCK, max_blocks, ..PoolInfo::new(0) };
    allocator.create_pool(&info).unwrap()
}

fn allocate(pool: Ptr<Pool>, size: u64) -> Allocation {
    try_allocate(pool, size, AllocationFlags::empty()).unwrap()
}

fn try_allocate(pool: Ptr<Pool>, size: u64, flags: AllocationFlags) -> Result<Allocation> {
    let requirements = vk::MemoryRequirements { size, alignment: 1, memory_type_bits: 1 };
    let options = Options { pool: Some(pool), flags, ..Options::default() };
    // SAFETY: the pool is the allocator's, and the memory is for no resource.
    unsafe { pool.allocator.allocate(CALL, &Needs::new(requirements, Purpose::UNKNOWN), options) }
}

fn free(allocator: Ptr<Allocator>, allocation: Allocation) {
    // SAFETY: each race frees each of its allocations once, as the last thing it does with it.
    unsafe { allocator.free(CALL, allocation) }
}

/// Gives the calling thread an arena of its own, as collisions would.
fn move_out(pool: Ptr<Pool>) {
    pool.move_thread(system::thread_id()).unwrap();
    assert!(pool.own_arena() != pool.first_arena.get());
}

#[test]
fn the_lock_admits_one_thread_and_shows_it_what_the_last_wrote() {
    loom::model(|| {
        let lock = loom::sync::Arc::new(Lock::new(Cell::new(0)));
        let add = |lock: &Lock<Cell<u32>>| lock.with(|count| count.set(count.get() + 1));
        let (waiting, trying) = (lock.clone(), lock.clone());
        let join = spawn(move || add(&waiting));
        let tried = trying.try_lock().map(|count| count.set(count.get() + 1)).is_some();
        add(&lock);
        join();
        assert_eq!(lock.lock().get(), 2 + u32::from(tried));
    });
}

/// Only a default pool has more than one arena.
fn default_pool(allocator: Ptr<Allocator>) -> Ptr<Pool> {
    let pool = allocator.default_pool(0).unwrap();
    let settings = PoolSettings { first_block: BLOCK, largest_block: BLOCK, ..Default::default() };
    allocator.configure_pool(pool, &settings).unwrap();
    pool
}

#[test]
fn a_free_finds_its_block_while_another_arena_takes_it_over() {
    explore(8, |allocator| {
        let pool = default_pool(allocator);
        pool.prepare().unwrap();
        move_out(pool);
        let own = pool.own_arena().unwrap();
        let [stays, goes] = [(); 2].map(|()| allocate(pool, QUARTER / 2));
        let join = spawn(move || free(allocator, goes));
        let (first, _) = pool.merge_arenas().unwrap().unwrap();
        join();

        assert_eq!([first, own].map(|arena| arena.counters.count()), [1, 0]);
        pool.unmerge_arenas();
        free(allocator, stays);
    });
}

#[test]
fn a_block_that_empties_in_one_arena_serves_another() {
    explore(1, |allocator| {
        let pool = default_pool(allocator);
        let last = allocate(pool, QUARTER);
        move_out(pool);
        let join = spawn(move || free(allocator, last));
        let new = allocate(pool, QUARTER);
        join();
        free(allocator, new);
    });
}

#[test]
fn defragmentation_gathers_blocks_that_another_thread_is_using() {
    explore(8, |allocator| {
        let pool = default_pool(allocator);
        pool.prepare().unwrap();
        move_out(pool);
        let old = allocate(pool, QUARTER);
        let join = spawn(move || pool.merge_arenas().unwrap().unwrap().0);
        let new = allocate(pool, QUARTER);
        free(allocator, old);
        let first_arena = join();

        assert!(new.block().unwrap().is_in(first_arena));
        pool.unmerge_arenas();
        free(allocator, new);
    });
}

#[test]
fn two_threads_share_the_only_block_that_a_pool_may_have() {
    explore(8, |allocator| {
        let pool = new_pool(allocator, 1);
        pool.prepare().unwrap();
        let join = spawn(move || allocate(pool, BLOCK / 2));
        let both = [allocate(pool, BLOCK / 2), join()];
        assert_eq!(both[0].offset() + both[1].offset(), BLOCK / 2);
        // SAFETY: both are live, and not used again.
        unsafe { allocator.free_pages(CALL, &both.map(Some)) };
    });
}

#[test]
fn a_new_block_is_not_released_before_its_request_has_had_it() {
    explore(8, |allocator| {
        let pool = new_pool(allocator, 0);
        pool.prepare().unwrap();
        let join = spawn(move || allocate(pool, QUARTER));
        let released = allocator.trim(None);
        free(allocator, join());
        assert_eq!(released, 0);
    });
}

#[test]
fn two_first_requests_make_one_arena() {
    explore(8, |allocator| {
        let pool = new_pool(allocator, 0);
        let join = spawn(move || pool.prepare().unwrap());
        pool.prepare().unwrap();
        join();
        assert_eq!(pool.state.lock().arenas.iter().count(), 1);
    });
}

#[test]
fn a_request_gets_the_room_of_a_block_that_is_on_its_way_out() {
    explore(2, |allocator| {
        let (needy, idle) = needy_and_idle_pools(allocator);
        let join = spawn(move || free(allocator, allocate(needy, BLOCK)));
        allocator.trim(Some(idle));
        join();
    });
}

#[test]
fn a_request_gets_the_room_of_a_block_that_the_driver_refuses() {
    explore(2, |allocator| {
        const DEDICATED: AllocationFlags = AllocationFlags::DEDICATED;
        let pool = allocator.create_pool(&PoolInfo::new(0)).unwrap();
        pool.prepare().unwrap();
        let join = spawn(move || try_allocate(pool, BLOCK, DEDICATED));
        assert!(try_allocate(pool, REFUSED_SIZE, DEDICATED).is_err());
        free(allocator, join().unwrap());
    });
}

#[test]
fn a_request_gets_the_room_of_an_empty_block_that_another_is_trimming() {
    explore(2, |allocator| {
        let (needy, _) = needy_and_idle_pools(allocator);
        let join = spawn(move || free(allocator, allocate(needy, BLOCK)));
        allocator.trim_heap(0);
        join();
    });
}

/// A pool whose first block takes the whole heap, and one that holds an empty block.
fn needy_and_idle_pools(allocator: Ptr<Allocator>) -> (Ptr<Pool>, Ptr<Pool>) {
    let whole_heap = PoolInfo { block_size: 2 * BLOCK, ..PoolInfo::new(0) };
    let needy = allocator.create_pool(&whole_heap).unwrap();
    let idle = new_pool(allocator, 0);
    needy.prepare().unwrap();
    free(allocator, allocate(idle, BLOCK));
    assert_eq!(idle.counts().blocks, 1);
    (needy, idle)
}

fn new_allocator(heap_limit: u64) -> Ptr<Allocator> {
    let (instance, physical, device) = Default::default();
    let info = DeviceInfo {
        heap_limits: &heap_limit,
        ..DeviceInfo::new(instance, physical, device, &driver)
    };
    let messages = Messages::new(None, false, false);
    // SAFETY: the driver reads no handle.
    unsafe { Allocator::new(&info, Settings::default(), messages, Host::SYSTEM) }.unwrap()
}

/// A driver with one memory type, which can only allocate and free.
fn driver(function: Function) -> vk::PFN_vkVoidFunction {
    type Unused = *const c_void;
    extern "system" fn properties(_: Unused, _: Unused) {}
    extern "system" fn memory_properties(_: Unused, out: &mut vk::PhysicalDeviceMemoryProperties) {
        (out.memory_type_count, out.memory_heap_count) = (1, 1);
        out.memory_heaps[0].size = 1 << 30;
    }
    extern "system" fn allocate(
        _: Unused,
        info: &vk::MemoryAllocateInfo,
        _: Unused,
        out: &mut u64,
    ) -> vk::Result {
        static LAST: AtomicU64 = AtomicU64::new(0);
        if info.allocation_size == REFUSED_SIZE {
            return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
        }
        *out = LAST.fetch_add(1, Relaxed) + 1;
        vk::Result::SUCCESS
    }
    extern "system" fn free(_: Unused, memory: vk::DeviceMemory, _: Unused) {
        assert!(!memory.is_null());
    }
    extern "system" fn unexpected() {
        unreachable!("these races only allocate and free");
    }
    let found = match function {
        Function::GetInstanceProcAddr | Function::GetDeviceProcAddr => return None,
        Function::GetPhysicalDeviceProperties => properties as *const (),
        Function::GetPhysicalDeviceMemoryProperties => memory_properties as *const (),
        Function::AllocateMemory => allocate as *const (),
        Function::FreeMemory => free as *const (),
        _ => unexpected as *const (),
    };
    // SAFETY: each is a function, and those that return take the arguments that Vulkan passes.
    unsafe { transmute::<*const (), vk::PFN_vkVoidFunction>(found) }
}
