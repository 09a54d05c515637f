//! What loom needs in place of the system. Its threads take turns on one of the system's, and it
//! replays each run, so nothing may depend on addresses or on the real clock.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

pub fn thread_id() -> usize {
    loom::lazy_static! { static ref NEXT: AtomicUsize = AtomicUsize::new(1); }
    loom::thread_local! { static ID: usize = NEXT.fetch_add(1, Relaxed); }
    ID.with(|id| *id)
}

pub fn now() -> Duration {
    Duration::from_secs(1)
}

pub use now as coarse_now;

/// A sleep may always end early, so here it only lets the other threads run.
pub mod sleepers {
    pub fn sleep_on<T>(_: &T, _: impl Fn() -> bool) {
        loom::thread::yield_now();
    }

    pub fn sleep_on_lock<T>(_: &T) -> bool {
        loom::thread::yield_now();
        false
    }

    pub fn wake<T>(_: *const T) {}
}
