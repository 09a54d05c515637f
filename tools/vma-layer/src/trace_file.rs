//! One device's trace on disk. It replaces Vulkan's handles with small numbers, and keeps out any
//! event that would make a reader refuse the trace.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::hash::Hash;
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom};
use std::path::{self, Path, PathBuf};

use ash::vk;
use vma_trace::format::{Device, Event, Record, Writer};
use vma_trace::program::Program;
use vma_trace::recording::trace_paths;

use crate::gpu::Budget;
use crate::process::warn;

const BUFFER_BYTES: usize = 64 * 1024;

/// The thread of the events that the layer adds itself.
const NO_THREAD: u64 = 0;

/// An event whose ids are still Vulkan's handles.
pub struct Entry {
    /// The type of the handle in the event's `id`, if it has one.
    pub subject: vk::ObjectType,
    pub record: Record,
}

pub struct TraceFile {
    path: PathBuf,
    writer: Writer<BufWriter<File>>,
    /// The writer's file, with which it shares its position.
    file: File,
    program: Program,
    resources: Numbers<(vk::ObjectType, u64)>,
    memories: Numbers<u64>,
    /// The memory objects that have not been mapped yet.
    unmapped: HashSet<u64>,
    budgets: [Budget; vk::MAX_MEMORY_HEAPS],
    is_used: bool,
}

impl TraceFile {
    /// Takes the first of the trace's names that is free, so no device overwrites another's trace.
    pub fn create(first_name: &Path, device: &Device) -> io::Result<Self> {
        // The program may change its directory before the file is closed.
        for path in trace_paths(&path::absolute(first_name)?) {
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                file => return Self::start(path, file?, device),
            }
        }
        Err(io::Error::other("it and all its numbered names are taken"))
    }

    fn start(path: PathBuf, file: File, device: &Device) -> io::Result<Self> {
        let buffer = BufWriter::with_capacity(BUFFER_BYTES, file.try_clone()?);
        let mut writer = Writer::new(buffer, device)?;
        writer.flush()?;
        Ok(Self {
            path,
            writer,
            file,
            program: Program::new(device.clone()),
            resources: Numbers::default(),
            memories: Numbers::default(),
            unmapped: Default::default(),
            budgets: Default::default(),
            is_used: false,
        })
    }

    pub fn write(&mut self, Entry { subject, mut record }: Entry) -> io::Result<()> {
        self.is_used |= matches!(record.event, Event::Allocate { .. } | Event::Failure { .. });
        match self.renumber(subject, &mut record.event) {
            Some(()) => self.write_if_consistent(&record),
            None => Ok(()),
        }
    }

    /// Writes the budgets that have changed.
    pub fn write_budgets(
        &mut self,
        time: u64,
        budgets: [Budget; vk::MAX_MEMORY_HEAPS],
    ) -> io::Result<()> {
        let before = std::mem::replace(&mut self.budgets, budgets);
        for (heap, (now, before)) in (0..).zip(budgets.into_iter().zip(before)) {
            if now != before {
                let event = Event::Budget { heap, budget: now.budget, usage: now.usage };
                self.write_if_consistent(&Record { time, thread: NO_THREAD, event })?;
            }
        }
        Ok(())
    }

    /// Whether the program has asked this device for any memory.
    pub fn is_used(&self) -> bool {
        self.is_used
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    /// Marks the trace as complete. Anything that is written later replaces the mark.
    pub fn end_for_now(&mut self, time: u64) -> io::Result<()> {
        self.flush()?;
        let position = self.file.stream_position()?;
        self.writer.write(&Record { time, thread: NO_THREAD, event: Event::End })?;
        self.flush()?;
        self.file.seek(SeekFrom::Start(position)).map(drop)
    }

    /// Many programs create a device only to see what it offers. That leaves no file.
    pub fn close(mut self, time: u64) {
        let closed =
            if self.is_used { self.end_for_now(time) } else { fs::remove_file(&self.path) };
        if let Err(error) = closed {
            self.report(&error);
        }
    }

    pub fn report(&self, error: &io::Error) {
        warn(format_args!("the trace {:?} ends early: {error}", self.path));
    }

    /// A program that breaks Vulkan's rules, as by binding a buffer twice, still gets a valid trace.
    fn write_if_consistent(&mut self, record: &Record) -> io::Result<()> {
        match self.program.apply(&record.event, |_| {}) {
            Ok(()) => self.writer.write(record),
            Err(_) => Ok(()),
        }
    }

    /// Returns `None` for an event that the trace does not need: it is about a null handle or an
    /// object that was left out, or it maps memory again.
    fn renumber(&mut self, subject: vk::ObjectType, event: &mut Event) -> Option<()> {
        match event {
            Event::Create { id, .. } => *id = self.resources.assign((subject, *id)),
            Event::Name { id, .. } => *id = *self.resources.live.get(&(subject, *id))?,
            Event::Destroy { id } => *id = self.resources.live.remove(&(subject, *id))?,
            Event::Bind { id, memory, .. } => {
                *id = *self.resources.live.get(&(subject, *id))?;
                *memory = *self.memories.live.get(memory)?;
            }
            Event::Allocate { memory, .. } => {
                *memory = self.memories.assign(*memory);
                self.unmapped.insert(*memory);
            }
            Event::Map { memory } => {
                *memory = self.unmapped.take(self.memories.live.get(memory)?)?
            }
            Event::Free { memory } => {
                *memory = self.memories.live.remove(memory)?;
                self.unmapped.remove(memory);
            }
            _ => {}
        }
        Some(())
    }
}

/// Numbers objects from 1, in the order of their creation.
#[derive(Default)]
struct Numbers<Handle> {
    live: HashMap<Handle, u64>,
    last: u64,
}

impl<Handle: Eq + Hash> Numbers<Handle> {
    fn assign(&mut self, handle: Handle) -> u64 {
        self.last += 1;
        self.live.insert(handle, self.last);
        self.last
    }
}
