//! What the library needs of the host: memory that may run out, locks, a clock, and a way to say
//! what went wrong.

#![cfg_attr(not(any(test, loom)), no_std)]

mod environment;
mod error;
mod event;
mod list;
mod lock;
mod locked_cell;
mod memory;
mod messages;
mod name;
mod ptr;
#[cfg(not(loom))]
pub mod sleepers;
mod storage;
pub mod sync;
pub mod system;
mod table;

pub use environment::Environment;
pub use error::{Error, FailedRequest, Obstacle, Result, Sentence, Severity};
pub use event::Event;
pub use list::{Linked, Links, List};
pub use lock::{Guard, Lock};
pub use locked_cell::LockedCell;
pub use memory::{Box, Host, Vec};
pub use messages::{Listener, Messages, Quoted};
pub use name::{LentText, Name};
pub use ptr::{AtomicLink, Ptr};
pub use storage::Storage;
#[cfg(loom)]
pub use system::sleepers;
pub use table::{Key, Table};

/// 2⁶⁴ ÷ φ. The top bits of a product with it are a good hash.
pub const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
