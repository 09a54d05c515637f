//! The timeline: the one place that knows how far the GPU has come.
//!
//! ```text
//!   1   2   3 │ 4   5 │ 6
//!   completed │ ended │ open
//!             │       └ takes whatever is handed to a service now
//!             └ submitted; each waits for its signal, and for the steps before it
//! ```
//!
//! A service tags what it holds with [`Timeline::open_step`], and reuses it once
//! [`Timeline::completed`] has got there. Neither calls the driver, so the user's fences are looked
//! at only when the user expects it.

mod garbage;
mod queue;
mod signal;

use core::iter;
use core::time::Duration;

use ash::vk;

pub use garbage::Garbage;
pub use signal::Signal;

use queue::StepQueue;
use signal::Functions;
use vma_core::allocator::{Allocation, Allocator, Call};
use vma_host::sync::{AcqRel, Acquire, AtomicBool, AtomicU64, Relaxed, Release};
use vma_host::{Event, Lock, Ptr, Result, failure, misuse, sleepers, system};

/// Steps count from 1, so step 0 is always complete.
pub type Step = u64;

/// Any thread may use it. No lock is held while it waits or destroys.
pub struct Timeline {
    /// Changes only under the lock of `signals`.
    open: AtomicU64,
    /// Changes only under the lock of `watch`, which is taken before that of `signals`.
    completed: AtomicU64,
    /// Once set, the driver is not asked again: it may call a lost device's work done.
    lost: AtomicBool,
    /// One for each step that has ended and not completed.
    signals: StepQueue<Signal>,
    watch: Lock<Watch>,
    /// A watcher has come back from the driver, or a step has completed.
    progress: Event,
    garbage: StepQueue<Garbage>,
    functions: Functions,
    allocator: Ptr<Allocator>,
}

/// Who is looking at the signal of the oldest step that has not completed. The step completes only
/// when nobody is, since its fence may be reset or destroyed from then on.
#[derive(Default)]
struct Watch {
    /// The threads that have taken the signal to the driver.
    watchers: u32,
    /// One of them has seen it come, so the others are on their way back and no more set out.
    has_come: bool,
}

impl Timeline {
    pub fn new(allocator: Ptr<Allocator>) -> Result<Ptr<Self>> {
        let timeline = Self {
            open: AtomicU64::new(1),
            completed: AtomicU64::new(0),
            lost: AtomicBool::new(false),
            signals: StepQueue::new(allocator.host),
            watch: Lock::default(),
            progress: Event::default(),
            garbage: StepQueue::new(allocator.host),
            functions: Functions::load(&allocator.device)?,
            allocator,
        };
        Ptr::new(timeline, allocator.host)
    }

