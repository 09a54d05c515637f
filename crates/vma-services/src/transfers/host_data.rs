//! The user's data of one job, and how it is copied: on this thread, or on several of theirs.

use core::ffi::c_void;
use core::ops::Range;

use super::job::Work;
use super::{Transfers, stream};

/// Waking a thread takes about as long as copying a tenth of this.
const MIN_TASK_BYTES: u64 = 512 << 10;
/// More threads than this only wait for the memory bus.
const MAX_TASKS: u64 = 16;
/// No two tasks write into the same page.
const TASK_ALIGNMENT: u64 = 4096;

/// One part of a copy: what it is given, and its index.
pub type Task = unsafe extern "system" fn(*mut c_void, u32);

/// The user's function that runs so many tasks, after the pointer that it takes first.
pub type RunTasks = unsafe extern "system" fn(*mut c_void, u32, Option<Task>, *mut c_void);

/// The pointer that a function of the user's takes first.
#[derive(Clone, Copy)]
pub struct UserData(pub *mut c_void);

// SAFETY: it is only handed to its function, which the context's maker promises any thread may call.
unsafe impl Send for UserData {}
// SAFETY: as for `Send`.
unsafe impl Sync for UserData {}

/// Where the bytes of some [`Work`] lie. It is made only from a slice that has them all, and outlives
/// that borrow only if the user has promised `LASTING_DATA`.
#[derive(Clone, Copy)]
pub struct HostData {
    pub first: *const u8,
    /// These two are read only for an image.
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

// SAFETY: only `Transfers::write` reads the bytes, which the user leaves unchanged until then.
unsafe impl Send for HostData {}

impl From<&[u8]> for HostData {
    #[inline(always)]
    fn from(bytes: &[u8]) -> Self {
        Self { first: bytes.as_ptr(), row_pitch: 0, slice_pitch: 0 }
    }
}

/// Closes the gaps between `source`'s runs of bytes.
struct Gather {
    source: HostData,
    to: *mut u8,
    bytes: u64,
    run_bytes: u64,
    runs_per_slice: u64,
    /// How many bytes each task copies.
    task_bytes: u64,
}

impl Gather {
    /// With runs as long as the gaps allow.
    #[inline(always)]
    fn new(work: &Work, source: HostData, to: *mut u8) -> Self {
        let bytes = work.bytes();
        let (run_bytes, runs_per_slice) = match work {
            Work::Image(copy) => match (copy.part.row_bytes(), u64::from(copy.part.rows())) {
                (row, rows) if source.row_pitch != row => (row, rows),
                (row, rows) if source.slice_pitch != row * rows => (row * rows, 1),
                _ => (bytes, 1),
            },
            _ => (bytes, 1),
        };
        Self { source, to, bytes, run_bytes, runs_per_slice, task_bytes: bytes }
    }

    /// # Safety
    /// That of [`Transfers::write`]; and `part` must lie within the bytes.
    unsafe fn copy(&self, mut part: Range<u64>) {
        while !part.is_empty() {
            let (run, skipped) = (part.start / self.run_bytes, part.start % self.run_bytes);
            let (slice, row) = (run / self.runs_per_slice, run % self.runs_per_slice);
            let from = slice * self.source.slice_pitch + row * self.source.row_pitch + skipped;
            let len = (self.run_bytes - skipped).min(part.end - part.start);
            // SAFETY: the caller promises that the source has these bytes, and `to` the room for
            // them.
            unsafe {
                let bytes =
                    core::slice::from_raw_parts(self.source.first.add(from as usize), len as usize);
                stream::write(self.to.add(part.start as usize), bytes);
            }
            part.start += len;
        }
    }

    unsafe extern "system" fn run_task(this: *mut c_void, index: u32) {
        // SAFETY: the user's function passes on what it was given, and returns after all tasks.
        // They write different bytes, and an index that is too high writes none.
        unsafe {
            let this = &*this.cast::<Self>();
            let start = this.task_bytes.saturating_mul(index.into());
            this.copy(start..this.bytes.min(start.saturating_add(this.task_bytes)));
        }
    }
}

impl Transfers {
    /// Copies the bytes of `work`, without gaps.
    ///
    /// # Safety
    /// `source` must be that of `work`, and still be there. `to` must have the room, and nobody else
    /// may use it.
    #[inline]
    pub(super) unsafe fn write(&self, work: &Work, source: HostData, to: *mut u8) {
        let mut gather = Gather::new(work, source, to);
        let (bytes, tasks) = (gather.bytes, MAX_TASKS.min(gather.bytes / MIN_TASK_BYTES));
        // SAFETY: the caller vouches for the source and for `to`, and that of `new` for
        // `run_tasks`.
        unsafe {
            match self.run_tasks {
                Some((run_tasks, UserData(user_data))) if tasks > 1 => {
                    gather.task_bytes = bytes.div_ceil(tasks).next_multiple_of(TASK_ALIGNMENT);
                    run_tasks(
                        user_data,
                        tasks as u32,
                        Some(Gather::run_task),
                        (&raw mut gather).cast(),
                    );
                }
                _ if gather.run_bytes == bytes => {
                    stream::write(to, core::slice::from_raw_parts(source.first, bytes as usize));
                }
                _ => gather.copy(0..bytes),
            }
        }
    }
}
