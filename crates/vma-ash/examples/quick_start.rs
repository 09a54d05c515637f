//! Uploads a texture, reads it back and compares the two. It needs only `ash` and `vma-ash`.

use std::error::Error;

use ash::vk;
use vma_ash::{Allocator, AllocatorOptions, TransferOptions, Transfers};

const VERSION: u32 = vk::API_VERSION_1_1;
const SIDE: u32 = 256;

fn main() -> Result<(), Box<dyn Error>> {
    // SAFETY: the create infos are valid, and the allocator and all that it has made are dropped
    // before the device is destroyed.
    unsafe {
        let entry = ash::Entry::load()?;
        let application = vk::ApplicationInfo::default().api_version(VERSION);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = entry.create_instance(&info, None)?;

        let gpu = *instance.enumerate_physical_devices()?.first().ok_or("there is no GPU")?;
        let families = instance.get_physical_device_queue_family_properties(gpu);
        let family =
            families.iter().position(|it| it.queue_flags.contains(vk::QueueFlags::GRAPHICS));
        let family = family.ok_or("the GPU cannot draw")? as u32;
        let queue = vk::DeviceQueueCreateInfo::default().queue_family_index(family);
        let queues = [queue.queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let device = instance.create_device(gpu, &info, None)?;

        let options = AllocatorOptions { api_version: VERSION, ..Default::default() };
        let allocator = Allocator::new(&entry, &instance, gpu, &device, options)?;
        let options = TransferOptions { queue_family: family, ..Default::default() };
        let transfers =
            Transfers::with_queue(&allocator, device.get_device_queue(family, 0), options)?;

        let result = round_trip(&transfers);

        drop((transfers, allocator));
        device.destroy_device(None);
        instance.destroy_instance(None);
        result
    }
}

fn round_trip(transfers: &Transfers) -> Result<(), Box<dyn Error>> {
    let texel = |index| [(index % SIDE) as u8, (index / SIDE) as u8, 0, 255];
    let texels: Vec<u8> = (0..SIDE * SIDE).flat_map(texel).collect();
    let extent = vk::Extent2D { width: SIDE, height: SIDE };

    // SAFETY: the texture lives until the readback, which follows its upload, has arrived.
    let texture = unsafe { transfers.create_texture(vk::Format::R8G8B8A8_UNORM, extent, &texels) }?;
    // SAFETY: as above.
    let mut readback = unsafe { transfers.read_image(&texture.region()) }?;
    if readback.wait(None)? != Some(&texels) {
        return Err("the texture came back changed".into());
    }

    println!("A texture with {} mip levels came back as it went.", texture.info.mip_levels);
    Ok(())
}
