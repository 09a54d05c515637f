//! Host access, also to memory that is not coherent.

use crate::disguise::{FLUSH, INVALIDATE, LOG};
use crate::*;

#[test]
fn the_gpu_sees_writes_and_the_host_its_results() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let mut source = buffer(&allocator, 10, &AllocationOptions::UPLOAD);
    let unmapped =
        AllocationOptions { flags: AllocationFlags::HOST_RANDOM_ACCESS, ..Default::default() };
    let mut target = buffer(&allocator, 10, &unmapped);
    assert!(
        source.allocation().mapped_ptr().is_some() && target.allocation().mapped_ptr().is_none()
    );

    source.map().unwrap().copy_from_slice(b"0123456789");
    source.map_range(2..4).unwrap().copy_from_slice(b"ab");
    source.write(8, b"yz").unwrap();
    gpu.run(|commands| gpu.copy(commands, source.handle(), target.handle(), 10));
    assert_eq!(*target.map().unwrap(), *b"01ab4567yz");
    let mut middle = [0u8; 3];
    target.read(3, &mut middle).unwrap();
    assert_eq!(middle, *b"b45");
}

#[test]
fn nothing_past_the_end_is_reached() {
    let gpu = Gpu::new();
    let allocator = gpu.allocator();
    let mut small = buffer(&allocator, 10, &AllocationOptions::READBACK);
    assert_fails(
        small.write(8, &[0u32]),
        "4 bytes at offset 8 pass the end of the buffer or range, which has 10 bytes",
    );
    assert_fails(small.read(u64::MAX, &mut [0u16]), "pass the end");
    assert_fails(small.map_range(0..11), "pass the end");
    assert_fails(small.allocation().flush(0..u64::MAX), "pass the end");

    let requirements = vk::MemoryRequirements { size: 10, alignment: 1, memory_type_bits: !0 };
    let mut bare = allocator.allocate(&requirements, &in_pool(&small_pool(&allocator))).unwrap();
    assert_fails(bare.write(8, &[0u32]), "pass the end");
    assert_fails(bare.map_range(11..11), "pass the end");
    assert_eq!(bare.map().unwrap().len(), 10);
}

#[test]
fn caches_are_updated_for_the_bytes_that_are_touched() {
    let gpu = Gpu::new();
    let allocator = gpu.disguised_allocator(Default::default(), |memory| {
        for memory_type in &mut memory.memory_types {
            memory_type.property_flags &= !vk::MemoryPropertyFlags::HOST_COHERENT;
        }
    });
    let mut buffer = buffer(&allocator, 1024, &AllocationOptions::READBACK);
    assert_eq!(buffer.allocation().offset(), 0);

    // No device has atoms of more than 256 bytes.
    let mapping = buffer.map_range(256..512).unwrap();
    assert_eq!(LOG.take(), [(INVALIDATE, 256..512)]);
    drop(mapping);
    assert_eq!(LOG.take(), [(FLUSH, 256..512)]);
    buffer.map().unwrap().unmap().unwrap();
    assert_eq!(LOG.take(), [(INVALIDATE, 0..1024), (FLUSH, 0..1024)]);
    buffer.write(512, &[0u8; 256]).unwrap();
    buffer.read(768, &mut [0u8; 256]).unwrap();
    assert_eq!(LOG.take(), [(FLUSH, 512..768), (INVALIDATE, 768..1024)]);
}
