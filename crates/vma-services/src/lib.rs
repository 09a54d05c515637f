//! What engines build on top of an allocator. This is the only layer that records commands.
//!
//! Every service learns from a [`timeline`] when the GPU is done with something, and finds the
//! Vulkan functions that only it needs through [`functions`]. Transfers, [`moves`] and deferred
//! destruction learn of each other through [`managed`].

#![cfg_attr(not(test), no_std)]

pub mod aliasing;
pub mod barriers;
pub mod defragmenter;
pub mod external;
pub mod format;
pub mod functions;
pub mod image;
pub mod limits;
pub mod managed;
pub mod moves;
pub mod ranges;
pub mod resizing;
pub mod resource;
pub mod shortage;
pub mod size;
pub mod sparse;
pub mod step;
pub mod timeline;
pub mod transfers;
