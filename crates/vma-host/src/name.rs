//! Text that belongs to the user, and our copies of it.

use core::alloc::Layout;
use core::ffi::{CStr, c_char};
use core::ptr::NonNull;
use core::sync::atomic::AtomicPtr;

use super::sync::{Acquire, Release};
use super::{Host, Result};

/// A C string of the user's, or null, that is not measured until it is needed.
#[derive(Clone, Copy, Default)]
pub struct LentText(*const c_char);

impl LentText {
    /// # Safety
    /// `text` must be null, or a C string for as long as the result is used.
    pub unsafe fn new(text: *const c_char) -> Self {
        Self(text)
    }

    pub fn get(&self) -> Option<&CStr> {
        // SAFETY: the caller of `new` promised a C string that lasts this long.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }
}

/// An optional C string in host memory, one pointer wide. Its owner frees it with [`Name::free`].
///
/// Anybody may read the address. Other threads read the text under a lock of its owner's.
#[derive(Default)]
pub struct Name(AtomicPtr<c_char>);

impl Name {
    #[inline]
    pub fn copy(text: Option<&CStr>, host: Host) -> Result<Self> {
        let Some(text) = text.map(CStr::to_bytes_with_nul) else { return Ok(Self::default()) };
        let copy = host.allocate_raw(Layout::for_value(text))?.as_ptr();
        // SAFETY: the memory is new and as long as the text.
        unsafe { copy.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        Ok(Self(copy.cast::<c_char>().into()))
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *const c_char {
        self.0.load(Acquire)
    }

    pub fn text(&self) -> Option<&CStr> {
        // SAFETY: a name is a copy of a C string, and whoever overwrites or replaces it promises
        // that no reference from here is in use.
        NonNull::new(self.as_ptr().cast_mut()).map(|text| unsafe { CStr::from_ptr(text.as_ptr()) })
    }

    /// Overwrites the name with `text` if that fits, and says whether it did.
    ///
    /// # Safety
    /// No other thread may change the name meanwhile, and no result of [`Name::text`] may be in
    /// use.
    #[inline]
    pub unsafe fn overwrite(&self, text: LentText) -> bool {
        let Some(len) = text.get().map(CStr::count_bytes) else { return false };
        let fits = self.text().is_some_and(|old| len <= old.count_bytes());
        if fits {
            // SAFETY: the old copy has room, and the caller promises that nobody is reading it.
            // `text` may be part of it, which `copy_from` allows.
            unsafe { self.as_ptr().cast_mut().copy_from(text.0, len + 1) };
        }
        fits
    }

    /// Stores `new` and returns the old name.
    ///
    /// # Safety
    /// That of [`Name::overwrite`].
    #[must_use]
    #[inline]
    pub unsafe fn replace(&self, new: Self) -> Self {
        let old = self.as_ptr().cast_mut();
        self.0.store(new.0.into_inner(), Release);
        Self(old.into())
    }

    /// Frees the text.
    ///
    /// # Safety
    /// `host` must be the one that it was copied with.
    #[inline]
    pub unsafe fn free(self, host: Host) {
        if let Some(text) = NonNull::new(self.0.into_inner()) {
            // SAFETY: a `Name` cannot be cloned, so this was the only owner. The caller names its host.
            unsafe { host.free_raw(text.cast()) }
        }
    }
}
