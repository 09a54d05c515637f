//! Run-time settings for what VMA configures with macros. The file that defines
//! `VMA_IMPLEMENTATION` turns its macros into these, and you may also use them directly.

// The header needs every enumerator, whether or not the library reads it.
#![allow(clippy::enum_variant_names, dead_code)]

use core::ffi::{c_char, c_void};
use core::{mem, ptr};

use ash::vk;

use super::convert::describe;
use super::layouts;
use super::types::*;
use crate::ffi::boundary::{
    Handle, Owner, check_tag, input, non_null, object, output, put, required,
};
use crate::ffi::vulkan::*;
use vma_core::allocator::{Allocator, Call, Settings, Switches, VirtualBlock};
use vma_core::device::{DeviceInfo, Features, Function, MemoryCallbacks, Sources};
use vma_host::{Environment, Host, Listener, Messages, Result, misuse};
use vma_placement::{Algorithm, Alignment};

/// The type of the `sType` member that identifies a `Vmax` struct. Its values are the constants
/// whose names begin with `VMAX_STRUCTURE_TYPE_`.
pub type VmaxStructureType = u32;

/// The `sType` of a `VmaxConfig`.
pub const VMAX_STRUCTURE_TYPE_CONFIG: VmaxStructureType = 1;

/// The `sType` of a `VmaxEnvironment`.
pub const VMAX_STRUCTURE_TYPE_ENVIRONMENT: VmaxStructureType = 3;

/// What a message is about.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxMessageKind {
    /// A valid call could not be carried out, for example because memory ran out.
    VMAX_MESSAGE_KIND_FAILURE = 0,
    /// An invalid call was refused.
    VMAX_MESSAGE_KIND_MISUSE = 1,
    /// A call was invalid in a way that VMA does not assert on, so that existing programs may make
    /// it. It had the same result as in VMA.
    VMAX_MESSAGE_KIND_WARNING = 2,
    /// An object, such as an allocator or a pool, was destroyed while it still held something.
    VMAX_MESSAGE_KIND_LEAK = 3,
    /// Something has written into the margin behind an allocation.
    VMAX_MESSAGE_KIND_CORRUPTION = 4,
    /// Not a value to use. It makes the enum 32 bits wide.
    VMAX_MESSAGE_KIND_MAX_ENUM = 0x7FFF_FFFF,
}

pub type RawVmaxMessageKind = u32;

/// Receives one message of the library, in the form "vmaFunction: cause".
///
/// `pLine` is null-terminated and valid only until the callback returns. The callback runs on the
/// thread of the call that the message is about, so a breakpoint in it shows the caller, and
/// several threads may be in it at once. No lock is held, so it may query the allocator or virtual
/// block.
pub type PFN_vmaxMessage = Option<
    unsafe extern "system" fn(
        kind: RawVmaxMessageKind,
        pLine: *const c_char,
        pUserData: *mut c_void,
    ),
>;

