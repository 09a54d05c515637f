//! An error: a `VkResult` and a sentence that is put into words only if somebody listens.

#![forbid(unsafe_code)]

use core::fmt;

use ash::vk;

pub type Result<T = (), E = Error> = core::result::Result<T, E>;

/// Who is at fault and what came of it. The values are those of `VmaxMessageKind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Severity {
    /// A valid call could not be carried out.
    Failure,
    /// An invalid call was refused.
    Misuse,
    /// An invalid call that programs written for VMA get away with. It is carried out if VMA does
    /// so, and is never worth stopping the program for.
    Warning,
    /// Something was destroyed with live contents.
    Leak,
    /// A margin was overwritten.
    Corruption,
}

/// What kept a call from getting device memory, from the least grave to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// A rule that the program set and may count on, such as `NEVER_ALLOCATE` or a pool's limits.
    Rule,
    /// The heap's budget, which the program asked to stay within.
    Budget,
    /// The heap, its size limit or the driver.
    Shortage,
}

/// An allocation that could not be made, and the best memory type for it.
#[derive(Clone, Copy)]
pub struct FailedRequest {
    pub size: u64,
    pub memory_type: u32,
}

/// The most numbers that one sentence can mention.
const VALUES: usize = 4;

pub type Sentence = fn([u64; VALUES], &mut fmt::Formatter) -> fmt::Result;

/// Why a call did not succeed. Make one with [`failure!`], [`misuse!`] or their kin.
#[derive(Clone, Copy)]
pub struct Error {
    pub code: vk::Result,
    pub severity: Severity,
    /// These two describe `ERROR_OUT_OF_DEVICE_MEMORY` for a dump.
    pub obstacle: Obstacle,
    pub request: Option<FailedRequest>,
    values: (u64, u64, u64, u64),
    sentence: Sentence,
}

impl Error {
    // Inlined, because copying an error that was just written waits some 5 ns for the stores.
    #[inline(always)]
    pub fn new<const N: usize>(
        severity: Severity,
        code: vk::Result,
        mentioned: [u64; N],
        sentence: Sentence,
    ) -> Self {
        const { assert!(N <= VALUES) };
        core::hint::cold_path();
        let at = |index| mentioned.get(index).copied().unwrap_or(0);
        let values = (at(0), at(1), at(2), at(3));
        Self { code, severity, obstacle: Obstacle::Shortage, request: None, values, sentence }
    }

    /// The same cause, reported with another code.
    pub fn with_code(self, code: vk::Result) -> Self {
        Self { code, ..self }
    }

    pub fn due_to(self, obstacle: Obstacle) -> Self {
        Self { obstacle, ..self }
    }

    pub fn for_request(self, size: u64, memory_type: u32) -> Self {
        Self { request: Some(FailedRequest { size, memory_type }), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        (self.sentence)(self.values.into(), formatter)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?} {}: {self}", self.severity, self.code.as_raw())
    }
}

/// Makes an [`Error`] from a severity, a code, a format string and the integers that it mentions,
/// each as `name` or `name = value`.
#[macro_export]
macro_rules! error {
    (@value $name:ident) => { $name as u64 };
    (@value $name:ident $value:expr) => { $value as u64 };
    ($severity:ident, $code:expr, $text:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        $crate::Error::new(
            $crate::Severity::$severity,
            $code,
            [$($crate::error!(@value $name $($value)?)),*],
            |[$($name,)* ..], formatter| write!(formatter, $text),
        )
    };
}

/// A valid call failed: `failure!(ERROR_OUT_OF_DEVICE_MEMORY, "heap {heap} is full", heap)`.
#[macro_export]
macro_rules! failure {
    ($code:ident, $($sentence:tt)*) => {
        $crate::error!(Failure, ash::vk::Result::$code, $($sentence)*)
    };
}

/// An invalid call is refused. The arguments are those of [`failure!`].
#[macro_export]
macro_rules! misuse {
    ($code:ident, $($sentence:tt)*) => {
        $crate::error!(Misuse, ash::vk::Result::$code, $($sentence)*)
    };
}

/// An invalid call is refused, as VMA refuses it: with an error that programs may count on, and no
/// assertion. The arguments are those of [`failure!`].
#[macro_export]
macro_rules! refusal {
    ($code:ident, $($sentence:tt)*) => {
        $crate::error!(Warning, ash::vk::Result::$code, $($sentence)*)
    };
}

/// An invalid call goes ahead. The arguments are those of [`failure!`], without the code.
#[macro_export]
macro_rules! warning {
    ($($sentence:tt)*) => {
        $crate::error!(Warning, ash::vk::Result::SUCCESS, $($sentence)*)
    };
}
