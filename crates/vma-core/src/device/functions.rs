//! Finds Vulkan's functions.
//!
//! The library imports no `vk…` symbol, since in many programs those names are variables. For each
//! function that the version and features call for, it asks in turn: the caller's table, the
//! symbols that the implementation file handed over, `vkGet*ProcAddr`, and a loader that the
//! process already has.

use core::ffi::CStr;
use core::mem::transmute_copy;

use ash::vk;

use super::{Device, DeviceInfo, Features};
use vma_host::{Error, Result, Severity, system};

/// Longer than any of Vulkan's names, with a suffix and a NUL.
const NAME_BYTES: usize = 96;

/// A member of `VmaVulkanFunctions`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Function {
    GetInstanceProcAddr,
    GetDeviceProcAddr,
    GetPhysicalDeviceProperties,
    GetPhysicalDeviceMemoryProperties,
    GetPhysicalDeviceProperties2,
    GetPhysicalDeviceMemoryProperties2,
    AllocateMemory,
    FreeMemory,
    MapMemory,
    UnmapMemory,
    FlushMappedMemoryRanges,
    InvalidateMappedMemoryRanges,
    BindBufferMemory,
    BindImageMemory,
    GetBufferMemoryRequirements,
    GetImageMemoryRequirements,
    CreateBuffer,
    DestroyBuffer,
    CreateImage,
    DestroyImage,
    GetBufferMemoryRequirements2,
    GetImageMemoryRequirements2,
    BindBufferMemory2,
    BindImageMemory2,
    GetDeviceBufferMemoryRequirements,
    GetDeviceImageMemoryRequirements,
    #[cfg(windows)]
    GetMemoryWin32Handle,
}

impl Function {
    /// A table that holds only the two functions with which all others are looked up.
    pub fn look_ups(
        by_instance: Option<vk::PFN_vkGetInstanceProcAddr>,
        by_device: Option<vk::PFN_vkGetDeviceProcAddr>,
    ) -> impl Fn(Self) -> vk::PFN_vkVoidFunction {
        // SAFETY: only the types change, and the loader casts each back before it calls it.
        move |function| unsafe {
            match function {
                Self::GetInstanceProcAddr => transmute_copy(&by_instance),
                Self::GetDeviceProcAddr => transmute_copy(&by_device),
                _ => None,
            }
        }
    }
}

type Table<'a> = &'a dyn Fn(Function) -> vk::PFN_vkVoidFunction;

/// Where functions may come from. A table's members are read only when they are needed.
pub struct Sources<'a> {
    pub given: Table<'a>,
    /// Core functions only: they are no good to a program that uses an older version.
    pub linked: Table<'a>,
    /// Whether the tables' `vkGet*ProcAddr` may be called.
    pub dynamic: bool,
}

/// A function is `None` if the version and features do not call for it, or it is optional.
pub(super) struct Functions {
    pub create_buffer: vk::PFN_vkCreateBuffer,
    pub destroy_buffer: vk::PFN_vkDestroyBuffer,
    pub buffer_requirements: vk::PFN_vkGetBufferMemoryRequirements,
    pub buffer_requirements2: Option<vk::PFN_vkGetBufferMemoryRequirements2>,
    pub buffer_info_requirements: Option<vk::PFN_vkGetDeviceBufferMemoryRequirements>,
    pub bind_buffer: vk::PFN_vkBindBufferMemory,
    pub bind_buffer2: Option<vk::PFN_vkBindBufferMemory2>,
    pub create_image: vk::PFN_vkCreateImage,
    pub destroy_image: vk::PFN_vkDestroyImage,
    pub image_requirements: vk::PFN_vkGetImageMemoryRequirements,
    pub image_requirements2: Option<vk::PFN_vkGetImageMemoryRequirements2>,
    pub image_info_requirements: Option<vk::PFN_vkGetDeviceImageMemoryRequirements>,
    pub bind_image: vk::PFN_vkBindImageMemory,
    pub bind_image2: Option<vk::PFN_vkBindImageMemory2>,
    pub allocate_memory: vk::PFN_vkAllocateMemory,
    pub free_memory: vk::PFN_vkFreeMemory,
    pub map_memory: vk::PFN_vkMapMemory,
    pub unmap_memory: vk::PFN_vkUnmapMemory,
    pub flush: vk::PFN_vkFlushMappedMemoryRanges,
    pub invalidate: vk::PFN_vkInvalidateMappedMemoryRanges,
    get_properties: vk::PFN_vkGetPhysicalDeviceProperties,
    pub get_properties2: Option<vk::PFN_vkGetPhysicalDeviceProperties2>,
    get_memory_properties: vk::PFN_vkGetPhysicalDeviceMemoryProperties,
    pub get_memory_properties2: Option<vk::PFN_vkGetPhysicalDeviceMemoryProperties2>,
    #[cfg(windows)]
    pub get_win32_handle: Option<vk::PFN_vkGetMemoryWin32HandleKHR>,
    resolver: Resolver,
}

