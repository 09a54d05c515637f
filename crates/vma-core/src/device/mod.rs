//! The Vulkan device as an allocator sees it: functions, memory types, heaps, memory objects and
//! their mappings, buffers and images. Every call that the allocator makes to Vulkan is in here.

mod chain;
mod functions;
mod heaps;
mod mapping;
mod memory;
mod memory_chain;
mod memory_types;
mod names;
mod object_count;
mod resources;
mod traffic;
#[cfg(windows)]
mod win32;

use core::{fmt, ptr};

use ash::vk;
use bitflags::bitflags;

pub use chain::Chain;
pub use functions::{Function, Sources};
pub use heaps::Heap;
pub use mapping::Direction;
pub(crate) use mapping::{Hold, Mapper};
pub(crate) use memory::MemoryInfo;
pub use memory::{DeviceMemory, MemoryCallbacks, Sharing};
pub use memory_types::{HostAccess, MemoryTypes, MemoryUsage, TypeCriteria};
pub use names::{Namer, Object};
pub use resources::{Dedication, Needs, Purpose, Resource};
pub(crate) use traffic::Snapshot;

use functions::Functions;
use object_count::ObjectCount;
use vma_host::{Error, Result, Sentence, Severity, failure};
use vma_placement::Alignment;

bitflags! {
    /// What the program enabled on the device. The bits are those of `VmaAllocatorCreateFlags`.
    #[derive(Clone, Copy)]
    pub struct Features: u32 {
        /// Accepted and ignored: an uncontended lock costs no more than asking whether to take it.
        const EXTERNALLY_SYNCHRONIZED = 1 << 0;
        const DEDICATED_ALLOCATION = 1 << 1;
        const BIND_MEMORY2 = 1 << 2;
        const MEMORY_BUDGET = 1 << 3;
        const AMD_COHERENT_MEMORY = 1 << 4;
        const DEVICE_ADDRESS = 1 << 5;
        const MEMORY_PRIORITY = 1 << 6;
        const MAINTENANCE4 = 1 << 7;
        /// Accepted and ignored: a chained usage is always read.
        const MAINTENANCE5 = 1 << 8;
        const WIN32_HANDLES = 1 << 9;
    }
}

/// Everything that a [`Device`] is made from.
pub struct DeviceInfo<'a> {
    pub instance: vk::Instance,
    pub physical: vk::PhysicalDevice,
    pub handle: vk::Device,
    pub api_version: u32,
    pub features: Features,
    pub functions: Sources<'a>,
    pub allocation_callbacks: Option<vk::AllocationCallbacks<'static>>,
    pub memory_callbacks: MemoryCallbacks,
    /// Null, or one for each heap.
    pub heap_limits: *const vk::DeviceSize,
    /// Null, or one for each memory type.
    pub export_handle_types: *const vk::ExternalMemoryHandleTypeFlags,
    /// Whether memory that is mapped again and again may stay mapped.
    pub lasting_mappings: bool,
    pub enforce_count_limit: bool,
    pub enforce_heap_size: bool,
    /// Whether a request may get these kinds of memory, each of which needs a feature.
    pub allows_protected_memory: bool,
    pub allows_tile_memory: bool,
}

impl<'a> DeviceInfo<'a> {
    /// A Vulkan 1.0 device whose functions are in `given` or looked up, with every default.
    pub fn new(
        instance: vk::Instance,
        physical: vk::PhysicalDevice,
        handle: vk::Device,
        given: &'a dyn Fn(Function) -> vk::PFN_vkVoidFunction,
    ) -> Self {
        Self {
            instance,
            physical,
            handle,
            api_version: vk::API_VERSION_1_0,
            features: Features::empty(),
            functions: Sources { given, linked: &|_| None, dynamic: true },
            allocation_callbacks: None,
            memory_callbacks: MemoryCallbacks::default(),
            heap_limits: ptr::null(),
            export_handle_types: ptr::null(),
            lasting_mappings: true,
            enforce_count_limit: true,
            enforce_heap_size: true,
            allows_protected_memory: true,
            allows_tile_memory: true,
        }
    }
}

