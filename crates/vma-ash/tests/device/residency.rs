//! Residency. Its policy is tested from C; this tests that ownership follows the moves.

use std::thread;

use crate::resizing::defragment;
use crate::services::{complete_step, read, transfers};
use crate::*;

const VIDEO_MEMORY: u64 = 32 * MIB;
const BUFFERS: u8 = 48;
/// Enough for unused resources to become idle, and for the moves to come to rest.
const FRAMES: u32 = 100;

/// Buffers of 1 MiB that do not all fit in video memory. Each starts with its index.
struct World {
    ids: Vec<ResourceId>,
    defragmenter: Defragmenter,
    timeline: Timeline,
}

impl World {
    fn new(gpu: &Gpu, flags: MovableFlags) -> Option<Self> {
        use vk::MemoryPropertyFlags as Flags;
        let real = unsafe { gpu.instance.get_physical_device_memory_properties(gpu.physical) };
        if real.memory_type_count != 1 {
            skip("a single memory type that can stand for two");
            return None;
        }
        let allocator = gpu.disguised_allocator(Default::default(), |memory| {
            (memory.memory_type_count, memory.memory_heap_count) = (2, 2);
            memory.memory_heaps[0].size = VIDEO_MEMORY;
            memory.memory_heaps[1] = vk::MemoryHeap::default().size(1024 * MIB);
            memory.memory_types[0].property_flags = Flags::DEVICE_LOCAL;
            let property_flags = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
            memory.memory_types[1] = vk::MemoryType { property_flags, heap_index: 1 };
        });
        let timeline = Timeline::new(&allocator).unwrap();
        let mut defragmenter = Defragmenter::new(&timeline, &Default::default()).unwrap();
        let (transfers, info) = (transfers(gpu, &allocator), buffer_info(MIB));
        let options = AllocationOptions {
            flags: AllocationFlags::WITHIN_BUDGET,
            preferred_flags: Flags::DEVICE_LOCAL,
            ..Default::default()
        };
        let add = |index| unsafe {
            let buffer = buffer(&allocator, MIB, &options);
            transfers.upload_buffer(&BufferRegion::new(&buffer, 0..4), &[index; 4]).unwrap();
            defragmenter.add(Resource::Buffer(buffer), ResourceInfo::Buffer(&info), flags).unwrap()
        };
        let ids = (0..BUFFERS).map(add).collect();
        transfers.finish().unwrap();
        Some(Self { ids, defragmenter, timeline })
    }

    /// Runs frames that use `used`, and returns the resources that were dropped.
    fn play(&mut self, gpu: &Gpu, used: &[ResourceId]) -> Vec<ResourceId> {
        let mut dropped = Vec::new();
        for _ in 0..FRAMES {
            let (first, second) = used.split_at(used.len() / 2);
            thread::scope(|scope| {
                scope.spawn(|| self.defragmenter.mark_used(first.iter().copied()));
                self.defragmenter.mark_used(second.iter().copied());
            });
            for moved in defragment(gpu, &mut self.defragmenter) {
                assert_eq!(self.defragmenter.get(moved.id).map(Resource::handle), moved.new);
                dropped.extend(moved.new.is_none().then_some(moved.id));
            }
            complete_step(&self.timeline);
        }
        dropped
    }

    fn is_in_video_memory(&self, id: ResourceId) -> bool {
        self.defragmenter.get(id).unwrap().allocation().memory_type() == 0
    }

    fn assert_intact(&self, gpu: &Gpu) {
        let transfers = transfers(gpu, self.timeline.allocator());
        for (index, &id) in (0..).zip(&self.ids) {
            if let Some(Resource::Buffer(buffer)) = self.defragmenter.get(id) {
                assert_eq!(read(&transfers, BufferRegion::new(buffer, 0..4)), [index; 4]);
            }
        }
    }
}

