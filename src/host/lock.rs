//! A lock for short critical sections.
//!
//! Taking it costs one atomic exchange and releasing it a plain store, half of what a lock that
//! must wake its waiters costs. Waiters poll instead, and soon get out of the way of an owner that
//! has lost its core.

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::time::Duration;

use super::sync::{Acquire, AtomicBool, Relaxed, Release};
use super::system;

// The flag comes first so that it shares a cache line with the value's first fields.
#[repr(C)]
#[derive(Default)]
pub struct Lock<T> {
    taken: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the one thread that holds the guard reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self { taken: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        if self.taken.swap(true, Acquire) { None } else { Some(Guard(self)) }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.wait())
    }

    /// Holds the lock for just one step. In the head of a loop or a `match`, a guard would live on.
    pub fn with<R>(&self, step: impl FnOnce(&mut T) -> R) -> R {
        step(&mut self.lock())
    }

    #[cold]
    #[inline(never)]
    fn wait(&self) -> Guard<'_, T> {
        let mut backoff = Backoff::default();
        loop {
            backoff.pause();
            // Reading first leaves the owner its cache line.
            if !self.taken.load(Relaxed)
                && let Some(guard) = self.try_lock()
            {
                return guard;
            }
        }
    }
}

pub struct Guard<'a, T>(&'a Lock<T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: there is one guard at a time.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: there is one guard at a time, and it is borrowed mutably.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cfg(not(loom))]
        self.0.taken.store(false, Release);
        // Loom lets a waiter's exchange read the value before a store and yet overwrite that
        // store, which the memory model forbids.
        #[cfg(loom)]
        self.0.taken.swap(false, Release);
    }
}

/// Ever longer pauses for a thread that waits for another: spinning, then yielding, then sleeping.
#[derive(Default)]
pub struct Backoff {
    pauses: u32,
}

impl Backoff {
    /// Together the spins last some microseconds, which is longer than any section on an
    /// allocation's path unless its thread was preempted.
    const SPINS: u32 = if cfg!(loom) { 0 } else { 4 };
    /// About a microsecond, in which the owner gets through several calls with the lock's data in
    /// its own cache. A waiter that came back sooner would cost both threads a third of their speed in
    /// the benchmark `hand-over`.
    const SPIN_LENGTH: u32 = 64;
    const YIELDS: u32 = 24;
    /// Yielding does not reach an owner of lower priority or in another core's queue; sleep does.
    const SLEEP: Duration = Duration::from_micros(100);

    pub fn pause(&mut self) {
        if self.pauses < Self::SPINS {
            (0..Self::SPIN_LENGTH).for_each(|_| core::hint::spin_loop());
        } else if self.pauses < Self::SPINS + Self::YIELDS {
            system::yield_now();
        } else {
            return system::sleep(Self::SLEEP);
        }
        self.pauses += 1;
    }
}
