//! The layer's place in an instance's chain of calls.

use std::ffi::{CStr, c_char};

use ash::{khr, vk};

use crate::loader::{self, Registry, untyped};
use crate::{device, recorder};

pub static INSTANCES: Registry<Instance> = Registry::new();

pub struct Instance {
    pub handle: vk::Instance,
    /// The version of Vulkan that the program asked for. The layer calls nothing newer.
    pub api_version: u32,
    pub next: ash::InstanceFnV1_0,
    /// Absent for a program that has neither Vulkan 1.1 nor the extension with this function.
    pub get_memory_properties2: Option<vk::PFN_vkGetPhysicalDeviceMemoryProperties2>,
    next_proc_addr: vk::PFN_vkGetInstanceProcAddr,
}

pub unsafe extern "system" fn get_proc_addr(
    handle: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: Vulkan's rules.
    let name = unsafe { CStr::from_ptr(name) };
    match name.to_bytes() {
        b"vkGetInstanceProcAddr" => untyped!(get_proc_addr as vk::PFN_vkGetInstanceProcAddr),
        b"vkCreateInstance" => untyped!(create as vk::PFN_vkCreateInstance),
        b"vkDestroyInstance" => untyped!(destroy as vk::PFN_vkDestroyInstance),
        b"vkCreateDevice" => untyped!(device::create as vk::PFN_vkCreateDevice),
        _ => {
            // SAFETY: Vulkan's rules.
            let next = unsafe { (INSTANCES.get(handle)?.next_proc_addr)(handle, name.as_ptr()) };
            device::intercept(name, next)
        }
    }
}

unsafe extern "system" fn create(
    info: *const vk::InstanceCreateInfo,
    callbacks: *const vk::AllocationCallbacks,
    handle: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: Vulkan's rules. Each function gets the type that belongs to its name.
    unsafe {
        let link =
            loader::take_link((*info).p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO);
        let Some(link) = link else { return vk::Result::ERROR_INITIALIZATION_FAILED };
        let next = link.get_instance_proc_addr;
        let create = next(vk::Instance::null(), c"vkCreateInstance".as_ptr());
        let Some(create) = loader::typed::<vk::PFN_vkCreateInstance>(create) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let result = create(info, callbacks, handle);
        if result == vk::Result::SUCCESS {
            INSTANCES.insert(*handle, Instance::new(*handle, &*info, next));
        }
        result
    }
}

unsafe extern "system" fn destroy(handle: vk::Instance, callbacks: *const vk::AllocationCallbacks) {
    // SAFETY: Vulkan's rules.
    let Some(instance) = (unsafe { INSTANCES.remove(handle) }) else { return };
    // A device that the program forgot to destroy must not be asked for its budget any more.
    recorder::close_all_of(instance.handle);
    // SAFETY: Vulkan's rules.
    unsafe { (instance.next.destroy_instance)(handle, callbacks) };
}

impl Instance {
    /// # Safety
    /// `handle` was just created from `info`, through `next_proc_addr`.
    unsafe fn new(
        handle: vk::Instance,
        info: &vk::InstanceCreateInfo,
        next_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    ) -> Self {
        // SAFETY: The caller's promise. Each function gets the type that belongs to its name.
        unsafe {
            let find = |name: &CStr| next_proc_addr(handle, name.as_ptr());
            let api_version = info.p_application_info.as_ref().map_or(0, |it| it.api_version);
            let has_extension = loader::lists(
                info.pp_enabled_extension_names,
                info.enabled_extension_count,
                khr::get_physical_device_properties2::NAME,
            );
            let get_memory_properties2 = if has_extension {
                find(c"vkGetPhysicalDeviceMemoryProperties2KHR")
            } else if api_version >= vk::API_VERSION_1_1 {
                find(c"vkGetPhysicalDeviceMemoryProperties2")
            } else {
                None
            };
            Self {
                handle,
                api_version,
                next: ash::InstanceFnV1_0::load(|name| {
                    find(name).map_or(std::ptr::null(), |function| function as *const _)
                }),
                get_memory_properties2: loader::typed(get_memory_properties2),
                next_proc_addr,
            }
        }
    }
}