/// Debugging aids and other options in a `VmaxConfig`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxConfigFlagBits {
    /// Fills mappable allocations with the byte 0xDC when they are made and with 0xEF when they are
    /// freed, to expose reads of memory that was never written or has been freed.
    VMAX_CONFIG_INITIALIZE_ALLOCATIONS_BIT = 0x0000_0001,
    /// Writes a pattern into the margin behind each allocation in host-coherent memory, and checks
    /// it when the allocation is freed and in `vmaCheckCorruption`. `VmaxConfig::margin` must not
    /// be 0.
    VMAX_CONFIG_DETECT_CORRUPTION_BIT = 0x0000_0002,
    /// Gives each allocation a `VkDeviceMemory` of its own, where its flags and pool allow that, so
    /// that validation layers and GPU debuggers see its bounds.
    VMAX_CONFIG_ALWAYS_DEDICATED_BIT = 0x0000_0004,
    /// Unmaps a block as soon as none of its allocations is mapped. By default, a block that is
    /// mapped often stays mapped.
    VMAX_CONFIG_NO_MAPPING_HYSTERESIS_BIT = 0x0000_0008,
    /// Does not use the `vkGetInstanceProcAddr` and `vkGetDeviceProcAddr` of a `VmaVulkanFunctions`
    /// to look up the functions that the allocator itself needs.
    VMAX_CONFIG_NO_DYNAMIC_FUNCTIONS_BIT = 0x0000_0010,
    /// Calls `vkAllocateMemory` even when `maxMemoryAllocationCount` has been reached, instead of
    /// failing. The driver then decides.
    VMAX_CONFIG_IGNORE_ALLOCATION_COUNT_LIMIT_BIT = 0x0000_0020,
    /// Calls `vkAllocateMemory` even for a request that is larger than its heap, instead of
    /// failing. The driver then decides.
    VMAX_CONFIG_IGNORE_HEAP_SIZE_BIT = 0x0000_0040,
    /// Prints messages to standard error in addition to passing them to `VmaxConfig::pfnMessage`.
    VMAX_CONFIG_ALSO_STANDARD_ERROR_BIT = 0x0000_0080,
    /// Gives the name of an allocation to the buffer or image that it was created with, and to its
    /// `VkDeviceMemory` if it is dedicated, so that debuggers show it. Enable `VK_EXT_debug_utils`.
    /// Do not name an allocation once you have destroyed its resource with Vulkan's own function.
    VMAX_CONFIG_DEBUG_NAMES_BIT = 0x0000_0100,
    /// Declares that the program was compiled with the struct layouts of VMA 3.3. A library that
    /// was built for those of 3.4 then fails with a message, instead of misreading the structs.
    VMAX_CONFIG_LAYOUTS_3_3_BIT = 0x0000_0200,
    /// Declares that the program was compiled with the struct layouts of VMA 3.4. A library that
    /// was built for those of 3.3 then fails with a message, instead of misreading the structs.
    VMAX_CONFIG_LAYOUTS_3_4_BIT = 0x0000_0400,
    /// Not a value to use. It makes the enum 32 bits wide.
    VMAX_CONFIG_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

/// A combination of `VmaxConfigFlagBits`.
pub type VmaxConfigFlags = VkFlags;

/// Settings for `vmaxCreateAllocator` and `vmaxCreateVirtualBlock`. Every member but `sType` may be
/// zero, which selects its default.
///
/// The environment variable `VMA_RS_DEBUG` can turn on further debugging aids, and replace `margin`
/// and the two alignments.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxConfig {
    /// Must be `VMAX_STRUCTURE_TYPE_CONFIG`.
    pub sType: VmaxStructureType,
    /// Null, or a pointer to a `VmaxEnvironment`.
    pub pNext: *const c_void,
    /// Debugging aids and other options, or 0.
    pub flags: VmaxConfigFlags,
    /// How many bytes to leave unused behind each allocation in a shared block, so that a write
    /// past its end does not hit a neighbour. It must be below 4 GiB.
    pub margin: VkDeviceSize,
    /// A power of two that the offset of every allocation is a multiple of, or 0.
    pub minAlignment: VkDeviceSize,
    /// A power of two to use as `bufferImageGranularity` if the device's own is smaller, or 0.
    pub minBufferImageGranularity: VkDeviceSize,
    /// The size up to which a heap counts as small; 0 means 1 GiB. In a small heap, no shared block
    /// is larger than an eighth of the heap.
    pub smallHeapMaxSize: VkDeviceSize,
    /// The value to use where `VmaAllocatorCreateInfo::preferredLargeHeapBlockSize` is 0, or 0.
    pub defaultLargeHeapBlockSize: VkDeviceSize,
    /// The Vulkan functions that the program is linked to, or null. They are used where
    /// `VmaAllocatorCreateInfo::pVulkanFunctions` has none.
    pub pLinkedFunctions: *const VmaVulkanFunctions,
    /// The functions that provide host memory if the create info has no `pAllocationCallbacks`, or
    /// null for the system's. Unlike those callbacks, these are never passed to Vulkan.
    pub pSystemAllocator: *const VkAllocationCallbacks,
    /// The function that receives all messages. If it is null, all messages but those of the kind
    /// `VMAX_MESSAGE_KIND_FAILURE` go to standard error.
    pub pfnMessage: PFN_vmaxMessage,
    /// Any value. It is passed to `pfnMessage`.
    pub pMessageUserData: *mut c_void,
}

