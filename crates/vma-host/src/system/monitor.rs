//! The system's mutex and condition variable, around a value.

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::time::Duration;

use super::platform::RawMonitor;

/// For statics only, since the system's objects may neither move nor be dropped.
pub struct Monitor<T> {
    raw: RawMonitor,
    value: UnsafeCell<T>,
}

// SAFETY: the system's objects are made for threads, and only their holder reaches the value.
unsafe impl<T: Send> Sync for Monitor<T> {}

impl<T> Monitor<T> {
    pub const fn new(value: T) -> Self {
        Self { raw: RawMonitor::new(), value: UnsafeCell::new(value) }
    }

    pub fn enter(&'static self) -> Entered<T> {
        self.raw.lock();
        Entered(self)
    }
}

/// The mutex, held. The pointer keeps it on the thread that took it.
pub struct Entered<T>(*const Monitor<T>);

impl<T> Entered<T> {
    fn monitor(&self) -> &Monitor<T> {
        // SAFETY: it came from a static reference.
        unsafe { &*self.0 }
    }

    /// Lets go of the mutex until a notification, and returns false if `timeout` passes first.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        // SAFETY: this thread holds the mutex, and has no reference to the value.
        unsafe { self.monitor().raw.wait(timeout) }
    }

    /// Lets go of the mutex, and then ends every wait.
    pub fn leave_and_notify_all(self) {
        let monitor = self.0;
        drop(self);
        // SAFETY: it came from a static reference, and this thread has held the mutex.
        unsafe { (*monitor).raw.notify_all() }
    }
}

impl<T> Deref for Entered<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this thread holds the mutex.
        unsafe { &*self.monitor().value.get() }
    }
}

impl<T> DerefMut for Entered<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this thread holds the mutex, and `self` is borrowed mutably.
        unsafe { &mut *self.monitor().value.get() }
    }
}

impl<T> Drop for Entered<T> {
    fn drop(&mut self) {
        // SAFETY: this thread holds the mutex.
        unsafe { self.monitor().raw.unlock() }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::system::now;

    /// A deadline that the system took for the time of day would lie decades in the past.
    #[test]
    fn a_wait_goes_by_the_monotonic_clock() {
        const TIMEOUT: Duration = Duration::from_millis(2);
        static MONITOR: Monitor<()> = Monitor::new(());
        let (start, mut entered) = (now(), MONITOR.enter());
        while entered.wait(TIMEOUT) {}
        assert!(now() - start >= TIMEOUT);
    }
}
