//! What a service does when it cannot have as much memory as it would like: it asks for less.

#![forbid(unsafe_code)]

use ash::vk;

use vma_host::{Error, Result, Severity};

/// Whether a smaller request might succeed where one has failed with `error`.
///
/// The code says little. A driver may refuse a large block as a lack of device memory, of host
/// memory or of address space to map it in, or with a code that Vulkan does not list for the call.
pub fn is_shortage(error: &Error) -> bool {
    error.severity == Severity::Failure && error.code != vk::Result::ERROR_DEVICE_LOST
}

/// Calls `attempt` with `wanted`, and after each shortage with half as much, down to `least`.
/// If all attempts fail, the error is that of the last.
#[inline(always)]
pub fn shrinking<T>(
    wanted: u64,
    least: u64,
    mut attempt: impl FnMut(u64) -> Result<T>,
) -> Result<T> {
    let mut size = wanted;
    loop {
        match attempt(size) {
            Err(error) if size > least && is_shortage(&error) => size = least.max(size / 2),
            result => return result,
        }
    }
}
