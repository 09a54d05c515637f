//! Dumps that `VMA_RS_DUMP` asks for, from a program that knows nothing of them.

use core::ffi::CStr;
use core::sync::atomic::AtomicU32;

use crate::allocator::Allocator;
use vma_host::sync::{AtomicBool, Relaxed};
use vma_host::{Host, Messages, Name, Quoted, Result, Severity, Vec, system};

const VARIABLE: &CStr = c"VMA_RS_DUMP";

/// How many allocators of this process have dumps, so that each gets files of its own.
static ALLOCATORS: AtomicU32 = AtomicU32::new(0);

#[derive(Default)]
pub struct Dumps {
    /// What the files' paths start with. Without it, none is written.
    prefix: Name,
    /// Counts from 1.
    number: u32,
    awaits_out_of_memory: AtomicBool,
}

impl Dumps {
    pub fn from_environment(host: Host) -> Result<Self> {
        let dumps = system::with_variable(VARIABLE, |prefix| {
            let prefix = Name::copy(Some(prefix), host)?;
            let number = ALLOCATORS.fetch_add(1, Relaxed) + 1;
            Ok(Self { prefix, number, awaits_out_of_memory: AtomicBool::new(true) })
        });
        dumps.unwrap_or_else(|| Ok(Self::default()))
    }

    pub fn free(&self, host: Host) {
        self.prefix.replace(Name::default()).free(host);
    }

    /// `PREFIX-EVENT.json` for the first allocator, and `PREFIX-N-EVENT.json` for later ones.
    fn path(&self, prefix: &CStr, event: &str, host: Host) -> Result<Vec<u8>> {
        let mut digits = itoa::Buffer::new();
        let number = if self.number > 1 { ["-", digits.format(self.number)] } else { ["", ""] };
        let mut path = Vec::new(host);
        path.extend_from_slice(prefix.to_bytes())?;
        for part in number.into_iter().chain(["-", event, ".json\0"]) {
            path.extend_from_slice(part.as_bytes())?;
        }
        Ok(path)
    }
}

impl Allocator {
    #[inline]
    pub(in crate::allocator) fn write_out_of_memory_dump(&self) {
        let awaited = &self.dumps.awaits_out_of_memory;
        if awaited.load(Relaxed) && awaited.swap(false, Relaxed) {
            self.write_dump("oom");
        }
    }

    pub(in crate::allocator) fn write_final_dump(&self) {
        self.write_dump("final");
    }

    fn write_dump(&self, event: &str) {
        let Some(prefix) = self.dumps.prefix.text() else { return };
        let write = || {
            let (path, json) =
                (self.dumps.path(prefix, event, self.host).ok()?, self.json(true).ok()?);
            system::write_file(CStr::from_bytes_with_nul(&path).ok()?, &json[..json.len() - 1])
                .then_some(())
        };
        if write().is_none() {
            let text =
                format_args!("could not write the {event} dump for VMA_RS_DUMP={}", Quoted(prefix));
            Messages::standard_error().send(Severity::Warning, text);
        }
    }
}
