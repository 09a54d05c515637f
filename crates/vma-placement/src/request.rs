//! What a range needs of its place, and whether a gap provides it.

use core::hint::select_unpredictable;

use super::{Node, Span};
use vma_host::Ptr;

/// A power of two, kept as the mask of the bits below it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Alignment(u64);

impl Alignment {
    pub const ONE: Self = Self(0);

    /// `None` unless `value` is a power of two or zero, which stands for one.
    #[inline(always)]
    pub fn new(value: u64) -> Option<Self> {
        let mask = value.saturating_sub(1);
        (value & mask == 0).then_some(Self(mask))
    }

    /// The smallest alignment that is at least `value`, for limits that a driver reports.
    pub fn at_least(value: u64) -> Self {
        Self(value.checked_next_power_of_two().unwrap_or(1 << 63) - 1)
    }

    pub(super) fn from_log2(log2: u8) -> Self {
        Self((1 << log2) - 1)
    }

    #[inline(always)]
    pub(super) fn log2(self) -> u8 {
        self.get().trailing_zeros() as u8
    }

    #[inline(always)]
    pub fn get(self) -> u64 {
        self.0 + 1
    }

    /// The stricter of the two.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The distance from `offset` up to the next multiple.
    #[inline(always)]
    pub fn padding(self, offset: u64) -> u64 {
        offset.wrapping_neg() & self.0
    }

    #[inline(always)]
    pub fn round_down(self, offset: u64) -> u64 {
        offset & !self.0
    }

    /// The next multiple, or `u64::MAX` if there is none.
    #[inline(always)]
    pub fn round_up(self, offset: u64) -> u64 {
        offset.saturating_add(self.padding(offset))
    }
}

/// What lies in a range, which decides what may share a granularity page with it.
///
/// Bit 0 says "may be linear" and bit 1 "may be optimally tiled". Two ranges conflict if one may be
/// the first while the other may be the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The start or end of a span, or a range that conflicts with nothing.
    Edge = 0b000,
    Buffer = 0b001,
    LinearImage = 0b101,
    OptimalImage = 0b010,
    UnknownImage = 0b111,
    Unknown = 0b011,
}

impl Kind {
    /// Ranges that do not conflict agree on this, so a page's ranges all do, and the nearest one
    /// on each side speaks for the rest.
    #[inline(always)]
    pub fn tilings(self) -> u8 {
        self as u8 & 0b11
    }

    #[inline(always)]
    pub fn conflicts_with(self, neighbour: Self) -> bool {
        let opposite = (self as u8 & 1) << 1 | (self as u8 >> 1 & 1);
        neighbour as u8 & opposite != 0
    }
}

/// Which of the gaps that fit to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// A nearly smallest one, found in constant time.
    Good,
    /// Like `Good`, after a closer look at the gaps that are only just large enough.
    Tight,
    /// Like `Tight`, but in whichever span has the smallest such gap, not in the oldest that has one.
    /// That keeps large gaps whole in a heap that is always nearly full.
    Tightest,
    /// The one at the lowest offset of its span.
    Lowest,
    /// The top of the upper stack. For the linear algorithm only.
    Upper,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Not zero.
    pub size: u64,
    pub alignment: Alignment,
    pub kind: Kind,
    /// The size of the pages that conflicting kinds may not share.
    pub granularity: Alignment,
    /// Free bytes to leave after every range. The same for all requests to one space.
    pub margin: u32,
    pub strategy: Strategy,
}

/// A place for a request: in the gap of `owner`, `padding` bytes after its start.
pub struct Fit<T> {
    pub span: Ptr<Span<T>>,
    pub owner: Ptr<Node<T>>,
    pub(super) padding: u64,
}

impl Request {
    /// A request with no margin, and no conflicts with its neighbours.
    #[inline(always)]
    pub fn plain(size: u64, alignment: Alignment, strategy: Strategy) -> Self {
        Self { size, alignment, kind: Kind::Edge, granularity: Alignment::ONE, margin: 0, strategy }
    }

    /// The size of gap in which the request fits if the next range is aligned as it is.
    #[inline(always)]
    pub(super) fn likely_size(&self) -> u64 {
        self.alignment.round_up(self.size)
    }

    /// The size of gap in which the request fits whatever its position and neighbours.
    #[inline(always)]
    pub(super) fn worst_case(&self) -> u64 {
        let before = self.alignment.max(self.granularity).0;
        let slack = (before + self.granularity.0).saturating_add(2 * u64::from(self.margin));
        self.size.saturating_add(slack)
    }

    /// The lowest place in the gap of `owner`, which is in `span`.
    #[inline(always)]
    pub(super) fn fit_low<T>(&self, span: Ptr<Span<T>>, owner: Ptr<Node<T>>) -> Option<Fit<T>> {
        let (before, after) = self.clearances(&owner);
        let slack = owner.gap().checked_sub(self.size)?;
        (before.saturating_add(after) <= slack).then_some(Fit { span, owner, padding: before })
    }

    /// The highest place in that gap.
    pub(super) fn fit_high<T>(&self, span: Ptr<Span<T>>, owner: Ptr<Node<T>>) -> Option<Fit<T>> {
        self.fit_low(span, owner)?;
        let (_, after) = self.clearances(&owner);
        let offset = self.alignment.round_down(owner.end() + owner.gap() - after - self.size);
        Some(Fit { span, owner, padding: offset - owner.end() })
    }

    /// The place that the strategy asks for in a span that is empty, if that is large enough.
    pub fn fit_empty<T>(&self, span: Ptr<Span<T>>) -> Option<Fit<T>> {
        match self.strategy {
            Strategy::Upper => self.fit_high(span, span.head),
            _ => self.fit_low(span, span.head),
        }
    }

    /// The bytes at the start and at the end of `owner`'s gap that the range cannot use.
    #[inline(always)]
    fn clearances<T>(&self, owner: &Node<T>) -> (u64, u64) {
        let page = |neighbour| {
            let conflict = self.kind.conflicts_with(neighbour);
            select_unpredictable(conflict, self.granularity, Alignment::ONE)
        };
        let margin = u64::from(self.margin);
        let start = owner.end();
        let mut before = self.alignment.max(page(owner.kind())).padding(start);
        if margin != 0 && owner.size() != 0 {
            before = before.max(margin + self.alignment.padding(start.wrapping_add(margin)));
        }
        let after = (start + owner.gap()) & page(owner.next_kind.get()).0;
        (before, after.max(margin))
    }
}
