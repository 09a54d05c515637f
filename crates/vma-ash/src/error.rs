//! Why a call failed.

use std::fmt;

use ash::vk;

/// What every call that can fail returns.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a call failed: a Vulkan result code for your program, and a sentence for people.
///
/// ```
/// use ash::vk;
/// use vma_ash::{Algorithm, VirtualBlock};
///
/// let error = VirtualBlock::new(100, Algorithm::BestFit)?.allocate(128, 16).unwrap_err();
/// assert_eq!(error.code(), vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
/// assert!(error.to_string().starts_with("no free range holds 128 units aligned to 16"));
/// # Ok::<(), vma_ash::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Error(pub(crate) vma_host::Error);

impl Error {
    /// The code that the C API would have returned.
    pub fn code(&self) -> vk::Result {
        self.0.code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}: {self}", self.code())
    }
}

impl std::error::Error for Error {}

/// Lets `?` work in functions that return `ash`'s results. The sentence is lost.
impl From<Error> for vk::Result {
    fn from(error: Error) -> Self {
        error.code()
    }
}