/// Returns the time in nanoseconds since any fixed moment. The value must never decrease.
///
/// It may be called on any thread and with the allocator's locks held, so it must not call the
/// allocator.
pub type PFN_vmaxClock = Option<unsafe extern "system" fn(pUserData: *mut c_void) -> u64>;

/// Returns a number that identifies the calling thread. It must not call the allocator.
pub type PFN_vmaxThreadId = Option<unsafe extern "system" fn(pUserData: *mut c_void) -> u64>;

/// Replaces what the allocator asks the operating system, so that a test or a replay gives the same
/// result every time.
///
/// Point `VmaxConfig::pNext` at it. The struct is copied. For a member that is zero, the system is
/// asked as usual.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxEnvironment {
    /// Must be `VMAX_STRUCTURE_TYPE_ENVIRONMENT`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The clock that decides when an empty block has been unused for long enough to be released.
    /// Timeouts and limits on the time of a call always use the system's clock.
    pub pfnClock: PFN_vmaxClock,
    /// Identifies the calling thread. Normally, threads get blocks of their own only after they
    /// have had to wait for each other. With this function each gets them from the start, and calls
    /// are slower.
    pub pfnThreadId: PFN_vmaxThreadId,
    /// The number of processor cores, which limits how many threads get blocks of their own.
    pub coreCount: u32,
    /// Any value. It is passed to `pfnClock` and `pfnThreadId`.
    pub pUserData: *mut c_void,
}

pub(crate) unsafe fn listener(
    callback: PFN_vmaxMessage,
    user_data: *mut c_void,
) -> Option<Listener> {
    callback.map(|callback| Listener::new(callback, user_data))
}

impl VmaxConfig {
    unsafe fn environment(&self) -> Result<Environment> {
        let Some(given) = self.pNext.cast::<VmaxEnvironment>().as_ref() else {
            return Ok(Environment::default());
        };
        check_tag!(given.sType, VMAX_STRUCTURE_TYPE_ENVIRONMENT)?;
        let cores = given.coreCount as usize;
        Ok(Environment::new(given.pfnClock, given.pfnThreadId, cores, given.pUserData))
    }

    unsafe fn settings(&self, call: Call) -> Result<Settings> {
        layouts::check_declared(self.flags)?;
        let alignment = |value| {
            Alignment::new(value).ok_or_else(|| {
                misuse!(
                    ERROR_INITIALIZATION_FAILED,
                    "VmaxConfig::minAlignment or minBufferImageGranularity is {value}, \
                     which is not a power of two",
                    value
                )
            })
        };
        let or = |value, default| if value == 0 { default } else { value };
        let (default, margin) = (Settings::default(), self.margin);
        let mut settings = Settings {
            switches: Switches::from_bits_truncate(self.flags),
            margin: margin.try_into().map_err(|_| {
                misuse!(
                    ERROR_INITIALIZATION_FAILED,
                    "VmaxConfig::margin is {margin}, but must be less than 4 GiB",
                    margin
                )
            })?,
            min_alignment: alignment(self.minAlignment)?,
            min_granularity: alignment(self.minBufferImageGranularity)?,
            small_heap_limit: or(self.smallHeapMaxSize, default.small_heap_limit),
            large_heap_block_size: or(
                self.defaultLargeHeapBlockSize,
                default.large_heap_block_size,
            ),
            environment: self.environment()?,
        };
        settings.read_environment(call);
        Ok(settings)
    }

    unsafe fn messages(&self, switches: Switches) -> Messages {
        let echo = switches.contains(Switches::ALSO_STANDARD_ERROR);
        let listener = listener(self.pfnMessage, self.pMessageUserData);
        Messages::new(listener, echo, switches.contains(Switches::VERBOSE))
    }

