//! The functions and types of `vk_mem_alloc.h`. Each file is a section of that header.

mod allocation;
mod allocator;
mod binding;
pub mod config;
pub mod convert;
mod defragmentation;
mod layouts;
mod mapping;
mod memory_types;
mod pool;
pub mod resources;
mod statistics;
pub mod types;
pub mod virtual_block;
