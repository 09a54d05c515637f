//! Decides where ranges go within spans. Knows offsets and sizes, and no Vulkan.
//!
//! A [`Span`] is one stretch of addresses from zero, such as a block of device memory, with an index
//! of its gaps. A [`SpanList`] sends each request to the oldest of its spans that has room, and
//! [`Linear`] places ranges one after another. Placing and freeing neither lock nor allocate:
//! callers bring a [`Node`] from their [`VacantNodes`] for each range.

#![cfg_attr(not(test), no_std)]
#![deny(unsafe_code)]

mod bins;
mod linear;
mod node;
mod request;
mod search;
mod space;
mod span;
mod span_list;
mod survey;
#[cfg(test)]
mod tests;
mod threads;
mod vacant;

pub use linear::Linear;
pub use node::{HasLinks, Node};
pub use request::{Alignment, Fit, Kind, Request, Strategy};
pub use space::Space;
pub use span::Span;
pub use span_list::{SpanGroup, SpanList};
pub use survey::Survey;
pub use threads::PlacedUnderLock;
pub use vacant::{NewNodes, VacantNodes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Any gap may be reused, and a nearly smallest one is chosen.
    BestFit,
    /// Ranges follow one another in the newest span: a stack, two stacks or a ring.
    Linear,
}

/// How hard to look for a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Tries two gaps in each of a few spans, for the fast path.
    Quick,
    /// Tries a few gaps of each span, for when the alternative is a new span.
    Thorough,
    /// Finds a gap if there is one, for when the alternative is failure.
    Exhaustive,
}
