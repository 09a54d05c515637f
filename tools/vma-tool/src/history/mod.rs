//! What a trace says of memory over time, in one reading and in a size that does not grow with it.
//!
//! The figures are kept for some thousands of *samples*. A *moment* is a sample for which every
//! resource is kept too, so that it has a map. All samples are moments until that takes too many
//! resources.

mod coverage;
mod frames;
mod ledger;
mod lives;
mod sampler;

use std::io::Read;
use std::rc::Rc;

use anyhow::{Result, ensure};
use ash::vk;
use vma_trace::format::{Device, Event, Reader, Record};
use vma_trace::program::Program;

use crate::dump::{self, Source};
use crate::text::{bytes, count, counted, seconds};
use frames::{Frames, SlowFrame};
use ledger::Ledger;
pub use lives::{Life, Lives, NEVER, Resource, indices_within};
use sampler::{Interest, Sampler};

/// Moments are thinned out while they hold more ended resources and memory objects than this. A
/// million make a page of about 10 MB, which opens in a second or two.
const MOST_LIVES: usize = 1_000_000;

/// They are never thinned out to fewer spans than half of this.
const FEWEST_SPANS: usize = 16;

/// The most bytes that a heap may hold, so that no sum overflows.
const LARGEST_HEAP: u64 = 1 << 56;

pub struct History {
    pub device: Device,
    /// In the order of events. The first is the start, and the last the end.
    pub samples: Vec<Rc<Sample>>,
    /// The events of the samples that are moments.
    pub moments: Vec<u64>,
    /// All that exists at any moment.
    pub lives: Lives,
    /// These count the marks that are in no sample too.
    pub slow_frames: u64,
    pub failures: u64,
    is_cut_short: bool,
}

/// The state after an event.
pub struct Sample {
    /// Counts from 1.
    pub event: u64,
    /// In microseconds.
    pub time: u64,
    /// How many have been presented.
    pub frames: u64,
    /// For each heap.
    pub levels: Box<[Level]>,
    pub mark: Option<Mark>,
}

/// A heap's figures, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Level {
    /// In memory objects.
    pub held: u64,
    /// Of those, the bytes that a resource is bound to.
    pub live: u64,
    /// These two are 0 until the driver has reported them.
    pub budget: u64,
    pub usage: u64,
}

/// What was remarkable about a sample's event.
#[derive(Clone, Copy)]
pub enum Mark {
    Failure { size: u64, memory_type: u32, result: vk::Result },
    SlowFrame(SlowFrame),
}

impl Mark {
    /// How many microseconds before its sample it began.
    pub fn length(self) -> u64 {
        match self {
            Self::Failure { .. } => 0,
            Self::SlowFrame(frame) => frame.length,
        }
    }
}

impl History {
    pub fn read(trace: impl Read) -> Result<Self> {
        Self::read_keeping(trace, MOST_LIVES)
    }

    fn read_keeping(trace: impl Read, most_lives: usize) -> Result<Self> {
        let mut reader = Reader::new(trace)?;
        let mut checker = Program::new(reader.device().clone());
        let mut reading = Reading::new(reader.device(), most_lives);
        while let Some(record) = reader.read()? {
            (checker.apply(&record.event, |_| ()))
                .and_then(|()| reading.add(record))
                .map_err(|error| reader.locate(error))?;
        }
        Ok(reading.finish(reader.device().clone(), reader.is_cut_short()))
    }

    pub fn end(&self) -> &Sample {
        &self.samples[self.samples.len() - 1]
    }

    pub fn source(&self) -> Source {
        Source::Trace { device: self.device.name.clone() }
    }

    /// A reason to doubt the figures, if there is one.
    pub fn caveat(&self) -> Option<String> {
        self.is_cut_short.then(|| {
            let length = seconds(self.end().time);
            format!(
                "the trace is cut short after {length}, so what it shows as never freed may have \
                 been freed later"
            )
        })
    }

