//! Writes JSON into memory that was reserved beforehand, so that it can be done under a lock.

#![forbid(unsafe_code)]

use core::ffi::c_void;
use core::fmt;

use vma_host::{Host, Result, Vec};

pub struct Json {
    text: Vec<u8>,
    /// The bytes that found no room. Once there are any, `text` is worthless.
    missing: usize,
    depth: usize,
    /// Whether the writer is within a value that stays on one line.
    inline: bool,
    /// Whether the next value is the first in its brackets.
    first: bool,
}

impl Json {
    /// Runs `write` with room for `estimate` bytes, and again with more until it is enough.
    /// The text ends in a NUL.
    pub fn build(
        host: Host,
        mut estimate: usize,
        mut write: impl FnMut(&mut Self),
    ) -> Result<Vec<u8>> {
        loop {
            let mut json =
                Self { text: Vec::new(host), missing: 0, depth: 0, inline: false, first: true };
            json.text.reserve(estimate)?;
            json.object(&mut write);
            json.raw(b"\n\0");
            if json.missing == 0 {
                return Ok(json.text);
            }
            // Other threads may be adding to what is described.
            let needed = json.text.len() + json.missing;
            estimate = needed.saturating_add(needed / 4);
        }
    }

    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        if !self.text.append_within_room(bytes) {
            self.missing += bytes.len();
        }
    }

    /// Starts an element of an array.
    #[inline(always)]
    pub fn element(&mut self) -> &mut Self {
        match (core::mem::replace(&mut self.first, false), self.inline) {
            (true, true) => {}
            (false, true) => self.raw(b", "),
            (first, false) => {
                self.raw(if first { b"" } else { b"," });
                self.new_line();
            }
        }
        self
    }

    /// Starts a member of an object. The key needs no escapes.
    #[inline(always)]
    pub fn key(&mut self, key: &str) -> &mut Self {
        self.element().raw(b"\"");
        self.raw(key.as_bytes());
        self.raw(b"\": ");
        self
    }

    /// Starts a member whose key is `prefix` and a number.
    pub fn numbered_key(&mut self, prefix: &str, number: u32) -> &mut Self {
        self.element().string(|json| {
            json.raw(prefix.as_bytes());
            json.number(number);
        });
        self.raw(b": ");
        self
    }

    #[inline(always)]
    pub fn number(&mut self, number: impl Into<u64>) {
        self.raw(itoa::Buffer::new().format(number.into()).as_bytes());
    }

    /// A string whose contents are written with `raw`, `number` and `escaped`.
    #[inline(always)]
    pub fn string(&mut self, contents: impl FnOnce(&mut Self)) {
        self.raw(b"\"");
        contents(self);
        self.raw(b"\"");
    }

    /// A string that needs no escapes.
    #[inline(always)]
    pub fn word(&mut self, word: &str) {
        self.string(|json| json.raw(word.as_bytes()));
    }

    /// A user's text within a string. Bytes that are not UTF-8 become U+FFFD.
    pub fn escaped(&mut self, text: &[u8]) {
        let special = |byte: &u8| matches!(byte, b'"' | b'\\' | ..b' ');
        for chunk in text.utf8_chunks() {
            for piece in chunk.valid().as_bytes().split_inclusive(special) {
                match piece.split_last() {
                    Some((&last, plain)) if special(&last) => {
                        self.raw(plain);
                        self.escape(last);
                    }
                    _ => self.raw(piece),
                }
            }
            if !chunk.invalid().is_empty() {
                self.raw("\u{FFFD}".as_bytes());
            }
        }
    }

    fn escape(&mut self, byte: u8) {
        match byte {
            b'"' | b'\\' => self.raw(&[b'\\', byte]),
            b'\n' => self.raw(b"\\n"),
            b'\r' => self.raw(b"\\r"),
            b'\t' => self.raw(b"\\t"),
            _ => {
                self.raw(b"\\u");
                self.hexadecimal(byte.into(), 4);
            }
        }
    }

    /// An address as the platform's `printf` writes `%p`, in a string.
    pub fn pointer(&mut self, pointer: *mut c_void) {
        let address = pointer.addr();
        self.string(|json| match cfg!(windows) {
            true => json.hexadecimal(address, usize::BITS / 4),
            false => {
                json.raw(b"0x");
                json.hexadecimal(address, address.max(1).ilog2() / 4 + 1);
            }
        });
    }

    fn hexadecimal(&mut self, value: usize, digits: u32) {
        let alphabet = if cfg!(windows) { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
        (0..digits).rev().for_each(|digit| self.raw(&[alphabet[value >> (4 * digit) & 15]]));
    }

    #[inline(always)]
    pub fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.bracket(b"{}", members);
    }

    pub fn array(&mut self, elements: impl FnOnce(&mut Self)) {
        self.bracket(b"[]", elements);
    }

    /// Writes a value on one line.
    #[inline(always)]
    pub fn inline(&mut self, value: impl FnOnce(&mut Self)) {
        self.inline = true;
        value(self);
        self.inline = false;
    }

    #[inline(always)]
    fn bracket(&mut self, [open, close]: &[u8; 2], contents: impl FnOnce(&mut Self)) {
        self.raw(&[*open]);
        self.depth += 1;
        self.first = true;
        contents(self);
        self.depth -= 1;
        if !self.first && !self.inline {
            self.new_line();
        }
        self.first = false;
        self.raw(&[*close]);
    }

    fn new_line(&mut self) {
        const INDENTED: &[u8] = b"\n                    ";
        self.raw(&INDENTED[..INDENTED.len().min(1 + 2 * self.depth)]);
    }
}

/// Writes formatted text within a string.
impl fmt::Write for Json {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.escaped(text.as_bytes());
        Ok(())
    }
}
