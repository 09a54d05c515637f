//! Threads that sleep in the operating system until another changes some value.
//!
//! Sleepers are listed in a static table, under the address of the value. So the value needs no room
//! for them, it may be freed as soon as it has changed, and whoever changes it pays one load to
//! learn that nobody sleeps.
//!
//! That load may overtake a plain store of the value. A thread that lists itself just then would
//! sleep on, so it looks at the value once more a moment later, when the store has long arrived.
//! No memory model promises that, and so no sleep lasts beyond [`LONGEST_SLEEP`].

use core::cell::Cell;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, compiler_fence, fence};
use core::time::Duration;

use super::sync::{Acquire, Relaxed, SeqCst};
use super::system::{self, Entered, Monitor};
use super::{GOLDEN_RATIO, Linked, Links, List, Ptr};

const LONGEST_SLEEP: Duration = Duration::from_millis(50);
/// About a third of a microsecond.
const SPINS_FOR_A_STORE: u32 = 16;
/// A lock that is released goes to whoever is quickest, which is seldom a sleeper. So that none
/// starves, it is handed to the longest sleeper this often. Doing so every time would make every
/// thread wait for a wake-up at every turn.
const HAND_OVER_INTERVAL: Duration = Duration::from_micros(500);
const BUCKETS: usize = 64;

/// Whether each bucket has sleepers. It is apart from the buckets to fit one cache line.
static IS_OCCUPIED: [AtomicBool; BUCKETS] = [const { AtomicBool::new(false) }; _];
static TABLE: [Monitor<Bucket>; BUCKETS] =
    [const { Monitor::new(Bucket { sleepers: List::new(), handed_over_at: Duration::ZERO }) }; _];

struct Bucket {
    /// Each lives on its thread's stack, and is taken out before that returns.
    sleepers: List<Sleeper>,
    handed_over_at: Duration,
}

struct Sleeper {
    address: usize,
    /// The flag of the lock that it waits for, if that is what it does.
    lock: Option<Ptr<AtomicBool>>,
    state: Cell<State>,
    links: Links<Self>,
}

// SAFETY: the only cell is `state`, which this module touches only inside the bucket's monitor.
unsafe impl Sync for Sleeper {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Listed,
    Woken,
    HoldsLock,
}

impl Linked for Sleeper {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

#[inline(always)]
fn bucket_of(address: usize) -> usize {
    ((address as u64).wrapping_mul(GOLDEN_RATIO) >> (64 - BUCKETS.ilog2())) as usize
}

/// Sleeps while `is_blocked`, until somebody calls [`wake`] with `value`. It may return sooner.
/// `is_blocked` must take no lock.
pub fn sleep_on<T>(value: &T, is_blocked: impl Fn() -> bool) {
    sleep(ptr::from_ref(value).addr(), None, is_blocked);
}

/// Sleeps while a lock is `taken`, and returns whether the lock was handed to this thread.
pub(super) fn sleep_on_lock(taken: &AtomicBool) -> bool {
    // SAFETY: the pointer is used only while this thread sleeps.
    let lock = unsafe { Ptr::from_raw(NonNull::from(taken)) };
    sleep(lock.as_raw().addr(), Some(lock), || taken.load(Relaxed)) == State::HoldsLock
}

fn sleep(address: usize, lock: Option<Ptr<AtomicBool>>, is_blocked: impl Fn() -> bool) -> State {
    let sleeper =
        Sleeper { address, lock, state: Cell::new(State::Listed), links: Links::default() };
    // SAFETY: `listed` takes it out of the list again, even if `is_blocked` panics.
    let sleeper = unsafe { Ptr::from_raw(NonNull::from(&sleeper)) };
    let index = bucket_of(address);
    let mut listed = Listed { sleeper, bucket: TABLE[index].enter() };
    let bucket = &mut listed.bucket;
    bucket.sleepers.push(sleeper);
    IS_OCCUPIED[index].store(true, Relaxed);
    fence(SeqCst);
    (0..SPINS_FOR_A_STORE).for_each(|_| core::hint::spin_loop());
    // A wait also ends when the bucket's other sleepers are woken, which must not prolong this sleep.
    let end = system::now() + LONGEST_SLEEP;
    while sleeper.state.get() == State::Listed
        && is_blocked()
        && end.checked_sub(system::now()).is_some_and(|left| bucket.wait(left))
    {}
    sleeper.state.get()
}

/// Takes a sleeper that nobody has woken out of its bucket, when this is dropped.
struct Listed {
    sleeper: Ptr<Sleeper>,
    bucket: Entered<Bucket>,
}

impl Drop for Listed {
    fn drop(&mut self) {
        let Self { sleeper, bucket } = self;
        if sleeper.state.get() == State::Listed {
            bucket.sleepers.remove(*sleeper);
            IS_OCCUPIED[bucket_of(sleeper.address)].store(!bucket.sleepers.is_empty(), Relaxed);
        }
    }
}

/// Wakes the threads that sleep on `value`, which has just changed. It may be gone already.
#[inline(always)]
pub fn wake<T>(value: *const T) {
    compiler_fence(SeqCst);
    if IS_OCCUPIED[bucket_of(value.addr())].load(Relaxed) {
        wake_listed(value.addr());
    }
}

#[cold]
#[inline(never)]
fn wake_listed(address: usize) {
    let index = bucket_of(address);
    let mut bucket = TABLE[index].enter();
    let mut sleepers = bucket.sleepers.iter().filter(|it| it.address == address).peekable();
    let Some(&longest) = sleepers.peek() else { return };
    for sleeper in sleepers {
        bucket.sleepers.remove(sleeper);
        sleeper.state.set(State::Woken);
    }
    if let Some(taken) = longest.lock
        && let now = system::now()
        && now >= bucket.handed_over_at + HAND_OVER_INTERVAL
        && !taken.swap(true, Acquire)
    {
        bucket.handed_over_at = now;
        longest.state.set(State::HoldsLock);
    }
    IS_OCCUPIED[index].store(!bucket.sleepers.is_empty(), Relaxed);
    bucket.leave_and_notify_all();
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_panic_leaves_no_sleeper_listed() {
        let value = 0u8;
        let address = ptr::from_ref(&value).addr();
        assert!(std::panic::catch_unwind(|| sleep_on(&value, || panic!("on purpose"))).is_err());
        let bucket = TABLE[bucket_of(address)].enter();
        assert!(bucket.sleepers.iter().all(|sleeper| sleeper.address != address));
    }

    #[test]
    fn a_sleep_ends_although_others_in_its_bucket_keep_being_woken() {
        let (value, late_checks) = (0u8, Cell::new(0u32));
        let bucket = &TABLE[bucket_of(ptr::from_ref(&value).addr())];
        let has_ended = AtomicBool::new(false);
        let start = system::now();
        thread::scope(|scope| {
            scope.spawn(|| {
                while !has_ended.load(Relaxed) {
                    bucket.enter().leave_and_notify_all();
                    thread::yield_now();
                }
            });
            sleep_on(&value, || {
                let is_overdue = system::now() > start + 200 * LONGEST_SLEEP;
                late_checks.update(|count| count + u32::from(is_overdue));
                !is_overdue
            });
            has_ended.store(true, Relaxed);
        });
        assert_eq!(late_checks.get(), 0, "it slept until it was no longer blocked");
    }
}
