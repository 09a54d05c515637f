//! A Vulkan memory allocator for programs that use [`ash`].
//!
//! Make one [`Allocator`] for a device, and ask it for [`Buffer`]s and [`Image`]s. They own their
//! memory and free it when they are dropped. Any thread may use the allocator, with no lock of
//! yours around it.
//!
//! ```
//! use ash::vk;
//! use vma_ash::{AllocationOptions, Allocator, Buffer};
//!
//! fn vertex_buffer(allocator: &Allocator, vertices: &[[f32; 3]]) -> vma_ash::Result<Buffer> {
//!     let info = vk::BufferCreateInfo::default()
//!         .size(size_of_val(vertices) as u64)
//!         .usage(vk::BufferUsageFlags::VERTEX_BUFFER);
//!     // SAFETY: the create info is valid.
//!     let mut buffer = unsafe { allocator.create_buffer(&info, &AllocationOptions::UPLOAD) }?;
//!     buffer.write(0, vertices)?;
//!     Ok(buffer)
//! }
//! ```
//!
//! # Services
//!
//! | To | Use |
//! |---|---|
//! | Destroy things once the GPU is done with them | [`Timeline`] |
//! | Upload and read back | [`Transfers`] |
//! | Put small things in shared buffers | [`BufferPool`], [`FrameMemory`] |
//! | Let a frame's render targets share memory | [`AliasingPlanner`] |
//! | Make parts of a resource resident | [`Pager`] |
//! | Empty blocks by moving resources | [`Defragmenter`], or by hand [`Defragmentation`] |
//! | Run when the world is larger than video memory | [`Defragmenter::mark_used`] |
//! | Change a size and keep the contents | [`GrowingBuffer`], [`Defragmenter::resize_image`] |
//! | Share memory with another process or API | [`Allocator::create_external_buffer`] |
//!
//! # What is unsafe
//!
//! A function is `unsafe` only where it hands Vulkan something of yours that cannot be checked: a
//! create info, a raw handle or a command buffer.
//!
//! One more duty is yours, as it is without this crate. When you submit commands, which is unsafe
//! in `ash`, you promise that what they use stays alive until they have finished, and that the
//! host and the GPU do not touch the same bytes at once while either writes. So do not drop a
//! resource, or hold a [`Mapping`] of it, against that promise.
//!
//! # What the compiler checks
//!
//! Everything keeps what it was made from alive, so things may be dropped in any order, as long as
//! all are gone before the device is destroyed. A buffer cannot be used after it has been freed:
//!
//! ```compile_fail,E0382
//! fn use_after_free(mut buffer: vma_ash::Buffer) {
//!     drop(buffer);
//!     buffer.write(0, &[1u8]);
//! }
//! ```
//!
//! A mapping cannot outlive its allocation:
//!
//! ```compile_fail,E0505
//! fn outlive(mut allocation: vma_ash::Allocation) {
//!     let mut bytes = allocation.map().unwrap();
//!     drop(allocation);
//!     bytes[0] = 1;
//! }
//! ```
//!
//! And no two mappings can overlap:
//!
//! ```compile_fail,E0499
//! fn map_twice(buffer: &mut vma_ash::Buffer) {
//!     let (first, second) = (buffer.map(), buffer.map());
//! }
//! ```

#![deny(missing_docs)]
#![warn(missing_debug_implementations)]

mod aliasing;
mod allocation;
mod allocator;
mod callbacks;
mod defragmentation;
mod defragmenter;
mod error;
mod external;
mod handles;
mod mapping;
mod options;
mod owner;
mod pool;
mod ranges;
mod residency;
mod resizing;
mod resources;
mod sparse;
mod statistics;
mod timeline;
mod transfers;
mod virtual_block;

pub use aliasing::{AliasingBarrier, AliasingPlanner, AliasingStatistics, PlanFlags, Transient};
pub use allocation::Allocation;
pub use allocator::{Allocator, AllocatorOptions, DeviceFeatures};
pub use callbacks::{BudgetCallback, BudgetEvent, MessageCallback, MessageKind, Pressure};
pub use defragmentation::{
    Defragmentation, DefragmentationAlgorithm, DefragmentationOptions, DefragmentationTotals,
    Movable, Move,
};
pub use defragmenter::{Defragmenter, DefragmenterOptions, MovableFlags, Moved, Resource};
pub use error::{Error, Result};
pub use external::{ExternalLayout, ExternalMemory};
pub use handles::{ResourceHandle, ResourceId, ResourceInfo};
pub use mapping::Mapping;
pub use options::{AllocationFlags, AllocationOptions, MemoryUsage};
pub use pool::{Algorithm, Pool, PoolOptions, PoolSettings, Retention};
pub use ranges::{BufferPool, BufferRange, BufferSlice, FrameMemory, SharedBufferOptions};
pub use residency::{ResidencySettings, ResidencyStatistics, ResourceTotal};
pub use resizing::{GrowingBuffer, GrowingBufferOptions, Growth, ResourceSize};
pub use resources::{Buffer, Image};
pub use sparse::{
    Pager, PagerOptions, PagerStatistics, SparseBatch, SparseLayout, SparseOutcome, SparseRegion,
    SparseRegionFlags,
};
pub use statistics::{Budget, DetailedStatistics, Statistics, TotalStatistics};
pub use timeline::{Signal, Timeline};
pub use transfers::{
    BufferRegion, ImageContents, ImageRegion, Pixels, Readback, RegionFlags, SubmitCallback,
    Submitted, Texture, Ticket, TicketState, TransferFlags, TransferOptions, TransferStatistics,
    Transfers,
};
pub use virtual_block::{VirtualAllocation, VirtualBlock};

/// Implements `Debug` for a type whose fields say nothing to a user, showing what the methods give.
macro_rules! debug_by {
    ($type:ident $(<$lifetime:lifetime>)? $(: $($method:ident),+)?) => {
        impl std::fmt::Debug for $type $(<$lifetime>)? {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.debug_struct(stringify!($type))
                    $($(.field(stringify!($method), &self.$method()))+)?
                    .finish_non_exhaustive()
            }
        }
    };
}
use debug_by;
