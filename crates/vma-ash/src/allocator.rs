//! The allocator: how it is made, and what concerns it as a whole.

use std::sync::Arc;
use std::{array, fmt};

use ash::vk;
use bitflags::bitflags;
use vma_core::allocator::{self as inner, Settings, Switches};
use vma_core::device::{DeviceInfo, Features, Function};
use vma_host::{Host, Messages};

use crate::callbacks::Callbacks;
use crate::owner::{Share, Shares};
use crate::{BudgetCallback, Error, MessageCallback, Result, debug_by};

bitflags! {
    /// What you have enabled on the device, beyond what its Vulkan version implies.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct DeviceFeatures: u32 {
        /// `VK_KHR_dedicated_allocation` and `VK_KHR_get_memory_requirements2`, on Vulkan 1.0.
        const DEDICATED_ALLOCATION = Features::DEDICATED_ALLOCATION.bits();
        /// `VK_KHR_bind_memory2`, on Vulkan 1.0.
        const BIND_MEMORY2 = Features::BIND_MEMORY2.bits();
        /// `VK_EXT_memory_budget`, so that budgets come from the driver instead of an estimate.
        const MEMORY_BUDGET = Features::MEMORY_BUDGET.bits();
        /// The `deviceCoherentMemory` feature, without which AMD's coherent types are never used.
        const AMD_COHERENT_MEMORY = Features::AMD_COHERENT_MEMORY.bits();
        /// The `bufferDeviceAddress` feature, which buffers with `SHADER_DEVICE_ADDRESS` need.
        const BUFFER_DEVICE_ADDRESS = Features::DEVICE_ADDRESS.bits();
        /// The `memoryPriority` feature, so that priorities reach the driver.
        const MEMORY_PRIORITY = Features::MEMORY_PRIORITY.bits();
        /// `VK_KHR_maintenance4`, before Vulkan 1.3.
        const MAINTENANCE4 = Features::MAINTENANCE4.bits();
        /// `VK_KHR_external_memory_win32`.
        const WIN32_HANDLES = Features::WIN32_HANDLES.bits();
        /// The `pageableDeviceLocalMemory` feature, so that the priorities of evictable resources
        /// reach the driver.
        const PAGEABLE_MEMORY = 1 << 29;
        /// The `protectedMemory` feature, without which protected types are never used.
        const PROTECTED_MEMORY = 1 << 30;
        /// The `tileMemoryHeap` feature, without which the types of tile heaps are never used.
        const TILE_MEMORY = 1 << 31;
    }
}

/// The settings of an [`Allocator`]. Most programs set only `api_version` and `features`.
///
/// The environment variables `VMA_RS_DEBUG` and `VMA_RS_DUMP` work as they do for the C library.
#[derive(Default)]
pub struct AllocatorOptions {
    /// The Vulkan version that both your instance and your device have. The default is 1.0.
    pub api_version: u32,
    /// What you have enabled on the device.
    pub features: DeviceFeatures,
    /// The size that blocks may grow to in heaps above 1 GiB, if you want to choose it.
    pub large_heap_block_size: Option<u64>,
    /// For each heap, the most bytes to take from it. Use it to try out a smaller GPU.
    pub heap_size_limits: [Option<u64>; vk::MAX_MEMORY_HEAPS],
    /// Gives an allocation's name to its buffer or image too, so that debuggers show it. It needs
    /// `VK_EXT_debug_utils`.
    pub debug_names: bool,
    /// Takes the messages. Without it, all but failures go to standard error.
    pub on_message: Option<MessageCallback>,
    /// Is called when a heap fills up, so that you can evict instead of failing.
    pub on_budget: Option<BudgetCallback>,
    /// The share of a budget, up to 1, from which on `on_budget` is called. The default is 0.9.
    pub budget_threshold: Option<f32>,
}

impl fmt::Debug for AllocatorOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("AllocatorOptions");
        fields.field("api_version", &self.api_version).field("features", &self.features);
        fields.finish_non_exhaustive()
    }
}

/// Hands out the memory of one Vulkan device.
///
/// Any number of threads may use it at once. A clone is another handle to the same allocator,
/// which gives its memory back to the driver when the last handle, and the last thing that was
/// made from it, have been dropped.
#[derive(Clone)]
pub struct Allocator {
    pub(crate) shares: Shares,
    pub(crate) features: DeviceFeatures,
}

debug_by!(Allocator: device);

