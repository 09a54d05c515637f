//! Messages.

use core::ffi::c_void;

use crate::ffi::boundary::enter_void;
use crate::ffi::vma::config::{PFN_vmaxMessage, listener};
use crate::ffi::vma::types::VmaAllocator;

/// Sends the allocator's messages to `pfnMessage` from now on, in place of the callback that it
/// had. With null, all but failures go to standard error, 32 at once and then one a second.
///
/// Another thread may still be inside the old callback when this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxSetMessageCallback(
    allocator: VmaAllocator,
    pfnMessage: PFN_vmaxMessage,
    pUserData: *mut c_void,
) {
    enter_void("vmaxSetMessageCallback", allocator, |allocator, _| {
        allocator.messages.set_listener(listener(pfnMessage, pUserData));
        Ok(())
    });
}
