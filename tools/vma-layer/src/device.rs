//! The layer's place in a device's chain of calls, and the list of calls that it intercepts.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use ash::{khr, vk};

use crate::calls;
use crate::gpu::Gpu;
use crate::instance::INSTANCES;
use crate::loader::{self, Registry, untyped};
use crate::recorder::Recorder;

pub static DEVICES: Registry<Device> = Registry::new();

pub struct Device {
    pub next: Next,
    pub queries: Queries,
    /// Absent if no trace was asked for, or its file could not be created.
    pub recorder: Option<Arc<Recorder>>,
}

/// Declares `Next` and `intercept` from one list. A row gives the layer's function, its type and
/// the names that Vulkan has for it.
macro_rules! intercepted {
    ($($module:ident::$function:ident: $pfn:ident = $($name:literal)|+,)*) => {
        /// The functions of the next layer, or of the driver, that the intercepted calls go on to.
        pub struct Next {
            $(pub $function: Option<vk::$pfn>,)*
        }

        impl Next {
            /// # Safety
            /// `find` returns the function that has the given name.
            unsafe fn load(find: impl Fn(&CStr) -> vk::PFN_vkVoidFunction) -> Self {
                // SAFETY: Each function gets the type that belongs to its name.
                unsafe { Self { $($function: loader::typed([$($name),+].into_iter().find_map(&find)),)* } }
            }
        }

        /// Puts the layer's function, if it has one, in place of `next`. A function that the driver
        /// lacks stays absent, since programs test for that.
        pub fn intercept(name: &CStr, next: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
            next?;
            $(if [$($name),+].contains(&name) {
                return untyped!($module::$function as vk::$pfn);
            })*
            next
        }
    };
}

intercepted! {
    self::get_proc_addr: PFN_vkGetDeviceProcAddr = c"vkGetDeviceProcAddr",
    self::destroy: PFN_vkDestroyDevice = c"vkDestroyDevice",
    calls::create_buffer: PFN_vkCreateBuffer = c"vkCreateBuffer",
    calls::create_image: PFN_vkCreateImage = c"vkCreateImage",
    calls::destroy_buffer: PFN_vkDestroyBuffer = c"vkDestroyBuffer",
    calls::destroy_image: PFN_vkDestroyImage = c"vkDestroyImage",
    calls::bind_buffer: PFN_vkBindBufferMemory = c"vkBindBufferMemory",
    calls::bind_image: PFN_vkBindImageMemory = c"vkBindImageMemory",
    calls::bind_buffers: PFN_vkBindBufferMemory2 = c"vkBindBufferMemory2" | c"vkBindBufferMemory2KHR",
    calls::bind_images: PFN_vkBindImageMemory2 = c"vkBindImageMemory2" | c"vkBindImageMemory2KHR",
    calls::allocate: PFN_vkAllocateMemory = c"vkAllocateMemory",
    calls::free: PFN_vkFreeMemory = c"vkFreeMemory",
    calls::map: PFN_vkMapMemory = c"vkMapMemory",
    calls::map2: PFN_vkMapMemory2KHR = c"vkMapMemory2KHR" | c"vkMapMemory2",
    calls::submit: PFN_vkQueueSubmit = c"vkQueueSubmit",
    calls::submit2: PFN_vkQueueSubmit2 = c"vkQueueSubmit2KHR" | c"vkQueueSubmit2",
    calls::present: PFN_vkQueuePresentKHR = c"vkQueuePresentKHR",
    calls::set_name: PFN_vkSetDebugUtilsObjectNameEXT = c"vkSetDebugUtilsObjectNameEXT",
    calls::set_marker_name: PFN_vkDebugMarkerSetObjectNameEXT = c"vkDebugMarkerSetObjectNameEXT",
}

