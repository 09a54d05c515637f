//! Turns scheduled jobs into commands.

use arrayvec::ArrayVec;
use ash::vk::{self, ImageLayout as Layout, PipelineStageFlags as Stages};

use super::job::{Flow, ImageCopy, Job, Transitions, Work};
use super::{Functions, Transfers};
use crate::barriers::{AFTER_COPIES, BEFORE_COPIES, Barriers};
use crate::image::transition;

const ON_RECEIPT: (Stages, Stages) = (Stages::ALL_COMMANDS, Stages::ALL_COMMANDS);
const BEFORE_HOST_READS: (Stages, Stages) = (Stages::ALL_COMMANDS, Stages::HOST);

const REGIONS_PER_COMMAND: usize = 64;

pub(super) struct Recorder<'a> {
    pub functions: &'a Functions,
    pub commands: vk::CommandBuffer,
    /// Our queue family and the receiving one, if uploads are handed over.
    hand_over: Option<(u32, u32)>,
}

impl<'a> Recorder<'a> {
    /// # Safety
    /// `commands` must be recording, outside a render pass and on this thread alone, and suit the
    /// jobs that it is given, whose resources must be live.
    pub unsafe fn new(transfers: &'a Transfers, commands: vk::CommandBuffer) -> Self {
        let hand_over = transfers.receiver.map(|receiver| (transfers.family.index, receiver.index));
        Self { functions: &transfers.functions, commands, hand_over }
    }

    /// Records the jobs for our own family.
    pub fn jobs(&self, jobs: &[Job]) {
        for wave in jobs.chunk_by(|one, other| one.slot.wave == other.slot.wave) {
            self.barriers(BEFORE_COPIES, |all| wave.iter().for_each(|job| enter(job, all)));
            let share_command = |one: &Job, other: &Job| {
                one.target() == other.target() && one.chunk() == other.chunk()
            };
            let commands = wave.chunk_by(share_command);
            commands.flat_map(|run| run.chunks(REGIONS_PER_COMMAND)).for_each(|run| self.copy(run));
            self.barriers(AFTER_COPIES, |all| wave.iter().for_each(|job| self.leave(job, all)));
            if self.hand_over.is_none() {
                wave.iter()
                    .filter_map(Job::transitions)
                    .for_each(|transitions| self.mips(transitions));
            }
        }
        if jobs.iter().any(|job| job.flow() == Flow::Readback) {
            self.barriers(BEFORE_HOST_READS, |_| {});
        }
    }

    /// Records the other half of their hand-over, for the receiving family.
    pub fn receipt(&self, jobs: &[Job]) {
        for wave in jobs.chunk_by(|one, other| one.slot.wave == other.slot.wave) {
            // An acquisition repeats its release.
            let released = wave.iter().filter(|job| job.changes_owner());
            self.barriers(ON_RECEIPT, |all| released.for_each(|job| self.leave(job, all)));
            wave.iter().filter_map(Job::transitions).for_each(|transitions| self.mips(transitions));
        }
    }

    pub fn barriers(&self, stages: (Stages, Stages), add: impl FnOnce(&mut Barriers)) {
        // SAFETY: promised to `new`.
        unsafe { Barriers::record(self.functions.barrier, self.commands, stages, add) }
    }

    /// One command for jobs with one target and one chunk.
    fn copy(&self, run: &[Job]) {
        let Some(chunk) = run[0].chunk() else { return };
        let (commands, flow) = (self.commands, run[0].flow());
        let Functions { copy_buffer, copy_to_image, copy_from_image, .. } = *self.functions;
        let mut bytes = ArrayVec::<_, REGIONS_PER_COMMAND>::new();
        let mut texels = ArrayVec::<_, REGIONS_PER_COMMAND>::new();
        for job in run {
            match (&job.work, job.claim()) {
                (Work::Buffer(copy), Some(claim)) => {
                    let (src_offset, dst_offset) =
                        source_and_destination(flow, claim.offset, copy.offset);
                    bytes.push(vk::BufferCopy { src_offset, dst_offset, size: copy.size });
                }
                (Work::Image(copy), Some(claim)) => texels.push(copy.part.copy(claim.offset)),
                _ => {}
            }
        }
        // SAFETY: promised to `new`; the regions were checked, and the schedule keeps those of one
        // wave apart.
        unsafe {
            match &run[0].work {
                Work::Nothing => {}
                Work::Buffer(copy) => {
                    let (from, to) = source_and_destination(flow, chunk, copy.buffer);
                    copy_buffer(commands, from, to, bytes.len() as u32, bytes.as_ptr());
                }
                Work::Image(copy) => {
                    let (image, layout) = (copy.transitions.image, flow.layout());
                    let (count, first) = (texels.len() as u32, texels.as_ptr());
                    match flow {
                        Flow::Upload => copy_to_image(commands, chunk, image, layout, count, first),
                        Flow::Readback => {
                            copy_from_image(commands, image, layout, chunk, count, first)
                        }
                    }
                }
            }
        }
    }

    /// Adds the barrier that follows a job's copy, if it needs one of its own.
    fn leave(&self, job: &Job, barriers: &mut Barriers) {
        let families = self.hand_over.filter(|_| job.changes_owner());
        let (from, to) = families.unwrap_or((vk::QUEUE_FAMILY_IGNORED, vk::QUEUE_FAMILY_IGNORED));
        match job.work {
            Work::Buffer(copy) if families.is_some() => barriers.buffer(
                vk::BufferMemoryBarrier::default()
                    .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
                    .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
                    .src_queue_family_index(from)
                    .dst_queue_family_index(to)
                    .buffer(copy.buffer)
                    .offset(copy.offset)
                    .size(copy.size),
            ),
            Work::Image(ImageCopy {
                transitions: Transitions { image, range, after: Some(after), .. },
                ..
            }) if !job.slot.joins_later => {
                let layout = after.mips.map_or(after.layout, |_| Layout::TRANSFER_SRC_OPTIMAL);
                let barrier = transition(image, range, job.flow().layout(), layout);
                barriers.image(barrier.src_queue_family_index(from).dst_queue_family_index(to));
            }
            _ => {}
        }
    }
}

/// Adds the barrier that precedes a job's copy, if it needs one of its own.
fn enter(job: &Job, barriers: &mut Barriers) {
    if let Some(&Transitions { image, range, before: Some(before), .. }) = job.transitions()
        && !job.slot.joins_earlier
    {
        barriers.image(transition(image, range, before, job.flow().layout()));
    }
}

/// Puts our side of a copy and the resource's in the order in which the data flows.
fn source_and_destination<T>(flow: Flow, ours: T, theirs: T) -> (T, T) {
    match flow {
        Flow::Upload => (ours, theirs),
        Flow::Readback => (theirs, ours),
    }
}
