//! The allocator of vma-rs. Programs use it through the C library or through `vma-ash`.
//!
//! | Module | Job |
//! |---|---|
//! | [`allocator`] | Pools, arenas, dedicated memory, spares, defragmentation, statistics. |
//! | [`device`] | Vulkan's functions, memory types, heaps, device memory and its mappings. |

#![cfg_attr(not(test), no_std)]

pub mod allocator;
pub mod device;
