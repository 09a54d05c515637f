//! What an allocator learns from its surroundings, and what a test or a replay may supply instead.

use core::ffi::c_void;
use core::time::Duration;

use super::system;

pub type Reading = unsafe extern "system" fn(*mut c_void) -> u64;

/// The default asks the operating system.
#[derive(Clone, Copy, Default)]
pub struct Environment {
    clock: Option<Reading>,
    thread_id: Option<Reading>,
    /// Zero if it is not supplied.
    core_count: usize,
    user_data: *mut c_void,
}

// SAFETY: the caller of `new` promises that the functions take their data on any thread.
unsafe impl Send for Environment {}
// SAFETY: as for `Send`.
unsafe impl Sync for Environment {}

impl Environment {
    /// # Safety
    /// The functions must accept `user_data` on any thread, for as long as the result is used.
    pub unsafe fn new(
        clock: Option<Reading>,
        thread_id: Option<Reading>,
        core_count: usize,
        user_data: *mut c_void,
    ) -> Self {
        Self { clock, thread_id, core_count, user_data }
    }

    /// The nanoseconds since some fixed moment, to within a few milliseconds.
    #[inline]
    pub fn now(&self) -> u64 {
        self.read(self.clock).unwrap_or_else(|| nanoseconds(system::coarse_now()))
    }

    pub fn names_threads(&self) -> bool {
        self.thread_id.is_some()
    }

    pub fn thread_id(&self) -> usize {
        self.read(self.thread_id).map_or_else(system::thread_id, |id| id as usize)
    }

    pub fn core_count(&self) -> usize {
        if self.core_count == 0 { system::core_count() } else { self.core_count }
    }

    #[inline]
    fn read(&self, reading: Option<Reading>) -> Option<u64> {
        // SAFETY: the caller of `new` promised that the function accepts `user_data`.
        reading.map(|read| unsafe { read(self.user_data) })
    }
}

#[inline]
fn nanoseconds(time: Duration) -> u64 {
    time.as_secs() * 1_000_000_000 + u64::from(time.subsec_nanos())
}