    /// The moment at which the most was live in all heaps together.
    pub fn fullest_moment(&self) -> &Sample {
        let moments =
            self.samples.iter().filter(|at| self.moments.binary_search(&at.event).is_ok());
        let live = |sample: &&Rc<Sample>| sample.levels.iter().map(|of| of.live).sum::<u64>();
        moments.rev().max_by_key(live).expect("the start is a moment")
    }

    pub fn heaps(&self) -> impl Iterator<Item = dump::Heap> {
        (0..).zip(&self.device.heaps).map(|(index, heap)| dump::Heap {
            index,
            flags: flag_names(heap.flags),
            size: heap.size,
            budget: None,
        })
    }

    pub fn memory_type(&self, index: u32) -> dump::MemoryType {
        let vk::MemoryType { heap_index, property_flags } =
            self.device.memory_types[index as usize];
        dump::MemoryType { index, heap: heap_index, flags: flag_names(property_flags) }
    }

    /// Words a sample's mark.
    pub fn describe(&self, sample: &Sample, mark: Mark) -> String {
        let what = match mark {
            Mark::Failure { size, memory_type, result } => format!(
                "vkAllocateMemory returned {result:?} for {} in heap {} (memory type {memory_type})",
                bytes(size),
                self.memory_type(memory_type).heap,
            ),
            Mark::SlowFrame(SlowFrame { length, usual_length, allocated }) => format!(
                "frame {} took {:.1} ms instead of {:.1}, and allocated {} in {}",
                count(sample.frames),
                length as f64 / 1e3,
                usual_length as f64 / 1e3,
                bytes(allocated.bytes),
                counted(allocated.count, "block"),
            ),
        };
        format!("At {}, {what}", seconds(sample.time))
    }
}

fn flag_names(flags: impl std::fmt::Debug) -> Vec<String> {
    format!("{flags:?}").split_terminator(" | ").map(String::from).collect()
}

/// A history that is being read.
struct Reading {
    ledger: Ledger,
    frames: Frames,
    samples: Sampler,
    /// Its spans are at least as long as those of `samples`.
    moments: Sampler,
    start: Rc<Sample>,
    /// The number and the time of the last event.
    event: u64,
    time: u64,
    slow_frames: u64,
    failures: u64,
    most_lives: usize,
    /// How many ended lives there must be before they are looked through again.
    next_thinning: usize,
}

impl Reading {
    fn new(device: &Device, most_lives: usize) -> Self {
        let ledger = Ledger::new(device);
        let levels = ledger.levels.clone();
        Self {
            ledger,
            frames: Frames::default(),
            samples: Sampler::default(),
            moments: Sampler::default(),
            start: Rc::new(Sample { event: 0, time: 0, frames: 0, levels, mark: None }),
            event: 0,
            time: 0,
            slow_frames: 0,
            failures: 0,
            most_lives,
            next_thinning: 0,
        }
    }

    fn add(&mut self, Record { time, event, .. }: Record) -> Result<()> {
        if !self.samples.is_one_span(self.time, time) {
            self.offer(Interest::Last, self.event, None);
        }
        (self.event, self.time) = (self.event + 1, time);
        match event {
            Event::Failure { size, memory_type, result } => {
                self.failures += 1;
                self.offer(Interest::Failure, 0, Some(Mark::Failure { size, memory_type, result }));
            }
            Event::Present => {
                if let Some(frame) = self.frames.present(time) {
                    self.slow_frames += 1;
                    self.offer(Interest::SlowFrame, frame.length, Some(Mark::SlowFrame(frame)));
                }
            }
            Event::Allocate { size, .. } => self.frames.allocated.add(size),
            _ => {}
        }
        if let Some((interest, level)) = self.ledger.apply(self.event, event) {
            ensure!(level <= LARGEST_HEAP, "a heap holds more than {}", bytes(LARGEST_HEAP));
            self.offer(interest, level, None);
        }
        if self.ledger.ended.count() > self.next_thinning {
            self.thin_out();
        }
        Ok(())
    }