/// Looks functions up by name.
#[derive(Clone, Copy)]
struct Resolver {
    instance: vk::Instance,
    device: vk::Device,
    by_instance: Option<vk::PFN_vkGetInstanceProcAddr>,
    by_device: Option<vk::PFN_vkGetDeviceProcAddr>,
}

impl Resolver {
    /// The same device, through the loader that the process has, if it has one.
    fn through_loader(self) -> Self {
        Self { by_instance: system::loaded_vulkan_entry(), by_device: None, ..self }
    }

    /// Tries a function's core name and its name in an extension. The latter comes first unless the
    /// program's version `is_core`: it is known only if the extension is enabled, whereas some drivers
    /// answer to core names of versions that the program does not use.
    fn find(&mut self, name: &str, is_core: bool) -> vk::PFN_vkVoidFunction {
        let (core, suffix) = match name.strip_suffix("EXT") {
            Some(core) => (core, "EXT"),
            None => (name.strip_suffix("KHR").unwrap_or(name), "KHR"),
        };
        if is_core { ["", suffix] } else { [suffix, ""] }.into_iter().find_map(|suffix| {
            let mut spelling = [0; NAME_BYTES];
            spelling[..core.len()].copy_from_slice(core.as_bytes());
            spelling[core.len()..][..suffix.len()].copy_from_slice(suffix.as_bytes());
            self.find_exactly(CStr::from_bytes_until_nul(&spelling).ok()?)
        })
    }

    fn find_exactly(&mut self, name: &CStr) -> vk::PFN_vkVoidFunction {
        let by_instance = self.by_instance.filter(|_| self.instance != vk::Instance::null());
        // SAFETY: `Device::new`'s caller vouched for the functions and handles, and Vulkan fixes
        // the type of `vkGetDeviceProcAddr`.
        unsafe {
            if name.to_bytes().starts_with(b"vkGetPhysicalDevice") {
                return by_instance?(self.instance, name.as_ptr());
            }
            if self.by_device.is_none() {
                let found = by_instance?(self.instance, c"vkGetDeviceProcAddr".as_ptr());
                self.by_device = found.map(|found| cast(found));
            }
            self.by_device?(self.device, name.as_ptr())
        }
    }
}

/// One function to find.
struct Wanted {
    function: Function,
    name: &'static str,
    is_core: bool,
}

struct Search<'a> {
    sources: &'a Sources<'a>,
    resolver: Resolver,
    /// The caller's table lacked something essential. Until then `vkGet*ProcAddr` are left alone:
    /// some bindings fill in a complete table, with stubs for those two that abort.
    incomplete: bool,
}

impl Search<'_> {
    fn optional(&mut self, wanted: &Wanted) -> vk::PFN_vkVoidFunction {
        let Sources { given, linked, dynamic } = *self.sources;
        given(wanted.function).or_else(|| wanted.is_core.then(|| linked(wanted.function))?).or_else(
            || {
                (dynamic && self.incomplete)
                    .then(|| self.resolver.find(wanted.name, wanted.is_core))?
            },
        )
    }

    fn required(&mut self, wanted: &Wanted) -> vk::PFN_vkVoidFunction {
        self.incomplete |= (self.sources.given)(wanted.function).is_none();
        self.optional(wanted)
            .or_else(|| self.resolver.through_loader().find(wanted.name, wanted.is_core))
    }
}

