//! The pointer that linked structures are made of.

use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::{self, NonNull};

use super::sync::{Acquire, AtomicPtr, Release};
use super::{Box, Host, Result};

/// A shared reference without a lifetime, compared by address.
///
/// A `Ptr` is valid until somebody frees its target. Every function that can do so is `unsafe`, from
/// [`Ptr::reclaim`] up to the one that frees an allocation, and its caller promises that no copy is
/// used afterwards. Safe code can therefore link things freely.
///
/// It is invariant, since a lifetime in the type of a [part](Ptr::part) may be all that keeps that
/// from dangling:
///
/// ```compile_fail
/// fn lengthen<'a>(part: vma_host::Ptr<fn(&'a u8)>) -> vma_host::Ptr<fn(&'static u8)> {
///     part
/// }
/// ```
#[repr(transparent)]
pub struct Ptr<T: ?Sized>(NonNull<T>, PhantomData<*mut T>);

// SAFETY: a `Ptr` gives only shared access, as a `&T` does.
unsafe impl<T: ?Sized + Sync> Send for Ptr<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: ?Sized + Sync> Sync for Ptr<T> {}

// A target borrows nothing, or `part` could make a pointer that outlives the borrow.
impl<T: 'static> Ptr<T> {
    /// Moves `value` into host memory, where it stays until [`Ptr::reclaim`].
    pub fn new(value: T, host: Host) -> Result<Self> {
        Ok(Self::leak(host.boxed(value)?))
    }

    pub fn leak(value: Box<T>) -> Self {
        Self(NonNull::from(Box::leak(value)), PhantomData)
    }
}

impl<T> Ptr<T> {
    /// Takes back the box that this was made from.
    ///
    /// # Safety
    /// This must come from [`Ptr::new`] or [`Ptr::leak`] with `host`, and no copy of it may be
    /// used again. Unless `T` is `Send`, this must be the thread that made it.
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
    /// `raw` must point to a valid `T`, not borrowed mutably, whenever a copy or a
    /// [part](Ptr::part) of one is dereferenced.
    pub unsafe fn from_raw(raw: NonNull<T>) -> Self {
        Self(raw, PhantomData)
    }

    /// A pointer to a part of the target, which lives as long as the whole.
    #[inline(always)]
    pub fn part<U: ?Sized>(self, select: impl FnOnce(&T) -> &U) -> Ptr<U> {
        Ptr(NonNull::from(select(&self)), PhantomData)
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
/// its target before it was stored. Like a `Ptr`, it crosses threads only if `T` is `Sync`.
pub struct AtomicLink<T>(AtomicPtr<T>, PhantomData<Ptr<T>>);

impl<T> AtomicLink<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<Ptr<T>> {
        NonNull::new(self.0.load(Acquire)).map(|target| Ptr(target, PhantomData))
    }

    #[inline(always)]
    pub fn set(&self, target: Option<Ptr<T>>) {
        self.0.store(target.map_or(ptr::null_mut(), Ptr::as_raw), Release);
    }
}

impl<T> Default for AtomicLink<T> {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }
}
