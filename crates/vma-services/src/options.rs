//! The options that a service keeps for the memory that it allocates later.

use core::ops::Deref;

use vma_core::allocator::{AllocationFlags, Options};
use vma_host::LentText;

/// [`Options`] without the name, which the user only lends for one call.
#[derive(Clone, Copy)]
pub struct KeptOptions(Options);

// SAFETY: the name is null, the pool and the chain can be shared by themselves, and the library hands
// the user's data back without ever following it.
unsafe impl Send for KeptOptions {}
// SAFETY: as for `Send`.
unsafe impl Sync for KeptOptions {}

impl From<Options> for KeptOptions {
    fn from(options: Options) -> Self {
        let flags = options.flags - AllocationFlags::NAMED;
        Self(Options { flags, name: LentText::default(), ..options })
    }
}

impl Deref for KeptOptions {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.0
    }
}
