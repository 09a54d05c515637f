//! Sorts a batch's jobs into waves, so that only jobs which meet are kept apart by barriers.

#![forbid(unsafe_code)]

use super::job::{Job, Slot, Work};

/// How many jobs that may meet are compared in pairs before a barrier is the cheaper answer.
const MAX_COMPARED: usize = 64;

/// Leaves the jobs by wave, and within one so that those which can share a command are adjacent.
pub fn schedule(jobs: &mut [Job]) {
    jobs.sort_unstable_by_key(|job| (job.target(), job.span().start));
    let mut rest = &mut *jobs;
    while !rest.is_empty() {
        let cluster;
        (cluster, rest) = rest.split_at_mut(cluster_len(rest));
        assign_waves(cluster);
    }
    jobs.sort_unstable_by_key(|job| (job.slot.wave, job.target(), job.chunk()));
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
    cluster.sort_unstable_by_key(|job| job.slot.order);
    let (mut wave, mut wave_start) = (0, 0);
    for index in 0..cluster.len() {
        let joins = can_join(&cluster[wave_start..index], &cluster[index]);
        if joins {
            cluster[index - 1].slot.joins_later = true;
        } else if index != 0 {
            (wave, wave_start) = (wave + 1, index);
        }
        let slot = &mut cluster[index].slot;
        *slot = Slot { order: slot.order, wave, joins_earlier: joins, joins_later: false };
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
        && first.visit.after.map(|after| after.layout) == second.visit.before
        && first.visit.after.is_none_or(|after| !after.changes_owner && after.mips.is_none())
}

fn are_apart(one: &Job, other: &Job) -> bool {
    match (&one.work, &other.work) {
        (Work::Image(one), Work::Image(other)) => !one.part.meets(&other.part),
        _ => one.span().end <= other.span().start || other.span().end <= one.span().start,
    }
}
