//! Times the calls that the layer intercepts, on the first GPU. Run it alone and under
//! `vma-tool record`: the difference is what the layer adds.

use std::time::Instant;

use ash::{ext, vk};

/// Calls of one kind that are timed together.
const BATCH: usize = 500;
const ROUNDS: usize = 400;

/// The mean time of a call in each batch, in nanoseconds, by the call's name.
#[derive(Default)]
struct Times(std::collections::BTreeMap<&'static str, Vec<f64>>);

impl Times {
    fn batch<T>(&mut self, name: &'static str, call: impl FnMut(usize) -> T) -> Vec<T> {
        let start = Instant::now();
        let results = (0..BATCH).map(call).collect();
        self.0.entry(name).or_default().push(start.elapsed().as_secs_f64() * 1e9 / BATCH as f64);
        results
    }

    fn print(self) {
        println!("{:30} {:>9} {:>9}", "Nanoseconds a call", "median", "mean");
        for (name, mut times) in self.0 {
            times.sort_by(f64::total_cmp);
            let mean = times.iter().sum::<f64>() / times.len() as f64;
            println!("{name:30} {:9.0} {mean:9.0}", times[times.len() / 2]);
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
    let extensions = [ext::debug_utils::NAME.as_ptr()];
    let instance_info = vk::InstanceCreateInfo::default()
        .application_info(&application)
        .enabled_extension_names(&extensions);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let device_info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);

    let mut times = Times::default();
    // SAFETY: Every object is used while it is live, and destroyed before its parent.
    unsafe {
        let entry = ash::Entry::load()?;
        let instance = entry.create_instance(&instance_info, None)?;
        let gpu = *instance.enumerate_physical_devices()?.first().ok_or("there is no GPU")?;
        let device = instance.create_device(gpu, &device_info, None)?;
        let debug = ext::debug_utils::Device::new(&instance, &device);
        for _ in 0..ROUNDS {
            time_buffers(&device, &debug, &mut times)?;
            time_images(&device, &mut times);
        }
        device.destroy_device(None);
        instance.destroy_instance(None);
    }
    times.print();
    Ok(())
}

fn time_buffers(
    device: &ash::Device,
    debug: &ext::debug_utils::Device,
    times: &mut Times,
) -> Result<(), vk::Result> {
    let info = vk::BufferCreateInfo::default().size(256).usage(vk::BufferUsageFlags::VERTEX_BUFFER);
    // SAFETY: Every object is used while it is live, and each buffer has its own range.
    unsafe {
        let buffers = times.batch("vkCreateBuffer", |_| device.create_buffer(&info, None).unwrap());
        let required = device.get_buffer_memory_requirements(buffers[0]);
        let stride = required.size.next_multiple_of(required.alignment);
        let memory_info = vk::MemoryAllocateInfo::default()
            .allocation_size(stride * BATCH as u64)
            .memory_type_index(required.memory_type_bits.trailing_zeros());
        let memory = device.allocate_memory(&memory_info, None)?;
        times.batch("vkBindBufferMemory", |index| {
            device.bind_buffer_memory(buffers[index], memory, stride * index as u64).unwrap();
        });
        times.batch("vkSetDebugUtilsObjectNameEXT", |index| {
            let name = vk::DebugUtilsObjectNameInfoEXT::default()
                .object_handle(buffers[index])
                .object_name(c"Content/Environment/Rocks/boulder.mesh");
            debug.set_debug_utils_object_name(&name).unwrap();
        });
        times.batch("vkDestroyBuffer", |index| device.destroy_buffer(buffers[index], None));
        device.free_memory(memory, None);
    }
    Ok(())
}

fn time_images(device: &ash::Device, times: &mut Times) {
    let info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(vk::Format::R8G8B8A8_UNORM)
        .extent(vk::Extent3D { width: 256, height: 256, depth: 1 })
        .mip_levels(9)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(vk::ImageUsageFlags::SAMPLED);
    // SAFETY: Every device can sample this format, and each image is destroyed once.
    unsafe {
        let images = times.batch("vkCreateImage", |_| device.create_image(&info, None).unwrap());
        times.batch("vkDestroyImage", |index| device.destroy_image(images[index], None));
    }
}
