//! The services. Their own logic is tested from C; this tests what the crate adds to them.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::*;

const _: () = {
    const fn is_shareable<T: Send + Sync + 'static>() {}
    const fn can_be_sent<T: Send>() {}
    is_shareable::<(Timeline, Transfers, Readback, BufferPool, BufferRange, FrameMemory)>();
    is_shareable::<(AliasingPlanner, Defragmenter)>();
    can_be_sent::<(Pager, Defragmentation, GrowingBuffer)>();
};

pub fn transfers(gpu: &Gpu, allocator: &Allocator) -> Transfers {
    let options = TransferOptions { flags: TransferFlags::ALWAYS_STAGE, ..Default::default() };
    unsafe { Transfers::with_queue(allocator, gpu.queue, options) }.unwrap()
}

pub fn read(transfers: &Transfers, region: BufferRegion) -> Vec<u8> {
    unsafe { transfers.read_buffer(&region) }.unwrap().wait(None).unwrap().unwrap().to_vec()
}

/// For when the GPU is idle.
pub fn complete_step(timeline: &Timeline) {
    unsafe { timeline.end_step(&[]) }.unwrap();
}

#[test]
fn what_waits_in_a_timeline_keeps_its_pool_until_the_step_has_completed() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let (timeline, pool, own) =
        (Timeline::new(&allocator).unwrap(), small_pool(&allocator), Arc::new(()));
    timeline.destroy_buffer_later(buffer(&allocator, 64, &in_pool(&pool))).unwrap();
    timeline.destroy_buffer_later(buffer(&gpu.allocator(), 64, &Default::default())).unwrap();
    timeline.drop_later(own.clone()).unwrap();
    drop(pool);

    let fence = unsafe { gpu.device.create_fence(&Default::default(), None) }.unwrap();
    let step = unsafe { timeline.end_step(&[Signal::Fence(fence)]) }.unwrap();
    assert!(!timeline.wait(step, Some(Default::default())).unwrap());
    assert_eq!((live_allocations(&allocator), Arc::strong_count(&own)), (1, 2));

    unsafe { gpu.device.queue_submit(gpu.queue, &[], fence) }.unwrap();
    assert!(timeline.wait(step, None).unwrap());
    assert_eq!((allocator.statistics().total.statistics.blocks, Arc::strong_count(&own)), (0, 1));
    unsafe { gpu.device.destroy_fence(fence, None) };
}

#[test]
fn a_resource_that_is_dropped_later_waits_for_its_transfers_and_keeps_its_pool() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let timeline = Timeline::new(&allocator).unwrap();
    let transfers = Transfers::with_timeline(&timeline, Default::default()).unwrap();
    let last_of_pool = buffer(&allocator, 64, &in_pool(&small_pool(&allocator)));
    // A copy that is never recorded, so that a timeline could only wait for it.
    let readback = unsafe { transfers.read_buffer(&BufferRegion::new(&last_of_pool, 0..64)) };
    timeline.drop_later(last_of_pool).unwrap();
    let before = live_allocations(&allocator);
    complete_step(&timeline);
    assert_eq!(live_allocations(&allocator), before);
    drop((readback, transfers));
    complete_step(&timeline);
    assert_eq!(live_allocations(&allocator), 0);
}

#[test]
fn a_shared_buffer_that_waits_for_a_transfer_keeps_its_pool() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let (timeline, pool) = (Timeline::new(&allocator).unwrap(), small_pool(&allocator));
    let transfers = Transfers::with_timeline(&timeline, Default::default()).unwrap();
    let options = SharedBufferOptions {
        usage: vk::BufferUsageFlags::TRANSFER_SRC,
        buffer_size: Some(MIB / 4),
        memory: Some(in_pool(&pool)),
        ..Default::default()
    };
    let ranges = unsafe { BufferPool::new(&allocator, Some(&timeline), &options) }.unwrap();
    let mut range = ranges.allocate(4, 1).unwrap();
    range.write(0, b"kept").unwrap();
    let region = BufferRegion::of_handle(range.slice().buffer, 0..4);
    let mut readback = unsafe { transfers.read_buffer(&region) }.unwrap();
    drop(range);
    ranges.trim();
    drop((ranges, pool));

    gpu.run(|commands| unsafe { transfers.record(commands) }).unwrap();
    complete_step(&timeline);
    assert_eq!(readback.poll().unwrap().unwrap(), b"kept");
}

