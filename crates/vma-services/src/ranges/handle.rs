//! What the user holds of a range.

use core::ffi::c_void;
use core::ptr::NonNull;

use super::occupancy::Range;
use vma_host::Ptr;

/// A `VmaxRange`. It hides the range's node, whose neighbours and links change under the pool's lock.
#[derive(Clone, Copy)]
pub struct RangeHandle(pub(super) Range);

// SAFETY: only the unsafe methods of `BufferPool` follow the pointer. They hold the pool's lock, or
// read what does not change until the range is released.
unsafe impl Send for RangeHandle {}
// SAFETY: as for `Send`.
unsafe impl Sync for RangeHandle {}

impl RangeHandle {
    /// # Safety
    /// `handle` must come from [`RangeHandle::as_raw`], and the range's pool must still exist.
    #[inline(always)]
    pub unsafe fn from_raw(handle: NonNull<c_void>) -> Self {
        // SAFETY: the caller promises that this is a node, which lives as long as its pool.
        Self(unsafe { Ptr::from_raw(handle.cast()) })
    }

    #[inline(always)]
    pub fn as_raw(self) -> *mut c_void {
        self.0.as_raw().cast()
    }
}
