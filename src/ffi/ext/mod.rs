//! The functions and types of `vk_mem_alloc_ext.h`. Each file is a section of that header.

mod aliasing;
mod budget;
mod defragmenter;
mod external;
mod frames;
mod messages;
mod pools;
mod ranges;
mod residency;
mod resizing;
mod sparse;
mod sparse_batches;
mod structure;
mod timeline;
mod transfer_context;
mod transfer_readback;
mod transfer_regions;
mod transfer_tickets;
mod transfer_uploads;
mod virtual_block;
