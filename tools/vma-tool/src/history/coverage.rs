//! Counts the bytes of a memory object that resources lie in, each once however many alias it.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub struct Coverage {
    /// How many resources lie in the bytes from each offset up to the next. Neighbouring entries
    /// differ, and none lie before the first.
    depths: BTreeMap<u64, u32>,
}

impl Coverage {
    /// Returns the bytes that were free before.
    pub fn add(&mut self, range: Range<u64>) -> u64 {
        self.change(range, 1)
    }

    /// Takes a range that was added. Returns the bytes that are free now.
    pub fn remove(&mut self, range: Range<u64>) -> u64 {
        self.change(range, -1)
    }

    /// Returns the bytes of the range whose depth was or has become 0.
    fn change(&mut self, Range { start, end }: Range<u64>, step: i32) -> u64 {
        let (before, beyond) = (self.depth_before(start), self.depth_before(end + 1));
        self.depths.entry(start).or_insert(before);
        let (mut changed, mut next) = (0, end);
        let (mut first, mut last) = (0, None);
        for (&offset, depth) in self.depths.range_mut(start..end).rev() {
            first = depth.wrapping_add_signed(step);
            if *depth == 0 || first == 0 {
                changed += next - offset;
            }
            (*depth, next) = (first, offset);
            last.get_or_insert(first);
        }
        if first == before {
            self.depths.remove(&start);
        }
        if last == Some(beyond) {
            self.depths.remove(&end);
        } else {
            self.depths.insert(end, beyond);
        }
        changed
    }

    /// The depth of the byte before `offset`.
    fn depth_before(&self, offset: u64) -> u32 {
        self.depths.range(..offset).next_back().map_or(0, |(_, &depth)| depth)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_covered_byte_counts_once() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut coverage, mut ranges) = (Coverage::default(), Vec::new());
        let mut covered = 0;
        for _ in 0..5000 {
            if ranges.len() < random.usize(1..12) {
                let start = random.u64(..40);
                ranges.push(start..start + random.u64(1..16));
                covered += coverage.add(ranges[ranges.len() - 1].clone());
            } else {
                covered -= coverage.remove(ranges.swap_remove(random.usize(..ranges.len())));
            }
            let counted = (0..64).filter(|byte| ranges.iter().any(|range| range.contains(byte)));
            assert_eq!(covered, counted.count() as u64);
            assert!(coverage.depths.len() <= 2 * ranges.len());
        }
    }
}
