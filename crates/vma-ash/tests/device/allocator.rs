//! Ownership, errors, pools, statistics and callbacks.

use std::sync::{Arc, Mutex};
use std::thread;

use crate::*;

const _: () = {
    const fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Allocator, Pool, Allocation, Buffer, Image, Mapping, Error)>();
    is_shareable::<(VirtualBlock, VirtualAllocation)>();
};

#[test]
fn things_may_be_dropped_in_any_order() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let pool = small_pool(&allocator);
    let mut pooled = buffer(&allocator, 64, &in_pool(&pool));
    let image = unsafe { allocator.create_image(&image_info(16), &Default::default()) }.unwrap();
    drop((allocator, pool, image));

    pooled.write(0, &[7u32]).unwrap();
    assert_eq!(pooled.map().unwrap()[..4], 7u32.to_ne_bytes());
}

#[test]
fn threads_free_what_others_have_made() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let shared = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for size in 1..=200 {
                    let new = buffer(&allocator, size * 16, &AllocationOptions::UPLOAD);
                    shared.lock().unwrap().push(new);
                    if size % 2 == 0 {
                        let oldest = shared.lock().unwrap().remove(0);
                        drop(oldest);
                    }
                }
            });
        }
    });
    assert_eq!(live_allocations(&allocator), 400);
    drop(shared);
    assert_eq!(live_allocations(&allocator), 0);
}

#[test]
fn a_pool_of_another_allocator_is_refused() {
    let gpu = Gpu::new();
    let (allocator, foreign) = (gpu.allocator(), small_pool(&gpu.allocator()));
    let result = unsafe { allocator.create_buffer(&buffer_info(64), &in_pool(&foreign)) };
    assert_fails(result, "from another allocator");
}

#[test]
fn statistics_and_dumps_show_what_is_live() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let pool = small_pool(&allocator);
    let named = AllocationOptions { name: Some(c"first"), ..in_pool(&pool) };
    let mut buffers = [buffer(&allocator, 1024, &named), buffer(&allocator, 4096, &named)];
    buffers[1].set_name(c"a \"second\" one").unwrap();
    assert_eq!(buffers[0].allocation().name(), Some(c"first"));

    let Statistics { blocks, allocations, block_bytes, allocation_bytes, .. } = pool.statistics();
    assert_eq!((blocks, allocations, block_bytes, allocation_bytes), (1, 2, MIB, 5120));
    assert_eq!(pool.detailed_statistics().allocation_sizes, Some(1024..=4096));
    let all = allocator.statistics();
    assert_eq!(all.memory_types[pool.memory_type() as usize], pool.detailed_statistics());
    assert_eq!(allocator.budgets().map(|heap| heap.usage).sum::<u64>(), MIB);
    let dump = allocator.dump().unwrap();
    assert!(dump.contains(r#""a \"second\" one""#) && dump.contains("small"), "{dump}");
    assert!(dump.ends_with("}\n"));

    drop(buffers);
    assert_eq!(pool.detailed_statistics().allocation_sizes, None);
    assert_eq!(pool.trim(), MIB);
}

#[test]
fn reserved_memory_serves_later_requests() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let never = AllocationOptions { flags: AllocationFlags::NEVER_ALLOCATE, ..Default::default() };
    let memory_type = unsafe { allocator.find_memory_type_for_buffer(&buffer_info(1), &never) };
    let settings = PoolSettings { largest_block_size: Some(MIB), ..Default::default() };
    allocator.configure(memory_type.unwrap(), &settings).unwrap();
    allocator.reserve(memory_type.unwrap(), MIB).unwrap();
    assert_eq!(buffer(&allocator, 64, &never).allocation().memory_size(), MIB);
}

#[test]
fn a_resource_of_the_users_can_be_bound() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let options = AllocationOptions {
        usage: MemoryUsage::ByFlags,
        required_flags: vk::MemoryPropertyFlags::HOST_VISIBLE,
        ..Default::default()
    };
    unsafe {
        let own = gpu.device.create_buffer(&buffer_info(64), None).unwrap();
        let allocation = allocator.allocate_for_buffer(own, &options).unwrap();
        allocation.bind_buffer(0, own).unwrap();
        gpu.run(|commands| gpu.device.cmd_fill_buffer(commands, own, 0, 64, 9));
        let mut words = [0u32; 16];
        allocation.read(0, &mut words).unwrap();
        assert_eq!(words, [9; 16]);
        gpu.device.destroy_buffer(own, None);
    }
}

#[test]
fn a_full_heap_asks_the_callback_and_then_fails_with_a_sentence() {
    let gpu = Gpu::new();
    let (cache, lines) = (Arc::new(Mutex::new(Vec::<Buffer>::new())), Arc::new(Mutex::new(vec![])));
    let (evictable, log) = (Arc::downgrade(&cache), lines.clone());
    let options = AllocatorOptions {
        heap_size_limits: [Some(8 * MIB); _],
        on_budget: Some(Box::new(move |event| {
            let victim = || evictable.upgrade()?.lock().unwrap().pop();
            event.pressure == Pressure::Exhausted && victim().is_some()
        })),
        on_message: Some(Box::new(move |kind, line| {
            log.lock().unwrap().push((kind, line.to_owned()))
        })),
        ..Default::default()
    };
    let allocator = gpu.allocator_with(&gpu.entry, &gpu.instance, options);
    let flags = AllocationFlags::DEDICATED | AllocationFlags::NO_HEAP_FALLBACK;
    let options = AllocationOptions { flags, ..Default::default() };
    let create = || unsafe { allocator.create_buffer(&buffer_info(5 * MIB), &options) };

    let first = create().unwrap();
    cache.lock().unwrap().push(first);
    let _second = create().unwrap();
    assert!(cache.lock().unwrap().is_empty());

    let error = create().unwrap_err();
    assert_eq!(vk::Result::from(error), vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
    assert_eq!(*lines.lock().unwrap(), [(MessageKind::Failure, format!("create_buffer: {error}"))]);
}

#[test]
fn safe_calls_reach_no_memory_whose_feature_is_off() {
    let gpu = Gpu::new();
    let protect: fn(&mut vk::PhysicalDeviceMemoryProperties) =
        |it| it.memory_types[0].property_flags |= vk::MemoryPropertyFlags::PROTECTED;
    let put_on_tile: fn(&mut vk::PhysicalDeviceMemoryProperties) = |it| {
        let heap = it.memory_types[0].heap_index as usize;
        it.memory_heaps[heap].flags |= vk::MemoryHeapFlags::from_raw(0x8);
    };
    let by_flags = AllocationOptions { usage: MemoryUsage::ByFlags, ..Default::default() };
    let requirements = vk::MemoryRequirements { size: 1, alignment: 1, memory_type_bits: 1 };
    for (features, change) in
        [(DeviceFeatures::PROTECTED_MEMORY, protect), (DeviceFeatures::TILE_MEMORY, put_on_tile)]
    {
        let without = gpu.disguised_allocator(Default::default(), change);
        assert_fails(without.allocate(&requirements, &by_flags), "memory type");
        assert_fails(without.create_pool(0, &Default::default()), "memory type 0");
        assert_fails(without.reserve(0, 1), "memory type 0");
        let with =
            gpu.disguised_allocator(AllocatorOptions { features, ..Default::default() }, change);
        assert_eq!(with.find_memory_type(1, &by_flags).unwrap(), 0);
    }
}
