//! Offsets that are multiples of any number, such as the size of a vertex.
//!
//! Placement knows only powers of two. So a range is placed at the power of two that its stride
//! contains, with enough slack to start at the next multiple of the whole stride.

#![forbid(unsafe_code)]

use vma_placement::Alignment;

/// A power of two times an odd number.
#[derive(Clone, Copy)]
pub(super) struct Stride {
    pub alignment: Alignment,
    odd_factor: u64,
}

impl Stride {
    /// The least common multiple of `asked` and `least`. Zero stands for one.
    pub fn new(asked: u64, least: Alignment) -> Self {
        let twos = asked.max(1).trailing_zeros();
        Self {
            alignment: Alignment::at_least(1 << twos).max(least),
            odd_factor: asked.max(1) >> twos,
        }
    }

    /// The most padding that an offset which has the power of two can need.
    pub fn slack(self) -> u64 {
        (self.odd_factor - 1).saturating_mul(self.alignment.get())
    }

    /// The distance from `offset` up to the next multiple.
    pub fn padding(self, offset: u64) -> u64 {
        let multiple = self.odd_factor.saturating_mul(self.alignment.get());
        offset.checked_next_multiple_of(multiple).unwrap_or(u64::MAX) - offset
    }
}
