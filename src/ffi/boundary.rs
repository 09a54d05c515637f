//! What every exported function does alike: decode handles, refuse null, and report errors.

use core::ptr::NonNull;
use core::slice;

use super::vulkan::VkResult;
use vma_core::allocator::{Allocator, Call};
use vma_host::{Error, Messages, Ptr, Result, misuse};

/// A C handle. Declare the usual kind with [`handle!`].
pub trait Handle: Copy {
    type Object;

    /// `None` if the handle is null.
    unsafe fn object(self) -> Option<Self::Object>;

    fn of(object: Self::Object) -> Self;
}

/// Makes a C handle stand for a `Ptr` to a Rust type: `handle!(VmaPool => Pool)`.
macro_rules! handle {
    ($handle:ty => $object:ty) => {
        impl $crate::ffi::boundary::Handle for $handle {
            type Object = vma_host::Ptr<$object>;

            #[inline(always)]
            unsafe fn object(self) -> Option<Self::Object> {
                Some(vma_host::Ptr::from_raw(core::ptr::NonNull::new(self)?.cast()))
            }

            #[inline(always)]
            fn of(object: Self::Object) -> Self {
                object.as_raw().cast()
            }
        }
    };
}

/// An object that comes first in its functions, and knows where their messages go.
pub trait Owner {
    /// Tells the user why `call` failed, and returns the code to fail with.
    fn report(&self, call: Call, error: &Error) -> VkResult;
}

impl Owner for Allocator {
    #[inline(always)]
    fn report(&self, call: Call, error: &Error) -> VkResult {
        Allocator::report(self, call, error)
    }
}

impl Owner for Messages {
    #[cold]
    fn report(&self, call: Call, error: &Error) -> VkResult {
        Messages::report(self, call, error);
        error.code
    }
}

/// What a function's body returns when all is well: nothing, or a code such as `VK_INCOMPLETE`.
pub trait Success {
    fn code(self) -> VkResult;
}

impl Success for () {
    #[inline(always)]
    fn code(self) -> VkResult {
        VkResult::SUCCESS
    }
}

impl Success for VkResult {
    #[inline(always)]
    fn code(self) -> VkResult {
        self
    }
}

/// Runs the body of the exported function `call` on the object behind `owner`, and reports its error.
#[inline(always)]
pub unsafe fn enter<T: Owner, S: Success>(
    call: Call,
    owner: impl Handle<Object = Ptr<T>>,
    body: impl FnOnce(Ptr<T>, Call) -> Result<S>,
) -> VkResult {
    let Some(owner) = owner.object() else { return no_owner(call) };
    match body(owner, call) {
        Ok(success) => success.code(),
        Err(error) => owner.report(call, &error),
    }
}

/// [`enter`], for a function that returns nothing.
#[inline(always)]
pub unsafe fn enter_void<T: Owner>(
    call: Call,
    owner: impl Handle<Object = Ptr<T>>,
    body: impl FnOnce(Ptr<T>, Call) -> Result,
) {
    let _ = enter(call, owner, body);
}

#[cold]
#[inline(never)]
pub fn no_owner(call: Call) -> VkResult {
    let error = misuse!(ERROR_INITIALIZATION_FAILED, "the handle in the first argument is null");
    Owner::report(&Messages::standard_error(), call, &error)
}

/// Where a result goes. C may have left anything there, so it is never read.
#[derive(Clone, Copy)]
pub struct Output<T>(NonNull<T>);

impl<T> Output<T> {
    #[inline(always)]
    pub unsafe fn new(place: *mut T) -> Option<Self> {
        NonNull::new(place).map(Self)
    }

    #[inline(always)]
    pub fn set(&self, value: T) {
        // SAFETY: promised to `new`.
        unsafe { self.0.write(value) }
    }
}

/// Writes an optional result, or what a required one holds if the call fails.
#[inline(always)]
pub unsafe fn put<T>(place: *mut T, value: T) {
    if let Some(output) = Output::new(place) {
        output.set(value);
    }
}

/// `count` elements, or `None` if there are some and `first` is null.
#[inline(always)]
pub unsafe fn array<'a, T>(first: *const T, count: usize) -> Option<&'a [T]> {
    match count {
        0 => Some(&[]),
        _ => (!first.is_null()).then(|| slice::from_raw_parts(first, count)),
    }
}

/// Turns a decoded argument's `None` into an error that names it: `required!(name, option)`.
macro_rules! required {
    ($name:expr, $decoded:expr) => {
        $decoded.ok_or_else(|| {
            let code = ash::vk::Result::ERROR_INITIALIZATION_FAILED;
            vma_host::Error::new(vma_host::Severity::Misuse, code, [], |_, formatter| {
                formatter.write_str(concat!(stringify!($name), " is null"))
            })
        })
    };
}

/// A reference to what a required pointer points to, or with a count, a slice.
macro_rules! input {
    ($pointer:expr) => {
        $crate::ffi::boundary::required!($pointer, $pointer.as_ref())
    };
    ($first:expr, $count:expr) => {
        $crate::ffi::boundary::required!(
            $first,
            $crate::ffi::boundary::array($first, $count as usize)
        )
    };
}

/// The [`Output`] of a required pointer.
macro_rules! output {
    ($pointer:expr) => {
        $crate::ffi::boundary::required!($pointer, $crate::ffi::boundary::Output::new($pointer))
    };
}

/// The object behind a required handle.
macro_rules! object {
    ($handle:expr) => {
        $crate::ffi::boundary::required!($handle, $crate::ffi::boundary::Handle::object($handle))
    };
}

/// A required Vulkan handle.
macro_rules! vulkan_handle {
    ($handle:expr) => {
        $crate::ffi::boundary::required!($handle, $crate::ffi::boundary::non_null($handle))
    };
}

#[inline(always)]
pub fn non_null<H: ash::vk::Handle + Copy>(handle: H) -> Option<H> {
    Some(handle).filter(|handle| !handle.is_null())
}

/// Decodes the flags of a service, which unlike VMA's may have no unknown bits.
pub fn flags<F: bitflags::Flags<Bits = u32>>(bits: u32) -> Result<F> {
    F::from_bits(bits).ok_or_else(|| {
        misuse!(ERROR_INITIALIZATION_FAILED, "flags {bits:#x} have unknown bits", bits)
    })
}

/// Refuses an `sType` other than the given constant, which the error names.
macro_rules! check_tag {
    ($found:expr, $expected:ident) => {
        match $found {
            found if found == $expected => Ok(()),
            found => {
                let code = ash::vk::Result::ERROR_INITIALIZATION_FAILED;
                let (severity, values) = (vma_host::Severity::Misuse, [found.into()]);
                Err(vma_host::Error::new(severity, code, values, |[found, ..], formatter| {
                    write!(formatter, "sType is {found}, but must be {}", stringify!($expected))
                }))
            }
        }
    };
}

/// [`input!`] for a struct that opens with `sType`, which must be the one given.
macro_rules! tagged {
    ($pointer:expr, $expected:ident) => {
        $crate::ffi::boundary::input!($pointer).and_then(|info| {
            $crate::ffi::boundary::check_tag!(info.sType, $expected).map(|()| info)
        })
    };
}

pub(crate) use {check_tag, handle, input, object, output, required, tagged, vulkan_handle};
