//! Records that never move, made a few at a time and used again and again.

use crate::host::{Host, Linked, List, Ptr, Region, Result};

/// How much host memory is asked for at once.
const BATCH_BYTES: usize = 8192;

/// Holds as many records as were ever in use together. They come back as they were put away.
pub struct Recycler<T> {
    vacant: List<T>,
    region: Region,
}

impl<T: Linked + Default> Recycler<T> {
    pub fn new(host: Host) -> Self {
        Self { vacant: List::default(), region: Region::new(host) }
    }

    #[inline]
    pub fn take(&mut self) -> Result<Ptr<T>> {
        let record = self.vacant.last().map_or_else(|| self.grow(), Ok)?;
        self.vacant.remove(record);
        Ok(record)
    }

    /// `record` may be in no list.
    #[inline]
    pub fn put(&mut self, record: Ptr<T>) {
        self.vacant.push(record);
    }

    /// Adds vacant records, and returns one of them.
    #[cold]
    fn grow(&mut self) -> Result<Ptr<T>> {
        let count = BATCH_BYTES.div_ceil(size_of::<T>());
        // SAFETY: the closure ignores its argument.
        let records = unsafe { self.region.add_array(count, |_| T::default()) }?;
        let record = |index: usize| records.part(|all| &all[index]);
        (0..count).rev().for_each(|index| self.put(record(index)));
        Ok(record(0))
    }

    /// # Safety
    /// Neither the recycler nor any of its records may be used again.
    pub unsafe fn release(&self) {
        // SAFETY: passed on to the caller.
        unsafe { self.region.release() }
    }
}
