//! Groups allocations by name.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;

use crate::dump::{Allocation, Kind};

#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    Exact,
    /// Each run of digits reads as `#`, for programs that number their allocations.
    MergeNumbers,
}

/// What a group of allocations has in common.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Consumer<'a> {
    Named(Cow<'a, str>),
    Unnamed(Kind),
}

impl<'a> Consumer<'a> {
    pub fn of(allocation: &'a Allocation, grouping: Grouping) -> Self {
        match (&allocation.name, grouping) {
            (None, _) => Self::Unnamed(allocation.kind),
            (Some(name), Grouping::Exact) => Self::Named(Cow::Borrowed(name)),
            (Some(name), Grouping::MergeNumbers) => Self::Named(Cow::Owned(merge_numbers(name))),
        }
    }
}

impl fmt::Display for Consumer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Unnamed(kind) => write!(f, "(unnamed {}s)", kind.noun()),
        }
    }
}

fn merge_numbers(name: &str) -> String {
    let mut merged = String::with_capacity(name.len());
    let mut in_number = false;
    for character in name.chars() {
        match (character.is_ascii_digit(), in_number) {
            (false, _) => merged.push(character),
            (true, false) => merged.push('#'),
            (true, true) => {}
        }
        in_number = character.is_ascii_digit();
    }
    merged
}

/// How many things there are, and their total size.
#[derive(Clone, Copy, Default, PartialEq, Debug, serde::Serialize)]
pub struct Tally {
    pub count: u64,
    pub bytes: u64,
}

impl Tally {
    pub fn add(&mut self, bytes: u64) {
        *self += Self { count: 1, bytes };
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
    }
}

impl FromIterator<u64> for Tally {
    fn from_iter<I: IntoIterator<Item = u64>>(sizes: I) -> Self {
        let mut tally = Self::default();
        sizes.into_iter().for_each(|size| tally.add(size));
        tally
    }
}

/// Every consumer, largest first, and by name among equals.
pub fn largest_consumers<'a>(
    allocations: impl Iterator<Item = &'a Allocation>,
    grouping: Grouping,
) -> Vec<(Consumer<'a>, Tally)> {
    let mut tallies = HashMap::<_, Tally>::new();
    for allocation in allocations {
        tallies.entry(Consumer::of(allocation, grouping)).or_default().add(allocation.size);
    }
    let mut consumers: Vec<_> = tallies.into_iter().collect();
    consumers.sort_unstable_by(|(a, a_tally), (b, b_tally)| {
        (Reverse(a_tally.bytes), a).cmp(&(Reverse(b_tally.bytes), b))
    });
    consumers
}
