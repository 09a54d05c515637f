//! A Vulkan memory allocator with the C API of AMD's Vulkan Memory Allocator.
//!
//! The modules are layers, and each calls only those below it. `docs/architecture.md` follows one
//! allocation through them.
//!
//! | Layer | Job |
//! |---|---|
//! | [`ffi`] | The C boundary: convert, make one call, write results. |
//! | [`services`] | What engines build on an allocator. The only code that records commands. |
//! | [`allocator`] | Pools, arenas, dedicated memory, retention, defragmentation, statistics. |
//! | [`device`] | Vulkan's functions, memory types, heaps, device memory and its mappings. |
//! | [`placement`] | Where a range goes. Knows offsets and sizes, and no Vulkan. |
//! | [`host`] | Fallible host memory, locks, the clock, errors and messages. |

#![cfg_attr(not(test), no_std)]

mod allocator;
mod device;
mod ffi;
mod host;
mod placement;
mod services;

// Nothing here calls that crate, and one that is never named is never linked.
use vma_rs_entry as _;
