//! What a trace holds, and what it leaves out.

use std::thread;

use ash::vk::{self, Handle};
use ash::{ext, khr};

use crate::gpu::Gpu;
use crate::{Recording, TRACE, driver};

const BUFFER: &str = "1024 256 1000 128 0 3 0";
const IMAGE: &str = "1024 256 1 9 16 8 1 3 2 1 0 4 0 3 1";

#[test]
fn the_life_of_a_buffer_and_an_image_is_recorded() {
    // SAFETY: The test driver accepts any call.
    let recording = Recording::of(|| unsafe {
        let gpu = Gpu::new();
        let Gpu { instance, device, queue, .. } = &gpu;
        let (buffer, image) = (gpu.buffer(), gpu.image(Default::default()));
        assert_eq!(buffer.as_raw(), image.as_raw());
        let memory = gpu.allocate(4096).unwrap();
        device.bind_buffer_memory(buffer, memory, 256).unwrap();
        device.bind_image_memory(image, memory, 2048).unwrap();
        let name = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(image);
        let debug = ext::debug_utils::Device::new(instance, device);
        debug.set_debug_utils_object_name(&name.object_name(c"grün\n7 7 E")).unwrap();
        debug.set_debug_utils_object_name(&name).unwrap();
        for _ in 0..2 {
            device.map_memory(memory, 0, 4096, Default::default()).unwrap();
        }
        device.queue_submit(*queue, &[], vk::Fence::null()).unwrap();
        let swapchain = khr::swapchain::Device::new(instance, device);
        swapchain.queue_present(*queue, &Default::default()).unwrap();
        device.destroy_image(image, None);
        device.destroy_buffer(buffer, None);
        device.free_memory(memory, None);
        gpu.destroy();
    });
    recording.run();
    let lines = recording.lines(TRACE);
    assert_eq!(
        lines[1..5],
        ["device 128 64 4096 Test GPU", "heap 1048576 1", "type 0 1", "type 0 2"]
    );
    // The budget comes first, and is not repeated while it stays the same.
    assert_eq!(lines.iter().rposition(|line| line == "U 0 900000 7000"), Some(5));
    assert_eq!(
        recording.events(TRACE).join("|"),
        format!(
            "B 1 {BUFFER}|I 2 {IMAGE}|A 1 4096 1 0|b 1 1 256|b 2 1 2048|N 2 grün 7 7 E|N 2 |M 1|S|P|\
             D 2|D 1|F 1|E"
        )
    );
}

#[test]
fn the_newer_forms_of_calls_are_recorded() {
    // SAFETY: The test driver accepts any call.
    let recording = Recording::of(|| unsafe {
        let gpu = Gpu::new();
        let Gpu { instance, device, queue, .. } = &gpu;
        let mut usage = vk::BufferUsageFlags2CreateInfoKHR::default()
            .usage(vk::BufferUsageFlags2KHR::from_raw(1 << 33));
        let info = vk::BufferCreateInfo::default().size(8).push_next(&mut usage);
        let buffers = [device.create_buffer(&info, None).unwrap(), gpu.buffer()];
        let image = gpu.image(Default::default());

        let memory = gpu.allocate(4096).unwrap();
        let bind = vk::BindBufferMemoryInfo::default().memory(memory);
        let binds = [bind.buffer(buffers[0]), bind.buffer(buffers[1]).memory_offset(1024)];
        device.bind_buffer_memory2(&binds).unwrap();
        let map = khr::map_memory2::Device::new(instance, device).fp().map_memory2_khr;
        let info = vk::MemoryMapInfoKHR::default().memory(memory);
        map(device.handle(), &info, &mut std::ptr::null_mut()).result().unwrap();

        let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().image(image);
        let info =
            vk::MemoryAllocateInfo::default().allocation_size(1024).push_next(&mut dedicated);
        let memory = device.allocate_memory(&info, None).unwrap();
        let bind = vk::BindImageMemoryInfo::default().image(image).memory(memory);
        device.bind_image_memory2(&[bind]).unwrap();

        let name = vk::DebugMarkerObjectNameInfoEXT::default()
            .object_type(vk::DebugReportObjectTypeEXT::BUFFER)
            .object(buffers[0].as_raw())
            .object_name(c"mesh");
        let marker = ext::debug_marker::Device::new(instance, device);
        (marker.fp().debug_marker_set_object_name_ext)(device.handle(), &name).result().unwrap();
        device.queue_submit2(*queue, &[], vk::Fence::null()).unwrap();
    });
    recording.run();
    assert_eq!(
        recording.events(TRACE).join("|"),
        format!(
            "B 1 1024 256 8 8589934592 0 3 0|B 2 {BUFFER}|I 3 {IMAGE}|A 1 4096 1 0|b 1 1 0|\
             b 2 1 1024|M 1|A 2 1024 0 1|b 3 2 0|N 1 mesh|S|E"
        )
    );
}

