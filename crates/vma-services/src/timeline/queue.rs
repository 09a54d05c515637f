//! A queue of things that each wait for a step, which any thread may use.

use core::cell::Cell;

use super::Step;
use vma_host::{Guard, Host, Linked, Links, List, Lock, Ptr, Result};

struct Entry<T> {
    step: Cell<Step>,
    value: Cell<Option<T>>,
    links: Links<Self>,
}

impl<T> Linked for Entry<T> {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

struct Entries<T> {
    /// By ascending step.
    waiting: List<Entry<T>>,
    /// Kept for reuse, so that a program in a steady state never calls the host.
    spare: List<Entry<T>>,
    /// A thread is inside [`StepQueue::consume`].
    has_consumer: bool,
}

impl<T> Entries<T> {
    fn oldest(&self, until: Step) -> Option<Ptr<Entry<T>>> {
        self.waiting.first().filter(|entry| entry.step.get() <= until)
    }

    fn pop(&mut self, until: Step) -> Option<T> {
        let entry = self.oldest(until)?;
        self.waiting.remove(entry);
        self.spare.push(entry);
        entry.value.take()
    }
}

pub struct StepQueue<T> {
    entries: Lock<Entries<T>>,
    host: Host,
}

impl<T: Copy + 'static> StepQueue<T> {
    pub fn new(host: Host) -> Self {
        let entries =
            Entries { waiting: List::default(), spare: List::default(), has_consumer: false };
        Self { entries: Lock::new(entries), host }
    }

    /// Appends all of `values` or none, and returns their step. `step` is called under the lock,
    /// which keeps the queue in order, and not at all if host memory runs out.
    pub fn push(
        &self,
        values: impl Iterator<Item = T> + Clone,
        step: impl FnOnce() -> Step,
    ) -> Result<Step> {
        let mut entries = self.reserve(values.clone().count())?;
        let step = step();
        for value in values {
            let entry = entries.spare.take().expect("it was reserved");
            entry.step.set(step);
            entry.value.set(Some(value));
            entries.waiting.push(entry);
        }
        Ok(step)
    }

    /// Locks the queue once it has `count` spare entries.
    fn reserve(&self, count: usize) -> Result<Guard<'_, Entries<T>>> {
        loop {
            let entries = self.entries.lock();
            let missing = count - entries.spare.iter().take(count).count();
            if missing == 0 {
                return Ok(entries);
            }
            drop(entries);
            (0..missing).try_for_each(|_| self.grow())?;
        }
    }

    /// Makes room for one more entry, for good.
    pub fn grow(&self) -> Result {
        let entry = Entry { step: Cell::new(0), value: Cell::new(None), links: Links::default() };
        let entry = Ptr::new(entry, self.host)?;
        self.entries.lock().spare.push(entry);
        Ok(())
    }

    /// The oldest entry, if its step is `until` or an earlier one.
    pub fn peek(&self, until: Step) -> Option<(Step, T)> {
        let entries = self.entries.lock();
        let entry = entries.oldest(until)?;
        Some((entry.step.get(), entry.value.get()?))
    }

    /// The first entry of `step`.
    pub fn get(&self, step: Step) -> Option<T> {
        self.entries.lock().waiting.iter().find(|entry| entry.step.get() == step)?.value.get()
    }

    /// Removes what [`Self::peek`] would return.
    pub fn pop(&self, until: Step) -> Option<T> {
        self.entries.lock().pop(until)
    }

    /// Hands the entries up to `until()` to `take`, one at a time and with no lock held. A thread
    /// that finds another at it leaves its share to that one, since `take` may be waiting for it.
    pub fn consume(&self, until: impl Fn() -> Step, take: impl Fn(T)) {
        let mut entries = self.entries.lock();
        if entries.has_consumer {
            return;
        }
        entries.has_consumer = true;
        while let Some(value) = entries.pop(until()) {
            drop(entries);
            take(value);
            entries = self.entries.lock();
        }
        entries.has_consumer = false;
    }

    pub fn replace_all(&self, old: T, new: T)
    where
        T: PartialEq,
    {
        let entries = self.entries.lock();
        for entry in entries.waiting.iter().filter(|entry| entry.value.get() == Some(old)) {
            entry.value.set(Some(new));
        }
    }
}

impl<T> Drop for StepQueue<T> {
    fn drop(&mut self) {
        while let Some(entry) =
            self.entries.with(|all| all.waiting.take().or_else(|| all.spare.take()))
        {
            // SAFETY: entries come from this host, and only the lists point to them.
            unsafe { entry.reclaim(self.host) };
        }
    }
}
