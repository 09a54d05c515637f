//! The real driver, with other memory properties. Cache updates are logged instead of being made.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::ops::Range;

use crate::*;

thread_local! {
    static REAL: Cell<Option<(vk::PFN_vkGetInstanceProcAddr, vk::PFN_vkGetDeviceProcAddr)>> =
        const { Cell::new(None) };
    static PROPERTIES: Cell<vk::PhysicalDeviceMemoryProperties> = Cell::default();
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

unsafe extern "system" fn by_device(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let own = match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"vkFlushMappedMemoryRanges" => log::<FLUSH> as *const (),
        b"vkInvalidateMappedMemoryRanges" => log::<INVALIDATE> as _,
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
    /// An allocator that sees the memory properties as `change` leaves them. Create it, and look at
    /// the log, on one thread.
    pub fn disguised_allocator(
        &self,
        options: AllocatorOptions,
        change: impl FnOnce(&mut vk::PhysicalDeviceMemoryProperties),
    ) -> Allocator {
        let real = self.entry.static_fn().get_instance_proc_addr;
        REAL.set(Some((real, self.instance.fp_v1_0().get_device_proc_addr)));
        let mut memory =
            unsafe { self.instance.get_physical_device_memory_properties(self.physical) };
        change(&mut memory);
        PROPERTIES.set(memory);
        let loader = ash::StaticFn { get_instance_proc_addr: by_instance };
        let instance = unsafe { ash::Instance::load(&loader, self.instance.handle()) };
        self.allocator_with(&unsafe { ash::Entry::from_static_fn(loader) }, &instance, options)
    }
}
