//! `report` for the terminal: totals, heaps, pools and the largest consumers.

use crate::analysis::{Grouping, Occupancy, Survey, largest_consumers};
use crate::dump::Dump;
use crate::text::{bytes, count, counted, percent, share, table, top_table};

pub fn render(dump: &Dump, grouping: Grouping, top: usize) -> String {
    let survey = Survey::of(dump);
    let total = survey.total();
    let mut sections = vec![format!("{}\n{}", dump.source, totals(&total))];
    if !dump.heaps.is_empty() {
        sections.push(heaps(dump, &survey));
    }
    if !dump.pools.is_empty() {
        sections.push(pools(&survey));
    }
    if total.allocations.count > 0 {
        sections.push(consumers(dump, &total, grouping, top));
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
        vec![
            heap.index.to_string(),
            heap.flags.join(" "),
            bytes(occupancy.allocations.bytes),
            bytes(occupancy.blocks.bytes),
            bytes(heap.usage),
            bytes(heap.budget),
            percent(share(heap.usage, heap.budget)),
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

fn consumers(dump: &Dump, total: &Occupancy, grouping: Grouping, top: usize) -> String {
    let consumers = largest_consumers(dump.allocations(), grouping);
    let figures = ["Allocations", "Size", "Share"];
    top_table(&["Largest consumers"], &figures, &consumers, top, |(consumer, tally)| {
        vec![
            consumer.to_string(),
            count(tally.count),
            bytes(tally.bytes),
            percent(share(tally.bytes, total.allocations.bytes)),
        ]
    })
}
