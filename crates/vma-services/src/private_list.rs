//! A list of objects that the user holds pointers to.
//!
//! Such a type may not be [`Linked`] itself. Safe code outside this crate could then push it onto a
//! list of its own, which would overwrite its links and leave our list pointing at freed members.
//!
//! ```compile_fail,E0599
//! vma_host::List::<vma_services::transfers::OpenTransfer>::new().take();
//! ```
//!
//! ```compile_fail,E0599
//! vma_host::List::<vma_services::sparse::SparseResource>::new().take();
//! ```

#![forbid(unsafe_code)]

use core::cell::Cell;

use vma_host::{Linked, Links, List, Ptr};

/// The field through which an object is in one [`PrivateList`] at a time.
pub(crate) struct Entry<T> {
    member: Cell<Option<Ptr<T>>>,
    links: Links<Self>,
}

pub(crate) trait HasEntry: Sized {
    fn entry(&self) -> &Entry<Self>;
}

pub(crate) struct PrivateList<T>(List<Entry<T>>);

impl<T> Default for Entry<T> {
    fn default() -> Self {
        Self { member: Cell::new(None), links: Links::default() }
    }
}

impl<T> Linked for Entry<T> {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl<T> Default for PrivateList<T> {
    fn default() -> Self {
        Self(List::new())
    }
}

impl<T: HasEntry> PrivateList<T> {
    pub fn first(&self) -> Option<Ptr<T>> {
        self.iter().next()
    }

    pub fn push(&mut self, member: Ptr<T>) {
        member.entry().member.set(Some(member));
        self.0.push(member.part(T::entry));
    }

    pub fn remove(&mut self, member: Ptr<T>) {
        self.0.remove(member.part(T::entry));
    }

    /// Removes the first member.
    pub fn take(&mut self) -> Option<Ptr<T>> {
        self.0.take()?.member.get()
    }

    /// The members, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Ptr<T>> + use<T> {
        self.0.iter().filter_map(|entry| entry.member.get())
    }
}
