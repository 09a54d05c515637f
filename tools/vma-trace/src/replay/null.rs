//! A Vulkan driver without a GPU. It has the heaps and memory types of a trace's device, and adds
//! up what a real driver's memory calls would cost instead of waiting.
//!
//! Its instance, physical device and device are all the address of one `NullDriver`, and a memory
//! object is the address of a `Memory`. The library is called from one thread only.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::time::Duration;
use std::{mem, ptr};

use ash::vk::{self, Handle, TaggedStructure};

use super::Gpu;
use crate::costs;
use crate::format::{Constraints, Dedicated, Device, Resource, Shape};

pub struct NullDriver {
    device: Device,
    /// The bytes allocated from each heap.
    usage: Vec<Cell<u64>>,
    /// The answer to every question about a resource: those of the one that is being created.
    requirements: Cell<(vk::MemoryRequirements, Dedicated)>,
    resources_created: Cell<u64>,
    charge: Cell<Duration>,
}

struct Memory {
    size: u64,
    memory_type: vk::MemoryType,
    /// Reserved at the first mapping. Its pages cost nothing unless the library writes to them.
    bytes: Vec<u8>,
}

impl NullDriver {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            usage: vec![Cell::new(0); device.heaps.len()],
            requirements: Cell::new((vk::MemoryRequirements::default(), Dedicated::Indifferent)),
            resources_created: Cell::new(0),
            charge: Cell::default(),
        }
    }

    /// Handles that are valid while the driver stays where it is.
    pub fn gpu(&self) -> Gpu {
        let address = ptr::from_ref(self) as u64;
        Gpu {
            get_instance_proc_addr: look_up,
            instance: Handle::from_raw(address),
            physical_device: Handle::from_raw(address),
            device: Handle::from_raw(address),
            api_version: vk::API_VERSION_1_1,
        }
    }

    /// Announces the resource that the library is about to create.
    pub fn expect(&self, resource: &Resource) {
        let (size, alignment) = (resource.required_size, resource.alignment);
        let all_types = u32::MAX >> (u32::BITS as usize - self.device.memory_types.len());
        let requirements = vk::MemoryRequirements { size, alignment, memory_type_bits: all_types };
        self.requirements.set(match resource.constraints {
            Some(Constraints { memory_type_bits, dedicated }) => {
                (requirements.memory_type_bits(memory_type_bits & all_types), dedicated)
            }
            None => as_on_nvidia(requirements, resource.shape),
        });
    }

    /// What the calls since the last time would have cost.
    pub fn take_charge(&self) -> Duration {
        self.charge.take()
    }

    // The rest are Vulkan's functions. A reference has the ABI of a dispatchable handle, and of
    // a pointer that Vulkan requires to be valid. Their outputs may be uninitialised, so those
    // stay pointers.

    unsafe extern "system" fn properties(&self, out: *mut vk::PhysicalDeviceProperties) {
        let limits = vk::PhysicalDeviceLimits {
            buffer_image_granularity: self.device.buffer_image_granularity,
            non_coherent_atom_size: self.device.non_coherent_atom_size,
            max_memory_allocation_count: self.device.max_memory_allocation_count,
            min_memory_map_alignment: 1,
            ..Default::default()
        };
        let all_local = self
            .device
            .heaps
            .iter()
            .all(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let device_type = if all_local {
            vk::PhysicalDeviceType::INTEGRATED_GPU
        } else {
            vk::PhysicalDeviceType::DISCRETE_GPU
        };
        let properties = vk::PhysicalDeviceProperties::default()
            .api_version(vk::API_VERSION_1_1)
            .device_type(device_type)
            .limits(limits);
        // SAFETY: Vulkan's rules bind the caller.
        unsafe { out.write(properties) }
    }

    unsafe extern "system" fn properties_2(&self, out: *mut vk::PhysicalDeviceProperties2) {
        // SAFETY: Vulkan's rules bind the caller.
        unsafe {
            self.properties(&raw mut (*out).properties);
            if let Some(limits) = chained::<vk::PhysicalDeviceMaintenance3Properties>(out.cast()) {
                (*limits).max_memory_allocation_size = u64::MAX;
            }
        }
    }

    unsafe extern "system" fn memory_properties(
        &self,
        out: *mut vk::PhysicalDeviceMemoryProperties,
    ) {
        let properties = vk::PhysicalDeviceMemoryProperties::default()
            .memory_heaps(&self.device.heaps)
            .memory_types(&self.device.memory_types);
        // SAFETY: Vulkan's rules bind the caller.
        unsafe { out.write(properties) }
    }

    unsafe extern "system" fn memory_properties_2(
        &self,
        out: *mut vk::PhysicalDeviceMemoryProperties2,
    ) {
        // SAFETY: Vulkan's rules bind the caller.
        unsafe { self.memory_properties(&raw mut (*out).memory_properties) }
    }

    unsafe extern "system" fn allocate(
        &self,
        info: &vk::MemoryAllocateInfo,
        _: Callbacks,
        out: *mut vk::DeviceMemory,
    ) -> vk::Result {
        let size = info.allocation_size;
        let memory_type = self.device.memory_types[info.memory_type_index as usize];
        let heap = memory_type.heap_index as usize;
        if size > self.device.heaps[heap].size - self.usage[heap].get() {
            return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
        }
        self.usage[heap].update(|usage| usage + size);
        self.charge.update(|charge| charge + costs::of_allocating(memory_type, size));
        let memory = Box::into_raw(Box::new(Memory { size, memory_type, bytes: Vec::new() }));
        // SAFETY: Vulkan's rules bind the caller.
        unsafe { out.write(Handle::from_raw(memory as u64)) };
        vk::Result::SUCCESS
    }

    unsafe extern "system" fn free(&self, memory: vk::DeviceMemory, _: Callbacks) {
        if !memory.is_null() {
            // SAFETY: `allocate` made the handle, and the caller frees it once.
            let memory = unsafe { Box::from_raw(memory.as_raw() as *mut Memory) };
            let Memory { size, memory_type, .. } = *memory;
            self.usage[memory_type.heap_index as usize].update(|usage| usage - size);
            self.charge.update(|charge| charge + costs::of_freeing(memory_type, size));
        }
    }

    unsafe extern "system" fn map(
        &self,
        memory: vk::DeviceMemory,
        offset: u64,
        _: u64,
        _: vk::MemoryMapFlags,
        out: *mut *mut u8,
    ) -> vk::Result {
        // SAFETY: `allocate` made the handle, and the caller has not freed it.
        let memory = unsafe { &mut *(memory.as_raw() as *mut Memory) };
        if memory.bytes.try_reserve_exact(memory.size.try_into().unwrap_or(usize::MAX)).is_err() {
            return vk::Result::ERROR_MEMORY_MAP_FAILED;
        }
        // SAFETY: Vulkan's rules bind the caller.
        unsafe { out.write(memory.bytes.as_mut_ptr().add(offset as usize)) };
        vk::Result::SUCCESS
    }

    extern "system" fn unmap(&self, _: vk::DeviceMemory) {}

    /// For buffers and images alike, as are the following.
    unsafe extern "system" fn create(&self, _: Info, _: Callbacks, out: *mut u64) -> vk::Result {
        self.resources_created.update(|count| count + 1);
        // SAFETY: Vulkan's rules bind the caller.
        unsafe { out.write(self.resources_created.get()) };
        vk::Result::SUCCESS
    }

    extern "system" fn destroy(&self, _: u64, _: Callbacks) {}

    unsafe extern "system" fn requirements(&self, _: u64, out: *mut vk::MemoryRequirements) {
        // SAFETY: Vulkan's rules bind the caller.
        unsafe { out.write(self.requirements.get().0) }
    }

    unsafe extern "system" fn requirements_2(&self, _: Info, out: *mut vk::MemoryRequirements2) {
        let (requirements, dedicated) = self.requirements.get();
        // SAFETY: Vulkan's rules bind the caller.
        unsafe {
            (*out).memory_requirements = requirements;
            if let Some(out) = chained::<vk::MemoryDedicatedRequirements>(out.cast()) {
                (*out).prefers_dedicated_allocation = (dedicated >= Dedicated::Preferred).into();
                (*out).requires_dedicated_allocation = (dedicated == Dedicated::Required).into();
            }
        }
    }

    extern "system" fn bind(&self, _: u64, _: vk::DeviceMemory, _: u64) -> vk::Result {
        vk::Result::SUCCESS
    }

    /// Binds, flushes or invalidates.
    extern "system" fn accept_array(&self, _: u32, _: Info) -> vk::Result {
        vk::Result::SUCCESS
    }

    extern "system" fn copy(_: vk::CommandBuffer, _: u64, _: u64, _: u32, _: Info) {}
}

