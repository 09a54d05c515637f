//! What an allocator learns from its surroundings, and what a test or a replay may supply instead.

use core::ffi::c_void;
use core::time::Duration;

use super::system;

pub type Reading = unsafe extern "system" fn(*mut c_void) -> u64;

/// The default asks the operating system.
#[derive(Clone, Copy, Default)]
pub struct Environment {
    clock: Option<Reading>,
    user_data: *mut c_void,
}

impl Environment {
    /// # Safety
    /// The function must accept `user_data` on any thread, for as long as the result is used.
    pub unsafe fn new(clock: Option<Reading>, user_data: *mut c_void) -> Self {
        Self { clock, user_data }
    }

    /// The time since some fixed moment.
    pub fn now(&self) -> Duration {
        // SAFETY: promised to `new`.
        let supplied = self.clock.map(|clock| unsafe { clock(self.user_data) });
        supplied.map_or_else(system::now, Duration::from_nanos)
    }
}
