//! Delivers one-line messages to the user's callback or, at a bounded rate, to standard error.

use core::ffi::{CStr, c_char, c_void};
use core::fmt::{self, Write};
use core::sync::atomic::AtomicU64;
use core::time::Duration;

use super::sync::{AtomicBool, Relaxed};
use super::{Error, Lock, Severity, system, warning};

/// The longest line, in bytes. Longer ones are cut.
const LINE_BYTES: usize = 512;
/// The most bytes of a user's name that a line quotes.
const QUOTED_BYTES: usize = 96;
/// Standard error takes this many lines at once, and then one every [`LINE_INTERVAL`].
const BURST_LINES: u64 = 32;
const LINE_INTERVAL: Duration = Duration::from_secs(1);
const LIMIT_NOTICE: &str = " [dropping lines; VMA_RS_DEBUG=verbose shows all]";

/// The user's message callback.
#[derive(Clone, Copy)]
pub struct Listener {
    callback: unsafe extern "system" fn(u32, *const c_char, *mut c_void),
    user_data: *mut c_void,
}

// SAFETY: the caller of `new` promises that the callback takes its data on any thread.
unsafe impl Send for Listener {}

impl Listener {
    /// # Safety
    /// `callback` must accept a severity, a C string and `user_data`, on any thread, until every
    /// [`Messages`] that has had the listener has lost it, and its calls have returned.
    pub unsafe fn new(
        callback: unsafe extern "system" fn(u32, *const c_char, *mut c_void),
        user_data: *mut c_void,
    ) -> Self {
        Self { callback, user_data }
    }
}

/// Where the messages of one allocator or virtual block go. Hold no lock while sending one: the
/// listener may call back into the library.
pub struct Messages {
    listener: Lock<Option<Listener>>,
    /// Lets a failing allocation that nobody hears of return without a lock.
    hears_failures: AtomicBool,
    /// Print even though there is a listener.
    echo: bool,
    /// Print failures too.
    verbose: bool,
}

impl Messages {
    pub fn new(listener: Option<Listener>, echo: bool, verbose: bool) -> Self {
        let hears_failures = AtomicBool::new(verbose || listener.is_some());
        Self { listener: Lock::new(listener), hears_failures, echo, verbose }
    }

    /// For calls that come without an allocator to ask.
    pub fn standard_error() -> Self {
        Self::new(None, false, false)
    }

    pub fn set_listener(&self, listener: Option<Listener>) {
        let mut installed = self.listener.lock();
        *installed = listener;
        self.hears_failures.store(self.verbose || listener.is_some(), Relaxed);
    }

    /// The same destination, for a sender that must not stay borrowed while the listener runs.
    #[cold]
    pub fn copy(&self) -> Self {
        Self::new(*self.listener.lock(), self.echo, self.verbose)
    }

    /// Whether anybody might hear of `error`.
    #[inline]
    pub fn wants(&self, error: &Error) -> bool {
        error.severity != Severity::Failure || self.hears_failures.load(Relaxed)
    }

    /// Says that `error` occurred in the exported function `call`.
    #[inline]
    pub fn report(&self, call: &str, error: &Error) {
        if self.wants(error) {
            self.send(error.severity, format_args!("{call}: {error}"));
        }
    }

    /// Tells of a failure that the call has worked around, in more words than an [`Error`] holds.
    pub fn report_failure(&self, text: fmt::Arguments) {
        if self.hears_failures.load(Relaxed) {
            self.send(Severity::Failure, text);
        }
    }

    /// Warns if `flags` has bits beyond `known`, which the call goes on to ignore.
    #[inline]
    pub fn check_flags(&self, call: &str, flags: u32, known: u32) {
        let unknown = flags & !known;
        if unknown != 0 {
            self.report(call, &warning!("ignoring the unknown flags {unknown:#x}", unknown));
        }
    }

    #[cold]
    pub fn send(&self, severity: Severity, text: fmt::Arguments) {
        let listener = *self.listener.lock();
        let printable = severity != Severity::Failure && (self.echo || listener.is_none());
        // Printing comes first, as the listener may be an assertion that does not return.
        let allowance =
            if self.verbose { Some(u64::MAX) } else { printable.then(take_line).flatten() };
        if let Some(lines_left) = allowance {
            let notice = if lines_left == 0 { LIMIT_NOTICE } else { "" };
            let mut line = Line::new(format_args!("vma-rs: {text}{notice}"));
            system::write_standard_error(line.ending_in(b'\n'));
        }
        if let Some(Listener { callback, user_data }) = listener {
            let mut line = Line::new(text);
            // SAFETY: `Listener::new`'s caller vouched for the callback, and the line ends in NUL.
            unsafe { callback(severity as u32, line.ending_in(0).as_ptr().cast(), user_data) };
        }
    }
}

/// Takes one line from the allowance that the whole process shares, as it shares the stream.
/// Returns how many are left, or `None` if there was none to take.
fn take_line() -> Option<u64> {
    /// When, in milliseconds, the lines so far would have been printed at the steady rate.
    static PAID_UNTIL: AtomicU64 = AtomicU64::new(0);

    let now = system::now().as_millis() as u64;
    let interval = LINE_INTERVAL.as_millis() as u64;
    let left_after =
        |until: u64| BURST_LINES.checked_sub(1 + until.saturating_sub(now).div_ceil(interval));
    let pay = |until: u64| left_after(until).map(|_| until.max(now) + interval);
    left_after(PAID_UNTIL.fetch_update(Relaxed, Relaxed, pay).ok()?)
}

/// Text on the stack, since host memory may be what ran out.
struct Line {
    bytes: [u8; LINE_BYTES + 1],
    len: usize,
}

impl Line {
    fn new(text: fmt::Arguments) -> Self {
        let mut line = Self { bytes: [0; LINE_BYTES + 1], len: 0 };
        // The only error is a full line, and what fitted is still worth saying.
        let _ = line.write_fmt(text);
        line
    }

    fn ending_in(&mut self, last: u8) -> &[u8] {
        self.bytes[self.len] = last;
        &self.bytes[..=self.len]
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.bytes[..LINE_BYTES].get_mut(self.len..self.len + text.len());
        room.ok_or(fmt::Error)?.copy_from_slice(text.as_bytes());
        self.len += text.len();
        Ok(())
    }
}

/// Shows a user's name in quotes, shortened, with nothing in it that could end the line or steer
/// a terminal.
pub struct Quoted<'a>(pub &'a CStr);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = self.0.to_bytes();
        let shown = &name[..name.len().min(QUOTED_BYTES)];
        formatter.write_char('"')?;
        for chunk in shown.utf8_chunks() {
            write!(
                formatter,
                "{}{}",
                chunk.valid().escape_debug(),
                chunk.invalid().escape_ascii()
            )?;
        }
        formatter.write_str(if shown.len() < name.len() { "\"..." } else { "\"" })
    }
}
