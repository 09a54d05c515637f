//! The recorded program's side. It plays the loader, finding the layer through the environment and
//! putting it in front of `driver`, so the tests need no Vulkan and run under Wine too.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::{env, fs, ptr};

use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use crate::driver;

/// `VkNegotiateLayerInterface`.
#[repr(C)]
struct Interface {
    s_type: i32,
    p_next: *const c_void,
    version: u32,
    get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    other_functions: [usize; 2],
}

/// `VkLayerInstanceCreateInfo` or `VkLayerDeviceCreateInfo`, with the link to the next layer.
#[repr(C)]
struct LayerCreateInfo(vk::StructureType, *const c_void, i32, *const Link);

#[repr(C)]
struct Link(*const Link, vk::PFN_vkGetInstanceProcAddr, vk::PFN_vkGetDeviceProcAddr);

/// An instance with one device. Nothing is destroyed unless the test says so.
pub struct Gpu {
    pub instance: ash::Instance,
    pub device: ash::Device,
    pub queue: vk::Queue,
    layer: ManuallyDrop<libloading::Library>,
}

impl Gpu {
    pub fn new() -> Self {
        Self::with_version(vk::API_VERSION_1_3)
    }

    pub fn with_version(api_version: u32) -> Self {
        let layer = load_layer();
        let link = Link(ptr::null(), driver::get_proc_addr, driver::get_proc_addr);
        let chain = |s_type| LayerCreateInfo(s_type, ptr::null(), 0, &link);
        let mut instance_chain = chain(vk::StructureType::LOADER_INSTANCE_CREATE_INFO);
        let mut device_chain = chain(vk::StructureType::LOADER_DEVICE_CREATE_INFO);
        let application = vk::ApplicationInfo::default().api_version(api_version);
        let instance_info = vk::InstanceCreateInfo {
            p_next: (&raw mut instance_chain).cast(),
            p_application_info: &application,
            ..Default::default()
        };
        let device_info =
            vk::DeviceCreateInfo { p_next: (&raw mut device_chain).cast(), ..Default::default() };

        // SAFETY: These are the loader's calls. In the test driver, an instance's handle is also
        // that of its physical device, and a device's that of its queue.
        unsafe {
            let negotiate = layer.get::<extern "system" fn(&mut Interface) -> vk::Result>(
                b"vkNegotiateLoaderLayerInterfaceVersion",
            );
            let mut interface = Interface { s_type: 1, version: 2, ..std::mem::zeroed() };
            negotiate.unwrap()(&mut interface).result().unwrap();
            let get_instance_proc_addr = interface.get_instance_proc_addr.unwrap();
            let entry = ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr });
            let instance = entry.create_instance(&instance_info, None).unwrap();
            let gpu = vk::PhysicalDevice::from_raw(instance.handle().as_raw());
            let device = instance.create_device(gpu, &device_info, None).unwrap();
            let queue = vk::Queue::from_raw(device.handle().as_raw());
            Self { instance, device, queue, layer: ManuallyDrop::new(layer) }
        }
    }

    pub fn buffer(&self) -> vk::Buffer {
        let usage = vk::BufferUsageFlags::VERTEX_BUFFER;
        let info = vk::BufferCreateInfo::default().size(1000).usage(usage);
        // SAFETY: The test driver accepts any call.
        unsafe { self.device.create_buffer(&info, None) }.unwrap()
    }

    pub fn image(&self, flags: vk::ImageCreateFlags) -> vk::Image {
        let info = vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(vk::ImageType::TYPE_2D)
            .format(vk::Format::R8_UNORM)
            .extent(vk::Extent3D { width: 16, height: 8, depth: 1 })
            .mip_levels(3)
            .array_layers(2)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::SAMPLED);
        // SAFETY: The test driver accepts any call.
        unsafe { self.device.create_image(&info, None) }.unwrap()
    }

    pub fn allocate(&self, size: u64) -> VkResult<vk::DeviceMemory> {
        let info = vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(1);
        // SAFETY: The test driver accepts any call.
        unsafe { self.device.allocate_memory(&info, None) }
    }

    pub fn destroy(self) {
        // SAFETY: `self` is consumed.
        unsafe { self.device.destroy_device(None) };
        self.destroy_only_the_instance();
    }

    /// Unloads the layer, as the loader does.
    pub fn destroy_only_the_instance(self) {
        // SAFETY: `self` is consumed.
        unsafe { self.instance.destroy_instance(None) };
        ManuallyDrop::into_inner(self.layer).close().unwrap();
    }
}

fn load_layer() -> libloading::Library {
    let last_of = |variable| env::split_paths(&env::var_os(variable).unwrap()).last().unwrap();
    let folder = if cfg!(windows) {
        last_of("VK_ADD_IMPLICIT_LAYER_PATH")
    } else {
        last_of("XDG_CONFIG_DIRS").join("vulkan/implicit_layer.d")
    };
    let manifest = fs::read(folder.join("vma_layer.json")).unwrap();
    let layer = &serde_json::from_slice::<serde_json::Value>(&manifest).unwrap()["layer"];
    // SAFETY: Loading the layer runs none of its code.
    unsafe { libloading::Library::new(folder.join(layer["library_path"].as_str().unwrap())) }
        .unwrap()
}
