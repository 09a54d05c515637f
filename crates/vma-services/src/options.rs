//! The allocation options that the user gives to a service.

use core::ops::Deref;

use vma_core::allocator::{AllocationFlags, Options};
use vma_core::device::MemoryUsage;
use vma_host::{LentText, Result, misuse};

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

/// Without options, a resource gets the memory that is best for its usage.
pub fn or_automatic(options: Option<Options>) -> Options {
    options.unwrap_or(Options { usage: MemoryUsage::AUTO, ..Options::default() })
}

/// [`or_automatic`] for a resource that the service fills, and so must bind.
pub fn for_bound_resource(options: Option<Options>, is_sparse: bool) -> Result<Options> {
    let options = or_automatic(options);
    if is_sparse || options.flags.contains(AllocationFlags::DONT_BIND) {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "the call needs a resource that is bound to one allocation, but a sparse one, or one \
             with VMA_ALLOCATION_CREATE_DONT_BIND_BIT, is not bound to any"
        ));
    }
    Ok(options)
}
