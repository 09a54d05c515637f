//! Closures that the allocator calls: for messages, and when a heap fills up.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use vma_core::allocator::{self as inner, Watcher};
use vma_host::Listener;

/// Takes one line, "function: cause".
///
/// It runs on the thread of that call, with no lock held. If it panics, the process aborts.
pub type MessageCallback = Box<dyn Fn(MessageKind, &str) + Send + Sync>;

/// Is told that a heap is filling up, and returns whether it has freed memory.
///
/// It runs within the request that needs the memory, or within
/// [`Allocator::begin_frame`](crate::Allocator::begin_frame), with no lock held. So it may drop
/// resources that the GPU is done with. A request is tried again for as long as the callback
/// returns true. If it panics, the process aborts.
///
/// The allocator owns the callback, so let it reach your resources through a
/// [`Weak`](std::sync::Weak); otherwise they would keep each other alive.
pub type BudgetCallback = Box<dyn Fn(&BudgetEvent) -> bool + Send + Sync>;

/// What a message is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageKind {
    /// A valid call could not be carried out, for lack of memory for example.
    Failure,
    /// An invalid call was refused, where no [`Error`](crate::Error) could say so.
    Misuse,
    /// A doubtful call was carried out.
    Warning,
    /// Something was destroyed with live contents.
    Leak,
    /// An allocation's margin was overwritten.
    Corruption,
}

/// How full a heap is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pressure {
    /// Its usage passes [`budget_threshold`](crate::AllocatorOptions::budget_threshold).
    Near,
    /// Its usage passes the budget.
    Over,
    /// The request will fail in this heap unless you free memory.
    Exhausted,
}

/// What a [`BudgetCallback`] is told.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BudgetEvent {
    /// How full the heap is.
    pub pressure: Pressure,
    /// The index of the heap.
    pub heap: u32,
    /// The bytes of the heap that the program uses.
    pub usage: u64,
    /// The bytes of the heap that the program may use.
    pub budget: u64,
    /// The size of the request, or 0 if the news comes from the start of a frame.
    pub requested_bytes: u64,
    /// How much you should free to end the pressure.
    pub bytes_to_free: u64,
}

/// The closures of one allocator, which points to this until it is destroyed.
pub struct Callbacks {
    pub on_message: Option<MessageCallback>,
    pub on_budget: Option<BudgetCallback>,
}

impl Callbacks {
    fn address(&self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// # Safety
    /// `self` must stay where it is for as long as the listener is installed.
    pub unsafe fn listener(&self) -> Option<Listener> {
        // SAFETY: passed on to the caller.
        self.on_message.as_ref().map(|_| unsafe { Listener::new(send_message, self.address()) })
    }

    /// # Safety
    /// `self` must stay where it is for as long as the watcher is installed.
    pub unsafe fn watcher(&self, threshold: f32) -> Option<Watcher> {
        self.on_budget.as_ref().map(|_| Watcher {
            threshold,
            // SAFETY: the user data is `self`, which the caller keeps in place.
            notify: |watcher, _, event| send_event(unsafe { &*watcher.user_data.cast() }, event),
            callback: ptr::null(),
            user_data: self.address(),
        })
    }
}

unsafe extern "system" fn send_message(severity: u32, line: *const c_char, this: *mut c_void) {
    use MessageKind::*;
    // SAFETY: a listener is given a C string, and the user data that it was made with.
    let (line, this) = unsafe { (CStr::from_ptr(line), &*this.cast::<Callbacks>()) };
    if let Some(callback) = &this.on_message {
        let kind = [Failure, Misuse, Warning, Leak, Corruption][severity as usize];
        callback(kind, &line.to_string_lossy());
    }
}

/// Its calling convention turns a panic into an abort, since a request cannot be unwound halfway.
extern "system" fn send_event(this: &Callbacks, event: &inner::BudgetEvent) -> bool {
    let event = BudgetEvent {
        pressure: match event.pressure {
            inner::Pressure::Near => Pressure::Near,
            inner::Pressure::Over => Pressure::Over,
            inner::Pressure::Exhausted => Pressure::Exhausted,
        },
        heap: event.heap,
        usage: event.usage,
        budget: event.budget,
        requested_bytes: event.requested,
        bytes_to_free: event.to_free,
    };
    this.on_budget.as_ref().is_some_and(|callback| callback(&event))
}
