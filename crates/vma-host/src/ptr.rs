//! The pointer that linked structures are made of.

use core::ops::Deref;
use core::ptr::{self, NonNull};

use super::sync::{Acquire, AtomicPtr, Release};
use super::{Box, Host, Result};

/// A shared reference without a lifetime, compared by address.
///
/// Safe code can only point one at memory that is never freed. Freeing is the `unsafe` step
/// ([`Ptr::reclaim`], [`Region::release`](super::Region::release)), and whoever takes it promises that
/// no copy is used afterwards. That is what lets the layers above link things freely.
#[repr(transparent)]
pub struct Ptr<T: ?Sized>(NonNull<T>);

impl<T> Ptr<T> {
    /// Moves `value` into host memory, where it stays until [`Ptr::reclaim`].
    pub fn new(value: T, host: Host) -> Result<Self> {
        Ok(Self::leak(host.boxed(value)?))
    }

    pub fn leak(value: Box<T>) -> Self {
        Self(NonNull::from(Box::leak(value)))
    }

    /// Takes back the box that this was made from.
    ///
    /// # Safety
    /// This must come from [`Ptr::new`] or [`Ptr::leak`] with `host`, and no copy of it may be
    /// used again.
    pub unsafe fn reclaim(self, host: Host) -> Box<T> {
        // SAFETY: the caller says that this is such a box, and its last pointer.
        unsafe { Box::from_raw_in(self.0.as_ptr(), host) }
    }

    /// Starts to load the target's first bytes into the cache.
    #[inline(always)]
    pub fn prefetch(self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has SSE, and a prefetch has no effect that a program can see.
        unsafe {
            use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(self.as_raw().cast());
        }
    }

    pub fn as_raw(self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T: ?Sized> Ptr<T> {
    /// # Safety
    /// `raw` must point to a valid `T`, not borrowed mutably, whenever a copy is dereferenced.
    pub unsafe fn from_raw(raw: NonNull<T>) -> Self {
        Self(raw)
    }

    /// A pointer to a part of the target, which lives as long as the whole.
    #[inline(always)]
    pub fn part<U: ?Sized>(self, select: impl FnOnce(&T) -> &U) -> Ptr<U> {
        Ptr(NonNull::from(select(&self)))
    }
}

impl<T: ?Sized> Deref for Ptr<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the target is valid until somebody frees it and promises that this is not run.
        unsafe { self.0.as_ref() }
    }
}

impl<T: ?Sized> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Ptr<T> {}

impl<T> PartialEq for Ptr<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Ptr<T> {}

/// An `Option<Ptr<T>>` that threads share. Whoever loads a pointer also sees what was written to
/// its target before it was stored.
pub struct AtomicLink<T>(AtomicPtr<T>);

impl<T> AtomicLink<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<Ptr<T>> {
        NonNull::new(self.0.load(Acquire)).map(Ptr)
    }

    #[inline(always)]
    pub fn set(&self, target: Option<Ptr<T>>) {
        self.0.store(target.map_or(ptr::null_mut(), Ptr::as_raw), Release);
    }
}

impl<T> Default for AtomicLink<T> {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}