#[test]
fn uploads_arrive_through_the_users_submit_unless_their_filling_fails() {
    let gpu = Gpu::new();
    let submissions = Arc::new(AtomicU32::new(0));
    let (device, count) = (gpu.device.clone(), submissions.clone());
    let options = TransferOptions {
        flags: TransferFlags::ALWAYS_STAGE,
        submit: Some(Box::new(move |queue, info, fence| {
            count.fetch_add(1, Ordering::Relaxed);
            unsafe { device.queue_submit(queue, &[*info], fence) }
        })),
        ..Default::default()
    };
    unsafe {
        let transfers = Transfers::with_queue(&gpu.allocator(), gpu.queue, options).unwrap();
        let create =
            |data: &[u8]| transfers.create_buffer(&buffer_info(8), &Default::default(), data);
        assert_fails(create(b"short"), "the data has 5 bytes, but the buffer or region has 8");
        let buffer = create(b"01234567").unwrap();
        let region = |range| BufferRegion::new(&buffer, range);
        transfers.upload_buffer(&region(0..2), b"ab").unwrap();
        let fill = |byte, result: Result<(), Box<dyn std::error::Error>>| {
            move |bytes: &mut [u8]| {
                bytes.fill(byte);
                result
            }
        };
        transfers.upload_buffer_with(&region(4..8), fill(b'y', Ok(()))).unwrap();
        transfers.upload_buffer_with(&region(0..8), fill(b'n', Err("no".into()))).unwrap_err();

        let ticket = transfers.ticket();
        assert_eq!(transfers.poll(ticket).unwrap(), TicketState::Pending);
        assert!(transfers.finish().unwrap());
        assert_eq!(transfers.poll(ticket).unwrap(), TicketState::Arrived);
        assert_eq!(submissions.load(Ordering::Relaxed), 1);
        assert_eq!(read(&transfers, region(0..8)), b"ab23yyyy");
    }
}

#[test]
fn recorded_transfers_reach_an_image_and_a_readback_outlives_its_context() {
    let gpu = Gpu::new();
    let timeline = Timeline::new(&gpu.allocator()).unwrap();
    let transfers = Transfers::with_timeline(&timeline, Default::default()).unwrap();
    let (info, layout) = (image_info(2), vk::ImageLayout::GENERAL);
    let contents =
        ImageContents { pixels: Pixels::new(&[1u32, 2, 3, 4]), generate_mips: false, layout };
    unsafe {
        let image = transfers.create_image(&info, &Default::default(), &contents).unwrap();
        let whole = ImageRegion::new(image.handle(), &info, layout);
        let corner = ImageRegion { offset: vk::Offset3D { x: 1, y: 1, z: 0 }, ..whole };
        transfers.upload_image(&corner, Pixels::new(&[9u32])).unwrap();
        let mut readback = transfers.read_image(&whole).unwrap();
        timeline.destroy_image_later(image).unwrap();
        assert_eq!(readback.poll().unwrap(), None);

        gpu.run(|commands| transfers.record(commands)).unwrap();
        complete_step(&timeline);
        drop((transfers, timeline));
        assert_eq!(
            readback.poll().unwrap().unwrap(),
            [1u32, 2, 3, 9].map(u32::to_ne_bytes).as_flattened()
        );
    }
}

