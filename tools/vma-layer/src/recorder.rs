//! Carries one device's events from the program's threads to the trace file.
//!
//! A call only reads the clock and appends to a queue. A thread of the recorder's own empties the
//! queue into the file, so that a crash loses no more than the last `WRITE_INTERVAL`.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError, TryLockError};
use std::time::{Duration, Instant};
use std::{env, io, mem, thread};

use ash::vk;
use vma_trace::format::{Event, Record};
use vma_trace::recording::TRACE_VARIABLE;

use crate::gpu::Gpu;
use crate::process::{self, warn};
use crate::trace_file::{Entry, TraceFile};

const WRITE_INTERVAL: Duration = Duration::from_millis(100);

/// At this many queued events the thread is woken early.
const LONG_QUEUE: usize = 4 * 1024;

/// At this many, which take 7 MiB, the calling thread writes them itself. So a slow disk slows the
/// program, and neither loses events nor fills the memory.
const FULL_QUEUE: usize = 64 * 1024;

/// The recorders that have not been closed.
static OPEN: Mutex<Vec<Arc<Recorder>>> = Mutex::new(Vec::new());

pub struct Recorder {
    gpu: Gpu,
    start: Instant,
    /// A forked child inherits the recorder and its file, but must write nothing.
    process_id: u32,
    queue: Mutex<Vec<Entry>>,
    /// Absent once the recorder is closed, or a write has failed. It is locked before `queue`.
    output: Mutex<Option<Output>>,
    /// Wakes the thread, which waits with `output`.
    wake: Condvar,
    /// Once the process is exiting, any call may be the last, and the driver may be shutting down.
    is_exiting: AtomicBool,
}

struct Output {
    file: TraceFile,
    /// The events being written. It swaps places with the queue, so that neither grows again.
    batch: Vec<Entry>,
}

impl Recorder {
    /// Starts to record, if the environment asks for a trace.
    ///
    /// # Safety
    /// The GPU's instance is live, and stays so until `close` or `close_all_of` has been called.
    pub unsafe fn start(gpu: Gpu) -> Option<Arc<Self>> {
        let path = env::var_os(TRACE_VARIABLE).filter(|path| !path.is_empty())?;
        let started = TraceFile::create(path.as_ref(), &gpu.description)
            // SAFETY: The caller's promise.
            .and_then(|file| unsafe { Self::start_thread(gpu, file) });
        started.inspect_err(|error| warn(format_args!("cannot record to {path:?}: {error}"))).ok()
    }

    /// # Safety
    /// That of `start`.
    unsafe fn start_thread(gpu: Gpu, mut file: TraceFile) -> io::Result<Arc<Self>> {
        static FIRST: Once = Once::new();
        FIRST.call_once(|| process::stay_until_exit(finish_at_exit));

        // SAFETY: The caller's promise.
        file.write_budgets(0, unsafe { gpu.budgets() })?;
        let recorder = Arc::new(Self {
            gpu,
            start: Instant::now(),
            process_id: std::process::id(),
            queue: Mutex::new(Vec::with_capacity(FULL_QUEUE)),
            output: Mutex::new(Some(Output { file, batch: Vec::with_capacity(FULL_QUEUE) })),
            wake: Condvar::new(),
            is_exiting: AtomicBool::new(false),
        });
        let for_thread = Arc::clone(&recorder);
        process::spawn_without_signals("vma-layer", move || for_thread.write_until_closed())?;
        lock(&OPEN).push(Arc::clone(&recorder));
        Ok(recorder)
    }

    pub fn record(&self, subject: vk::ObjectType, event: Event) {
        // Many programs abort when an allocation fails, and that event explains why.
        let is_urgent = matches!(event, Event::Failure { .. });
        let record = Record { time: self.now(), thread: thread_number(), event };
        let length = {
            let mut queue = lock(&self.queue);
            queue.push(Entry { subject, record });
            queue.len()
        };
        if is_urgent || length >= FULL_QUEUE || self.is_exiting.load(Relaxed) {
            self.write_now();
        } else if length == LONG_QUEUE {
            self.wake.notify_one();
        }
    }