    /// Destroys all garbage without looking at any signal, since those may be gone already.
    ///
    /// # Safety
    /// The GPU must be done with every step, and the timeline may not be used again.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) {
        this.collect(call, || Step::MAX);
        // SAFETY: passed on to the caller.
        unsafe { this.reclaim(this.allocator.host) };
    }

    #[inline(always)]
    pub fn allocator(&self) -> Ptr<Allocator> {
        self.allocator
    }

    #[inline(always)]
    pub fn open_step(&self) -> Step {
        self.open.load(Acquire)
    }

    /// The latest step that is known to be done, together with all before it. No thread is looking
    /// at their signals any more.
    #[inline(always)]
    pub fn completed(&self) -> Step {
        self.completed.load(Acquire)
    }

    /// Fails once the driver has reported a lost device to this timeline.
    pub fn check_alive(&self) -> Result {
        match self.lost.load(Relaxed) {
            true => Err(failure!(ERROR_DEVICE_LOST, "the device has been lost")),
            false => Ok(()),
        }
    }

    /// Calls `use_device` unless the device is known to be lost, and remembers if it finds that out.
    pub fn unless_lost<T>(&self, use_device: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check_alive()?;
        use_device().inspect_err(|error| {
            self.lost.fetch_or(error.code == vk::Result::ERROR_DEVICE_LOST, Relaxed);
        })
    }

    /// Lets one more step be in flight before [`Self::end_step`] needs host memory.
    pub fn widen(&self) -> Result {
        self.signals.grow()
    }

    /// Ends the open step, which is done when `signal` comes, and polls. Unless the error is a lost
    /// device, a failure leaves the step open.
    pub fn end_step(&self, call: Call, signal: Signal) -> Result<Step> {
        signal.check(&self.functions)?;
        if let Signal::Fence(_) = signal {
            // Vulkan lets a fence be submitted again only when its earlier work is done.
            self.signals.replace_all(signal, Signal::Done);
        }
        let step = self.signals.push(iter::once(signal), || self.open.fetch_add(1, AcqRel))?;
        match self.poll(call) {
            Err(error) if error.code == vk::Result::ERROR_DEVICE_LOST => Err(error),
            // A look that failed for want of memory is repeated by the next poll.
            _ => Ok(step),
        }
    }

    /// Notes which steps have completed, destroys their garbage, and returns the latest.
    pub fn poll(&self, call: Call) -> Result<Step> {
        self.advance(call, Step::MAX, || 0).map(|()| self.completed())
    }

    /// Like [`Self::poll`], but waits for `step`. Returns false if the time ran out first.
    pub fn wait(&self, call: Call, step: Step, timeout_ns: u64) -> Result<bool> {
        let open = self.open_step();
        if step >= open {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "step {step} has not been ended, so it cannot complete; the open step is {open}",
                step,
                open
            ));
        }
        let deadline = (timeout_ns != u64::MAX)
            .then(|| system::now().saturating_add(Duration::from_nanos(timeout_ns)));
        let time_left =
            || deadline.map_or(u64::MAX, |end| end.saturating_sub(system::now()).as_nanos() as u64);
        self.advance(call, step, time_left).map(|()| self.completed() >= step)
    }

    /// Returns when the GPU has let go of every step that has ended, so that what they use may be
    /// destroyed. Returns false if the device is lost.
    pub fn drain(&self, call: Call) -> bool {
        let last = self.open_step() - 1;
        if insist(|| self.wait(call, last, u64::MAX)) {
            return true;
        }
        // A lost device's work counts as pending until a wait for it has returned, as each will.
        // Being a watcher of the oldest step keeps all their fences from being reset.
        let oldest = self.watch.with(|watch| {
            watch.watchers += 1;
            self.completed() + 1
        });
        for signal in (oldest..=last).filter_map(|step| self.signals.get(step)) {
            insist(|| signal.wait(&self.allocator.device, &self.functions, u64::MAX));
        }
        self.watch.with(|watch| watch.watchers -= u32::from(self.completed() < oldest));
        self.progress.announce();
        false
    }

    /// Takes over `garbage`, to destroy it when the open step has completed. After a failure it is
    /// still the caller's.
    pub fn defer(&self, garbage: Garbage) -> Result {
        self.defer_all(iter::once(garbage))
    }

    /// [`Self::defer`], for all of `garbage` or none.
    pub fn defer_all(&self, garbage: impl Iterator<Item = Garbage> + Clone) -> Result {
        let allocations = garbage.clone().filter_map(Garbage::allocation);
        allocations.clone().try_for_each(Allocation::check_owned)?;
        let take_over = || {
            // The user is about to forget them, and would not know what to do with a move.
            allocations.for_each(Allocation::condemn);
            self.open_step()
        };
        self.garbage.push(garbage, take_over).map(drop)
    }

    fn advance(&self, call: Call, until: Step, time_left: impl Fn() -> u64) -> Result {
        let result = self.unless_lost(|| self.await_signals(until, time_left));
        self.collect(call, || self.completed());
        result
    }

    /// Completes the steps up to `until` in turn, and stops at one whose signal does not come.
    fn await_signals(&self, until: Step, time_left: impl Fn() -> u64) -> Result {
        loop {
            let mut watch = self.watch.lock();
            let Some((step, signal)) = self.signals.peek(until) else { return Ok(()) };
            if signal == Signal::Done || (watch.has_come && watch.watchers == 0) {
                *watch = Watch::default();
                // Whoever sees the step completed may count on its entry being spare.
                self.signals.pop(step);
                self.completed.store(step, Release);
                self.progress.announce();
            } else if watch.has_come {
                let listening = self.progress.listen();
                drop(watch);
                listening.wait();
            } else {
                watch.watchers += 1;
                drop(watch);
                let seen = signal.wait(&self.allocator.device, &self.functions, time_left());
                let mut watch = self.watch.lock();
                // A fence that is given again completes its step without waiting for its watchers.
                if self.completed() < step {
                    watch.watchers -= 1;
                    self.progress.announce();
                    watch.has_come |= seen?;
                    if !watch.has_come {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn collect(&self, call: Call, until: impl Fn() -> Step) {
        // SAFETY: its step is done, and it has left the queue.
        self.garbage.consume(until, |garbage| unsafe { garbage.destroy(&self.allocator, call) });
    }
}

/// Repeats a wait for as long as it lacks memory, and returns whether it succeeded.
fn insist(wait: impl Fn() -> Result<bool>) -> bool {
    use vk::Result as Code;
    // No event says that the driver has memory again.
    const TRIES_WITHOUT_A_PAUSE: u32 = 16;
    let mut tries = 0;
    loop {
        match wait().map_err(|error| error.code) {
            Err(Code::ERROR_OUT_OF_HOST_MEMORY | Code::ERROR_OUT_OF_DEVICE_MEMORY) => {
                tries += u32::from(tries < TRIES_WITHOUT_A_PAUSE);
                sleepers::sleep_on(&tries, || tries == TRIES_WITHOUT_A_PAUSE);
            }
            result => return result.is_ok(),
        }
    }
}
