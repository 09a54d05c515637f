//! Loads Vulkan, lists the GPUs and opens them.

use std::ffi::CStr;

use anyhow::{Context, Result, anyhow, ensure};
use ash::{ext, khr, vk};
use vma_ash::{Allocator, AllocatorOptions, DeviceFeatures};

/// The newest version that the library makes use of.
const NEWEST_VERSION: u32 = vk::make_api_version(0, 1, 4, 0);

const WHAT_TO_INSTALL: &str = if cfg!(windows) {
    "Install the graphics driver from your GPU's maker, which includes Vulkan"
} else if cfg!(target_vendor = "apple") {
    "Install the Vulkan SDK, which includes MoltenVK, from https://vulkan.lunarg.com"
} else {
    "Install the Vulkan loader (libvulkan1 on Debian and Ubuntu, vulkan-loader on Fedora) and a \
     driver: NVIDIA's own, or mesa-vulkan-drivers for AMD, Intel or no GPU at all"
};

pub struct Driver {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    version: u32,
}

impl Driver {
    pub fn load() -> Result<Self> {
        // SAFETY: The system's Vulkan loader is trusted to initialise soundly.
        let entry = unsafe { ash::Entry::load() }
            .map_err(|error| anyhow!("Vulkan is not installed ({error}). {WHAT_TO_INSTALL}"))?;
        // SAFETY: These queries have no preconditions.
        let (version, offered) = unsafe {
            (
                entry.try_enumerate_instance_version()?,
                entry.enumerate_instance_extension_properties(None)?,
            )
        };
        let version = version.unwrap_or(vk::API_VERSION_1_0).min(NEWEST_VERSION);

        let application = vk::ApplicationInfo::default().api_version(version);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        // Without this the loader hides MoltenVK.
        let portability = [khr::portability_enumeration::NAME.as_ptr()];
        if offers(&offered, khr::portability_enumeration::NAME) {
            info = info
                .flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR)
                .enabled_extension_names(&portability);
        }
        // SAFETY: `info` is valid, and names only an extension that is offered.
        let instance = unsafe { entry.create_instance(&info, None) }.map_err(no_driver)?;
        Ok(Self { entry, instance, version })
    }

    pub fn physical_devices(&self) -> Result<Vec<PhysicalDevice<'_>>> {
        // SAFETY: The instance is alive.
        let handles = unsafe { self.instance.enumerate_physical_devices() }.map_err(no_driver)?;
        ensure!(!handles.is_empty(), "no Vulkan driver has a GPU to offer. {WHAT_TO_INSTALL}");
        // SAFETY: The handles come from this instance.
        let describe = |handle| unsafe {
            PhysicalDevice {
                driver: self,
                handle,
                properties: self.instance.get_physical_device_properties(handle),
                memory: self.instance.get_physical_device_memory_properties(handle),
            }
        };
        Ok(handles.into_iter().map(describe).collect())
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // SAFETY: Devices borrow the driver, so none is left.
        unsafe { self.instance.destroy_instance(None) }
    }
}

pub struct PhysicalDevice<'a> {
    pub driver: &'a Driver,
    pub handle: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub memory: vk::PhysicalDeviceMemoryProperties,
}

impl PhysicalDevice<'_> {
    pub fn name(&self) -> String {
        let name = self.properties.device_name_as_c_str().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    /// The version that both the instance and the device have.
    pub fn usable_version(&self) -> u32 {
        let version = self.driver.version.min(self.properties.api_version);
        vk::make_api_version(0, vk::api_version_major(version), vk::api_version_minor(version), 0)
    }

    pub fn max_allocation_size(&self) -> Option<u64> {
        (self.usable_version() >= vk::API_VERSION_1_1).then(|| {
            let mut limits = vk::PhysicalDeviceMaintenance3Properties::default();
            let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut limits);
            // SAFETY: The query and both structures belong to Vulkan 1.1.
            unsafe {
                self.driver.instance.get_physical_device_properties2(self.handle, &mut properties)
            };
            limits.max_memory_allocation_size
        })
    }

    pub fn open(&self) -> Result<Device<'_>> {
        let instance = &self.driver.instance;
        // SAFETY: The handle comes from this instance.
        let offered = unsafe { instance.enumerate_device_extension_properties(self.handle) }?;
        let reports_budget = self.usable_version() >= vk::API_VERSION_1_1
            && offers(&offered, ext::memory_budget::NAME);
        let mut extensions = Vec::new();
        if reports_budget {
            extensions.push(ext::memory_budget::NAME.as_ptr());
        }
        // Vulkan requires this one wherever it is offered.
        if offers(&offered, khr::portability_subset::NAME) {
            extensions.push(khr::portability_subset::NAME.as_ptr());
        }

        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        // SAFETY: Every device has queue family 0, and the extensions are offered.
        let device = unsafe { instance.create_device(self.handle, &info, None) }
            .context("cannot open the device")?;
        Ok(Device { gpu: self, device, allocator: None, reports_budget })
    }
}

pub struct Device<'a> {
    pub gpu: &'a PhysicalDevice<'a>,
    device: ash::Device,
    allocator: Option<Allocator>,
    /// Whether `VK_EXT_memory_budget` is enabled.
    pub reports_budget: bool,
}

impl Device<'_> {
    pub fn handle(&self) -> vk::Device {
        self.device.handle()
    }

    /// Creates an allocator. Nothing that is made from it may outlive the borrow.
    pub fn allocator(&mut self) -> Result<&Allocator> {
        let (Driver { entry, instance, .. }, gpu) = (self.gpu.driver, self.gpu.handle);
        let mut options =
            AllocatorOptions { api_version: self.gpu.usable_version(), ..Default::default() };
        options.features.set(DeviceFeatures::MEMORY_BUDGET, self.reports_budget);
        // SAFETY: The handles belong together, and `drop` ends the allocator before the device.
        let allocator = unsafe { Allocator::new(entry, instance, gpu, &self.device, options) };
        Ok(self.allocator.insert(allocator.context("cannot create an allocator")?))
    }
}

impl Drop for Device<'_> {
    fn drop(&mut self) {
        self.allocator = None;
        // SAFETY: Nothing of the device is left, and no work was submitted.
        unsafe { self.device.destroy_device(None) }
    }
}

fn offers(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

fn no_driver(error: vk::Result) -> anyhow::Error {
    anyhow!("no Vulkan driver could be started (VK_{error:?}). {WHAT_TO_INSTALL}")
}
