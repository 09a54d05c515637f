//! The lock of an object that one thread at a time may use.

#![forbid(unsafe_code)]

use vma_host::{Guard, Lock, Result, misuse};

/// Locks it for one call of the user's, or refuses that call. It does not wait, because the holder
/// may be this very thread: the user's callbacks run inside our calls, and might come back.
pub fn lock_for_call<T>(lock: &Lock<T>) -> Result<Guard<'_, T>> {
    lock.try_lock().ok_or_else(|| {
        misuse!(
            ERROR_INITIALIZATION_FAILED,
            "the object is in use by another call, either on another thread or further up the \
             stack of this callback"
        )
    })
}
