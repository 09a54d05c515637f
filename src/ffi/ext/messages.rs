//! Receiving the library's messages.

use core::ffi::c_void;

use crate::ffi::boundary::enter_void;
use crate::ffi::vma::config::{PFN_vmaxMessage, listener};
use crate::ffi::vma::types::VmaAllocator;

/// Sends the allocator's messages to `pfnMessage` from now on, in place of any earlier callback.
/// `pUserData` may be any value, and is passed to it.
///
/// If `pfnMessage` is null, all messages but those of the kind `VMAX_MESSAGE_KIND_FAILURE` go to
/// standard error. After a burst of 32 lines, at most one a second is printed there.
///
/// Calls that are under way on other threads may still use the old callback and its `pUserData`
/// after this function returns.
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