    /// Offers the present state as a sample.
    fn offer(&mut self, interest: Interest, score: u64, mark: Option<Mark>) {
        if self.samples.wants(self.time, interest, score) {
            let levels = self.ledger.levels.clone();
            let &mut Self { event, time, .. } = self;
            let sample = Rc::new(Sample { event, time, frames: self.frames.count, levels, mark });
            self.samples.offer(interest, score, &sample);
            self.moments.offer(interest, score, &sample);
            self.ledger.last_sampled = event;
        }
    }

    fn moment_events(&self) -> Vec<u64> {
        let mut events: Vec<u64> = self.moments.samples().map(|sample| sample.event).collect();
        events.push(self.start.event);
        events.sort_unstable();
        events.dedup();
        events
    }

    /// Forgets the lives that no moment needs, and moments while there are still too many lives.
    fn thin_out(&mut self) {
        loop {
            let moments = self.moment_events();
            self.ledger.ended.keep_those_at(&moments);
            let kept = self.ledger.ended.count();
            if kept <= self.most_lives || self.moments.span_count() <= FEWEST_SPANS {
                self.next_thinning = kept + kept.max(self.most_lives) / 4;
                return;
            }
            self.moments.double_spans();
        }
    }

    fn finish(mut self, device: Device, is_cut_short: bool) -> History {
        self.offer(Interest::Last, self.event, None);
        self.thin_out();
        let moments = self.moment_events();
        let mut samples =
            Vec::from_iter(self.samples.samples().chain(self.moments.samples()).cloned());
        samples.push(self.start);
        samples.sort_by_key(|sample| (sample.event, sample.mark.is_none()));
        samples.dedup_by_key(|sample| sample.event);
        let mut lives = self.ledger.close();
        lives.keep_those_at(&moments);
        let Self { slow_frames, failures, .. } = self;
        History { device, samples, moments, lives, slow_frames, failures, is_cut_short }
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    const SLOTS: u64 = 200;

    /// Random buffers come and go in one memory object. Returns the live bytes after each event too.
    fn churn(steps: u64) -> (String, Vec<u64>) {
        let mut random = fastrand::Rng::with_seed(2);
        let mut trace = format!("0 0 A 0 {} 0 0\n", SLOTS << 10);
        let (mut sizes, mut live) = ([0; SLOTS as usize], vec![0, 0]);
        for step in 0..steps {
            let (time, id) = (step * 100, random.u64(..SLOTS));
            let size = &mut sizes[id as usize];
            if *size == 0 {
                *size = random.u64(1..=1024);
                writeln!(trace, "{time} 0 B {id} {size} 1 {size} 1 0").unwrap();
                writeln!(trace, "{time} 0 b {id} 0 {}", id << 10).unwrap();
                live.push(live[live.len() - 1]);
            } else {
                *size = 0;
                writeln!(trace, "{time} 0 D {id}").unwrap();
            }
            live.push(sizes.iter().sum());
        }
        (trace, live)
    }

    #[test]
    fn thinning_keeps_the_peak_and_leaves_every_moment_whole() {
        let (trace, live) = churn(40_000);
        let mut moment_counts = Vec::new();
        for most_lives in [MOST_LIVES, 8000] {
            let history = History::read_keeping(trace.as_bytes(), most_lives).unwrap();
            assert!(history.lives.count() <= most_lives + SLOTS as usize);
            assert!((1024..3 * 2048).contains(&history.samples.len()));
            for sample in &history.samples {
                assert_eq!(sample.levels[0].live, live[sample.event as usize]);
            }
            let mut mapped = vec![0; history.moments.len()];
            for resource in &history.lives.resources {
                let moments = indices_within(&resource.life, &history.moments);
                mapped[moments].iter_mut().for_each(|sum| *sum += resource.size);
            }
            assert!(mapped.into_iter().eq(history.moments.iter().map(|&at| live[at as usize])));
            assert_eq!(history.moments.last(), Some(&(live.len() as u64 - 1)));
            assert_eq!(Some(&history.fullest_moment().levels[0].live), live.iter().max());
            moment_counts.push(history.moments.len());
        }
        assert!(moment_counts[0] > 10 * moment_counts[1] && moment_counts[1] > FEWEST_SPANS);
    }
}
