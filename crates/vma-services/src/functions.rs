//! Tables of the Vulkan functions that only a service needs.

use core::ffi::CStr;

use vma_core::device::Device;

/// Longer than any of Vulkan's names, with a suffix and a NUL.
const NAME_BYTES: usize = 96;

/// Declares a table of functions, and its `load(&Device) -> Result<Self>`.
///
/// ```text
/// functions! {
///     struct Functions {
///         wait_for_fences: PFN_vkWaitForFences,
///         #[optional]
///         wait_semaphores: PFN_vkWaitSemaphores,
///     }
/// }
/// ```
///
/// A function's name is taken from its type, so the two cannot disagree. Both its core name and
/// that in its extension are tried. An optional one is an `Option`; if any other is missing, `load`
/// fails with a message that names it.
macro_rules! functions {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $Table:ident {
            $($(#[$optional:ident])? $field:ident: $Type:ident),* $(,)?
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        $visibility struct $Table {
            $(pub $field: $crate::functions::functions!(@type $($optional)? $Type),)*
        }

        impl $Table {
            pub fn load(device: &vma_core::device::Device) -> vma_host::Result<Self> {
                Ok(Self {
                    $($field: $crate::functions::functions!(@find device $($optional)? $Type),)*
                })
            }
        }
    };
    (@type optional $Type:ident) => { Option<ash::vk::$Type> };
    (@type $Type:ident) => { ash::vk::$Type };
    (@find $device:ident optional $Type:ident) => {
        // SAFETY: the name is that of the type.
        unsafe { $crate::functions::find::<ash::vk::$Type>($device, stringify!($Type)) }
    };
    (@find $device:ident $Type:ident) => {
        $crate::functions::functions!(@find $device optional $Type)
            .ok_or_else(|| $crate::functions::missing!($Type))?
    };
}

/// The error for a function that the device lacks: `missing!(PFN_vkWaitSemaphores)`.
macro_rules! missing {
    ($Type:ident) => {
        vma_host::Error::new(
            vma_host::Severity::Misuse,
            ash::vk::Result::ERROR_FEATURE_NOT_PRESENT,
            [],
            |_, formatter| {
                let name = stringify!($Type).trim_start_matches("PFN_");
                write!(formatter, "vkGetDeviceProcAddr or the loader does not supply {name}")
            },
        )
    };
}

pub(crate) use {functions, missing};

/// # Safety
/// `type_name` must be Vulkan's name for `F`, such as `PFN_vkWaitSemaphores`.
pub unsafe fn find<F: Copy>(device: &Device, type_name: &str) -> Option<F> {
    let name = type_name.strip_prefix("PFN_")?;
    let (core, suffix) = match name.strip_suffix("EXT") {
        Some(core) => (core, "EXT"),
        None => (name.strip_suffix("KHR").unwrap_or(name), "KHR"),
    };
    // The extension's name comes first. It is known only if the extension is enabled, whereas some
    // drivers answer to core names of versions that the program does not use.
    [suffix, ""].into_iter().find_map(|suffix| {
        let mut spelling = [0; NAME_BYTES];
        spelling[..core.len()].copy_from_slice(core.as_bytes());
        spelling[core.len()..][..suffix.len()].copy_from_slice(suffix.as_bytes());
        // SAFETY: promotion to the core keeps a function's type, for which the caller vouches.
        unsafe { device.find_function(CStr::from_bytes_until_nul(&spelling).ok()?) }
    })
}
