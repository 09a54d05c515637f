//! The types of VMA's API, under their C names and with their C layouts.
//!
//! `tools/headers` turns these files into `vk_mem_alloc.h`, doc comments included, so they are
//! written for a C reader. Two conventions bridge the languages:
//!
//! - C may store any integer in an enum, so a member of enum type `T` has the type `RawT` here,
//!   which is `u32`. The header says `T`.
//! - A Rust enum cannot give one value two names, so the second name is an associated constant.
//!   The header has it as one more enumerator.

// The header needs every enumerator, whether or not the library reads it.
#![allow(dead_code)]
#![allow(non_camel_case_types, non_snake_case, clippy::enum_variant_names)]

mod allocation;
mod allocator;
mod defragmentation;
mod function_table;
mod handles;
mod pool;
mod statistics;
mod virtual_block;

pub use allocation::*;
pub use allocator::*;
pub use defragmentation::*;
pub use function_table::*;
pub use handles::*;
pub use pool::*;
pub use statistics::*;
pub use virtual_block::*;
