//! `diff`: what grew and what shrank between two dumps, by pool and by name.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use crate::analysis::{Grouping, Label, Tally};
use crate::dump::Dump;
use crate::text::{and_more, bytes, count, table, with_hint};

pub fn render(before: &Dump, after: &Dump, grouping: Grouping, top: usize) -> String {
    let mut sections = vec![totals(before, after)];

    let pools = changes(before, after, |dump| {
        dump.pools.iter().flat_map(|pool| {
            pool.allocations().map(|allocation| (pool.label.as_str(), allocation.size))
        })
    });
    if !pools.is_empty() {
        let rows = pools.iter().map(|(pool, change)| change.row([pool.to_string()]));
        sections.push(table(&["Pool"], &Change::FIGURES, rows));
    }

    let names = changes(before, after, |dump| {
        dump.pools.iter().flat_map(move |pool| {
            pool.allocations().map(move |allocation| {
                ((Label::of(allocation).grouped(grouping), pool.label.as_str()), allocation.size)
            })
        })
    });
    let (grew, mut shrank): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|(_, change)| change.growth() > (0, 0));
    shrank.sort_by_key(|(_, change)| change.growth());
    if grew.is_empty() {
        sections.push("Nothing grew.".to_owned());
    }
    for (title, names) in [("Grew", grew), ("Shrank", shrank)] {
        if !names.is_empty() {
            sections.push(names_table(title, &names, top));
        }
    }
    sections.join("\n\n")
}

/// Lists the first `top` changes, and sums the rest.
fn names_table(title: &str, changes: &[((Label, &str), Change)], top: usize) -> String {
    let (listed, rest) = changes.split_at(top.min(changes.len()));
    let rows = listed
        .iter()
        .map(|((name, pool), change)| change.row([name.to_string(), pool.to_string()]));
    let sum = Change {
        before: rest.iter().map(|(_, change)| change.before).sum(),
        after: rest.iter().map(|(_, change)| change.after).sum(),
    };
    let last_row = (!rest.is_empty()).then(|| sum.row([and_more(rest.len()), String::new()]));
    with_hint(table(&[title, "Pool"], &Change::FIGURES, rows.chain(last_row)), !rest.is_empty())
}

fn totals(before: &Dump, after: &Dump) -> String {
    let change = |tally: fn(&Dump) -> Tally| Change { before: tally(before), after: tally(after) };
    let allocations = change(|dump| dump.allocations().map(|allocation| allocation.size).collect());
    let blocks = change(|dump| dump.blocks().map(|block| block.size).collect());
    let rows = [allocations.row(["Allocations".to_owned()]), blocks.row(["Blocks".to_owned()])];
    table(&["Total"], &Change::FIGURES, rows)
}

/// Tallies each dump's sizes by key. Gives the keys whose tally changed, greatest growth first.
fn changes<'a, Key: Hash + Ord, Sizes: Iterator<Item = (Key, u64)>>(
    before: &'a Dump,
    after: &'a Dump,
    sizes: impl Fn(&'a Dump) -> Sizes,
) -> Vec<(Key, Change)> {
    let mut by_key = HashMap::<Key, Change>::new();
    for (key, size) in sizes(before) {
        by_key.entry(key).or_default().before.add(size);
    }
    for (key, size) in sizes(after) {
        by_key.entry(key).or_default().after.add(size);
    }
    let mut changes: Vec<_> =
        by_key.into_iter().filter(|(_, change)| change.before != change.after).collect();
    changes.sort_unstable_by(|(a, a_change), (b, b_change)| {
        (Reverse(a_change.growth()), a).cmp(&(Reverse(b_change.growth()), b))
    });
    changes
}

#[derive(Default)]
struct Change {
    before: Tally,
    after: Tally,
}

impl Change {
    const FIGURES: [&str; 4] = ["Before", "After", "Change", "Count"];

    /// In bytes, and then in count.
    fn growth(&self) -> (i128, i128) {
        (
            i128::from(self.after.bytes) - i128::from(self.before.bytes),
            i128::from(self.after.count) - i128::from(self.before.count),
        )
    }

    fn row(&self, words: impl IntoIterator<Item = String>) -> Vec<String> {
        let Self { before, after } = self;
        let sign = if after.bytes < before.bytes { '-' } else { '+' };
        let figures = [
            bytes(before.bytes),
            bytes(after.bytes),
            format!("{sign}{}", bytes(after.bytes.abs_diff(before.bytes))),
            format!("{} -> {}", count(before.count), count(after.count)),
        ];
        words.into_iter().chain(figures).collect()
    }
}