/// Other crates only ever get a shared reference to one, so its public fields cannot change.
pub struct Device {
    pub handle: vk::Device,
    functions: Functions,
    allocation_callbacks: Option<vk::AllocationCallbacks<'static>>,
    pub features: Features,
    pub instance: vk::Instance,
    pub physical: vk::PhysicalDevice,
    pub atom: Alignment,
    /// `maxMemoryAllocationSize`.
    pub largest_allocation: u64,
    /// No buffer that has memory bound in one piece can be larger.
    pub largest_buffer: u64,
    memory_callbacks: MemoryCallbacks,
    lasting_mappings: bool,
    enforce_heap_size: bool,
    objects: ObjectCount,
    heaps: [Heap; vk::MAX_MEMORY_HEAPS],
    export_handle_types: [vk::ExternalMemoryHandleTypeFlags; vk::MAX_MEMORY_TYPES],
    pub memory_types: MemoryTypes,
    pub properties: vk::PhysicalDeviceProperties,
}

impl Device {
    /// # Safety
    /// The handles, functions and callbacks must be valid and belong together for as long as the
    /// device is used, the features must be enabled, and the arrays must have their stated lengths.
    /// The callbacks must accept calls on any thread, and on several at once.
    #[inline]
    pub(crate) unsafe fn new(info: &DeviceInfo) -> Result<Self> {
        let api_version = info.api_version.max(vk::API_VERSION_1_0);
        // SAFETY: the caller vouches for the handles and functions.
        let functions = unsafe { Functions::load(info, api_version) }?;

        // SAFETY: the caller vouches for the handle.
        let (properties, mut memory) = unsafe {
            (functions.properties(info.physical), functions.memory_properties(info.physical))
        };
        let mut maintenance3 = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut maintenance4 = vk::PhysicalDeviceMaintenance4Properties::default();
        // SAFETY: the caller vouches for the handle. Each struct is chained only where it is known.
        unsafe {
            if let Some(get_properties2) = functions.get_properties2
                && properties.api_version >= vk::API_VERSION_1_1
            {
                let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut maintenance3);
                if api_version.min(properties.api_version) >= vk::API_VERSION_1_3
                    || info.features.contains(Features::MAINTENANCE4)
                {
                    all = all.push_next(&mut maintenance4);
                }
                get_properties2(info.physical, &mut all);
            }
        }

        let mut heaps: [Heap; _] = Default::default();
        for (index, heap) in
            memory.memory_heaps.iter_mut().take(memory.memory_heap_count as usize).enumerate()
        {
            // SAFETY: the caller gives a limit for each heap, or none.
            let limit = unsafe { optional_element(info.heap_limits, index) };
            heaps[index] = Heap::new(heap.size, limit.unwrap_or(vk::WHOLE_SIZE));
            heap.size = heaps[index].size;
        }
        let mut export_handle_types = [Default::default(); _];
        for (index, _) in memory.memory_types_as_slice().iter().enumerate() {
            // SAFETY: the caller gives handle types for each memory type, or none.
            let handle_types = unsafe { optional_element(info.export_handle_types, index) };
            export_handle_types[index] = handle_types.unwrap_or_default();
        }

        let mut memory_types = MemoryTypes::new(memory, properties.device_type, info.features);
        if !info.allows_protected_memory {
            memory_types.usable &= !memory_types.having(vk::MemoryPropertyFlags::PROTECTED);
        }
        if !info.allows_tile_memory {
            memory_types.usable &= !memory_types.on_tile;
        }

