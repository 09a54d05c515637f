//! Lets threads wait for a change that no single value shows.

#![forbid(unsafe_code)]

use super::sleepers;
use super::sync::{AtomicU32, SeqCst};

#[derive(Default)]
pub struct Event {
    listeners: AtomicU32,
    /// How often it has been announced to any.
    count: AtomicU32,
}

impl Event {
    /// Call this before checking whether there is a need to wait.
    pub fn listen(&self) -> Listening<'_> {
        self.listeners.fetch_add(1, SeqCst);
        Listening { event: self, count: self.count.load(SeqCst) }
    }

    /// Call this after the change. While nobody listens, it costs one load.
    #[inline]
    pub fn announce(&self) {
        if self.listeners.load(SeqCst) != 0 {
            self.count.fetch_add(1, SeqCst);
            sleepers::wake(self);
        }
    }
}

pub struct Listening<'a> {
    event: &'a Event,
    count: u32,
}

impl Listening<'_> {
    /// Sleeps until the event is announced, unless it has been already. It may return sooner.
    pub fn wait(self) {
        sleepers::sleep_on(self.event, || self.event.count.load(SeqCst) == self.count);
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.event.listeners.fetch_sub(1, SeqCst);
    }
}