impl Allocator {
    /// Creates an allocator for `device`. It takes no device memory until some is needed.
    ///
    /// # Safety
    /// The arguments must belong together, and the version and features in `options` must be
    /// enabled. The allocator, and everything that is made from it, must be dropped before the
    /// device is destroyed.
    ///
    /// ```
    /// # use ash::vk;
    /// # use vma_ash::{Allocator, AllocatorOptions};
    /// # unsafe fn example(entry: &ash::Entry, instance: &ash::Instance, gpu: vk::PhysicalDevice,
    /// #     device: &ash::Device) -> vma_ash::Result {
    /// let options = AllocatorOptions { api_version: vk::API_VERSION_1_3, ..Default::default() };
    /// let allocator = unsafe { Allocator::new(entry, instance, gpu, device, options) }?;
    /// # Ok(()) }
    /// ```
    pub unsafe fn new(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical_device: vk::PhysicalDevice,
        device: &ash::Device,
        options: AllocatorOptions,
    ) -> Result<Self> {
        let mut settings = Settings::default();
        settings.switches.set(Switches::DEBUG_NAMES, options.debug_names);
        if let Some(size) = options.large_heap_block_size.filter(|&size| size != 0) {
            settings.large_heap_block_size = size;
        }
        settings.read_environment("Allocator::new");

        // `ash` fills the gaps in its tables with functions that panic, so only the two that look
        // up the others are taken from there.
        let given = Function::look_ups(
            Some(entry.static_fn().get_instance_proc_addr),
            Some(instance.fp_v1_0().get_device_proc_addr),
        );
        let heap_limits: [_; vk::MAX_MEMORY_HEAPS] =
            array::from_fn(|heap| options.heap_size_limits[heap].unwrap_or(vk::WHOLE_SIZE));
        let info = DeviceInfo {
            api_version: options.api_version,
            features: Features::from_bits_truncate(options.features.bits()),
            heap_limits: heap_limits.as_ptr(),
            lasting_mappings: !settings.switches.contains(Switches::NO_MAPPING_HYSTERESIS),
            allows_protected_memory: options.features.contains(DeviceFeatures::PROTECTED_MEMORY),
            allows_tile_memory: options.features.contains(DeviceFeatures::TILE_MEMORY),
            ..DeviceInfo::new(instance.handle(), physical_device, device.handle(), &given)
        };

        let AllocatorOptions { features, on_message, on_budget, budget_threshold, .. } = options;
        let callbacks = Arc::new(Callbacks { on_message, on_budget });
        let verbose = settings.switches.contains(Switches::VERBOSE);
        // SAFETY: the caller vouches for the device, and the shares keep the callbacks in place.
        unsafe {
            let messages = Messages::new(callbacks.listener(), false, verbose);
            let watcher = callbacks.watcher(budget_threshold.unwrap_or(0.0));
            let allocator =
                inner::Allocator::new(&info, settings, messages, Host::SYSTEM).map_err(Error)?;
            let shares = Shares::of_allocator(allocator, callbacks, entry.clone());
            allocator.set_watcher(watcher).map_err(Error)?;
            Ok(Self { shares, features })
        }
    }

    #[inline(always)]
    pub(crate) fn share(&self) -> &Share {
        self.shares.any()
    }

    /// The device that the allocator was created for.
    pub fn device(&self) -> vk::Device {
        self.share().allocator().device.handle
    }

    /// The properties and limits of the device.
    pub fn device_properties(&self) -> &vk::PhysicalDeviceProperties {
        &self.share().allocator().device.properties
    }

    /// The heaps and memory types of the device. A heap's size is lowered to your limit for it.
    pub fn memory_properties(&self) -> &vk::PhysicalDeviceMemoryProperties {
        &self.share().allocator().device.memory_types.properties
    }

    /// Tells the allocator that a frame has begun. It fetches the driver's budgets, and releases an
    /// empty block if one has gone unused for some seconds.
    #[inline]
    pub fn begin_frame(&self) {
        self.share().allocator().begin_frame();
    }

    /// Gives all empty blocks back to the driver, and returns how many bytes they had.
    pub fn trim(&self) -> u64 {
        self.share().allocator().trim(None)
    }

    /// Checks the margins after all allocations in host-coherent memory.
    ///
    /// It needs `VMA_RS_DEBUG=margin=16,detect_corruption`, or fails with
    /// `ERROR_FEATURE_NOT_PRESENT`.
    pub fn check_corruption(&self) -> Result {
        self.share().run("check_corruption", |allocator, _| allocator.check_corruption(!0, None))
    }
}
