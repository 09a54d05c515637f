//! Host memory that is handed out piece by piece and freed all at once.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::{self, NonNull};

use super::memory::exhausted;
use super::sync::{Acquire, AtomicPtr, Relaxed, Release};
use super::{Host, Ptr, Result};

/// Pieces start on a cache line, so that no two threads' pieces share one.
const CACHE_LINE: usize = 64;

/// Precedes each piece.
struct Header {
    earlier: *mut Header,
}

/// Owns values that never move and are never dropped. Any thread may add to it.
pub struct Storage {
    host: Host,
    latest: AtomicPtr<Header>,
}

impl Storage {
    pub fn new(host: Host) -> Self {
        Self { host, latest: AtomicPtr::new(ptr::null_mut()) }
    }

    pub fn host(&self) -> Host {
        self.host
    }

    pub fn add<T: 'static>(&self, value: T) -> Result<Ptr<T>> {
        let place = self.reserve::<T>(1)?;
        // SAFETY: the place is new, and valid until `release`.
        unsafe {
            place.write(value);
            Ok(Ptr::from_raw(place))
        }
    }

    /// Adds `len` values, each made with a pointer to itself.
    ///
    /// # Safety
    /// `make` may store its argument but not dereference it, and what it returns must borrow nothing.
    pub unsafe fn add_array<T>(&self, len: usize, make: impl Fn(Ptr<T>) -> T) -> Result<Ptr<[T]>> {
        let first = self.reserve::<T>(len)?;
        // SAFETY: the places are new and valid until `release`. Each is written before anybody
        // reads it, as the caller promises.
        unsafe {
            for place in (0..len).map(|index| first.add(index)) {
                place.write(make(Ptr::from_raw(place)));
            }
            Ok(Ptr::from_raw(NonNull::slice_from_raw_parts(first, len)))
        }
    }

    /// Adds `len` cells that hold `value`.
    pub fn add_cells<T: Copy + 'static>(&self, len: usize, value: T) -> Result<Ptr<[Cell<T>]>> {
        // SAFETY: the closure ignores its argument, and `T` is `'static`.
        unsafe { self.add_array(len, |_| Cell::new(value)) }
    }

    fn reserve<T>(&self, len: usize) -> Result<NonNull<T>> {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        // Aligning here is several times quicker than asking the C library to.
        let layout = (size_of::<T>().checked_mul(len))
            .and_then(|size| size.checked_next_multiple_of(CACHE_LINE)?.checked_add(CACHE_LINE))
            .and_then(|size| Layout::from_size_align(size, align_of::<Header>()).ok())
            .ok_or_else(|| exhausted(usize::MAX))?;
        let memory = self.host.allocate_raw(layout)?;
        let header = memory.cast::<Header>().as_ptr();
        let link = |earlier| {
            // SAFETY: the layout begins with a header, which no other thread sees yet.
            unsafe { header.write(Header { earlier }) };
            Some(header)
        };
        // This cannot fail, since `link` always has a new value.
        let _ = self.latest.fetch_update(Release, Relaxed, link);
        let offset = CACHE_LINE - memory.addr().get() % CACHE_LINE;
        // SAFETY: the layout has a line to spare, and the header's alignment leaves room for it.
        Ok(unsafe { memory.add(offset) }.cast())
    }

    /// Frees everything that was added.
    ///
    /// # Safety
    /// Neither the storage nor any pointer into it may be used again.
    pub unsafe fn release(&self) {
        let mut next = self.latest.load(Acquire);
        while let Some(header) = NonNull::new(next) {
            // SAFETY: each header starts a piece from `host`, which the caller is done with.
            unsafe {
                next = header.as_ref().earlier;
                self.host.free_raw(header.cast());
            }
        }
    }
}
