//! The table of the largest consumers for the terminal: names indented under their folders, so that
//! the rows within a folder add up to it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::analysis::{Grouping, NameTree, Tally};
use crate::text::{and_more, bytes, count, percent, share, table, with_hint};

/// Lists the `top` largest names and folders. `sizes` has each allocation's leaf and size.
pub fn render(
    title: &str,
    names: &NameTree,
    sizes: impl IntoIterator<Item = (usize, u64)>,
    grouping: Grouping,
    top: usize,
) -> String {
    let (names, grouped) = names.grouped(grouping);
    let mut outline = Outline::new(&names, sizes.into_iter().map(|(at, size)| (grouped[at], size)));
    let is_abridged = outline.choose_largest(top);
    let mut rows = Vec::new();
    outline.list_children(NameTree::ROOT, 0, &mut rows);
    with_hint(table(&[title], &["Allocations", "Size", "Share"], rows), is_abridged)
}

/// Each vector has an entry for each node of the tree.
struct Outline<'a> {
    names: &'a NameTree<'a>,
    tallies: Vec<Tally>,
    /// Those that have allocations: largest first, and by name among equals.
    children: Vec<Vec<usize>>,
    is_listed: Vec<bool>,
}

impl<'a> Outline<'a> {
    fn new(names: &'a NameTree, sizes: impl Iterator<Item = (usize, u64)>) -> Self {
        let nodes = names.nodes();
        let mut tallies = vec![Tally::default(); nodes.len()];
        let mut children = vec![Vec::new(); nodes.len()];
        sizes.for_each(|(leaf, size)| tallies[leaf].add(size));
        for node in (1..nodes.len()).rev() {
            let (tally, parent) = (tallies[node], nodes[node].parent);
            if tally.count > 0 {
                tallies[parent] += tally;
                children[parent].push(node);
            }
        }
        for siblings in &mut children {
            siblings.sort_unstable_by_key(|&at| (Reverse(tallies[at].bytes), &nodes[at].label));
        }
        Self { names, tallies, children, is_listed: vec![false; nodes.len()] }
    }

    /// A folder with one child shares its row. Returns the nodes of the row that starts at `node`.
    fn row_from(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| match self.children[node][..] {
            [only] => Some(only),
            _ => None,
        })
    }

    /// Returns whether any row is left out.
    fn choose_largest(&mut self, top: usize) -> bool {
        // A folder and the position in it of its largest child that is not listed yet.
        let candidate = |outline: &Self, folder: usize, position: usize| {
            let &node = outline.children[folder].get(position)?;
            Some((outline.tallies[node].bytes, Reverse(folder), position))
        };
        let mut candidates = BinaryHeap::from_iter(candidate(self, NameTree::ROOT, 0));
        for _ in 0..top {
            let Some((_, Reverse(folder), position)) = candidates.pop() else { break };
            let node = self.children[folder][position];
            self.is_listed[node] = true;
            candidates.extend(candidate(self, folder, position + 1));
            candidates.extend(self.row_from(node).last().and_then(|end| candidate(self, end, 0)));
        }
        !candidates.is_empty()
    }

    fn list_children(&self, folder: usize, depth: usize, rows: &mut Vec<Vec<String>>) {
        let children = &self.children[folder];
        let (listed, rest) = children.split_at(children.partition_point(|&at| self.is_listed[at]));
        for &node in listed {
            let path: Vec<usize> = self.row_from(node).collect();
            let name: String =
                path.iter().map(|&at| self.names.nodes()[at].label.to_string()).collect();
            rows.push(self.row(depth, name.trim_start(), self.tallies[node]));
            self.list_children(path[path.len() - 1], depth + 1, rows);
        }
        // A folder of which nothing is listed has just had its row.
        if !rest.is_empty() && (depth == 0 || !listed.is_empty()) {
            let tally = rest.iter().map(|&node| self.tallies[node]).sum();
            rows.push(self.row(depth, &and_more(rest.len()), tally));
        }
    }

    fn row(&self, depth: usize, name: &str, tally: Tally) -> Vec<String> {
        vec![
            format!("{}{name}", "  ".repeat(depth)),
            count(tally.count),
            bytes(tally.bytes),
            percent(share(tally.bytes, self.tallies[NameTree::ROOT].bytes)),
        ]
    }
}