    unsafe fn host(&self, callbacks: *const VkAllocationCallbacks) -> Result<Host> {
        let Some(callbacks) = callbacks.as_ref().or(self.pSystemAllocator.as_ref()) else {
            return Ok(Host::SYSTEM);
        };
        Host::from_callbacks(callbacks).ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "pfnAllocation or pfnFree of the VkAllocationCallbacks is null"
            )
        })
    }
}

/// Runs `create` with what the optional config says, and reports its error there too.
unsafe fn configured(
    call: Call,
    config: *const VmaxConfig,
    create: impl FnOnce(&VmaxConfig, Settings, Messages) -> Result,
) -> VkResult {
    let default = VmaxConfig { sType: VMAX_STRUCTURE_TYPE_CONFIG, ..VmaxConfig::default() };
    let config = config.as_ref().unwrap_or(&default);
    if let Err(error) = check_tag!(config.sType, VMAX_STRUCTURE_TYPE_CONFIG) {
        return Owner::report(&Messages::standard_error(), call, &error);
    }
    let settings = config.settings(call);
    let switches = settings.map_or(Switches::from_bits_truncate(config.flags), |it| it.switches);
    match settings.and_then(|settings| create(config, settings, config.messages(switches))) {
        Ok(()) => VkResult::SUCCESS,
        Err(error) => Owner::report(&config.messages(switches), call, &error),
    }
}

