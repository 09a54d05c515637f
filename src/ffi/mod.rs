//! The C boundary. An exported function converts its arguments, makes one call and writes results.
//!
//! [`vma`] becomes `vk_mem_alloc.h` and [`ext`] becomes `vk_mem_alloc_ext.h`, doc comments
//! included, so those are written for a C reader.
//!
//! # Safety
//! Everything in this layer is unsafe for one reason, so its functions have no `unsafe` blocks that
//! would each repeat it: the caller keeps to the header. A pointer is null or valid for what the
//! header says of it; a handle is null, or came from the library and has not been destroyed; and
//! calls that the header says must not overlap, do not. Null, and any value of an integer, are safe.

#![allow(non_camel_case_types, non_snake_case, unsafe_op_in_unsafe_fn)]

mod boundary;
mod ext;
mod vma;
mod vulkan;