/// What NVIDIA's driver would require of a resource whose constraints a trace does not give.
fn as_on_nvidia(
    recorded: vk::MemoryRequirements,
    shape: Shape,
) -> (vk::MemoryRequirements, Dedicated) {
    const DEDICATED_BUFFER_SIZE: u64 = 32 << 20;
    let (least_alignment, dedicated) = match shape {
        Shape::Buffer { size: DEDICATED_BUFFER_SIZE.. } => (256, Dedicated::Preferred),
        Shape::Buffer { .. } => (256, Dedicated::Indifferent),
        Shape::Image(_) => (1024, Dedicated::Indifferent),
    };
    let alignment = recorded.alignment.max(least_alignment);
    (recorded.alignment(alignment).size(recorded.size.next_multiple_of(alignment)), dedicated)
}

/// Arguments that the driver does not read.
type Callbacks = *const c_void;
type Info = *const c_void;

/// Finds a structure in a `pNext` chain, which must be valid.
unsafe fn chained<T: TaggedStructure>(mut link: *mut vk::BaseOutStructure) -> Option<*mut T> {
    // SAFETY: Each link of a valid chain starts with these two members.
    unsafe {
        while !link.is_null() && (*link).s_type != T::STRUCTURE_TYPE {
            link = (*link).p_next;
        }
    }
    (!link.is_null()).then_some(link.cast())
}

