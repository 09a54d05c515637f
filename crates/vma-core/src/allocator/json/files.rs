//! Dumps that `VMA_RS_DUMP` asks for, from a program that knows nothing of them.

use core::ffi::CStr;
use core::sync::atomic::AtomicU32;

use vma_host::sync::{self, Relaxed};
use vma_host::{Host, Lock, Messages, Name, Obstacle, Quoted, Result, Severity, Vec, system};

const VARIABLE: &CStr = c"VMA_RS_DUMP";

/// How many allocators of this process have dumps, so that each gets files of its own.
static ALLOCATORS: AtomicU32 = AtomicU32::new(0);

#[derive(Default)]
pub struct Dumps {
    /// What the files' paths start with. Without it, none is written.
    prefix: Name,
    /// Counts from 1.
    number: u32,
    /// 1 more than the gravest obstacle that a call has met, or 0 if there has been none.
    gravity: sync::AtomicU32,
    /// The gravity of the dump in the `oom` file. It is held while a file is written.
    written_gravity: Lock<u32>,
}

impl Dumps {
    pub fn from_environment(host: Host) -> Result<Self> {
        let dumps = system::with_variable(VARIABLE, |prefix| {
            let prefix = Name::copy(Some(prefix), host)?;
            let number = ALLOCATORS.fetch_add(1, Relaxed) + 1;
            Ok(Self { prefix, number, ..Self::default() })
        });
        dumps.unwrap_or_else(|| Ok(Self::default()))
    }

    /// # Safety
    /// `host` must be the one that they were made with, and no dump may be under way.
    pub unsafe fn free(&self, host: Host) {
        // SAFETY: the caller names the host, and promises that nobody reads the prefix.
        unsafe { self.prefix.replace(Name::default()).free(host) };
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

    /// Keeps the first failure of the gravest kind. Programs probe with `NEVER_ALLOCATE` and fill
    /// their pools as a matter of course, and that must not hide a later shortage.
    pub fn write_out_of_memory(
        &self,
        obstacle: Obstacle,
        host: Host,
        json: impl FnOnce() -> Result<Vec<u8>>,
    ) {
        let gravity = obstacle as u32 + 1;
        if self.prefix.text().is_some() && self.gravity.fetch_max(gravity, Relaxed) < gravity {
            self.write("oom", gravity, host, json);
        }
    }

    pub fn write_final(&self, host: Host, json: impl FnOnce() -> Result<Vec<u8>>) {
        self.write("final", u32::MAX, host, json);
    }

    fn write(&self, event: &str, gravity: u32, host: Host, json: impl FnOnce() -> Result<Vec<u8>>) {
        let Some(prefix) = self.prefix.text() else { return };
        let write = || {
            let path = self.path(prefix, event, host).ok()?;
            let json = json().ok()?;
            let path = CStr::from_bytes_with_nul(&path).ok()?;
            // Another thread may have met a graver obstacle meanwhile, and been quicker.
            let mut written_gravity = self.written_gravity.lock();
            *written_gravity = gravity.max(*written_gravity);
            let is_outdone = *written_gravity > gravity;
            (is_outdone || system::write_file(path, &json[..json.len() - 1])).then_some(())
        };
        if write().is_none() {
            let text =
                format_args!("could not write the {event} dump for VMA_RS_DUMP={}", Quoted(prefix));
            Messages::standard_error().send(Severity::Warning, text);
        }
    }
}
