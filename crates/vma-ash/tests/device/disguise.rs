//! The real driver, with other memory properties. Cache updates are logged instead of being made.
//!
//! Memory types that are added stand for the real type 0.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::mem::{transmute, transmute_copy};
use std::ops::Range;

use crate::*;

thread_local! {
    static REAL: Cell<Option<(vk::PFN_vkGetInstanceProcAddr, vk::PFN_vkGetDeviceProcAddr)>> =
        const { Cell::new(None) };
    static PROPERTIES: Cell<vk::PhysicalDeviceMemoryProperties> = Cell::default();
    static REAL_TYPES: Cell<u32> = Cell::default();
    pub static LOG: RefCell<Vec<(bool, Range<u64>)>> = RefCell::default();
}

pub const FLUSH: bool = true;
pub const INVALIDATE: bool = false;

extern "system" fn log<const IS_FLUSH: bool>(
    _: vk::Device,
    _: u32,
    it: &vk::MappedMemoryRange,
) -> i32 {
    LOG.with_borrow_mut(|log| log.push((IS_FLUSH, it.offset..it.offset + it.size)));
    0
}

extern "system" fn properties(
    _: vk::PhysicalDevice,
    out: &mut vk::PhysicalDeviceMemoryProperties2,
) {
    out.memory_properties = PROPERTIES.get();
}

/// The driver's own function.
unsafe fn real<F>(device: vk::Device, name: &CStr) -> F {
    unsafe { transmute_copy(&REAL.get().unwrap().1(device, name.as_ptr()).unwrap()) }
}

unsafe extern "system" fn allocate(
    device: vk::Device,
    info: &vk::MemoryAllocateInfo,
    callbacks: *const vk::AllocationCallbacks,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    let is_added = info.memory_type_index >= REAL_TYPES.get();
    let info = if is_added { info.memory_type_index(0) } else { *info };
    let name = c"vkAllocateMemory";
    unsafe { real::<vk::PFN_vkAllocateMemory>(device, name)(device, &info, callbacks, memory) }
}

fn allow_added_types(requirements: &mut vk::MemoryRequirements) {
    let added = REAL_TYPES.get()..PROPERTIES.get().memory_type_count;
    added.for_each(|index| requirements.memory_type_bits |= 1 << index);
}

unsafe extern "system" fn requirements(
    device: vk::Device,
    buffer: vk::Buffer,
    out: &mut vk::MemoryRequirements,
) {
    let name = c"vkGetBufferMemoryRequirements";
    unsafe { real::<vk::PFN_vkGetBufferMemoryRequirements>(device, name)(device, buffer, out) };
    allow_added_types(out);
}

unsafe extern "system" fn requirements2(
    device: vk::Device,
    info: &vk::BufferMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    let name = c"vkGetBufferMemoryRequirements2";
    unsafe { real::<vk::PFN_vkGetBufferMemoryRequirements2>(device, name)(device, info, out) };
    allow_added_types(&mut out.memory_requirements);
}

unsafe extern "system" fn by_device(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let own = match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"vkFlushMappedMemoryRanges" => log::<FLUSH> as *const (),
        b"vkInvalidateMappedMemoryRanges" => log::<INVALIDATE> as _,
        b"vkAllocateMemory" => allocate as _,
        b"vkGetBufferMemoryRequirements" => requirements as _,
        b"vkGetBufferMemoryRequirements2" => requirements2 as _,
        _ => return unsafe { REAL.get()?.1(device, name) },
    };
    unsafe { transmute::<*const (), vk::PFN_vkVoidFunction>(own) }
}

unsafe extern "system" fn by_instance(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let own = match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"vkGetDeviceProcAddr" => by_device as *const (),
        b"vkGetPhysicalDeviceMemoryProperties2" => properties as _,
        _ => return unsafe { REAL.get()?.0(instance, name) },
    };
    unsafe { transmute::<*const (), vk::PFN_vkVoidFunction>(own) }
}

impl Gpu {
    /// An allocator that sees the memory properties as `change` leaves them. Only this thread may
    /// call the driver through it.
    pub fn disguised_allocator(
        &self,
        options: AllocatorOptions,
        change: impl FnOnce(&mut vk::PhysicalDeviceMemoryProperties),
    ) -> Allocator {
        let real = self.entry.static_fn().get_instance_proc_addr;
        REAL.set(Some((real, self.instance.fp_v1_0().get_device_proc_addr)));
        let mut memory =
            unsafe { self.instance.get_physical_device_memory_properties(self.physical) };
        REAL_TYPES.set(memory.memory_type_count);
        change(&mut memory);
        PROPERTIES.set(memory);
        let loader = ash::StaticFn { get_instance_proc_addr: by_instance };
        let instance = unsafe { ash::Instance::load(&loader, self.instance.handle()) };
        self.allocator_with(&unsafe { ash::Entry::from_static_fn(loader) }, &instance, options)
    }
}