unsafe extern "system" fn look_up(_: vk::Instance, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: Vulkan's rules bind the caller.
    let name = unsafe { CStr::from_ptr(name) }.to_str().ok()?;
    let function = match name.trim_end_matches("KHR") {
        "vkGetInstanceProcAddr" | "vkGetDeviceProcAddr" => look_up as *const (),
        "vkGetPhysicalDeviceProperties" => NullDriver::properties as _,
        "vkGetPhysicalDeviceProperties2" => NullDriver::properties_2 as _,
        "vkGetPhysicalDeviceMemoryProperties" => NullDriver::memory_properties as _,
        "vkGetPhysicalDeviceMemoryProperties2" => NullDriver::memory_properties_2 as _,
        "vkAllocateMemory" => NullDriver::allocate as _,
        "vkFreeMemory" => NullDriver::free as _,
        "vkMapMemory" => NullDriver::map as _,
        "vkUnmapMemory" => NullDriver::unmap as _,
        "vkCreateBuffer" | "vkCreateImage" => NullDriver::create as _,
        "vkDestroyBuffer" | "vkDestroyImage" => NullDriver::destroy as _,
        "vkGetBufferMemoryRequirements" | "vkGetImageMemoryRequirements" => {
            NullDriver::requirements as _
        }
        "vkGetBufferMemoryRequirements2" | "vkGetImageMemoryRequirements2" => {
            NullDriver::requirements_2 as _
        }
        "vkBindBufferMemory" | "vkBindImageMemory" => NullDriver::bind as _,
        "vkBindBufferMemory2"
        | "vkBindImageMemory2"
        | "vkFlushMappedMemoryRanges"
        | "vkInvalidateMappedMemoryRanges" => NullDriver::accept_array as _,
        "vkCmdCopyBuffer" => NullDriver::copy as _,
        _ => return None,
    };
    // SAFETY: It is a function, which the caller casts to the signature of its name.
    unsafe { mem::transmute::<*const (), vk::PFN_vkVoidFunction>(function) }
}
