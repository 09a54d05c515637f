//! A driver that does no work, for the layer to pass its calls to. Like a real one, it reuses
//! handles at once. It also gives buffers, images and memory objects the same values.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;

use ash::vk::{self, Handle};

/// A larger allocation fails.
pub const HEAP_SIZE: u64 = 1 << 20;

pub unsafe extern "system" fn get_proc_addr<H>(
    _: H,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: The name is a string.
    let function = match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"vkGetDeviceProcAddr" => get_proc_addr::<vk::Device> as *const (),
        b"vkCreateInstance" => create_instance as _,
        b"vkCreateDevice" => create_device as _,
        b"vkDestroyInstance" | b"vkDestroyDevice" => ignore as _,
        b"vkGetPhysicalDeviceProperties" => get_properties as _,
        b"vkGetPhysicalDeviceMemoryProperties" => get_memory_properties as _,
        b"vkGetPhysicalDeviceMemoryProperties2" => get_budgets as _,
        b"vkEnumerateDeviceExtensionProperties" => enumerate_extensions as _,
        b"vkCreateBuffer" => create::<BUFFERS> as _,
        b"vkCreateImage" => create::<IMAGES> as _,
        b"vkAllocateMemory" => allocate as _,
        b"vkDestroyBuffer" => destroy::<BUFFERS> as _,
        b"vkDestroyImage" => destroy::<IMAGES> as _,
        b"vkFreeMemory" => destroy::<MEMORIES> as _,
        b"vkGetBufferMemoryRequirements" | b"vkGetImageMemoryRequirements" => require as _,
        b"vkGetBufferMemoryRequirements2" | b"vkGetImageMemoryRequirements2" => require2 as _,
        b"vkBindBufferMemory" | b"vkBindImageMemory" | b"vkBindBufferMemory2" => succeed as _,
        b"vkBindImageMemory2" | b"vkMapMemory" | b"vkMapMemory2KHR" => succeed as _,
        b"vkQueueSubmit" | b"vkQueueSubmit2" | b"vkQueuePresentKHR" => succeed as _,
        b"vkSetDebugUtilsObjectNameEXT" | b"vkDebugMarkerSetObjectNameEXT" => succeed as _,
        _ => std::ptr::null(),
    };
    // SAFETY: The caller casts it to the type for the name. On the 64-bit platforms where the tests
    // run, a function may leave out arguments that it does not use.
    unsafe { std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(function) }
}

type Unused = *const c_void;

extern "system" fn ignore() {}

extern "system" fn succeed() -> vk::Result {
    vk::Result::SUCCESS
}

/// A handle that points to a word of its own, as the loader's do.
fn dispatchable() -> u64 {
    let word = Box::leak(Box::new(0));
    *word = std::ptr::from_mut(word) as usize;
    *word as u64
}

extern "system" fn create_instance(_: Unused, _: Unused, instance: &mut u64) -> vk::Result {
    *instance = dispatchable();
    vk::Result::SUCCESS
}

extern "system" fn create_device(_: Unused, _: Unused, _: Unused, device: &mut u64) -> vk::Result {
    *device = dispatchable();
    vk::Result::SUCCESS
}

extern "system" fn get_properties(_: Unused, properties: &mut vk::PhysicalDeviceProperties) {
    let limits = vk::PhysicalDeviceLimits::default()
        .buffer_image_granularity(128)
        .non_coherent_atom_size(64)
        .max_memory_allocation_count(4096);
    *properties = properties.api_version(vk::API_VERSION_1_3).limits(limits);
    *properties = properties.device_name(c"Test GPU").unwrap();
}

extern "system" fn get_memory_properties(_: Unused, it: &mut vk::PhysicalDeviceMemoryProperties) {
    let heap = vk::MemoryHeap { size: HEAP_SIZE, flags: vk::MemoryHeapFlags::DEVICE_LOCAL };
    let types = [vk::MemoryPropertyFlags::DEVICE_LOCAL, vk::MemoryPropertyFlags::HOST_VISIBLE]
        .map(|property_flags| vk::MemoryType { heap_index: 0, property_flags });
    *it = it.memory_heaps(&[heap]).memory_types(&types);
}

extern "system" fn get_budgets(_: Unused, properties: &mut vk::PhysicalDeviceMemoryProperties2) {
    // SAFETY: The layer chains this one structure.
    let it: &mut vk::PhysicalDeviceMemoryBudgetPropertiesEXT =
        unsafe { &mut *properties.p_next.cast() };
    (it.heap_budget[0], it.heap_usage[0]) = (900_000, 7_000);
}

extern "system" fn enumerate_extensions(
    _: Unused,
    _: Unused,
    count: &mut u32,
    extension: Option<&mut vk::ExtensionProperties>,
) -> vk::Result {
    *count = 1;
    if let Some(extension) = extension {
        *extension = extension.extension_name(ash::ext::memory_budget::NAME).unwrap();
    }
    vk::Result::SUCCESS
}

const BUFFERS: usize = 0;
const IMAGES: usize = 1;
const MEMORIES: usize = 2;

/// The live handles of each kind.
static LIVE: Mutex<[Vec<u64>; 3]> = Mutex::new([const { Vec::new() }; 3]);

extern "system" fn create<const KIND: usize>(
    _: Unused,
    _: Unused,
    _: Unused,
    handle: &mut u64,
) -> vk::Result {
    let live = &mut LIVE.lock().unwrap()[KIND];
    *handle = (100..).find(|handle| !live.contains(handle)).unwrap();
    live.push(*handle);
    vk::Result::SUCCESS
}

extern "system" fn destroy<const KIND: usize>(_: Unused, handle: u64) {
    LIVE.lock().unwrap()[KIND].retain(|&live| live != handle);
}

extern "system" fn allocate(
    device: Unused,
    info: &vk::MemoryAllocateInfo,
    callbacks: Unused,
    memory: &mut u64,
) -> vk::Result {
    if info.allocation_size > HEAP_SIZE {
        return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
    }
    create::<MEMORIES>(device, std::ptr::null(), callbacks, memory)
}

extern "system" fn require(_: Unused, _: u64, requirements: &mut vk::MemoryRequirements) {
    *requirements = vk::MemoryRequirements { size: 1024, alignment: 256, memory_type_bits: 3 };
}

/// Prefers dedicated memory for images.
extern "system" fn require2(
    device: Unused,
    subject: &vk::ImageMemoryRequirementsInfo2,
    requirements: &mut vk::MemoryRequirements2,
) {
    require(device, subject.image.as_raw(), &mut requirements.memory_requirements);
    // SAFETY: The layer chains this one structure.
    let dedicated: &mut vk::MemoryDedicatedRequirements =
        unsafe { &mut *requirements.p_next.cast() };
    let is_image = subject.s_type == vk::StructureType::IMAGE_MEMORY_REQUIREMENTS_INFO_2;
    dedicated.prefers_dedicated_allocation = is_image.into();
}