impl Functions {
    /// # Safety
    /// That of [`Device::new`].
    pub unsafe fn load(info: &DeviceInfo, version: u32) -> Result<Self> {
        let sources = &info.functions;
        let supplied = |function| (sources.given)(function).or_else(|| (sources.linked)(function));
        // SAFETY: each member of the tables has the type that Vulkan gives that function.
        let resolver = unsafe {
            Resolver {
                instance: info.instance,
                device: info.handle,
                by_instance: supplied(Function::GetInstanceProcAddr).map(|found| cast(found)),
                by_device: supplied(Function::GetDeviceProcAddr).map(|found| cast(found)),
            }
        };
        let mut search = Search { sources, resolver, incomplete: false };

        macro_rules! find {
            ($how:ident, $function:ident, $since:ident) => {{
                let (name, is_core) = (concat!("vk", stringify!($function)), version >= vk::$since);
                let wanted = Wanted { function: Function::$function, name, is_core };
                // SAFETY: the field that this goes to has the type of the function of that name.
                search.$how(&wanted).map(|found| unsafe { cast(found) })
            }};
        }
        macro_rules! require {
            ($function:ident) => {
                require!($function, API_VERSION_1_0)
            };
            ($function:ident, $since:ident) => {
                find!(required, $function, $since).ok_or_else(|| {
                    let code = vk::Result::ERROR_INITIALIZATION_FAILED;
                    Error::new(Severity::Misuse, code, [], |_, formatter| {
                        let name = stringify!($function);
                        write!(formatter, "neither pVulkanFunctions nor a loader supplies vk{name}")
                    })
                })?
            };
        }
        macro_rules! require_if {
            ($needed:expr, $function:ident) => {
                if $needed { Some(require!($function, API_VERSION_1_1)) } else { None }
            };
        }
        macro_rules! accept_if {
            ($useful:expr, $function:ident, $since:ident) => {
                if $useful { find!(optional, $function, $since) } else { None }
            };
        }

        let has = |feature, since| version >= since || info.features.contains(feature);
        let dedicated = has(Features::DEDICATED_ALLOCATION, vk::API_VERSION_1_1);
        let bind2 = has(Features::BIND_MEMORY2, vk::API_VERSION_1_1);
        let maintenance4 = has(Features::MAINTENANCE4, vk::API_VERSION_1_3);
        let budget = info.features.contains(Features::MEMORY_BUDGET);
        Ok(Self {
            get_properties: require!(GetPhysicalDeviceProperties),
            get_memory_properties: require!(GetPhysicalDeviceMemoryProperties),
            allocate_memory: require!(AllocateMemory),
            free_memory: require!(FreeMemory),
            map_memory: require!(MapMemory),
            unmap_memory: require!(UnmapMemory),
            flush: require!(FlushMappedMemoryRanges),
            invalidate: require!(InvalidateMappedMemoryRanges),
            create_buffer: require!(CreateBuffer),
            destroy_buffer: require!(DestroyBuffer),
            buffer_requirements: require!(GetBufferMemoryRequirements),
            bind_buffer: require!(BindBufferMemory),
            create_image: require!(CreateImage),
            destroy_image: require!(DestroyImage),
            image_requirements: require!(GetImageMemoryRequirements),
            bind_image: require!(BindImageMemory),
            buffer_requirements2: require_if!(dedicated, GetBufferMemoryRequirements2),
            image_requirements2: require_if!(dedicated, GetImageMemoryRequirements2),
            bind_buffer2: require_if!(bind2, BindBufferMemory2),
            bind_image2: require_if!(bind2, BindImageMemory2),
            get_memory_properties2: match budget {
                true => Some(require!(GetPhysicalDeviceMemoryProperties2, API_VERSION_1_1)),
                false => accept_if!(
                    version >= vk::API_VERSION_1_1,
                    GetPhysicalDeviceMemoryProperties2,
                    API_VERSION_1_1
                ),
            },
            get_properties2: accept_if!(
                budget || version >= vk::API_VERSION_1_1,
                GetPhysicalDeviceProperties2,
                API_VERSION_1_1
            ),
            buffer_info_requirements: accept_if!(
                maintenance4,
                GetDeviceBufferMemoryRequirements,
                API_VERSION_1_3
            ),
            image_info_requirements: accept_if!(
                maintenance4,
                GetDeviceImageMemoryRequirements,
                API_VERSION_1_3
            ),
            #[cfg(windows)]
            get_win32_handle: match info.features.contains(Features::WIN32_HANDLES) {
                true => find!(required, GetMemoryWin32Handle, API_VERSION_1_0),
                false => None,
            },
            resolver: search.resolver,
        })
    }

    /// Prefers Vulkan 1.1's query, since validation can warn of the older one as legacy.
    ///
    /// # Safety
    /// `physical` must be the device that the functions were loaded for.
    pub unsafe fn properties(&self, physical: vk::PhysicalDevice) -> vk::PhysicalDeviceProperties {
        let mut all = vk::PhysicalDeviceProperties2::default();
        // SAFETY: the caller names the physical device that these functions are for.
        unsafe {
            match self.get_properties2 {
                Some(query) => query(physical, &mut all),
                None => (self.get_properties)(physical, &mut all.properties),
            }
        }
        all.properties
    }

    /// # Safety
    /// That of [`Self::properties`], whose preference it shares.
    pub unsafe fn memory_properties(
        &self,
        physical: vk::PhysicalDevice,
    ) -> vk::PhysicalDeviceMemoryProperties {
        let mut all = vk::PhysicalDeviceMemoryProperties2::default();
        // SAFETY: the caller names the physical device that these functions are for.
        unsafe {
            match self.get_memory_properties2 {
                Some(query) => query(physical, &mut all),
                None => (self.get_memory_properties)(physical, &mut all.memory_properties),
            }
        }
        all.memory_properties
    }
}

impl Device {
    /// Looks up a function that the allocator itself does not need, through the program's
    /// `vkGet*ProcAddr` or, if it gave none, its loader. Promotion to the core keeps a function's type,
    /// so either of its names will do.
    ///
    /// # Safety
    /// `F` must be the type of the function called `name`.
    pub unsafe fn find_function<F: Copy>(&self, name: &str) -> Option<F> {
        let mut resolver = self.functions.resolver;
        if resolver.by_instance.is_none() && resolver.by_device.is_none() {
            resolver = resolver.through_loader();
        }
        // SAFETY: the caller promises that `F` is the type of this function.
        resolver.find(name, false).map(|found| unsafe { cast(found) })
    }
}

/// # Safety
/// `F` must be `function`'s true type.
unsafe fn cast<F: Copy>(function: unsafe extern "system" fn()) -> F {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: the caller promises that `F` is the type of this function.
    unsafe { transmute_copy(&function) }
}