        let limits = &properties.limits;
        let if_reported = |limit| if limit == 0 { u64::MAX } else { limit };
        let largest_allocation = if_reported(maintenance3.max_memory_allocation_size);
        let largest_heap = heaps.iter().map(|heap| heap.size).fold(0, u64::max);
        let device = Self {
            handle: info.handle,
            functions,
            allocation_callbacks: info.allocation_callbacks,
            features: info.features,
            instance: info.instance,
            physical: info.physical,
            atom: Alignment::at_least(limits.non_coherent_atom_size),
            largest_allocation,
            largest_buffer: if_reported(maintenance4.max_buffer_size).min(largest_heap),
            memory_callbacks: info.memory_callbacks,
            // A 32-bit process needs its address space back.
            lasting_mappings: info.lasting_mappings && cfg!(target_pointer_width = "64"),
            enforce_heap_size: info.enforce_heap_size,
            objects: ObjectCount::new(match limits.max_memory_allocation_count {
                limit if limit != 0 && info.enforce_count_limit => limit,
                _ => u32::MAX,
            }),
            heaps,
            export_handle_types,
            memory_types,
            properties,
        };
        device.fetch_budgets();
        Ok(device)
    }

    /// Refuses a size that no buffer can have.
    pub fn check_buffer_size(&self, size: u64) -> Result {
        if size <= self.largest_buffer {
            return Ok(());
        }
        Err(failure!(
            ERROR_OUT_OF_DEVICE_MEMORY,
            "a buffer of {size} bytes is too large for this device, whose limit is {limit}",
            size,
            limit = self.largest_buffer
        ))
    }

    /// The callbacks that go with every creation and destruction of a Vulkan object.
    #[inline(always)]
    pub fn allocation_callbacks(&self) -> *const vk::AllocationCallbacks<'static> {
        self.allocation_callbacks.as_ref().map_or(ptr::null(), ptr::from_ref)
    }

    /// Bindings look up every function on every platform, so the export exists here too.
    #[cfg(not(windows))]
    pub fn export_win32(
        &self,
        _: &DeviceMemory,
        _: vk::ExternalMemoryHandleTypeFlags,
        _: vk::HANDLE,
    ) -> Result<vk::HANDLE> {
        Err(vma_host::refusal!(ERROR_FEATURE_NOT_PRESENT, "only Windows has Win32 handles"))
    }
}

/// # Safety
/// `array` must be null, or longer than `index`.
unsafe fn optional_element<T: Copy>(array: *const T, index: usize) -> Option<T> {
    // SAFETY: the caller promises that an array which is not null has this element.
    (!array.is_null()).then(|| unsafe { *array.add(index) })
}

/// Turns a driver's error into ours: `driver!(result, "vkMapMemory")`.
#[macro_export]
macro_rules! driver {
    ($result:expr, $function:literal) => {
        match $result {
            ash::vk::Result::SUCCESS => Ok(()),
            code => Err($crate::device::driver_error(code, |[code, ..], formatter| {
                write!(
                    formatter,
                    concat!($function, " returned {}"),
                    $crate::device::ResultName(code)
                )
            })),
        }
    };
}
pub use driver;

/// Shows a `VkResult` that an error has kept as a number.
pub struct ResultName(pub u64);

impl fmt::Display for ResultName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        use vk::Result as Code;
        // `ash`'s own names would bring all of them into the library.
        formatter.write_str(match Code::from_raw(self.0 as i32) {
            Code::ERROR_OUT_OF_HOST_MEMORY => "VK_ERROR_OUT_OF_HOST_MEMORY",
            Code::ERROR_OUT_OF_DEVICE_MEMORY => "VK_ERROR_OUT_OF_DEVICE_MEMORY",
            Code::ERROR_DEVICE_LOST => "VK_ERROR_DEVICE_LOST",
            Code::ERROR_MEMORY_MAP_FAILED => "VK_ERROR_MEMORY_MAP_FAILED",
            Code::ERROR_TOO_MANY_OBJECTS => "VK_ERROR_TOO_MANY_OBJECTS",
            Code::ERROR_INVALID_EXTERNAL_HANDLE => "VK_ERROR_INVALID_EXTERNAL_HANDLE",
            other => return write!(formatter, "VkResult {}", other.as_raw()),
        })
    }
}

#[cold]
pub fn driver_error(code: vk::Result, sentence: Sentence) -> Error {
    Error::new(Severity::Failure, code, [code.as_raw() as u64], sentence)
}
