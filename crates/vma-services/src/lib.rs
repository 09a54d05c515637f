//! What engines build on top of an allocator. This is the only layer that records commands.
//!
//! Every service learns from a [`timeline`] when the GPU is done with something, and finds the
//! Vulkan functions that only it needs through `functions`. Transfers, [`moves`] and deferred
//! destruction learn of each other through [`managed`].
//!
//! # Safety
//!
//! A service holds a `Ptr` to its allocator, and to any timeline or pool that it was given, so those
//! may be destroyed only after it. A function is unsafe if it takes a Vulkan handle, a create info
//! or a pool on trust, or if its caller gives something up, in the sense of [`vma_core::allocator`].
//!
//! Two promises recur:
//!
//! - A command buffer is *ready* if it is of the allocator's device, recording, outside a render
//!   pass, and used by no other thread, as are the others of its command pool.
//! - Allocation options are *valid* if a pool that they name is the allocator's, and their name and
//!   chain last for the call. A service that keeps the options needs the pool and the chain for as
//!   long as it lives.

#![cfg_attr(not(test), no_std)]

pub mod aliasing;
mod barriers;
mod call_lock;
pub mod defragmenter;
pub mod external;
mod format;
mod functions;
mod image;
mod limits;
pub mod managed;
pub mod moves;
mod options;
pub mod ranges;
pub mod resizing;
pub mod resource;
mod shortage;
pub mod size;
pub mod sparse;
mod step;
pub mod timeline;
pub mod transfers;

/// The key to the lists of the types that other crates see, which so cannot relink them:
///
/// ```compile_fail
/// vma_host::List::<vma_services::transfers::OpenTransfer, _>::new().take();
/// ```
///
/// ```compile_fail
/// vma_host::List::<vma_services::sparse::SparseResource, _>::new().take();
/// ```
struct Private;

// Threads share these. The compiler derives that from their fields, down to the `unsafe impl`s for
// the user's pointers, and for records whose cells belong to a lock outside them.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<aliasing::Planner>();
    is_shareable::<defragmenter::Defragmenter>();
    is_shareable::<managed::Registry>();
    is_shareable::<ranges::BufferPool>();
    is_shareable::<ranges::FrameMemory>();
    is_shareable::<resizing::GrowingBuffer>();
    is_shareable::<sparse::Pager>();
    is_shareable::<timeline::Timeline>();
    is_shareable::<transfers::Transfers>();
};
