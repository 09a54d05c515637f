//! A queue of things that each wait for a step, which any thread may use.

use core::cell::Cell;

use super::Step;
use vma_host::{Host, Linked, Links, List, Lock, Ptr, Result};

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
    /// Those of reservations that have been [kept](Reservation::keep).
    kept: List<Entry<T>>,
    /// The entries up to this one have been [skipped](StepQueue::skip).
    last_skipped: Option<Ptr<Entry<T>>>,
}

// SAFETY: nothing else points to the entries, so this owns the values in them.
unsafe impl<T: Send> Send for Entries<T> {}

impl<T> Entries<T> {
    fn oldest(&self, until: Step) -> Option<Ptr<Entry<T>>> {
        let oldest = self.last_skipped.map_or(self.waiting.first(), |it| it.links.next());
        oldest.filter(|entry| entry.step.get() <= until)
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
        let (waiting, spare, kept) = Default::default();
        Self { entries: Lock::new(Entries { waiting, spare, kept, last_skipped: None }), host }
    }

    /// Sets `count` entries aside, so that as many values can be appended without a failure.
    pub fn reserve(&self, count: usize) -> Result<Reservation<'_, T>> {
        let mut reservation = Reservation { queue: self, entries: List::default() };
        for _ in 0..count {
            let spare = self.entries.with(|entries| entries.spare.take());
            reservation.entries.push(spare.map_or_else(|| self.new_entry(), Ok)?);
        }
        Ok(reservation)
    }

    /// Takes up `count` entries that the caller has [kept](Reservation::keep).
    pub fn take_kept(&self, count: usize) -> Reservation<'_, T> {
        let (mut all, mut entries) = (self.entries.lock(), List::default());
        (0..count).for_each(|_| entries.push(all.kept.take().expect("it was kept")));
        Reservation { queue: self, entries }
    }

    fn new_entry(&self) -> Result<Ptr<Entry<T>>> {
        let entry = Entry { step: Cell::new(0), value: Cell::new(None), links: Links::default() };
        Ptr::new(entry, self.host)
    }

    /// Makes room for one more entry, for good.
    pub fn grow(&self) -> Result {
        let entry = self.new_entry()?;
        self.entries.lock().spare.push(entry);
        Ok(())
    }

    /// The oldest entry, if its step is `until` or an earlier one.
    pub fn peek(&self, until: Step) -> Option<(Step, T)> {
        let entries = self.entries.lock();
        let entry = entries.oldest(until)?;
        Some((entry.step.get(), entry.value.get()?))
    }

    /// The entry that has `later` entries of `step` after it, which is not changed by pops.
    pub fn get(&self, step: Step, later: usize) -> Option<T> {
        let entries = self.entries.lock();
        let mut of_step = entries.waiting.iter().filter(|entry| entry.step.get() == step);
        of_step.nth(of_step.clone().count().checked_sub(later + 1)?)?.value.get()
    }

    /// Gives the oldest entry a new value, and hides it from `peek` and `pop` until [`Self::rewind`].
    pub fn skip(&self, value: T) {
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.oldest(Step::MAX) {
            entry.value.set(Some(value));
            entries.last_skipped = Some(entry);
        }
    }

    pub fn has(&self, test: impl Fn(T) -> bool) -> bool {
        self.entries.lock().waiting.iter().filter_map(|entry| entry.value.get()).any(test)
    }

    pub fn has_skipped(&self, test: impl Fn(T) -> bool) -> bool {
        let entries = self.entries.lock();
        let end = entries.oldest(Step::MAX);
        let skipped = entries.waiting.iter().take_while(|&entry| Some(entry) != end);
        skipped.filter_map(|entry| entry.value.get()).any(test)
    }

    pub fn rewind(&self) {
        self.entries.lock().last_skipped = None;
    }

    /// Removes what [`Self::peek`] would return.
    pub fn pop(&self, until: Step) -> Option<T> {
        self.entries.lock().pop(until)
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

/// Entries that were set aside. Those that are not used go back.
pub struct Reservation<'a, T> {
    queue: &'a StepQueue<T>,
    entries: List<Entry<T>>,
}

impl<T> Reservation<'_, T> {
    /// Appends `values`. `step` is called under the lock, which keeps the queue in order.
    pub fn push(&mut self, values: impl Iterator<Item = T>, step: impl FnOnce() -> Step) {
        let mut entries = self.queue.entries.lock();
        let step = step();
        for value in values {
            let entry = self.entries.take().expect("it was reserved");
            entry.step.set(step);
            entry.value.set(Some(value));
            entries.waiting.push(entry);
        }
    }

    /// Leaves the entries set aside until [`StepQueue::take_kept`], for a call that may not fail.
    pub fn keep(mut self) {
        while let Some(entry) = self.entries.take() {
            self.queue.entries.lock().kept.push(entry);
        }
    }
}

impl<T> Drop for Reservation<'_, T> {
    fn drop(&mut self) {
        while let Some(entry) = self.entries.take() {
            self.queue.entries.lock().spare.push(entry);
        }
    }
}

impl<T> Drop for StepQueue<T> {
    fn drop(&mut self) {
        let take_any = |all: &mut Entries<T>| {
            [&mut all.waiting, &mut all.spare, &mut all.kept].into_iter().find_map(List::take)
        };
        while let Some(entry) = self.entries.with(take_any) {
            // SAFETY: entries come from this host, and only the lists point to them.
            unsafe { entry.reclaim(self.host) };
        }
    }
}
