//! The summary of a dump: totals, heaps, pools and the largest consumers.

use super::outline;
use crate::analysis::{Grouping, NameTree, Occupancy, Survey};
use crate::dump::{Budget, Dump};
use crate::text::{bytes, count, counted, percent, share, table};

pub fn render(dump: &Dump, grouping: Grouping, top: usize) -> String {
    let survey = Survey::of(dump);
    let total = survey.total();
    let mut sections = vec![format!("{}\n{}", dump.source, totals(&total))];
    sections.extend(dump.failure.as_ref().map(ToString::to_string));
    if !dump.heaps.is_empty() {
        sections.push(heaps(dump, &survey));
    }
    if !dump.pools.is_empty() {
        sections.push(pools(&survey));
    }
    if total.allocations.count > 0 {
        sections.push(consumers(dump, grouping, top));
    }
    sections.join("\n\n")
}

fn totals(total: &Occupancy) -> String {
    format!(
        "{} in {}, within {} in {}\n\
         {} free in {}, {} fragmented\n\
         Trimming would give back {}, and defragmenting about {} more",
        bytes(total.allocations.bytes),
        counted(total.allocations.count, "allocation"),
        bytes(total.blocks.bytes),
        counted(total.blocks.count, "block"),
        bytes(total.free_ranges.bytes),
        counted(total.free_ranges.count, "range"),
        percent(total.fragmentation()),
        bytes(total.trimmable.bytes),
        bytes(total.defragmentable.bytes),
    )
}

fn heaps(dump: &Dump, survey: &Survey) -> String {
    let rows = dump.heaps.iter().map(|heap| {
        let occupancy = survey.heap(heap);
        let [usage, budget, of_budget] = match heap.budget {
            Some(Budget { usage, budget }) => {
                [bytes(usage), bytes(budget), percent(share(usage, budget))]
            }
            None => ["-"; 3].map(String::from),
        };
        vec![
            heap.index.to_string(),
            heap.flags.join(" "),
            bytes(occupancy.allocations.bytes),
            bytes(occupancy.blocks.bytes),
            usage,
            budget,
            of_budget,
        ]
    });
    table(&["Heap", "Flags"], &["Allocated", "In blocks", "Usage", "Budget", "Of budget"], rows)
}

fn pools(survey: &Survey) -> String {
    let rows = survey.pools.iter().map(|(pool, occupancy)| {
        vec![
            pool.label.clone(),
            count(occupancy.blocks.count),
            bytes(occupancy.allocations.bytes),
            bytes(occupancy.free_ranges.bytes),
            bytes(occupancy.largest_free_range),
            percent(occupancy.fragmentation()),
            bytes(occupancy.trimmable.bytes),
            bytes(occupancy.defragmentable.bytes),
        ]
    });
    let figures =
        ["Blocks", "Allocated", "Free", "Largest free", "Fragmented", "Trim", "Defragment"];
    table(&["Pool"], &figures, rows)
}

fn consumers(dump: &Dump, grouping: Grouping, top: usize) -> String {
    let mut names = NameTree::new();
    let sizes: Vec<_> = dump
        .allocations()
        .map(|allocation| (names.add_allocation(allocation), allocation.size))
        .collect();
    outline::render("Largest consumers", &names, sizes, grouping, top)
}
