//! What the layer asks of a physical device: its description and its budgets.

use std::ptr;

use ash::{ext, vk};
use vma_trace::format;

use crate::instance::Instance;

pub struct Gpu {
    pub instance: vk::Instance,
    /// The newest version of Vulkan that both the program and the device have.
    pub api_version: u32,
    pub description: format::Device,
    handle: vk::PhysicalDevice,
    /// Present if the device reports budgets. The program need not have enabled the extension.
    get_budgets: Option<vk::PFN_vkGetPhysicalDeviceMemoryProperties2>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Budget {
    pub budget: u64,
    pub usage: u64,
}

impl Gpu {
    /// # Safety
    /// `handle` belongs to `instance`.
    pub unsafe fn new(instance: &Instance, handle: vk::PhysicalDevice) -> Self {
        let mut properties = vk::PhysicalDeviceProperties::default();
        let mut memory = vk::PhysicalDeviceMemoryProperties::default();
        // SAFETY: The caller's promise.
        let reports_budgets = unsafe {
            (instance.next.get_physical_device_properties)(handle, &mut properties);
            (instance.next.get_physical_device_memory_properties)(handle, &mut memory);
            reports_budgets(instance, handle)
        };
        let name = properties.device_name_as_c_str().unwrap_or_default();
        Self {
            instance: instance.handle,
            api_version: instance.api_version.min(properties.api_version),
            description: format::Device {
                name: name.to_string_lossy().into_owned(),
                buffer_image_granularity: properties.limits.buffer_image_granularity,
                non_coherent_atom_size: properties.limits.non_coherent_atom_size,
                max_memory_allocation_count: properties.limits.max_memory_allocation_count,
                heaps: memory.memory_heaps_as_slice().to_vec(),
                memory_types: memory.memory_types_as_slice().to_vec(),
            },
            handle,
            get_budgets: instance.get_memory_properties2.filter(|_| reports_budgets),
        }
    }

    /// One for each possible heap. All are zero where the device reports none.
    ///
    /// # Safety
    /// The instance is live.
    pub unsafe fn budgets(&self) -> [Budget; vk::MAX_MEMORY_HEAPS] {
        let mut report = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        if let Some(get_budgets) = self.get_budgets {
            let mut properties =
                vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut report);
            // SAFETY: The caller's promise. Any thread may query a physical device at any time.
            unsafe { get_budgets(self.handle, &mut properties) };
        }
        std::array::from_fn(|heap| Budget {
            budget: report.heap_budget[heap],
            usage: report.heap_usage[heap],
        })
    }
}

/// # Safety
/// `handle` belongs to `instance`.
unsafe fn reports_budgets(instance: &Instance, handle: vk::PhysicalDevice) -> bool {
    let enumerate = instance.next.enumerate_device_extension_properties;
    let mut count = 0;
    // SAFETY: The caller's promise. After a failure no name is filled in, so none matches.
    let _ = unsafe { enumerate(handle, ptr::null(), &mut count, ptr::null_mut()) };
    let mut extensions = vec![vk::ExtensionProperties::default(); count as usize];
    // SAFETY: There is room for `count` extensions.
    let _ = unsafe { enumerate(handle, ptr::null(), &mut count, extensions.as_mut_ptr()) };
    extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(ext::memory_budget::NAME))
}