#[test]
fn what_is_used_takes_the_place_of_what_is_idle() {
    let gpu = Gpu::new();
    let Some(mut world) = World::new(&gpu, MovableFlags::EVICTABLE) else { return };
    // With nothing in use, all become idle.
    world.play(&gpu, &[]);
    let (idle, used): (Vec<_>, Vec<_>) =
        world.ids.iter().partition(|&&id| world.is_in_video_memory(id));
    let (favourite, least, used) = (idle[0], idle[idle.len() - 1], &used[..8]);
    world.defragmenter.set_priority(favourite, 1.0).unwrap();
    world.defragmenter.set_priority(least, 0.0).unwrap();

    assert_eq!(world.play(&gpu, used), []);
    assert!(used.iter().all(|&id| world.is_in_video_memory(id)));
    assert!(world.is_in_video_memory(favourite) && !world.is_in_video_memory(least));
    let statistics = world.defragmenter.residency_statistics();
    let count = world.ids.iter().filter(|&&id| world.is_in_video_memory(id)).count() as u64;
    assert_eq!(statistics.in_video_memory, ResourceTotal { count, bytes: count * MIB });
    assert_eq!(statistics.in_system_memory.count, u64::from(BUFFERS) - count);
    assert!(statistics.evicted.count > 0 && statistics.promoted.count >= 8);
    assert_eq!((statistics.waiting.count, statistics.dropped.count), (0, 0));
    world.assert_intact(&gpu);

    // An evicted buffer may be taken back, and outlive all else in its new pool.
    let evicted = world.defragmenter.remove(least).unwrap();
    drop(world);
    assert!(evicted.allocation().properties().contains(vk::MemoryPropertyFlags::HOST_VISIBLE));
}

#[test]
fn a_dropped_resource_is_destroyed_once_and_its_id_goes_stale() {
    let gpu = Gpu::new();
    let Some(mut world) = World::new(&gpu, MovableFlags::DROPPABLE) else { return };
    let half = ResidencySettings { threshold: Some(0.5), ..Default::default() };
    world.defragmenter.set_residency_settings(&half).unwrap();
    let used = world.ids[..4].to_vec();
    let dropped = world.play(&gpu, &used);

    assert!(!dropped.is_empty() && !dropped.iter().any(|id| used.contains(id)));
    let statistics = world.defragmenter.residency_statistics();
    assert_eq!(statistics.dropped.count, dropped.len() as u64);
    assert!(statistics.in_video_memory.bytes <= VIDEO_MEMORY / 2);
    let allocator = world.timeline.allocator().clone();
    assert_eq!(live_allocations(&allocator), u32::from(BUFFERS) - dropped.len() as u32);
    world.defragmenter.mark_used(dropped.iter().copied());
    assert_fails(world.defragmenter.set_priority(dropped[0], 1.0), "is gone");
    assert_fails(world.defragmenter.remove(dropped[0]), "is gone");
    world.assert_intact(&gpu);
    drop(world);
    assert_eq!(live_allocations(&allocator), 0);
}

#[test]
fn bad_requests_are_refused_and_lose_nothing() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let timeline = Timeline::new(&allocator).unwrap();
    let mut defragmenter = Defragmenter::new(&timeline, &Default::default()).unwrap();
    let info = buffer_info(4);
    let mut add =
        |resource, flags| unsafe { defragmenter.add(resource, ResourceInfo::Buffer(&info), flags) };
    let mapped = Resource::Buffer(buffer(&allocator, 4, &AllocationOptions::UPLOAD));
    let (error, mapped) = add(mapped, MovableFlags::EVICTABLE).unwrap_err();
    assert_fails::<()>(Err(error), "cannot be evictable");
    let id = add(mapped, MovableFlags::MAPPED).unwrap();

    assert_fails(defragmenter.set_priority(id, 1.0), "EVICTABLE");
    let beyond = ResidencySettings { threshold: Some(1.5), ..Default::default() };
    assert_fails(defragmenter.set_residency_settings(&beyond), "between 0 and 1");
}