#[test]
fn a_program_for_vulkan_1_0_causes_no_newer_call() {
    let recording = Recording::of(|| {
        let gpu = Gpu::with_version(vk::API_VERSION_1_0);
        gpu.image(Default::default());
        gpu.allocate(64).unwrap();
        gpu.destroy();
    });
    recording.run();
    // There is neither a budget nor the driver's preference for dedicated memory.
    let image = "I 1 1024 256 1 9 16 8 1 3 2 1 0 4 0 3 0";
    assert_eq!(recording.lines(TRACE)[5..], [image, "A 1 64 1 0", "E"]);
}

#[test]
fn the_program_sees_the_drivers_failures_and_missing_functions() {
    let recording = Recording::of(|| {
        let gpu = Gpu::new();
        let failure = gpu.allocate(driver::HEAP_SIZE + 1);
        assert_eq!(failure, Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
        let name = c"vkQueueSubmit2KHR".as_ptr();
        // SAFETY: The device is live.
        assert!(unsafe { gpu.instance.get_device_proc_addr(gpu.device.handle(), name) }.is_none());
    });
    recording.run();
    assert_eq!(recording.events(TRACE), ["X 1048577 1 -2", "E"]);
}

#[test]
fn foreign_memory_and_the_programs_mistakes_are_left_out() {
    // SAFETY: The test driver accepts any call.
    let recording = Recording::of(|| unsafe {
        let gpu = Gpu::new();
        let device = &gpu.device;
        let mut import = vk::ImportMemoryFdInfoKHR::default()
            .handle_type(vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD);
        let info = vk::MemoryAllocateInfo::default().allocation_size(4096).push_next(&mut import);
        let imported = device.allocate_memory(&info, None).unwrap();
        device.bind_buffer_memory(gpu.buffer(), imported, 0).unwrap();
        device.free_memory(imported, None);

        let memory = gpu.allocate(4096).unwrap();
        device.bind_image_memory(gpu.image(vk::ImageCreateFlags::DISJOINT), memory, 0).unwrap();
        let buffer = gpu.buffer();
        for offset in [4000, 1024, 2048] {
            device.bind_buffer_memory(buffer, memory, offset).unwrap();
        }
        for buffer in [buffer, buffer, vk::Buffer::null()] {
            device.destroy_buffer(buffer, None);
        }
    });
    recording.run();
    assert_eq!(
        recording.events(TRACE).join("|"),
        format!("B 1 {BUFFER}|A 1 4096 1 0|B 2 {BUFFER}|b 2 1 1024|D 2|E")
    );
}

#[test]
fn threads_that_outrun_the_writer_and_share_handles_lose_nothing() {
    const THREADS: u64 = 4;
    const ROUNDS: u64 = 10_000;
    let recording = Recording::of(|| {
        let gpu = Gpu::new();
        let memory = gpu.allocate(THREADS * 1024).unwrap();
        // SAFETY: The test driver accepts any call.
        let churn = |offset| unsafe {
            for _ in 0..ROUNDS {
                let buffer = gpu.buffer();
                gpu.device.bind_buffer_memory(buffer, memory, offset).unwrap();
                gpu.device.destroy_buffer(buffer, None);
            }
        };
        thread::scope(|scope| {
            (0..THREADS).for_each(|it| _ = scope.spawn(move || churn(it * 1024)))
        });
        gpu.destroy();
    });
    recording.run();
    let events = recording.events(TRACE);
    for letter in ['B', 'b', 'D'] {
        let count = events.iter().filter(|event| event.starts_with(letter)).count();
        assert_eq!(count as u64, THREADS * ROUNDS, "{letter}");
    }
}
