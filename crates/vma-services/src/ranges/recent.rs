//! Small ranges that were freed lately, kept whole for the next request of their size.
//!
//! Merging a range into its gaps and splitting them again takes about half of the time of a free
//! and an allocation. So small sizes are rounded up to a *class*, by 3% on average, and a few
//! ranges of each class stay placed. The benchmark `buffer-ranges` pays for this.

#![forbid(unsafe_code)]

use super::occupancy::Range;
use vma_placement::{Alignment, Request};

/// Sizes up to this have a class.
const LARGEST: u64 = 256 << 10;
/// There are 2⁴ classes to each doubling of size, but no two are less than 2⁴ bytes apart.
const CLASS_BITS: u32 = 4;
const CLASSES: usize = class_of(LARGEST) + 1;
/// With its length, a stack fills a cache line. In random churn, seven requests in eight hit.
const DEPTH: usize = 7;

#[derive(Clone, Copy, Default)]
struct Stack {
    len: usize,
    ranges: [Option<Range>; DEPTH],
}

pub(super) struct Recent([Stack; CLASSES]);

/// The logarithm of the distance between the classes around `size`.
const fn spacing(size: u64) -> u32 {
    (size | 1 << (2 * CLASS_BITS)).ilog2() - CLASS_BITS
}

/// For a size that has been rounded.
const fn class_of(size: u64) -> usize {
    (((spacing(size) - CLASS_BITS) as u64) << CLASS_BITS) as usize
        + (size >> spacing(size)) as usize
}

/// The size that is placed for a request of `size` in a pool of `alignment`.
#[inline(always)]
pub(super) fn rounded(size: u64, alignment: Alignment) -> u64 {
    let class =
        if size <= LARGEST { Alignment::at_least(1 << spacing(size)) } else { Alignment::ONE };
    class.max(alignment).round_up(size)
}

impl Recent {
    pub fn new() -> Self {
        Self([Stack::default(); CLASSES])
    }

    #[inline(always)]
    fn stack_for(&mut self, size: u64) -> Option<&mut Stack> {
        (size <= LARGEST).then(|| &mut self.0[class_of(size)])
    }

    /// Keeps `range`, if it has a class and that has room.
    #[inline(always)]
    pub fn put(&mut self, range: Range) -> Option<()> {
        let stack = self.stack_for(range.size())?;
        *stack.ranges.get_mut(stack.len)? = Some(range);
        stack.len += 1;
        Some(())
    }

    #[inline(always)]
    pub fn take(&mut self, request: &Request) -> Option<Range> {
        let stack = self.stack_for(request.size)?;
        let latest = (*stack.ranges.get(stack.len.wrapping_sub(1))?)?;
        (request.alignment.padding(latest.offset()) == 0).then(|| {
            stack.len -= 1;
            latest
        })
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Range> {
        self.0.iter_mut().flat_map(|stack| {
            stack.ranges[..core::mem::take(&mut stack.len)].iter().flatten().copied()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rounded_size_has_a_class_of_its_own_and_wastes_little() {
        let mut sizes = [None; CLASSES];
        for size in 1..=LARGEST {
            let rounded = rounded(size, Alignment::ONE);
            assert!(rounded >= size && rounded - size < (size / 16).max(16));
            assert_eq!(*sizes[class_of(rounded)].get_or_insert(rounded), rounded);
        }
    }
}
