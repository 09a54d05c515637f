//! Host memory. All of it comes from a pair of callbacks, and any request may fail.

use core::alloc::Layout;
use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};
use core::ptr::{self, NonNull};

use allocator_api2::alloc::{AllocError, Allocator};
use ash::vk;

use super::{Error, Result, failure, system};

type Allocate =
    unsafe extern "system" fn(*mut c_void, usize, usize, vk::SystemAllocationScope) -> *mut c_void;
type Free = unsafe extern "system" fn(*mut c_void, *mut c_void);

/// A source of host memory. Hold no lock while using it: the user's callbacks may call back into
/// the library.
#[derive(Clone, Copy)]
pub struct Host {
    allocate: Allocate,
    free: Free,
    user_data: *mut c_void,
}

// SAFETY: the C library's heap serves any thread, and `from_callbacks` demands that of the user's
// callbacks.
unsafe impl Send for Host {}
// SAFETY: as for `Send`.
unsafe impl Sync for Host {}

impl Host {
    /// The C library's heap.
    pub const SYSTEM: Self =
        Self { allocate: system::allocate, free: system::free, user_data: ptr::null_mut() };

    /// The user's callbacks, if both that are needed are there.
    ///
    /// # Safety
    /// They must behave as Vulkan specifies, on any thread and on several at once, for as long as
    /// the result or its memory is in use.
    pub unsafe fn from_callbacks(callbacks: &vk::AllocationCallbacks) -> Option<Self> {
        Some(Self {
            allocate: callbacks.pfn_allocation?,
            free: callbacks.pfn_free?,
            user_data: callbacks.p_user_data,
        })
    }

    pub fn boxed<T>(self, value: T) -> Result<Box<T>> {
        Box::try_new_in(value, self).map_err(|_| exhausted(size_of::<T>()))
    }

    /// Room for a value that is too valuable to lose, or too large to move.
    pub fn empty_box<T>(self) -> Result<Box<MaybeUninit<T>>> {
        Box::try_new_uninit_in(self).map_err(|_| exhausted(size_of::<T>()))
    }

    pub(super) fn allocate_raw(self, layout: Layout) -> Result<NonNull<u8>> {
        let scope = vk::SystemAllocationScope::OBJECT;
        // Vulkan leaves a size of zero undefined, and callbacks that wrap `posix_memalign` or
        // `aligned_alloc` refuse small alignments and sizes that are no multiple of them.
        let alignment = layout.align().max(size_of::<usize>());
        let size = layout.size().max(1).next_multiple_of(alignment);
        // SAFETY: the callback was vouched for when `self` was made.
        let memory = unsafe { (self.allocate)(self.user_data, size, alignment, scope) };
        NonNull::new(memory.cast()).ok_or_else(|| exhausted(size))
    }

    /// Frees memory whose owner was taken apart, such as a string that was handed to the user.
    ///
    /// # Safety
    /// `memory` must have come from this host, and may not be used again.
    pub unsafe fn free_raw(self, memory: NonNull<u8>) {
        // SAFETY: the callback was vouched for when `self` was made; the memory, by the caller.
        unsafe { (self.free)(self.user_data, memory.as_ptr().cast()) }
    }
}

// SAFETY: Vulkan's callbacks return memory of the size and alignment asked for, which stays valid
// until it is freed, and copies of a `Host` call the same ones.
unsafe impl Allocator for Host {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let memory = self.allocate_raw(layout).map_err(|_| AllocError)?;
        Ok(NonNull::slice_from_raw_parts(memory, layout.size()))
    }

    unsafe fn deallocate(&self, memory: NonNull<u8>, _: Layout) {
        // SAFETY: the trait's contract is that of `free_raw`.
        unsafe { self.free_raw(memory) }
    }
}

pub(super) fn exhausted(size: usize) -> Error {
    failure!(ERROR_OUT_OF_HOST_MEMORY, "out of host memory while allocating {size} bytes", size)
}

/// Make one with [`Host::boxed`].
pub type Box<T> = allocator_api2::boxed::Box<T, Host>;

/// A vector with only those ways to grow that can report failure.
pub struct Vec<T>(allocator_api2::vec::Vec<T, Host>);

impl<T> Vec<T> {
    pub fn new(host: Host) -> Self {
        Self(allocator_api2::vec::Vec::new_in(host))
    }

    pub fn collect(mut values: impl Iterator<Item = T>, host: Host) -> Result<Self> {
        let mut all = Self::new(host);
        all.reserve(values.size_hint().0)?;
        values.try_for_each(|value| all.push(value))?;
        Ok(all)
    }

    /// Makes room for `additional` more elements.
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result {
        if additional <= self.room() { Ok(()) } else { self.grow(additional) }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, additional: usize) -> Result {
        let bytes = self.len().saturating_add(additional).saturating_mul(size_of::<T>());
        self.0.try_reserve(additional).map_err(|_| exhausted(bytes))
    }

    /// How many more elements fit without a call to the host.
    #[inline]
    pub fn room(&self) -> usize {
        self.0.capacity() - self.0.len()
    }

    /// The places that [`Vec::room`] counts.
    pub fn spare(&mut self) -> &mut [MaybeUninit<T>] {
        self.0.spare_capacity_mut()
    }

    #[inline(always)]
    pub fn push(&mut self, value: T) -> Result {
        self.reserve(1)?;
        self.0.push_within_capacity(value).map_err(|_| exhausted(size_of::<T>()))
    }

    /// Appends what fits without a call to the host, and counts what did not. This is how a
    /// vector is filled under a lock: on a miss, unlock, reserve and start again.
    pub fn fill(&mut self, values: impl Iterator<Item = T>) -> usize {
        values.filter_map(|value| self.0.push_within_capacity(value).err()).count()
    }

    #[inline]
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result
    where
        T: Copy,
    {
        self.reserve(values.len())?;
        self.append_within_room(values);
        Ok(())
    }

    /// Appends all of `values` if they fit without a call to the host, and says whether they did.
    #[inline(always)]
    pub fn append_within_room(&mut self, values: &[T]) -> bool
    where
        T: Copy,
    {
        let (len, fits) = (self.len(), values.len() <= self.room());
        if fits {
            // SAFETY: there is room, and `values` cannot overlap a mutable borrow.
            unsafe {
                self.0
                    .as_mut_ptr()
                    .add(len)
                    .copy_from_nonoverlapping(values.as_ptr(), values.len());
                self.0.set_len(len + values.len());
            }
        }
        fits
    }

    pub fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }

    pub fn remove_first(&mut self, count: usize) {
        self.0.drain(..count);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Gives up the elements' memory, to be freed with [`Host::free_raw`] if there is any.
    pub fn into_raw(self) -> *mut T {
        self.0.into_raw_parts_with_alloc().0
    }
}

impl<T> Deref for Vec<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Vec<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}
