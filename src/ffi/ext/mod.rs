//! The functions and types of `vk_mem_alloc_ext.h`. Each file is a section of that header.

mod aliasing;
mod budget;
mod external;
mod messages;
mod pools;
mod sparse;
mod structure;
mod timeline;
mod virtual_block;