#[test]
fn ranges_and_per_frame_memory_hold_what_was_written() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let (timeline, transfers) = (Timeline::new(&allocator).unwrap(), transfers(&gpu, &allocator));
    let on_gpu = |it: BufferSlice| {
        read(&transfers, BufferRegion::of_handle(it.buffer, it.offset..it.offset + it.size))
    };
    let options =
        SharedBufferOptions { usage: vk::BufferUsageFlags::TRANSFER_SRC, ..Default::default() };
    let mapped = SharedBufferOptions { memory: Some(AllocationOptions::READBACK), ..options };

    let pool = unsafe { BufferPool::new(&allocator, Some(&timeline), &mapped) }.unwrap();
    let (first, mut second) = (pool.allocate(4, 1).unwrap(), pool.allocate(4, 12).unwrap());
    second.write(0, b"abcd").unwrap();
    assert_fails(second.write(2, b"xyz"), "pass the end");
    let mut tail = [0u8; 2];
    second.read(2, &mut tail).unwrap();
    assert_eq!(
        (&*on_gpu(second.slice()), &tail, second.slice().offset % 12),
        (&b"abcd"[..], b"cd", 0)
    );
    drop(first);
    second.free_later().unwrap();
    assert_eq!(pool.statistics().allocations, 1);
    complete_step(&timeline);
    assert_eq!(pool.statistics().allocations, 0);

    let frames = unsafe { FrameMemory::new(&timeline, &options) }.unwrap();
    let pushed = [frames.push(b"one", 1).unwrap(), frames.push(b"two", 1).unwrap()];
    assert_eq!(pushed.map(on_gpu), [b"one", b"two"]);
}

#[test]
fn transients_that_share_no_pass_share_memory() {
    let gpu = Gpu::new();
    let mut planner = AliasingPlanner::new(&Timeline::new(&gpu.allocator()).unwrap()).unwrap();
    let info = image_info(256);
    let image = ResourceInfo::Image(&info, vk::ImageLayout::GENERAL);
    let transients = [Transient::new(image, 0..=1), Transient::new(image, 2..=3)];
    let handles = unsafe { planner.plan(&transients, PlanFlags::empty()) }.unwrap();

    let statistics = planner.statistics();
    assert_eq!(statistics.resource_bytes, 2 * statistics.planned_bytes);
    assert_eq!(planner.barrier(2).unwrap().images[0].image, handles[1].image());
    assert!(planner.barrier(1).is_none());
    gpu.run(|commands| (0..4).for_each(|pass| unsafe { planner.record_barrier(commands, pass) }));
}

#[test]
fn a_defragmenter_keeps_its_resources_handles_and_contents_right() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let (timeline, pool) = (Timeline::new(&allocator).unwrap(), small_pool(&allocator));
    let options =
        DefragmenterOptions { pool: Some(&pool), min_unused_bytes: Some(1), ..Default::default() };
    let mut defragmenter = Defragmenter::new(&timeline, &options).unwrap();
    assert_fails(Defragmenter::new(&timeline, &options), "is being defragmented");

    let info = buffer_info(defragmentation::SIZE);
    let mut add = |buffer| unsafe {
        let added = defragmenter.add(
            Resource::Buffer(buffer),
            ResourceInfo::Buffer(&info),
            MovableFlags::MAPPED,
        );
        added.map_err(|(error, _)| error)
    };
    assert_fails(add(buffer(&allocator, info.size, &Default::default())), "in another pool");
    let ids = Vec::from_iter(
        defragmentation::scattered(&allocator, &pool).into_iter().map(|it| add(it).unwrap()),
    );

    let mut moves = 0;
    for _ in 0..1000 {
        for moved in gpu.run(|commands| unsafe { defragmenter.defragment(commands) }).unwrap() {
            assert_eq!(defragmenter.get(moved.id).map(Resource::handle), moved.new);
            moves += 1;
        }
        complete_step(&timeline);
        if moves >= 3 {
            break;
        }
    }
    assert_eq!(moves, 3);
    let transfers = transfers(&gpu, &allocator);
    for (index, &id) in (0..).zip(&ids) {
        let handle = defragmenter.get(id).unwrap().handle().buffer();
        assert_eq!(read(&transfers, BufferRegion::of_handle(handle, 0..4)), [index; 4]);
        assert_eq!(defragmenter.map(id).unwrap()[0], index);
    }
    defragmenter.destroy_later(ids[0]).unwrap();
    assert_fails(defragmenter.remove(ids[0]), "is gone");
}

