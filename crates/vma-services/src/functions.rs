//! Tables of the Vulkan functions that only a service needs. The device looks them up, as it does
//! its own.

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
        unsafe { $device.find_function::<ash::vk::$Type>(stringify!($Type).trim_start_matches("PFN_")) }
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
