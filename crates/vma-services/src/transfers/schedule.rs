//! Sorts a group's jobs into waves, so that only jobs which meet are kept apart by barriers.

#![forbid(unsafe_code)]

use super::job::{Job, Slot, Work};
use vma_host::{GOLDEN_RATIO, Key};

/// How many jobs that may meet are compared in pairs before a barrier is the cheaper answer.
const MAX_COMPARED: usize = 64;

/// Many times the small uploads that fill a chunk, so that few of their targets share a bucket.
const BUCKETS: usize = 4096;

/// Leaves the jobs by wave, and within one so that those which can share a command are adjacent.
pub fn schedule(jobs: &mut [Job]) {
    let jobs = set_aside_loners(jobs);
    jobs.sort_unstable_by_key(|job| (job.target(), job.span().start));
    let mut rest = &mut *jobs;
    while !rest.is_empty() {
        let cluster;
        (cluster, rest) = rest.split_at_mut(cluster_len(rest));
        assign_waves(cluster);
    }
    jobs.sort_unstable_by_key(|job| (job.slot.wave, job.target(), job.chunk()));
}

/// Moves to the front, as part of the first wave, jobs that are surely alone with their target, and
/// returns the others. While a level loads that is nearly all, and sorting them would cost as much
/// as recording them.
fn set_aside_loners(jobs: &mut [Job]) -> &mut [Job] {
    let bucket = |job: &Job| {
        let handle = job.target().unwrap_or_default().bits();
        (handle.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - BUCKETS.ilog2())) as usize
    };
    let mut counts = [0_u8; BUCKETS];
    for bucket in jobs.iter().map(bucket) {
        counts[bucket] = counts[bucket].saturating_add(1);
    }
    let mut loners = jobs.len();
    for index in (0..jobs.len()).rev() {
        if counts[bucket(&jobs[index])] > 1 {
            loners -= 1;
            jobs.swap(index, loners);
        } else {
            jobs[index].slot = Slot { ticket: jobs[index].slot.ticket, ..Slot::default() };
        }
    }
    &mut jobs[loners..]
}

/// How many of the first jobs are chained together by overlapping spans of one target.
fn cluster_len(jobs: &[Job]) -> usize {
    let (target, mut end) = (jobs[0].target(), jobs[0].span().end);
    let overlaps = |job: &&Job| {
        let (span, reached) = (job.span(), end);
        end = end.max(span.end);
        job.target() == target && span.start < reached
    };
    1 + jobs[1..].iter().take_while(overlaps).count()
}

/// Keeps the order of the calls, and begins a wave at each job that cannot join the one before.
fn assign_waves(cluster: &mut [Job]) {
    cluster.sort_unstable_by_key(|job| job.slot.ticket);
    let (mut wave, mut wave_start) = (0, 0);
    for index in 0..cluster.len() {
        let joins = can_join(&cluster[wave_start..index], &cluster[index]);
        if joins {
            cluster[index - 1].slot.joins_later = true;
        } else if index != 0 {
            (wave, wave_start) = (wave + 1, index);
        }
        let slot = &mut cluster[index].slot;
        *slot = Slot { ticket: slot.ticket, wave, joins_earlier: joins, joins_later: false };
    }
}

fn can_join(wave: &[Job], job: &Job) -> bool {
    wave.len() < MAX_COMPARED
        && wave.last().is_some_and(|last| can_share_barriers(last, job))
        && wave.iter().all(|earlier| are_apart(earlier, job))
}

/// Whether the barrier after one job and that before the next would only undo each other, as
/// between glyphs that go into one atlas.
fn can_share_barriers(earlier: &Job, later: &Job) -> bool {
    let (Work::Image(first), Work::Image(second)) = (&earlier.work, &later.work) else {
        return true;
    };
    earlier.flow() == later.flow()
        && earlier.span() == later.span()
        && first.transitions.range.aspect_mask == second.transitions.range.aspect_mask
        && first.transitions.after.map(|after| after.layout) == second.transitions.before
        && first.transitions.after.is_none_or(|after| !after.changes_owner && after.mips.is_none())
}

fn are_apart(one: &Job, other: &Job) -> bool {
    match (&one.work, &other.work) {
        (Work::Image(one), Work::Image(other)) => !one.part.meets(&other.part),
        _ => one.span().end <= other.span().start || other.span().end <= one.span().start,
    }
}
