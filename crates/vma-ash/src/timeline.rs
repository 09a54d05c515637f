//! The timeline, which knows how far the GPU has come, and destruction that waits for it.

use std::ffi::c_void;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use vma_core::allocator::{Allocation, Call};
use vma_core::device::Resource;
use vma_host::Ptr;
use vma_services::timeline::{self as inner, Garbage};

use crate::owner::Share;
use crate::resources::Bound;
use crate::{Allocator, Buffer, Image, Result, debug_by};

/// What a submission signals when it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// A fence. You may reset and reuse it, since giving it again proves its earlier step done. But
    /// call [`Timeline::poll`] or [`Timeline::wait`] before the reset, or a wait for that earlier
    /// step would not end.
    Fence(vk::Fence),
    /// A timeline semaphore, and the value above 0 that the submission gives it.
    Semaphore(vk::Semaphore, u64),
}

impl Signal {
    pub(crate) fn to_inner(self) -> inner::Signal {
        match self {
            Self::Fence(fence) => inner::Signal::Fence(fence),
            Self::Semaphore(semaphore, value) => inner::Signal::Semaphore(semaphore, value),
        }
    }
}

/// Counts *steps* from 1, usually one a frame, and tells every service when the GPU is done.
///
/// Whatever you hand to a service belongs to the *open* step. A step has *completed* once its
/// signals have come and all steps before it have completed.
///
/// Any thread may use a timeline, and a clone is another handle to it. When the last handle and the
/// last service that uses it are dropped, all that still waits in it is destroyed at once, so the
/// GPU must be done by then.
///
/// ```
/// # use vma_ash::{Buffer, Signal, Timeline};
/// # unsafe fn frame(timeline: &Timeline, outgrown: Buffer, fence: ash::vk::Fence) -> vma_ash::Result {
/// timeline.destroy_buffer_later(outgrown)?;
/// // Submit the frame with `fence`, and then:
/// unsafe { timeline.end_step(&[Signal::Fence(fence)]) }?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Timeline(Arc<Owned>);

struct Owned {
    inner: Ptr<inner::Timeline>,
    allocator: Allocator,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: every service that used it had a handle.
        unsafe { inner::Timeline::destroy(self.inner) }
    }
}

debug_by!(Timeline: open_step);

/// A time limit as Vulkan takes it.
pub(crate) fn nanoseconds(timeout: Option<Duration>) -> u64 {
    timeout.and_then(|timeout| timeout.as_nanos().try_into().ok()).unwrap_or(u64::MAX)
}

impl Timeline {
    /// Creates a timeline whose open step is 1.
    pub fn new(allocator: &Allocator) -> Result<Self> {
        let share = allocator.share();
        let inner =
            share.run("Timeline::new", |_, _| inner::Timeline::new(share.allocator_ptr()))?;
        Ok(Self(Arc::new(Owned { inner, allocator: allocator.clone() })))
    }

    /// The allocator that it was created with.
    pub fn allocator(&self) -> &Allocator {
        &self.0.allocator
    }

    pub(crate) fn inner(&self) -> Ptr<inner::Timeline> {
        self.0.inner
    }

    #[inline]
    pub(crate) fn share(&self) -> &Share {
        self.0.allocator.share()
    }

    /// The number of the open step.
    pub fn open_step(&self) -> u64 {
        self.0.inner.open_step()
    }

    /// Ends the open step and returns its number. The step is done when all of `signals` have
    /// come; with none, it is done already. What waited for completed steps is destroyed.
    ///
    /// After any error but a lost device, the step is still open.
    ///
    /// # Safety
    /// All of the step's work must have been submitted, so no thread may still be writing its
    /// [`FrameMemory`](crate::FrameMemory). The signals must come only when that work is done, and
    /// stay alive until the step is known to have completed or the timeline is dropped.
    pub unsafe fn end_step(&self, signals: &[Signal]) -> Result<u64> {
        let done = signals.is_empty().then_some(inner::Signal::Done);
        let signals = signals.iter().map(|signal| signal.to_inner());
        self.share().run("end_step", |allocator, _| {
            // SAFETY: passed on to the caller.
            let step = unsafe { self.0.inner.end_step(signals.chain(done)) }?;
            allocator.take_back_expired();
            Ok(step)
        })
    }

    /// Finds out, without waiting, which steps have completed, and destroys what waited for them.
    /// Returns the latest such step, or 0.
    pub fn poll(&self) -> Result<u64> {
        self.share().run("Timeline::poll", |_, _| self.0.inner.poll())
    }

    /// Waits until `step`, which must have been ended, has completed and what waited for it is
    /// gone. Returns false if the time ran out first.
    pub fn wait(&self, step: u64, timeout: Option<Duration>) -> Result<bool> {
        let timeout = nanoseconds(timeout);
        self.share().run("Timeline::wait", |_, _| self.0.inner.wait(step, timeout))
    }

    /// Drops `value` once the open step has completed, on the thread that finds that out.
    ///
    /// Use it for your own wrappers of image views and the like. Values go in the order in which
    /// they were handed over, and the process aborts if a `drop` panics. This and the following
    /// methods fail only if host memory runs out, and the value is then leaked.
    pub fn drop_later<T: Send + 'static>(&self, value: T) -> Result {
        unsafe extern "system" fn drop_boxed<T>(boxed: *mut c_void) {
            // SAFETY: it comes from `Box::into_raw` below, and garbage is destroyed once.
            drop(unsafe { Box::from_raw(boxed.cast::<T>()) });
        }
        let garbage = Garbage::Callback(drop_boxed::<T>, Box::into_raw(Box::new(value)).cast());
        // SAFETY: the callback owns the value, which any thread may drop.
        self.share().run("drop_later", |_, _| unsafe { self.0.inner.defer(garbage) })
    }

    /// Destroys a buffer once the open step has completed. This also waits for the buffer's
    /// transfers, and cancels uploads that have not begun.
    pub fn destroy_buffer_later(&self, buffer: Buffer) -> Result {
        self.destroy_later("destroy_buffer_later", buffer.bound, Garbage::Buffer)
    }

    /// [`Timeline::destroy_buffer_later`] for an image.
    pub fn destroy_image_later(&self, image: Image) -> Result {
        self.destroy_later("destroy_image_later", image.bound, Garbage::Image)
    }

    fn destroy_later<R: Resource + Send + 'static>(
        &self,
        call: Call,
        bound: Bound<R>,
        garbage: fn(R, Option<Allocation>) -> Garbage,
    ) -> Result {
        if self.share().check_same_allocator(&bound.allocation.share).is_err() {
            return self.drop_later(bound);
        }
        let (handle, allocation, share) = bound.into_parts();
        // SAFETY: the garbage is of this allocator, and its owner has been given up.
        let defer = |_: &_, _| unsafe { self.0.inner.defer(garbage(handle, Some(allocation))) };
        // After a failure the allocation is leaked, and so its pool must be.
        self.share().run(call, defer).inspect_err(|_| mem::forget(share))
    }
}
