//! What a timeline destroys once the GPU is done with it.

use core::ffi::c_void;

use ash::vk;

use crate::resource::Handles;
use vma_core::allocator::{Allocation, Allocator, INTERNAL};

/// Its handles may be null.
#[derive(Clone, Copy)]
pub enum Garbage {
    Buffer(vk::Buffer, Option<Allocation>),
    Image(vk::Image, Option<Allocation>),
    Allocation(Allocation),
    /// Anything else, as a function that destroys it and that function's argument.
    Callback(unsafe extern "system" fn(*mut c_void), *mut c_void),
}

// SAFETY: only `Garbage::destroy` calls a callback, and whoever hands one to a timeline promises that
// it takes its argument on any thread.
unsafe impl Send for Garbage {}

impl Garbage {
    pub(super) fn allocation(self) -> Option<Allocation> {
        match self {
            Self::Buffer(_, allocation) | Self::Image(_, allocation) => allocation,
            Self::Allocation(allocation) => Some(allocation),
            Self::Callback(..) => None,
        }
    }

    /// Its buffer or image, if it has one.
    pub(super) fn handles(self) -> Option<Handles> {
        let handles = match self {
            Self::Buffer(buffer, _) => buffer.into(),
            Self::Image(image, _) => image.into(),
            Self::Allocation(_) | Self::Callback(..) => return None,
        };
        Some(handles).filter(|&handles| handles != Handles::default())
    }

    /// # Safety
    /// Its handles must be null, or live ones of `allocator` that the caller gives up. A callback
    /// must accept its argument.
    pub(crate) unsafe fn destroy(self, allocator: &Allocator) {
        // SAFETY: the caller vouches for the handles and the callback.
        let destroyed = unsafe {
            match self {
                Self::Buffer(buffer, memory) => {
                    allocator.destroy_resource(INTERNAL, buffer, memory)
                }
                Self::Image(image, memory) => allocator.destroy_resource(INTERNAL, image, memory),
                Self::Allocation(allocation) => return allocator.free(INTERNAL, allocation),
                Self::Callback(callback, argument) => return callback(argument),
            }
        };
        if let Err(error) = destroyed {
            allocator.messages.report(INTERNAL, &error);
        }
    }
}
