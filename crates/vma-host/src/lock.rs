//! A lock for short critical sections.
//!
//! Taking it costs one atomic exchange. Releasing it costs a plain store and a load, where a lock
//! that keeps its waiters in the same word needs a second exchange. A waiter spins for a few
//! microseconds and then [sleeps](super::sleepers) until the lock is released.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

use super::sync::{Acquire, AtomicBool, Relaxed, Release};
use super::{Host, Result, Vec, sleepers};

/// Together the spins last some microseconds, which is longer than any section on an allocation's
/// path unless its thread was preempted.
const SPINS: u32 = if cfg!(loom) { 0 } else { 4 };
/// About a microsecond, in which the owner gets through several calls with the lock's data in its
/// own cache. A waiter that came back sooner would cost both threads a third of their speed in the
/// benchmark `hand-over`.
const SPIN_LENGTH: u32 = 64;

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
        if self.taken.swap(true, Acquire) { None } else { Some(Guard(self, PhantomData)) }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        if self.taken.swap(true, Acquire) {
            wait_and_take(&self.taken);
        }
        Guard(self, PhantomData)
    }

    /// Gives a vector behind the lock room for `capacity` elements in all. The lock is not held
    /// while the host is called.
    #[cold]
    pub fn grow<E: Copy>(
        &self,
        vector: impl FnOnce(&mut T) -> &mut Vec<E>,
        capacity: usize,
        host: Host,
    ) -> Result {
        let mut larger = Vec::new(host);
        larger.reserve(capacity)?;
        self.with(|all| {
            let vector = vector(all);
            if vector.len() + vector.room() < capacity {
                larger.append_within_room(vector);
                core::mem::swap(vector, &mut larger);
            }
        });
        Ok(())
    }

    /// Holds the lock for just one step. In the head of a loop or a `match`, a guard would live on.
    pub fn with<R>(&self, step: impl FnOnce(&mut T) -> R) -> R {
        step(&mut self.lock())
    }
}

#[cold]
#[inline(never)]
fn wait_and_take(taken: &AtomicBool) {
    // Reading first leaves the owner its cache line.
    let try_to_take = || !taken.load(Relaxed) && !taken.swap(true, Acquire);
    loop {
        for _ in 0..SPINS {
            (0..SPIN_LENGTH).for_each(|_| core::hint::spin_loop());
            if try_to_take() {
                return;
            }
        }
        if sleepers::sleep_on_lock(taken) || try_to_take() {
            return;
        }
    }
}

/// Like the `&mut T` that it stands for, threads may share it only if they may share a `T`.
pub struct Guard<'a, T>(&'a Lock<T>, PhantomData<&'a mut T>);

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
        let taken = &self.0.taken;
        #[cfg(not(loom))]
        taken.store(false, Release);
        // Loom lets a waiter's exchange read the value before a store and yet overwrite that
        // store, which the memory model forbids.
        #[cfg(loom)]
        taken.swap(false, Release);
        sleepers::wake(taken);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn threads_that_sleep_on_a_lock_all_get_it_and_never_together() {
        let count = Lock::new(0u32);
        let add_slowly = || {
            let mut count = count.lock();
            let before = *count;
            thread::yield_now();
            *count = before + 1;
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (0..500).for_each(|_| add_slowly()));
            }
        });
        assert_eq!(*count.lock(), 8 * 500);
    }

    #[test]
    fn a_waiter_gets_a_lock_that_its_owner_takes_again_at_once() {
        let has_had_it = Lock::new(false);
        thread::scope(|scope| {
            let mut guard = has_had_it.lock();
            scope.spawn(|| *has_had_it.lock() = true);
            while !*guard {
                thread::yield_now();
                drop(guard);
                guard = has_had_it.lock();
            }
        });
    }
}
