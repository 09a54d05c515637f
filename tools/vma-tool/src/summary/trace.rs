//! The summary of a trace: each heap's peaks, what stood out, and the largest consumers.

use super::outline;
use crate::analysis::{Grouping, NameTree};
use crate::history::{History, Level, Mark, NEVER, Resource};
use crate::text::{bytes, count, counted, seconds, table};

pub fn render(history: &History, grouping: Grouping, top: usize) -> String {
    let (end, fullest) = (history.end(), history.fullest_moment());
    let totals = format!(
        "{}\n{} in {}, {} of them slow; {}",
        history.source(),
        counted(end.frames, "frame"),
        seconds(end.time),
        count(history.slow_frames),
        counted(history.failures, "failed allocation"),
    );
    let lines: Vec<String> = [totals].into_iter().chain(worst_marks(history)).collect();

    let consumers = |title: &str, includes: &dyn Fn(&&Resource) -> bool| {
        let mut names = NameTree::new();
        let resources = history.lives.resources.iter().filter(includes);
        let sizes: Vec<_> = resources.map(|of| (of.add_name(&mut names), of.size)).collect();
        (!sizes.is_empty()).then(|| outline::render(title, &names, sizes, grouping, top))
    };
    let title = format!("Largest consumers at {}", seconds(fullest.time));
    let sections = [
        Some(lines.join("\n")),
        Some(heaps(history)),
        consumers(&title, &|resource| resource.life.contains(&fullest.event)),
        consumers("Never freed", &|resource| resource.life.end == NEVER)
            .or_else(|| Some("Every resource was freed.".to_owned())),
    ];
    Vec::from_iter(sections.into_iter().flatten()).join("\n\n")
}

/// Describes the first failure and the slowest frame.
fn worst_marks(history: &History) -> impl Iterator<Item = String> {
    let marks = || history.samples.iter().filter_map(|sample| Some((sample, sample.mark?)));
    let failure = marks().find(|(_, mark)| matches!(mark, Mark::Failure { .. }));
    let frames = marks().filter(|(_, mark)| matches!(mark, Mark::SlowFrame(_)));
    let slowest = frames.max_by_key(|(_, mark)| mark.length());
    failure.into_iter().chain(slowest).map(|(sample, mark)| history.describe(sample, mark))
}

fn heaps(history: &History) -> String {
    let rows = history.heaps().map(|heap| {
        let index = heap.index as usize;
        let levels = || history.samples.iter().map(|sample| sample.levels[index]);
        let peak = |figure: fn(Level) -> u64| bytes(levels().map(figure).max().unwrap_or(0));
        let budget = levels().map(|level| level.budget).filter(|&budget| budget > 0).min();
        vec![
            index.to_string(),
            heap.flags.join(" "),
            peak(|level| level.live),
            peak(|level| level.held),
            bytes(history.end().levels[index].held),
            budget.map_or("-".to_owned(), bytes),
        ]
    });
    table(&["Heap", "Flags"], &["Most live", "Most held", "Held at the end", "Lowest budget"], rows)
}