    /// Completes the trace. Later events are dropped.
    pub fn close(&self) {
        if self.is_inherited() {
            return;
        }
        lock(&OPEN).retain(|open| !std::ptr::eq(&**open, self));
        let mut output = lock(&self.output);
        self.write_queue(&mut output);
        if let Some(Output { file, .. }) = output.take() {
            file.close(self.now());
        }
        self.wake.notify_one();
    }

    fn now(&self) -> u64 {
        let elapsed = self.start.elapsed();
        elapsed.as_secs() * 1_000_000 + u64::from(elapsed.subsec_micros())
    }

    fn is_inherited(&self) -> bool {
        self.process_id != std::process::id()
    }

    fn write_until_closed(&self) {
        let mut output = lock(&self.output);
        while output.is_some() {
            // A queue that grew long during the last write has already sent its wake-up call.
            let is_behind = lock(&self.queue).len() >= LONG_QUEUE;
            let pause = if is_behind { Duration::ZERO } else { WRITE_INTERVAL };
            (output, _) =
                self.wake.wait_timeout(output, pause).unwrap_or_else(PoisonError::into_inner);
            self.write_queue(&mut output);
        }
    }

    #[cold]
    fn write_now(&self) {
        if self.is_inherited() {
            lock(&self.queue).clear();
        } else {
            self.write_queue(&mut lock(&self.output));
        }
    }

    fn write_queue(&self, output: &mut Option<Output>) {
        let Some(Output { file, batch }) = output else { return lock(&self.queue).clear() };
        let is_exiting = self.is_exiting.load(Relaxed);
        mem::swap(&mut *lock(&self.queue), batch);
        let last_time = batch.last().map(|entry| entry.record.time);
        let written = batch.drain(..).try_for_each(|entry| file.write(entry)).and_then(|()| {
            if is_exiting {
                return file.end_for_now(self.now());
            }
            if let Some(time) = last_time {
                // SAFETY: The output is present, so the recorder is open and the instance is live.
                file.write_budgets(time, unsafe { self.gpu.budgets() })?;
            }
            file.flush()
        });
        if let Err(error) = written {
            file.report(&error);
            *output = None;
        }
    }
}

/// Closes the recorders of an instance's devices.
pub fn close_all_of(instance: vk::Instance) {
    let open = lock(&OPEN).clone();
    open.iter().filter(|recorder| recorder.gpu.instance == instance).for_each(|it| it.close());
}

/// Completes the traces of devices that are still live. Those that were used stay open, since
/// destructors that run later may still free resources.
extern "C" fn finish_at_exit() {
    if !comes_free(&OPEN) {
        return;
    }
    let open = lock(&OPEN).clone();
    for recorder in open.iter().filter(|recorder| !recorder.is_inherited()) {
        if comes_free(&recorder.output) && comes_free(&recorder.queue) {
            recorder.is_exiting.store(true, Relaxed);
            recorder.write_now();
            if lock(&recorder.output).as_ref().is_some_and(|output| !output.file.is_used()) {
                recorder.close();
            }
        }
    }
}

/// Whether a lock is free within a second. At exit it may never be: Windows has ended the other
/// threads, and a signal handler may have called `exit` in the middle of `record`.
fn comes_free<T>(mutex: &Mutex<T>) -> bool {
    (0..1000).any(|_| {
        let is_held = matches!(mutex.try_lock(), Err(TryLockError::WouldBlock));
        if is_held {
            thread::sleep(Duration::from_millis(1));
        }
        !is_held
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Numbers the program's threads from 1, in the order of their first events.
fn thread_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    thread_local!(static NUMBER: u64 = NEXT.fetch_add(1, Relaxed));
    NUMBER.with(|number| *number)
}
