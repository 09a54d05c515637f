//! What `std` would provide, had the library linked it.

use core::alloc::{GlobalAlloc, Layout};
use core::panic::PanicInfo;

use vma_host::{Messages, Severity};

/// A panic is a broken invariant of ours, never a response to input, and nothing is safe after it.
#[panic_handler]
fn abort(info: &PanicInfo) -> ! {
    Messages::new(None, true, true).send(Severity::Corruption, format_args!("internal {info}"));
    // SAFETY: `abort` has no preconditions.
    unsafe { libc::abort() }
}

/// Dependencies name the `alloc` crate, which demands a global allocator. All of our memory comes
/// from a [`Host`](vma_host::Host), so this one has none to give.
struct NoMemory;

// SAFETY: refusing every request is allowed.
unsafe impl GlobalAlloc for NoMemory {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        core::ptr::null_mut()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static GLOBAL: NoMemory = NoMemory;

// The `libc` crate leaves linking the C library to `std`.
#[cfg(unix)]
#[link(name = "c")]
unsafe extern "C" {}
