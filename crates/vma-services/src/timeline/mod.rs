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

mod deferred;
mod garbage;
mod queue;
mod receipt;
mod signal;

use core::time::Duration;

use ash::vk;

pub use super::step::Step;
pub use garbage::Garbage;
pub(crate) use queue::StepQueue;
pub(crate) use receipt::Receipt;
pub use signal::Signal;

use super::managed::Registry;
use super::step::Steps;
use deferred::{Collector, Deferred, IfBusy};
use signal::Functions;
use vma_core::allocator::{Allocator, Registration};
use vma_host::sync::{AcqRel, AtomicBool, Relaxed, Release};
use vma_host::{Box, Event, Lock, Ptr, Result, failure, misuse, sleepers, system};

/// Any thread may use it. No lock is held while it waits or destroys.
pub struct Timeline {
    /// The open step changes only under the lock of `signals`, and the completed one only under
    /// that of `watch`, which is taken first.
    steps: Ptr<Steps>,
    /// Once set, the driver is not asked again: it may call a lost device's work done.
    lost: AtomicBool,
    /// Those that have not come, of the steps that have ended. Each step has at least one.
    signals: StepQueue<Signal>,
    watch: Lock<Watch>,
    /// A watcher has come back from the driver, or a step has completed.
    progress: Event,
    garbage: StepQueue<Deferred>,
    collector: Lock<Collector>,
    /// The collector has finished.
    collected: Event,
    registry: Ptr<Registry>,
    registration: Registration,
    functions: Functions,
    allocator: Ptr<Allocator>,
}

/// Who is looking at the oldest signal. It leaves the queue only when nobody is, since a fence may
/// be reset or destroyed once its step has completed.
#[derive(Default)]
struct Watch {
    /// The threads that have taken the signal to the driver.
    watchers: u32,
    /// One of them has seen it come, so the others are on their way back and no more set out.
    has_come: bool,
    /// How many signals have left the queue before it.
    position: u64,
}

impl Timeline {
    pub fn new(allocator: Ptr<Allocator>) -> Result<Ptr<Self>> {
        let functions = Functions::load(&allocator.device)?;
        let (place, steps) =
            (allocator.host.empty_box()?, Ptr::new(Steps::default(), allocator.host)?);
        // SAFETY: nobody else has heard of the steps.
        let registry = Registry::join(allocator, steps)
            .inspect_err(|_| drop(unsafe { steps.reclaim(allocator.host) }))?;
        let timeline = Self {
            steps,
            lost: AtomicBool::new(false),
            signals: StepQueue::new(allocator.host),
            watch: Lock::default(),
            progress: Event::default(),
            garbage: StepQueue::new(allocator.host),
            collector: Lock::default(),
            collected: Event::default(),
            registry,
            registration: Registration::default(),
            functions,
            allocator,
        };
        let timeline = Ptr::leak(Box::write(place, timeline));
        // SAFETY: any thread may use it, and this is its only registration.
        unsafe { allocator.register(timeline) };
        Ok(timeline)
    }

    /// Destroys all garbage without looking at any signal, since those may be gone already.
    ///
    /// # Safety
    /// The GPU must be done with every step. The services that were given the timeline must be gone,
    /// and it may not be used again.
    pub unsafe fn destroy(this: Ptr<Self>) {
        // SAFETY: the caller promises that the GPU is done, and gives up the timeline. The moves
        // that pointed to the steps go with the garbage.
        unsafe {
            this.allocator.unregister(this);
            this.collect_all();
            Registry::leave(this.registry, this.steps);
            this.steps.reclaim(this.allocator.host);
            this.reclaim(this.allocator.host);
        }
    }

    #[inline(always)]
    pub fn allocator(&self) -> Ptr<Allocator> {
        self.allocator
    }

    #[inline(always)]
    pub(crate) fn registry(&self) -> &Registry {
        &self.registry
    }

    pub(crate) fn steps(&self) -> Ptr<Steps> {
        self.steps
    }

    #[inline(always)]
    pub fn open_step(&self) -> Step {
        self.steps.open()
    }

    /// The latest step that is known to be done, together with all before it. No thread is looking
    /// at their signals any more.
    #[inline(always)]
    pub fn completed(&self) -> Step {
        self.steps.completed()
    }

    /// Fails once the driver has reported a lost device to this timeline.
    pub(crate) fn check_alive(&self) -> Result {
        match self.lost.load(Relaxed) {
            true => Err(failure!(ERROR_DEVICE_LOST, "the device has been lost")),
            false => Ok(()),
        }
    }

    /// Calls `use_device` unless the device is known to be lost, and remembers if it finds that out.
    pub(crate) fn unless_lost<T>(&self, use_device: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check_alive()?;
        use_device().inspect_err(|error| {
            self.lost.fetch_or(error.code == vk::Result::ERROR_DEVICE_LOST, Relaxed);
        })
    }

    /// Lets one more step be in flight before [`Self::end_step`] needs host memory.
    pub(crate) fn reserve_step(&self) -> Result {
        self.signals.grow()
    }

