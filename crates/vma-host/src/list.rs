//! A doubly linked list whose links live in its members, so that it never allocates.

use core::iter;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicPtr;

use super::Ptr;
use super::sync::{Acquire, Release};

/// A member's neighbours. Only the [`List`] that it is in changes them.
pub struct Links<T> {
    prev: Link<T>,
    next: Link<T>,
}

impl<T> Default for Links<T> {
    fn default() -> Self {
        let none = || Link(AtomicPtr::new(ptr::null_mut()), PhantomData);
        Self { prev: none(), next: none() }
    }
}

/// Atomic only so that a member may be `Sync`: the list's lock orders all changes. That is also
/// why it is no [`AtomicLink`](super::AtomicLink), each use of which is a step for loom to permute.
struct Link<T>(AtomicPtr<T>, PhantomData<Ptr<T>>);

impl<T> Link<T> {
    #[inline(always)]
    fn get(&self) -> Option<Ptr<T>> {
        // SAFETY: `set` is the only writer, and stores null or a `Ptr`.
        NonNull::new(self.0.load(Acquire)).map(|member| unsafe { Ptr::from_raw(member) })
    }

    #[inline(always)]
    fn set(&self, member: Option<Ptr<T>>) {
        self.0.store(member.map_or(ptr::null_mut(), Ptr::as_raw), Release);
    }
}

impl<T> Links<T> {
    pub fn next(&self) -> Option<Ptr<T>> {
        self.next.get()
    }
}

/// Something that can be in one [`List`] at a time.
///
/// Whoever can name `Key` can change the links. So a type that its crate exports, and that must
/// stay in that crate's lists, has a private one.
pub trait Linked<Key = ()>: Sized {
    fn links(&self) -> &Links<Self>;
}

pub struct List<T, Key = ()> {
    first: Option<Ptr<T>>,
    last: Option<Ptr<T>>,
    key: PhantomData<Key>,
}

impl<T, Key> Default for List<T, Key> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, Key> List<T, Key> {
    pub const fn new() -> Self {
        Self { first: None, last: None, key: PhantomData }
    }
}

impl<T: Linked<Key>, Key> List<T, Key> {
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
        let prev = next.links().prev.get();
        next.links().prev.set(Some(member));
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
    pub fn iter(&self) -> impl Iterator<Item = Ptr<T>> + Clone + use<T, Key> {
        iter::successors(self.first, |member| member.links().next())
    }
}
