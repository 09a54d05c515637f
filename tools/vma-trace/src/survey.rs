//! The first reading of a trace, which checks all of it and measures the program as recorded.

use std::io::Read;
use std::time::Duration;

use anyhow::Result;

use crate::costs;
use crate::figures::{Figures, Times};
use crate::format::{Device, Event, Reader};
use crate::program::{Change, Program};

#[derive(Default)]
pub struct Survey {
    pub device: Device,
    pub events: u64,
    pub duration: Duration,
    /// The resources that were ever live.
    pub resources: u64,
    /// The resources that were bound at the offset of a live one.
    pub aliases: u64,
    pub presents: u64,
    pub submits: u64,
    pub is_cut_short: bool,
    /// The program's own allocator. A trace does not hold the length of calls, so the times are
    /// what the null driver would charge for its memory calls.
    pub recorded: Figures,
}

impl Survey {
    /// The event that ends a frame. A compute program never presents.
    pub fn end_of_frame(&self) -> Event {
        if self.presents > 0 { Event::Present } else { Event::Submit }
    }

    pub fn frames(&self) -> u64 {
        if self.presents > 0 { self.presents } else { self.submits }
    }
}

pub fn survey(trace: impl Read) -> Result<Survey> {
    let mut reader = Reader::new(trace)?;
    let mut program = Program::new(reader.device().clone());
    let mut survey = Survey { device: reader.device().clone(), ..Survey::default() };
    let figures = &mut survey.recorded;
    // Only the end of the trace tells which of the two applies.
    let (mut by_present, mut by_submit) = (Times::default(), Times::default());
    let mut now = 0;

    while let Some(record) = reader.read()? {
        survey.events += 1;
        figures.wait(record.time - now);
        now = record.time;
        let mut cost = Duration::ZERO;
        let count = |change: Change| match change {
            Change::Allocated(memory) => {
                figures.count_allocation(memory.size);
                cost = costs::of_allocating(memory.memory_type, memory.size);
            }
            Change::Freed(memory) => {
                figures.count_free(memory.size);
                cost = costs::of_freeing(memory.memory_type, memory.size);
            }
            Change::Placed { resource, .. } => {
                survey.resources += 1;
                figures.live.raise(resource.required_size);
            }
            Change::Released { resource, .. } => figures.live.lower(resource.required_size),
            Change::Aliased => survey.aliases += 1,
            Change::Mapped { .. } => {}
        };
        program.apply(&record.event, count).map_err(|error| reader.locate(error))?;
        by_present.spend(cost);
        by_submit.spend(cost);
        match record.event {
            Event::Present => {
                survey.presents += 1;
                by_present.end_frame();
            }
            Event::Submit => {
                survey.submits += 1;
                by_submit.end_frame();
            }
            Event::Failure { .. } => figures.failures += 1,
            _ => {}
        }
    }
    figures.time = if survey.presents > 0 { by_present } else { by_submit };
    survey.duration = Duration::from_micros(now);
    survey.is_cut_short = reader.is_cut_short();
    Ok(survey)
}
