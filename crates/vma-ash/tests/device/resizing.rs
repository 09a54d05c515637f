//! Resizing. Its own logic is tested from C; this tests what the crate adds to it.

use crate::services::{complete_step, read, transfers};
use crate::*;

pub fn defragment(gpu: &Gpu, defragmenter: &mut Defragmenter) -> Vec<Moved> {
    gpu.run(|commands| unsafe { defragmenter.defragment(commands) }).unwrap()
}

#[test]
fn a_growing_buffer_keeps_its_bytes_and_may_outlive_its_defragmenter_and_pool() {
    let gpu = Gpu::new();
    for is_sparse in [false, true] {
        if is_sparse && gpu.features.sparse_residency_buffer == vk::FALSE {
            return skip("sparse buffers");
        }
        let allocator = gpu.allocator();
        let timeline = Timeline::new(&allocator).unwrap();
        let pool = (!is_sparse).then(|| small_pool(&allocator));
        let other = small_pool(&allocator);
        let options = DefragmenterOptions { pool: pool.as_ref(), ..Default::default() };
        let mut defragmenter = Defragmenter::new(&timeline, &options).unwrap();
        let mut create = |memory| unsafe {
            let options = GrowingBufferOptions {
                memory,
                sparse_queue: Some(gpu.queue),
                defragmenter: Some(&mut defragmenter),
                ..Default::default()
            };
            GrowingBuffer::new(&timeline, &buffer_info(4), 16 * MIB, options)
        };
        assert_fails(create(Some(in_pool(&other))), "in another pool");
        let mut growing = create(pool.as_ref().map(in_pool)).unwrap();
        assert_eq!(growing.is_sparse(), is_sparse);

        let (transfers, first) = (transfers(&gpu, &allocator), growing.handle());
        unsafe { transfers.upload_buffer(&BufferRegion::of_handle(first, 0..4), b"kept") }.unwrap();
        transfers.finish().unwrap();
        let size = if is_sparse { 5 * MIB } else { MIB };
        assert_fails(unsafe { growing.resize(17 * MIB, None) }, "within a maxSize");
        let growth = unsafe { growing.resize(size, None) }.unwrap();
        let moved = Vec::from_iter(defragment(&gpu, &mut defragmenter).iter().map(|it| it.id));
        complete_step(&timeline);
        match is_sparse {
            true => assert_eq!((growth, moved, growing.handle()), (Growth::Done, vec![], first)),
            false => assert_eq!((growth, moved), (Growth::Moving, vec![growing.id()])),
        }

        drop((defragmenter, pool));
        assert_eq!(growing.size(), size);
        assert_eq!(read(&transfers, BufferRegion::of_handle(growing.handle(), 0..4)), b"kept");
        drop((growing, transfers));
        complete_step(&timeline);
        assert_eq!(live_allocations(&allocator), 0);
    }
}

#[test]
fn resized_resources_know_their_new_sizes() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let timeline = Timeline::new(&allocator).unwrap();
    let mut defragmenter = Defragmenter::new(&timeline, &Default::default()).unwrap();
    let mut bytes = buffer(&allocator, 8, &AllocationOptions::READBACK);
    bytes.write(0, b"01234567").unwrap();
    let (transfers, layout) = (transfers(&gpu, &allocator), vk::ImageLayout::GENERAL);
    let contents = ImageContents { pixels: Pixels::new(&[7u32]), generate_mips: false, layout };
    let texels = unsafe { transfers.create_image(&image_info(1), &Default::default(), &contents) };
    transfers.finish().unwrap();
    let mut add =
        |resource, info| unsafe { defragmenter.add(resource, info, MovableFlags::MAPPED) }.unwrap();
    let infos = (buffer_info(8), image_info(1));
    let bytes = add(Resource::Buffer(bytes), ResourceInfo::Buffer(&infos.0));
    let texels = add(Resource::Image(texels.unwrap()), ResourceInfo::Image(&infos.1, layout));

    let extent = image_info(4).extent;
    assert_fails(defragmenter.resize_image(bytes, extent), "where an image is meant");
    defragmenter.resize_buffer(bytes, 3).unwrap();
    defragmenter.resize_image(texels, extent).unwrap();
    assert_eq!(defragmenter.size(bytes), Some(ResourceSize::Buffer(8)));
    assert_eq!(defragment(&gpu, &mut defragmenter).len(), 2);
    complete_step(&timeline);
    assert_eq!(defragmenter.size(texels), Some(ResourceSize::Image(extent, 3)));
    assert_eq!(*defragmenter.map(bytes).unwrap(), *b"012");
}
