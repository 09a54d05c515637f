//! Fills the page's data from the history of a trace.

use indexmap::IndexSet;

use super::data::{self, Allocations, Blocks, Contents, Glossary, Levels, Marks, Pool, Samples};
use crate::analysis::NameTree;
use crate::history::{History, Life, Mark, Resource, indices_within};

impl From<History> for Contents {
    fn from(mut history: History) -> Self {
        history.lives.memories.sort_unstable_by_key(|of| (of.memory_type, of.life.start));
        // Of aliases at one offset, the largest comes first and so has the shared bytes.
        history.lives.resources.sort_unstable_by_key(|of| {
            (of.memory, of.offset, std::cmp::Reverse(of.size), of.life.start)
        });
        let memories = &history.lives.memories;
        let pools = memories.chunk_by(|a, b| a.memory_type == b.memory_type).map(|of_type| {
            let memory_type = history.memory_type(of_type[0].memory_type);
            let label = format!("Memory type {}", memory_type.index);
            Pool::new(&label, Some(&memory_type), of_type.len())
        });

        let mut over_time = over_time(&history);
        let add_life = |lives: &mut data::Lives, life: &Life| {
            let moments = indices_within(life, &history.moments);
            lives.first.push(moments.start);
            lives.end.push(moments.end);
        };
        let (mut blocks, mut allocations) = (Blocks::default(), Allocations::default());
        let (mut names, mut roles) = (NameTree::new(), IndexSet::new());
        for memory in memories {
            let resources = bound_to(memory.life.start, &history.lives.resources);
            blocks.id.push(memory.id);
            blocks.size.push(memory.size);
            blocks.mapped.push(memory.mapped);
            blocks.dedicated.push(memory.dedicated || resources.len() == 1);
            blocks.release.push(None);
            blocks.allocations.push(resources.len());
            add_life(&mut over_time.block_lives, &memory.life);
            for resource in resources {
                allocations.offset.push(resource.offset);
                allocations.size.push(resource.size);
                allocations.name.push(resource.add_name(&mut names));
                allocations.role.push(roles.insert_full((resource.kind, resource.usage)).0);
                add_life(&mut over_time.allocation_lives, &resource.life);
            }
        }

        Self {
            source: history.source().to_string(),
            caveat: history.caveat(),
            failure: None,
            heaps: history.heaps().map(|heap| (&heap).into()).collect(),
            pools: pools.collect(),
            blocks,
            allocations,
            glossary: Glossary::new(&names, &roles),
            history: Some(over_time),
        }
    }
}

/// `resources` are sorted by their memory.
fn bound_to(memory: u64, resources: &[Resource]) -> &[Resource] {
    let first = resources.partition_point(|resource| resource.memory < memory);
    &resources[first..resources.partition_point(|resource| resource.memory <= memory)]
}

/// All but the lives.
fn over_time(history: &History) -> data::History {
    let mut samples = Samples::default();
    samples.heaps.resize_with(history.device.heaps.len(), Levels::default);
    let mut slow_frames = Marks { count: history.slow_frames, listed: Vec::new() };
    let mut failures = Marks { count: history.failures, listed: Vec::new() };
    for (index, sample) in history.samples.iter().enumerate() {
        samples.time.push(sample.time);
        samples.frames.push(sample.frames);
        for (columns, level) in samples.heaps.iter_mut().zip(&sample.levels) {
            columns.held.push(level.held);
            columns.live.push(level.live);
            columns.budget.push(level.budget);
            columns.usage.push(level.usage);
        }
        if let Some(mark) = sample.mark {
            let marks = match mark {
                Mark::Failure { .. } => &mut failures,
                Mark::SlowFrame(_) => &mut slow_frames,
            };
            let text = history.describe(sample, mark);
            marks.listed.push(data::Mark { sample: index, length: mark.length(), text });
        }
    }
    let sample_at = |&event: &u64| history.samples.partition_point(|sample| sample.event < event);
    data::History {
        samples,
        moments: history.moments.iter().map(sample_at).collect(),
        fullest_moment: history.moments.partition_point({
            let fullest = history.fullest_moment().event;
            move |&event| event < fullest
        }),
        block_lives: data::Lives::default(),
        allocation_lives: data::Lives::default(),
        slow_frames,
        failures,
    }
}
