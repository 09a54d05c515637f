//! Exact figures about ranges and gaps, usually without visiting them.

use super::Node;
use crate::host::Ptr;

/// The least and greatest of some sizes: `u64::MAX` and 0 if there are none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extremes {
    pub min: u64,
    pub max: u64,
}

impl Default for Extremes {
    fn default() -> Self {
        Self { min: u64::MAX, max: 0 }
    }
}

impl Extremes {
    pub fn of(sizes: impl Iterator<Item = u64>) -> Self {
        let mut extremes = Self::default();
        sizes.for_each(|size| extremes.include(size));
        extremes
    }

    pub fn include(&mut self, size: u64) {
        self.merge(Self { min: size, max: size });
    }

    pub fn merge(&mut self, other: Self) {
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    pub range_sizes: Extremes,
    /// How many gaps there are, padding included.
    pub gaps: usize,
    pub gap_sizes: Extremes,
}

impl Survey {
    pub(super) fn by_walking<T>(heads: impl Iterator<Item = Ptr<Node<T>>>) -> Self {
        let mut survey = Self::default();
        for node in heads.flat_map(Ptr::span) {
            if node.size() != 0 {
                survey.range_sizes.include(node.size());
            }
            if node.gap() != 0 {
                survey.include_gap(node.gap());
            }
        }
        survey
    }

    pub fn include_gap(&mut self, size: u64) {
        self.gaps += 1;
        self.gap_sizes.include(size);
    }

    pub fn merge(&mut self, other: &Self) {
        self.range_sizes.merge(other.range_sizes);
        self.gaps += other.gaps;
        self.gap_sizes.merge(other.gap_sizes);
    }
}

/// What a survey needs that the bins cannot tell, kept up as ranges come and go.
#[derive(Default)]
pub(super) struct Census {
    pub gaps: usize,
    /// No range's size lies outside these bounds.
    bounds: Extremes,
    /// How many ranges have the size of each bound. A bound that some range has is exact.
    at_min: usize,
    at_max: usize,
}

impl Census {
    #[inline(always)]
    pub fn add_range(&mut self, size: u64) {
        if size <= self.bounds.min {
            self.at_min = if size == self.bounds.min { self.at_min + 1 } else { 1 };
            self.bounds.min = size;
        }
        if size >= self.bounds.max {
            self.at_max = if size == self.bounds.max { self.at_max + 1 } else { 1 };
            self.bounds.max = size;
        }
    }

    #[inline(always)]
    pub fn remove_range(&mut self, size: u64) {
        self.at_min -= usize::from(size == self.bounds.min);
        self.at_max -= usize::from(size == self.bounds.max);
    }

    /// The extremes of `all` ranges' sizes, which are read only if the last of the smallest or of
    /// the largest has gone since the previous call.
    pub fn range_sizes(&mut self, all: impl Iterator<Item = u64>) -> Extremes {
        if self.at_min == 0 || self.at_max == 0 {
            *self = Self { gaps: self.gaps, ..Self::default() };
            all.for_each(|size| self.add_range(size));
        }
        self.bounds
    }
}
