//! Defragmentation by hand.

use crate::*;

pub const SIZE: u64 = MIB / 4;

/// Four buffers, each alone in a block that could hold all, and each filled with its index.
pub fn scattered(allocator: &Allocator, pool: &Pool) -> Vec<Buffer> {
    let all = Vec::from_iter((0..16).map(|_| buffer(allocator, SIZE, &in_pool(pool))));
    let mut kept = Vec::from_iter(all.into_iter().step_by(4));
    (0..).zip(&mut kept).for_each(|(index, buffer)| buffer.map().unwrap().fill(index));
    assert_eq!(pool.statistics().blocks, 4);
    kept
}

fn assert_intact(gpu: &Gpu, allocator: &Allocator, buffers: &mut [Buffer]) {
    let mut seen = buffer(allocator, SIZE, &AllocationOptions::READBACK);
    for (index, buffer) in (0..).zip(buffers) {
        gpu.run(|commands| gpu.copy(commands, buffer.handle(), seen.handle(), SIZE));
        assert!(seen.map().unwrap().iter().all(|&byte| byte == index));
        assert!(buffer.map().unwrap().iter().all(|&byte| byte == index));
    }
}

#[test]
fn lent_buffers_move_with_their_contents_and_others_stay() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let pool = small_pool(&allocator);
    let mut buffers = scattered(&allocator, &pool);
    let (lent, [unlent]) = buffers.split_at_mut(3) else { unreachable!() };
    let place = (unlent.handle(), unlent.allocation().memory(), unlent.allocation().offset());

    let options = DefragmentationOptions { pool: Some(&pool), ..Default::default() };
    let mut run = allocator.defragment(lent.iter_mut().map(Movable::Buffer), &options).unwrap();
    assert_fails(allocator.defragment([], &options), "is being defragmented");
    while run.begin_pass().unwrap() {
        gpu.run(|commands| {
            for mut proposed in run.moves() {
                assert_fails(unsafe { proposed.recreate_image(&image_info(1)) }, "another kind");
                let (old, new) = unsafe { proposed.recreate_buffer(&buffer_info(SIZE)) }.unwrap();
                gpu.copy(commands, old, new, SIZE);
            }
        });
        run.end_pass().unwrap();
    }
    assert!(run.finish().allocations_moved >= 3);

    pool.trim();
    assert_eq!(pool.statistics().blocks, 1);
    assert_eq!(
        place,
        (unlent.handle(), unlent.allocation().memory(), unlent.allocation().offset())
    );
    assert_intact(&gpu, &allocator, &mut buffers);
}

#[test]
fn dropping_it_in_the_middle_of_a_pass_changes_nothing() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let pool = small_pool(&allocator);
    let mut buffers = scattered(&allocator, &pool);
    let options = DefragmentationOptions { pool: Some(&pool), ..Default::default() };
    let mut run = allocator.defragment(buffers.iter_mut().map(Movable::Buffer), &options).unwrap();
    assert!(run.begin_pass().unwrap());
    unsafe { run.moves().next().unwrap().recreate_buffer(&buffer_info(SIZE)) }.unwrap();
    drop(run);

    assert_eq!(pool.statistics().allocations, 4);
    assert_intact(&gpu, &allocator, &mut buffers);
    // What was lent then is not movable now.
    assert!(!allocator.defragment([], &options).unwrap().begin_pass().unwrap());
}

#[test]
fn a_bare_allocation_takes_the_place_that_was_prepared() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let pool = small_pool(&allocator);
    let requirements = vk::MemoryRequirements { size: SIZE, alignment: 1, memory_type_bits: !0 };
    let all = (0..5).map(|_| allocator.allocate(&requirements, &in_pool(&pool)).unwrap());
    let mut kept = Vec::from_iter(Vec::from_iter(all).into_iter().step_by(4));

    let options = DefragmentationOptions { pool: Some(&pool), ..Default::default() };
    let mut run = allocator.defragment(kept.iter_mut().map(Movable::Allocation), &options).unwrap();
    assert!(run.begin_pass().unwrap());
    let mut proposed = run.moves().next().unwrap();
    let place = proposed.relocate(|place| Ok((place.memory(), place.offset()))).unwrap();
    let index = proposed.index();
    run.end_pass().unwrap();
    drop(run);
    assert_eq!((kept[index].memory(), kept[index].offset()), place);
    assert_eq!(kept[0].memory(), kept[1].memory());
}
