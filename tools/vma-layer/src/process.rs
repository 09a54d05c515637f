//! What it takes to be a good guest in somebody else's process.

use std::io::{self, Write};
use std::{fmt, thread};

/// Unlike `eprintln`, it does not panic where the program has no standard error.
pub fn warn(message: fmt::Arguments) {
    let _ = writeln!(io::stderr(), "vma-layer: {message}");
}

/// Keeps the layer loaded, and has `at_exit` called when the process exits. The loader unloads its
/// layers with the last instance, when a recorder's thread may still be on its way out.
pub fn stay_until_exit(at_exit: extern "C" fn()) {
    pin_library_of(at_exit as *const _);
    // SAFETY: The function stays loaded.
    unsafe { libc::atexit(at_exit) };
}

#[cfg(unix)]
fn pin_library_of(address: *const std::ffi::c_void) {
    let mut library = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills the structure when it succeeds. The new handle is never closed.
    unsafe {
        if libc::dladdr(address, library.as_mut_ptr()) != 0 {
            libc::dlopen(library.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        }
    }
}

#[cfg(windows)]
fn pin_library_of(address: *const std::ffi::c_void) {
    use windows_sys::Win32::System::LibraryLoader::*;

    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: With these flags, the second argument is any address in the library.
    unsafe { GetModuleHandleExW(flags, address.cast(), &mut std::ptr::null_mut()) };
}

/// Starts a thread to which none of the program's signals is delivered.
pub fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    with_signals_blocked(|| thread::Builder::new().name(name.to_owned()).spawn(work)).map(drop)
}

#[cfg(unix)]
fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: Zero is a valid set of signals, and the calling thread gets its own set back.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

#[cfg(windows)]
fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    work()
}
