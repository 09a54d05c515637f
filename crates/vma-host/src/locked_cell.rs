//! A cell that lies outside the lock that guards it.

use core::cell::Cell;
use core::marker::PhantomData;

/// Belongs to a [`Lock<Key>`](super::Lock), and can be used only with the locked value in hand:
/// borrowed to read it, and borrowed mutably to write it. The check costs nothing at run time.
pub struct LockedCell<T, Key>(Cell<T>, PhantomData<fn(&mut Key)>);

// SAFETY: the caller of `new` promises one key at a time, and Rust lets nobody else borrow that
// while a writer has it. Values are copied in and out, so they need only be `Send`.
unsafe impl<T: Send, Key> Sync for LockedCell<T, Key> {}

impl<T: Copy, Key> LockedCell<T, Key> {
    /// # Safety
    /// The compiler checks only the type of the key. The cell must be used with one and the same
    /// key, or be handed from one to the next by a thread that holds both or a lock above them.
    pub unsafe fn new(value: T) -> Self {
        Self(Cell::new(value), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self, _: &Key) -> T {
        self.0.get()
    }

    #[inline(always)]
    pub fn set(&self, _: &mut Key, value: T) {
        self.0.set(value);
    }

    #[inline(always)]
    pub fn update(&self, _: &mut Key, change: impl FnOnce(T) -> T) {
        self.0.update(change);
    }
}
