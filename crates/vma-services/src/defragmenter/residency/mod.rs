//! The policy that keeps the most valuable resources in video memory, and the rest in system memory.
//!
//! What is in use is worth more than what is idle, and after that the higher priority counts. A
//! resource only ever makes way for one that is worth strictly more, so a working set that does not
//! fit comes to rest. [`pressure`] says how full video memory may be, and [`balancer`] makes one
//! call's moves.

mod balancer;
mod pending_frees;
mod pressure;
mod settings;

pub(super) use settings::Shared;
pub use settings::{ResidencySettings, ResidencyStatistics};

use super::compaction::Compaction;
use super::{Defragmenter, Frame};
use crate::managed::Location;
use balancer::Balancer;
use pending_frees::PendingFrees;
use pressure::{CompactionRequest, Pressure, Progress};
use vma_host::{Result, system};

/// The driver is asked for the budget once in this many calls, in case the program never has it asked.
const CALLS_PER_BUDGET: u32 = 8;

pub(super) struct Residency {
    pressure: Pressure,
    pending_frees: PendingFrees,
    calls: u32,
    is_under_way: bool,
}

impl Residency {
    pub fn new() -> Self {
        Self {
            pressure: Pressure::new(),
            pending_frees: PendingFrees::default(),
            calls: 0,
            is_under_way: false,
        }
    }

    pub fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    pub fn make_moves(
        &mut self,
        owner: &Defragmenter,
        frame: &mut Frame,
        compaction: &mut Compaction,
    ) -> Result {
        let (allocator, timeline) = (owner.allocator, owner.info.timeline);
        let (open, completed) = (timeline.open_step(), timeline.completed());
        self.is_under_way = false;
        let Some(waiting) = timeline.registry().sweep(frame.owner, open) else { return Ok(()) };
        let (started, settings) = (system::now(), owner.residency.lock().settings);
        if self.calls.is_multiple_of(CALLS_PER_BUDGET) {
            allocator.device.fetch_budgets();
        }
        self.calls = self.calls.wrapping_add(1);
        let heap = allocator.device.memory_types.video_heap();
        let mut figures = allocator.heap_figures(heap);
        let limit = (figures.budget as f64 * f64::from(settings.threshold)) as u64;
        if figures.usage > limit {
            allocator.relieve_heap(heap);
            figures = allocator.heap_figures(heap);
        }

        let levels = self.pressure.begin_call(figures.usage, limit);
        // Recording the copies and destroying the old resources take about as long again.
        let deadline = started.saturating_add(settings.max_time(waiting.count != 0) / 2);
        let pending_frees = self.pending_frees.bytes(completed);
        let mut balancer = Balancer::new(owner, frame, levels, figures, pending_frees, deadline);
        let result = balancer.run();
        let progress = Progress {
            usage: figures.usage,
            limit,
            open,
            completed,
            is_done_evicting: balancer.is_done_evicting(),
            can_evict_more: balancer.totals().at(Location::VideoMemory).count != 0,
            lacked_gap: balancer.lacked_gap,
            is_compacting: compaction.is_under_way(),
        };
        let has_moved = balancer.has_moved;
        if has_moved {
            compaction.note_exchange();
        }
        let request = self.pressure.end_call(progress);
        self.is_under_way = has_moved || pending_frees != 0 || self.pressure.is_reducing_usage();
        // Compaction's own time starts now, and while usage must fall it also has what is left of ours.
        frame.deadline = frame.deadline.saturating_add(system::now().saturating_sub(started));
        if self.pressure.is_reducing_usage() {
            frame.deadline = frame.deadline.max(deadline);
        }
        result?;
        // Blocks of system memory are not short, and cost twenty times as much to get back.
        match request {
            CompactionRequest::None => Ok(()),
            CompactionRequest::IfPromising => compaction.begin_run_if_promising(heap),
            CompactionRequest::Always => compaction.begin_run(Some(heap)),
        }
    }

    /// Takes note of the moves of all policies.
    pub fn end_call(&mut self, owner: &Defragmenter, frame: &Frame) -> Result {
        let timeline = owner.info.timeline;
        if frame.vacated != 0 {
            self.pending_frees.add(frame.vacated, timeline.open_step(), timeline.completed());
        }
        let Some(pageable) = owner.residency.with(|it| it.settings.pageable) else { return Ok(()) };
        let moved = frame.mover.moves().iter().map(|it| it.allocation);
        moved
            .filter(|&it| timeline.registry().has_own_priority(it))
            .try_for_each(|it| owner.publish_priority(pageable, it))?;
        while let Some(allocation) = owner.residency.with(|it| it.reprioritized.pop()) {
            owner.publish_priority(pageable, allocation).inspect_err(|_| {
                owner.residency.lock().reprioritized.append_within_room(&[allocation]);
            })?;
            if system::now() >= frame.deadline {
                self.is_under_way = true;
                break;
            }
        }
        Ok(())
    }
}