    /// Ends the open step, which is done when all of `signals` have come, and destroys the garbage
    /// of the steps that have completed. There must be a signal. Unless the error is a lost device,
    /// a failure leaves the step open.
    ///
    /// # Safety
    /// Each signal's fence or semaphore must be one of the device, and live until the step has
    /// completed. It may signal only when the GPU is done with the step's work. A fence may be reset
    /// before that only if no other thread uses the timeline until the fence has been given again.
    pub unsafe fn end_step(&self, signals: impl Iterator<Item = Signal> + Clone) -> Result<Step> {
        signals.clone().try_for_each(|signal| signal.check(&self.functions))?;
        for fence in signals.clone().filter(|signal| matches!(signal, Signal::Fence(_))) {
            // Vulkan lets a fence be submitted again only when its earlier work is done.
            self.signals.replace_all(fence, Signal::Done);
        }
        let mut step = 0;
        self.signals.reserve(signals.clone().count())?.push(signals, || {
            step = self.steps.open.fetch_add(1, AcqRel);
            step
        });
        match self.advance(Step::MAX, || 0, IfBusy::Wait) {
            Err(error) if error.code == vk::Result::ERROR_DEVICE_LOST => Err(error),
            // A look that failed for want of memory is repeated by the next poll.
            _ => Ok(step),
        }
    }

    /// Notes which steps have completed, and destroys nothing. A failure is left to the next call.
    pub(crate) fn refresh(&self) {
        let _ = self.unless_lost(|| self.await_signals(Step::MAX, || 0));
    }

    /// Notes which steps have completed, and returns the latest. It destroys their garbage, or leaves
    /// that to another thread which is at it.
    pub fn poll(&self) -> Result<Step> {
        self.advance(Step::MAX, || 0, IfBusy::Leave).map(|()| self.completed())
    }

    /// Waits until `step` has completed and its garbage is gone. Returns false if the time ran out
    /// first.
    pub fn wait(&self, step: Step, timeout_ns: u64) -> Result<bool> {
        let open = self.open_step();
        if step >= open {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "step {step} has not been ended with vmaxEndStep, so a wait for it would never \
                 return; the open step is {open}",
                step,
                open
            ));
        }
        let deadline = (timeout_ns != u64::MAX)
            .then(|| system::now().saturating_add(Duration::from_nanos(timeout_ns)));
        let time_left =
            || deadline.map_or(u64::MAX, |end| end.saturating_sub(system::now()).as_nanos() as u64);
        self.advance(step, time_left, IfBusy::Wait).map(|()| self.completed() >= step)
    }

    /// Returns when the GPU has let go of every step that has ended, so that what they use may be
    /// destroyed. Returns false if the device is lost.
    pub(crate) fn drain(&self) -> bool {
        let last = self.open_step() - 1;
        if retry_without_memory(|| self.wait(last, u64::MAX)) {
            return true;
        }
        // A lost device's work counts as pending until a wait for it has returned, as each will.
        // Being a watcher of the oldest step keeps all their fences from being reset.
        let (oldest, position) = self.watch.with(|watch| {
            watch.watchers += 1;
            (self.completed() + 1, watch.position)
        });
        let signals_of = |step| (0..).map_while(move |later| self.signals.get(step, later));
        for signal in (oldest..=last).flat_map(signals_of) {
            // SAFETY: `end_step` was promised that it lives until its step completes, which takes
            // this watcher's return.
            let _ = unsafe { self.await_signal(signal) };
        }
        self.watch.with(|watch| watch.watchers -= u32::from(watch.position == position));
        self.progress.announce();
        false
    }

    /// Waits for one signal, whether or not it is part of a step.
    ///
    /// # Safety
    /// Its fence or semaphore must be a live one of the device.
    pub(crate) unsafe fn await_signal(&self, signal: Signal) -> Result {
        let device = &self.allocator.device;
        // SAFETY: the caller vouches for the signal.
        let has_come =
            retry_without_memory(|| unsafe { signal.wait(device, &self.functions, u64::MAX) });
        self.lost.fetch_or(!has_come, Relaxed);
        self.check_alive()
    }

    fn advance(&self, until: Step, time_left: impl Fn() -> u64, if_busy: IfBusy) -> Result {
        let result = self.unless_lost(|| self.await_signals(until, time_left));
        self.collect(if_busy);
        result
    }

    /// Completes the steps up to `until` in turn, and stops at one whose signal does not come.
    fn await_signals(&self, until: Step, time_left: impl Fn() -> u64) -> Result {
        loop {
            let mut watch = self.watch.lock();
            let Some((step, signal)) = self.signals.peek(until) else { return Ok(()) };
            if signal == Signal::Done || (watch.has_come && watch.watchers == 0) {
                *watch = Watch { position: watch.position + 1, ..Watch::default() };
                // Whoever sees the step completed may count on its entry being spare.
                self.signals.pop(step);
                if self.signals.peek(step).is_none() {
                    self.steps.completed.store(step, Release);
                }
                self.progress.announce();
            } else if watch.has_come {
                let listening = self.progress.listen();
                drop(watch);
                listening.wait();
            } else {
                watch.watchers += 1;
                let position = watch.position;
                drop(watch);
                // SAFETY: `end_step` was promised that it lives until its step completes, which takes
                // this watcher's return.
                let seen =
                    unsafe { signal.wait(&self.allocator.device, &self.functions, time_left()) };
                let mut watch = self.watch.lock();
                // A fence that is given again leaves the queue without waiting for its watchers.
                if watch.position == position {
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
}

/// Repeats a wait for as long as it lacks memory, and returns whether it succeeded.
fn retry_without_memory(wait: impl Fn() -> Result<bool>) -> bool {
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