/// How the layer asks what memory a resource requires.
pub enum Queries {
    /// The driver also says whether it wants a memory object for the resource alone.
    WithDedicated(vk::PFN_vkGetBufferMemoryRequirements2, vk::PFN_vkGetImageMemoryRequirements2),
    Plain(vk::PFN_vkGetBufferMemoryRequirements, vk::PFN_vkGetImageMemoryRequirements),
    /// Only a broken driver has neither pair. Its resources are left out.
    Missing,
}

impl Queries {
    /// # Safety
    /// `find` returns the functions of a device that was created from `info`.
    unsafe fn load(
        find: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
        api_version: u32,
        info: &vk::DeviceCreateInfo,
    ) -> Self {
        // SAFETY: The caller's promise. Each function gets the type that belongs to its name.
        unsafe {
            let (names, count) = (info.pp_enabled_extension_names, info.enabled_extension_count);
            let [buffer, image] = if api_version >= vk::API_VERSION_1_1 {
                [c"vkGetBufferMemoryRequirements2", c"vkGetImageMemoryRequirements2"].map(&find)
            } else if loader::lists(names, count, khr::dedicated_allocation::NAME) {
                [c"vkGetBufferMemoryRequirements2KHR", c"vkGetImageMemoryRequirements2KHR"]
                    .map(&find)
            } else {
                [None, None]
            };
            if let (Some(buffer), Some(image)) = (loader::typed(buffer), loader::typed(image)) {
                return Self::WithDedicated(buffer, image);
            }
            let buffer = loader::typed(find(c"vkGetBufferMemoryRequirements"));
            let image = loader::typed(find(c"vkGetImageMemoryRequirements"));
            buffer.zip(image).map_or(Self::Missing, |(buffer, image)| Self::Plain(buffer, image))
        }
    }
}

pub unsafe extern "system" fn get_proc_addr(
    handle: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: Vulkan's rules.
    unsafe {
        let next = DEVICES.get(handle)?.next.get_proc_addr?;
        intercept(CStr::from_ptr(name), next(handle, name))
    }
}

pub unsafe extern "system" fn create(
    physical_device: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo,
    callbacks: *const vk::AllocationCallbacks,
    handle: *mut vk::Device,
) -> vk::Result {
    // SAFETY: Vulkan's rules. Each function gets the type that belongs to its name.
    unsafe {
        let link = loader::take_link((*info).p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO);
        let (Some(link), Some(instance)) = (link, INSTANCES.get(physical_device)) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let in_instance =
            |name: &CStr| (link.get_instance_proc_addr)(instance.handle, name.as_ptr());
        let create = loader::typed::<vk::PFN_vkCreateDevice>(in_instance(c"vkCreateDevice"));
        let (Some(create), Some(next_proc_addr)) = (create, link.get_device_proc_addr) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let result = create(physical_device, info, callbacks, handle);
        if result != vk::Result::SUCCESS {
            return result;
        }

        let in_device = |name: &CStr| next_proc_addr(*handle, name.as_ptr());
        let mut next = Next::load(in_device);
        next.get_proc_addr = Some(next_proc_addr);
        // It belongs to an instance extension, so some loaders offer it only through the instance.
        let set_name = loader::typed(in_instance(c"vkSetDebugUtilsObjectNameEXT"));
        next.set_name = next.set_name.or(set_name);

        let gpu = Gpu::new(instance, physical_device);
        let queries = Queries::load(in_device, gpu.api_version, &*info);
        DEVICES.insert(*handle, Device { next, queries, recorder: Recorder::start(gpu) });
        result
    }
}

unsafe extern "system" fn destroy(handle: vk::Device, callbacks: *const vk::AllocationCallbacks) {
    // SAFETY: Vulkan's rules.
    let Some(device) = (unsafe { DEVICES.remove(handle) }) else { return };
    if let Some(recorder) = &device.recorder {
        recorder.close();
    }
    if let Some(destroy) = device.next.destroy {
        // SAFETY: Vulkan's rules.
        unsafe { destroy(handle, callbacks) };
    }
}
