//! Ends the program with a message and status 1 when the system refuses it memory. Rust's default
//! is to abort, which looks like a crash and may write a core file.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};

#[global_allocator]
static ALLOCATOR: ExitingAllocator = ExitingAllocator;

struct ExitingAllocator;

// SAFETY: every call is passed to the system's allocator unchanged, and none unwinds.
unsafe impl GlobalAlloc for ExitingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps to this method's contract, which is the same.
        granted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        // Standard error has no buffer, so this allocates nothing.
        let _ = io::stderr().write_all(
            b"error: out of memory: the input needs more than the system grants this process; \
              raise its memory limit, or use a machine with more\n",
        );
        // SAFETY: ending the process at once runs no code that could allocate.
        unsafe { libc::_exit(1) }
    }
    memory
}
