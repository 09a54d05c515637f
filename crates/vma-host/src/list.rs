//! A doubly linked list whose links live in its members, so that it never allocates.

#![forbid(unsafe_code)]

use core::cell::Cell;
use core::iter;

use super::Ptr;

/// A member's neighbours. They belong to the list that it is in, and to that list's lock.
pub struct Links<T> {
    prev: Cell<Option<Ptr<T>>>,
    next: Cell<Option<Ptr<T>>>,
}

impl<T> Default for Links<T> {
    fn default() -> Self {
        Self { prev: Cell::new(None), next: Cell::new(None) }
    }
}

impl<T> Links<T> {
    pub fn next(&self) -> Option<Ptr<T>> {
        self.next.get()
    }
}

/// Something that can be in one [`List`] at a time.
pub trait Linked: Sized {
    fn links(&self) -> &Links<Self>;
}

pub struct List<T> {
    first: Option<Ptr<T>>,
    last: Option<Ptr<T>>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> List<T> {
    pub const fn new() -> Self {
        Self { first: None, last: None }
    }
}

impl<T: Linked> List<T> {
    pub fn first(&self) -> Option<Ptr<T>> {
        self.first
    }

    pub fn last(&self) -> Option<Ptr<T>> {
        self.last
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub fn push(&mut self, member: Ptr<T>) {
        member.links().prev.set(self.last);
        member.links().next.set(None);
        match self.last.replace(member) {
            Some(last) => last.links().next.set(Some(member)),
            None => self.first = Some(member),
        }
    }

    /// With `None`, this is [`Self::push`].
    pub fn insert_before(&mut self, member: Ptr<T>, next: Option<Ptr<T>>) {
        let Some(next) = next else { return self.push(member) };
        let prev = next.links().prev.replace(Some(member));
        member.links().prev.set(prev);
        member.links().next.set(Some(next));
        match prev {
            Some(prev) => prev.links().next.set(Some(member)),
            None => self.first = Some(member),
        }
    }

    pub fn remove(&mut self, member: Ptr<T>) {
        let (prev, next) = (member.links().prev.get(), member.links().next.get());
        match prev {
            Some(prev) => prev.links().next.set(next),
            None => self.first = next,
        }
        match next {
            Some(next) => next.links().prev.set(prev),
            None => self.last = prev,
        }
    }

    /// Removes the first member.
    pub fn take(&mut self) -> Option<Ptr<T>> {
        self.first.inspect(|&first| self.remove(first))
    }

    /// The members, oldest first. The one last yielded may be removed meanwhile.
    pub fn iter(&self) -> impl Iterator<Item = Ptr<T>> + Clone + use<T> {
        iter::successors(self.first, |member| member.links().next())
    }
}