/// Reads one member of a table that may be null, and that an older header may have made shorter.
unsafe fn member(table: *const VmaVulkanFunctions, function: Function) -> vk::PFN_vkVoidFunction {
    macro_rules! offset {
        ($($(#[$only:meta])* $function:ident: $member:ident,)*) => {
            match function {
                $($(#[$only])* Function::$function => mem::offset_of!(VmaVulkanFunctions, $member),)*
                #[cfg(feature = "abi-3-3")]
                Function::GetPhysicalDeviceProperties2 => return None,
            }
        };
    }
    let offset = offset! {
        GetInstanceProcAddr: vkGetInstanceProcAddr,
        GetDeviceProcAddr: vkGetDeviceProcAddr,
        GetPhysicalDeviceProperties: vkGetPhysicalDeviceProperties,
        GetPhysicalDeviceMemoryProperties: vkGetPhysicalDeviceMemoryProperties,
        #[cfg(not(feature = "abi-3-3"))]
        GetPhysicalDeviceProperties2: vkGetPhysicalDeviceProperties2KHR,
        GetPhysicalDeviceMemoryProperties2: vkGetPhysicalDeviceMemoryProperties2KHR,
        AllocateMemory: vkAllocateMemory,
        FreeMemory: vkFreeMemory,
        MapMemory: vkMapMemory,
        UnmapMemory: vkUnmapMemory,
        FlushMappedMemoryRanges: vkFlushMappedMemoryRanges,
        InvalidateMappedMemoryRanges: vkInvalidateMappedMemoryRanges,
        BindBufferMemory: vkBindBufferMemory,
        BindImageMemory: vkBindImageMemory,
        GetBufferMemoryRequirements: vkGetBufferMemoryRequirements,
        GetImageMemoryRequirements: vkGetImageMemoryRequirements,
        CreateBuffer: vkCreateBuffer,
        DestroyBuffer: vkDestroyBuffer,
        CreateImage: vkCreateImage,
        DestroyImage: vkDestroyImage,
        GetBufferMemoryRequirements2: vkGetBufferMemoryRequirements2KHR,
        GetImageMemoryRequirements2: vkGetImageMemoryRequirements2KHR,
        BindBufferMemory2: vkBindBufferMemory2KHR,
        BindImageMemory2: vkBindImageMemory2KHR,
        GetDeviceBufferMemoryRequirements: vkGetDeviceBufferMemoryRequirements,
        GetDeviceImageMemoryRequirements: vkGetDeviceImageMemoryRequirements,
        #[cfg(windows)]
        GetMemoryWin32Handle: vkGetMemoryWin32HandleKHR,
    };
    (!table.is_null()).then(|| table.byte_add(offset).cast::<vk::PFN_vkVoidFunction>().read())?
}

/// Like `vmaCreateAllocator`, but with the settings in `*pConfig`. `pConfig` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateAllocator(
    pCreateInfo: *const VmaAllocatorCreateInfo,
    pConfig: *const VmaxConfig,
    pAllocator: *mut VmaAllocator,
) -> VkResult {
    put(pAllocator, ptr::null_mut());
    let call = "vmaCreateAllocator";
    configured(call, pConfig, |config, mut settings, messages| {
        let (info, output) = (input!(pCreateInfo)?, output!(pAllocator)?);
        layouts::check_function_table(info)?;
        messages.check_flags(call, info.flags, Features::all().bits());
        if info.preferredLargeHeapBlockSize != 0 {
            settings.large_heap_block_size = info.preferredLargeHeapBlockSize;
        }
        let unless = |switch| !settings.switches.contains(switch);
        let memory_callbacks = info.pDeviceMemoryCallbacks.as_ref().map(|callbacks| {
            // The two function types differ only in what the allocator's pointer points to.
            let cast = |callback| mem::transmute::<PFN_vmaFreeDeviceMemoryFunction, _>(callback);
            let (allocated, freeing) = (cast(callbacks.pfnAllocate), cast(callbacks.pfnFree));
            MemoryCallbacks { allocated, freeing, user_data: callbacks.pUserData }
        });
        let device = DeviceInfo {
            instance: info.instance,
            physical: required!(physicalDevice, non_null(info.physicalDevice))?,
            handle: required!(device, non_null(info.device))?,
            api_version: info.vulkanApiVersion,
            features: Features::from_bits_truncate(info.flags),
            functions: Sources {
                given: &|function| member(info.pVulkanFunctions, function),
                linked: &|function| member(config.pLinkedFunctions, function),
                dynamic: unless(Switches::NO_DYNAMIC_FUNCTIONS),
            },
            allocation_callbacks: info.pAllocationCallbacks.as_ref().copied(),
            memory_callbacks: memory_callbacks.unwrap_or_default(),
            heap_limits: info.pHeapSizeLimit,
            export_handle_types: info.pTypeExternalMemoryHandleTypes,
            lasting_mappings: unless(Switches::NO_MAPPING_HYSTERESIS),
            enforce_count_limit: unless(Switches::IGNORE_ALLOCATION_COUNT_LIMIT),
            enforce_heap_size: unless(Switches::IGNORE_HEAP_SIZE),
            allows_protected_memory: true,
            allows_tile_memory: true,
        };
        let host = config.host(info.pAllocationCallbacks)?;
        output.set(VmaAllocator::of(Allocator::new(&device, settings, messages, host)?));
        Ok(())
    })
}

/// Like `vmaCreateVirtualBlock`, but with the settings in `*pConfig`, of which only those about
/// messages and host memory apply. `pConfig` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateVirtualBlock(
    pCreateInfo: *const VmaVirtualBlockCreateInfo,
    pConfig: *const VmaxConfig,
    pVirtualBlock: *mut VmaVirtualBlock,
) -> VkResult {
    put(pVirtualBlock, ptr::null_mut());
    let call = "vmaCreateVirtualBlock";
    configured(call, pConfig, |config, _, messages| {
        let (info, output) = (input!(pCreateInfo)?, output!(pVirtualBlock)?);
        let linear = VmaVirtualBlockCreateFlagBits::VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT;
        messages.check_flags(call, info.flags, linear as u32);
        let algorithm =
            if info.flags & linear as u32 != 0 { Algorithm::Linear } else { Algorithm::BestFit };
        let host = config.host(info.pAllocationCallbacks)?;
        output.set(VmaVirtualBlock::of(VirtualBlock::new(info.size, algorithm, messages, host)?));
        Ok(())
    })
}

/// Like `vmaGetAllocationInfo`, for code that has the allocation but not its allocator. Messages
/// about this call always go to standard error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDescribeAllocation(
    allocation: VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) {
    put(pAllocationInfo, mem::zeroed());
    let body = || -> Result {
        output!(pAllocationInfo)?.set(describe(object!(allocation)?)?);
        Ok(())
    };
    if let Err(error) = body() {
        Messages::standard_error().report("vmaxDescribeAllocation", &error);
    }
}
