//! The operating system, behind one set of functions.

use core::ffi::CStr;

#[cfg_attr(loom, allow(dead_code))]
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

#[cfg(loom)]
mod model;
#[cfg(not(loom))]
mod monitor;

#[cfg(loom)]
pub use model::{coarse_now, now, sleepers, thread_id};
#[cfg(not(loom))]
pub(crate) use monitor::{Entered, Monitor};
pub use platform::*;

/// Calls `read` with the value of an environment variable, if it is set and not empty.
pub fn with_variable<T>(name: &CStr, read: impl FnOnce(&CStr) -> T) -> Option<T> {
    // SAFETY: `name` is a C string, and so is any result. It stays valid unless the program
    // changes its environment meanwhile, which no reader of the environment can survive.
    let value = unsafe { CStr::from_ptr(libc::getenv(name.as_ptr()).as_ref()?) };
    (!value.is_empty()).then(|| read(value))
}

/// Replaces the file at `path`, and says whether all of `contents` reached it.
pub fn write_file(path: &CStr, contents: &[u8]) -> bool {
    // SAFETY: the strings and the slice are valid, and the file is used only while it is open.
    unsafe {
        let file = libc::fopen(path.as_ptr(), c"wb".as_ptr());
        if file.is_null() {
            return false;
        }
        let written = libc::fwrite(contents.as_ptr().cast(), 1, contents.len(), file);
        libc::fclose(file) == 0 && written == contents.len()
    }
}

/// Writes a line where its developer will see it: to standard error and, on systems that commonly
/// discard that, to their log.
pub fn write_standard_error(line: &[u8]) {
    // SAFETY: the slice is valid. If the stream refuses it there is nobody left to tell.
    let _written = unsafe { libc::write(2, line.as_ptr().cast(), line.len() as _) };

    // Bionic's `syslog` writes to logcat, and unlike `__android_log_write` needs no further library.
    #[cfg(target_os = "android")]
    // SAFETY: the precision keeps the call within the slice.
    unsafe {
        libc::syslog(libc::LOG_WARNING, c"%.*s".as_ptr(), line.len() as libc::c_int, line.as_ptr());
    }
    // A program without a console has no standard error.
    #[cfg(windows)]
    if _written < 0 {
        write_to_debugger(line);
    }
}