#[test]
fn a_pager_names_its_resources_in_what_it_reports() {
    let gpu = Gpu::new();
    let timeline = Timeline::new(&gpu.allocator()).unwrap();
    let pager = unsafe { Pager::new(&timeline, gpu.queue, &Default::default()) };
    if gpu.features.sparse_residency_buffer == vk::FALSE {
        return skip("sparse buffers");
    }
    let mut pager = pager.unwrap();
    let flags = vk::BufferCreateFlags::SPARSE_BINDING | vk::BufferCreateFlags::SPARSE_RESIDENCY;
    let (id, _) = unsafe { pager.create_buffer(&buffer_info(16 * MIB).flags(flags)) }.unwrap();
    let page = pager.layout(id, Default::default()).unwrap().page_size;
    pager.set_resident_limit(Some(page));
    let mut commit = |tile: u64| unsafe {
        let commits = [SparseRegion::of_buffer(id, tile * page..tile * page + 1)];
        let outcome = pager.bind(&SparseBatch { commits: &commits, ..Default::default() }).unwrap();
        gpu.device.queue_wait_idle(gpu.queue).unwrap();
        complete_step(&timeline);
        let list = |regions: Vec<SparseRegion>| {
            Vec::from_iter(regions.into_iter().map(|it| (it.resource, it.bytes)))
        };
        (list(outcome.committed), list(outcome.evicted))
    };
    assert_eq!(commit(0), (vec![(id, 0..page)], vec![]));
    assert_eq!(commit(2), (vec![(id, 2 * page..3 * page)], vec![(id, 0..page)]));

    let first_three = SparseRegion::of_buffer(id, 0..3 * page);
    assert_eq!(pager.residency(&first_three).unwrap(), [false, false, true]);
    pager.destroy_later(id).unwrap();
    assert_fails(pager.residency(&first_three), "is gone");
    // One is left for the pager to destroy, without a complaint.
    unsafe { pager.create_buffer(&buffer_info(MIB).flags(flags)) }.unwrap();
}

#[cfg(unix)]
#[test]
fn an_imported_descriptor_shows_the_exporters_bytes() {
    use std::os::fd::AsFd;
    let gpu = Gpu::new();
    if !gpu.extensions.contains(&ash::khr::external_memory_fd::NAME) {
        return skip("file descriptors");
    }
    let (opaque, options) =
        (vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD, AllocationOptions::READBACK);
    let create = |memory| {
        unsafe { gpu.allocator().create_external_buffer(&buffer_info(4), &options, memory) }
            .unwrap()
    };
    let mut exported = create(ExternalMemory::Exportable(opaque));
    exported.write(0, b"ours").unwrap();
    let (fd, layout) = exported.allocation().export_fd(opaque).unwrap();
    assert_eq!(*create(ExternalMemory::Fd(fd.as_fd(), &layout)).map().unwrap(), *b"ours");
}

#[test]
fn a_buffer_within_imported_memory_starts_at_its_offset() {
    #[repr(align(4096))]
    struct Page([u8; 4096]);
    let gpu = Gpu::new();
    if !gpu.extensions.contains(&ash::ext::external_memory_host::NAME) {
        return skip("host memory");
    }
    let (allocator, mut page) = (gpu.allocator(), Box::new(Page([0; _])));
    let layout = ExternalLayout { size: 4096, offset: 1024, ..Default::default() };
    let memory = ExternalMemory::Host(page.0.as_mut_ptr().cast::<c_void>(), &layout);
    unsafe {
        let mut buffer = allocator
            .create_external_buffer(&buffer_info(6), &AllocationOptions::READBACK, memory)
            .unwrap();
        buffer.write(0, b"ab").unwrap();
        buffer.map_range(2..4).unwrap().copy_from_slice(b"cd");
        let transfers = Transfers::with_queue(&allocator, gpu.queue, Default::default()).unwrap();
        let mut idle = BufferRegion::new(&buffer, 4..6);
        idle.flags = RegionFlags::IDLE;
        transfers.upload_buffer(&idle, b"ef").unwrap();
        assert_eq!(read(&transfers, BufferRegion::new(&buffer, 0..6)), b"abcdef");
    }
    assert_eq!(page.0[1024..1030], *b"abcdef");
}
