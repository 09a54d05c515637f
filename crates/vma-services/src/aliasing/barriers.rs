//! The one pipeline barrier that precedes a pass in which resources begin.
//!
//! Their memory was last used through other handles, so the barrier covers all memory. Its access
//! masks say "any", which the stage masks narrow to what those stages can do.

#![forbid(unsafe_code)]

use core::ops::Range;

use ash::vk::{self, PipelineStageFlags as Stages};

use super::member::Member;
use crate::barriers::all_memory;
use vma_host::{Host, Result, Vec};

pub struct Barrier<'a> {
    pub source: Stages,
    pub destination: Stages,
    pub images: &'a [vk::ImageMemoryBarrier<'static>],
}

impl Barrier<'_> {
    /// The global part, which is the same in all.
    pub fn memory() -> vk::MemoryBarrier<'static> {
        all_memory()
    }
}

pub struct PassBarriers {
    /// By ascending pass.
    entries: Vec<Entry>,
    transitions: Vec<vk::ImageMemoryBarrier<'static>>,
}

struct Entry {
    pass: u32,
    source: Stages,
    destination: Stages,
    transitions: Range<usize>,
}

impl PassBarriers {
    pub fn none(host: Host) -> Self {
        Self { entries: Vec::new(host), transitions: Vec::new(host) }
    }

    pub fn new(members: &[Member], host: Host) -> Result<Self> {
        let mut arrivals = Vec::collect(members.iter(), host)?;
        arrivals.sort_unstable_by_key(|member| member.lifetime.first);

        let Self { mut entries, mut transitions } = Self::none(host);
        for together in arrivals.chunk_by(|a, b| a.lifetime.first == b.lifetime.first) {
            let (mut source, mut destination) = (Stages::empty(), Stages::empty());
            let start = transitions.len();
            for member in together {
                source |= member.awaited_stages;
                destination |= member.first_stages;
                member.transition.map(|barrier| transitions.push(barrier)).transpose()?;
            }
            let pass = together[0].lifetime.first;
            let transitions = start..transitions.len();
            entries.push(Entry { pass, source, destination, transitions })?;
        }
        Ok(Self { entries, transitions })
    }

    pub fn before(&self, pass: u32) -> Option<Barrier<'_>> {
        let entry = &self.entries[self.entries.binary_search_by_key(&pass, |it| it.pass).ok()?];
        let images = &self.transitions[entry.transitions.clone()];
        Some(Barrier { source: entry.source, destination: entry.destination, images })
    }
}
