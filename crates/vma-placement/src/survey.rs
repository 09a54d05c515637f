//! Exact figures about ranges and gaps, usually without visiting them.

use core::cell::Cell;
use core::hint::select_unpredictable;

use super::Node;
use vma_host::Ptr;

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
    pub(super) fn include_by_walking<T>(&mut self, head: Ptr<Node<T>>) {
        for node in head.span() {
            if node.size() != 0 {
                self.range_sizes.include(node.size());
            }
            if node.gap() != 0 {
                self.include_gap(node.gap());
            }
        }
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

/// The sizes of a span's smallest and largest range, kept up as ranges come and go.
#[derive(Default)]
pub(super) struct RangeSizes {
    /// No range's size lies outside these bounds.
    bounds: Cell<Extremes>,
    /// How many ranges have the size of each bound. A bound that some range has is exact.
    at_min: Cell<usize>,
    at_max: Cell<usize>,
}

impl RangeSizes {
    #[inline(always)]
    pub fn add(&self, size: u64) {
        let Extremes { min, max } = self.bounds.get();
        // In a span with few ranges, a branch here would often be mispredicted.
        let count = |count: usize, is_beyond: bool, is_at: bool| {
            select_unpredictable(is_beyond, 1, count + usize::from(is_at))
        };
        self.at_min.update(|at_min| count(at_min, size < min, size == min));
        self.at_max.update(|at_max| count(at_max, size > max, size == max));
        self.bounds.set(Extremes { min: min.min(size), max: max.max(size) });
    }

    #[inline(always)]
    pub fn remove(&self, size: u64) {
        let Extremes { min, max } = self.bounds.get();
        self.at_min.update(|count| count - usize::from(size == min));
        self.at_max.update(|count| count - usize::from(size == max));
    }

    pub fn clear(&self) {
        self.bounds.take();
        self.at_min.take();
        self.at_max.take();
    }

    /// Widens `extremes` by the sizes of `all` ranges. Those are read only if the last of the
    /// smallest or of the largest has gone, and another might still widen them.
    pub fn widen(&self, extremes: &mut Extremes, all: impl Iterator<Item = u64>) {
        let Extremes { min, max } = self.bounds.get();
        if self.at_min.get() == 0 && min < extremes.min
            || self.at_max.get() == 0 && max > extremes.max
        {
            self.clear();
            all.for_each(|size| self.add(size));
        }
        extremes.merge(self.bounds.get());
    }
}
