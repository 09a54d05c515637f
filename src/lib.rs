//! A Vulkan memory allocator with the C API of AMD's Vulkan Memory Allocator.
//!
//! This package is the C boundary: each function converts its arguments, makes one call to the
//! crates in `crates/`, and writes the results. `docs/architecture.md` follows one allocation through
//! them.

#![cfg_attr(not(test), no_std)]

mod ffi;
#[cfg(not(test))]
mod runtime;

// Nothing here calls that crate, and one that is never named is never linked.
use vma_rs_entry as _;
