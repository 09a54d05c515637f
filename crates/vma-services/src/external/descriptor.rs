//! A copy of the user's file descriptor.
//!
//! A driver takes over the descriptor that it imports, and the call may still fail after that. So
//! the driver gets a copy, and the user's own stays theirs whatever happens.

use core::ffi::c_int;

use vma_host::{Result, misuse};

/// Closed when dropped.
pub struct Descriptor(c_int);

impl Descriptor {
    #[cfg(unix)]
    pub fn copy(fd: c_int) -> Result<Self> {
        // SAFETY: the call touches no memory, and fails for a number that is not open.
        let (is_open, copy) = unsafe {
            (libc::fcntl(fd, libc::F_GETFD) >= 0, libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 0))
        };
        match copy {
            0.. => Ok(Self(copy)),
            _ if is_open => Err(vma_host::failure!(
                ERROR_TOO_MANY_OBJECTS,
                "fd cannot be duplicated for the driver, because the process has no file \
                 descriptors left"
            )),
            _ => Err(misuse!(ERROR_INVALID_EXTERNAL_HANDLE, "fd is not an open file descriptor")),
        }
    }

    #[cfg(not(unix))]
    pub fn copy(_: c_int) -> Result<Self> {
        Err(misuse!(ERROR_FEATURE_NOT_PRESENT, "this system has no file descriptors"))
    }

    pub fn number(&self) -> c_int {
        self.0
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        #[cfg(unix)]
        // SAFETY: the descriptor is ours, since one that a driver has taken is never dropped.
        unsafe {
            libc::close(self.0);
        }
    }
}
