//! Decides where ranges go within spans. Knows offsets and sizes, and no Vulkan.
//!
//! A *span* is one stretch of addresses from zero, such as a block of device memory. A [`Space`]
//! places ranges in any number of spans, by one of two algorithms over the same [`Node`]s. Nothing
//! here locks or, once it is made, allocates: callers bring a node from a [`Stock`] for each range.

#![deny(unsafe_code)]

mod bins;
mod linear;
mod node;
mod request;
mod stock;
mod survey;
#[cfg(test)]
mod tests;
mod tlsf;

pub use node::Node;
pub use request::{Alignment, Fit, Kind, Request, Strategy};
pub use stock::{Batch, Stock};
pub use survey::{Extremes, Survey};
pub use tlsf::Tlsf;

use crate::host::{Ptr, Region, Result};
use linear::Linear;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Any gap of any span may be reused.
    Tlsf,
    /// Ranges follow one another in the newest span: a stack, two stacks or a ring.
    Linear,
}

/// How hard to look for a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Constant time, and no call. May overlook any gap but the first that it tries.
    Quick,
    /// Bounded time, for when the alternative is a new span.
    Thorough,
    /// Finds a gap if there is one, for when the alternative is failure.
    Exhaustive,
}

/// The gaps of some spans, and an algorithm that chooses among them.
#[expect(clippy::large_enum_variant, reason = "a box would cost the fast path a load")]
#[repr(u8)]
pub enum Space<T> {
    Tlsf(Tlsf<T>),
    Linear(Linear<T>),
}

impl<T: Default> Space<T> {
    /// A space without spans, for spans of up to `largest_span`.
    pub fn new(algorithm: Algorithm, largest_span: u64, region: &Region) -> Result<Self> {
        Ok(match algorithm {
            Algorithm::Tlsf => Self::Tlsf(Tlsf::new(largest_span, region)?),
            Algorithm::Linear => Self::Linear(Linear::new()),
        })
    }

    /// Moves the end of the space's only span out to `size`.
    pub fn lengthen(&mut self, head: Ptr<Node<T>>, size: u64, region: &Region) -> Result {
        match self {
            Self::Tlsf(tlsf) => tlsf.lengthen(head, size, region)?,
            Self::Linear(_) => head.lengthen_span(size),
        }
        Ok(())
    }
}

impl<T> Space<T> {
    /// Adds a span, with whatever ranges it has. It becomes the newest.
    pub fn attach(&mut self, head: Ptr<Node<T>>) {
        match self {
            Self::Tlsf(tlsf) => tlsf.attach(head),
            Self::Linear(linear) => linear.attach(head),
        }
    }

    /// Removes a span, which keeps its ranges. `newest` is the newest of those that remain.
    pub fn detach(&mut self, head: Ptr<Node<T>>, newest: Option<Ptr<Node<T>>>) {
        match self {
            Self::Tlsf(tlsf) => tlsf.detach(head),
            Self::Linear(linear) => linear.detach(head, newest),
        }
    }

    #[inline(always)]
    pub fn find(&mut self, request: &Request, effort: Effort) -> Option<Fit<T>> {
        match self {
            Self::Tlsf(tlsf) => tlsf.find(request, effort),
            Self::Linear(linear) => linear.find(request),
        }
    }

    /// Makes `node` the range that `request` describes, at a fit that was just found for it.
    #[inline(always)]
    pub fn occupy(&mut self, fit: Fit<T>, request: &Request, node: Ptr<Node<T>>) {
        match self {
            Self::Tlsf(tlsf) => tlsf.occupy(fit, request, node),
            Self::Linear(linear) => linear.occupy(fit, request, node),
        }
    }

    /// Frees a range, and returns the node before it, whose gap it has joined.
    #[inline(always)]
    pub fn release(&mut self, node: Ptr<Node<T>>) -> Ptr<Node<T>> {
        match self {
            Self::Tlsf(tlsf) => tlsf.release(node),
            Self::Linear(linear) => linear.release(node),
        }
    }

    /// Like [`Space::occupy`] for as many nodes as `next_node` has, or fewer; but at least one.
    #[inline(always)]
    pub fn occupy_run(
        &mut self,
        fit: Fit<T>,
        request: &Request,
        mut next_node: impl FnMut() -> Option<Ptr<Node<T>>>,
    ) {
        match self {
            Self::Tlsf(tlsf) => tlsf.occupy_run(fit, request, next_node),
            Self::Linear(linear) => {
                if let Some(node) = next_node() {
                    linear.occupy(fit, request, node);
                }
            }
        }
    }

    /// Frees `node`, and may go on with the node before it, as long as `also` says so. `gone` is
    /// called with every freed range and its size.
    #[inline(always)]
    pub fn release_run(
        &mut self,
        node: Ptr<Node<T>>,
        also: impl FnMut(Ptr<Node<T>>) -> bool,
        mut gone: impl FnMut(Ptr<Node<T>>, u64),
    ) {
        match self {
            Self::Tlsf(tlsf) => tlsf.release_run(node, also, gone),
            Self::Linear(linear) => {
                let size = node.size();
                linear.release(node);
                gone(node, size);
            }
        }
    }

    /// Frees every range of the space's only span, which has `size` bytes.
    pub fn clear(&mut self, head: Ptr<Node<T>>, size: u64, stock: &mut Stock<T>) {
        stock.put_span(head);
        head.open_span(size);
        if let Self::Tlsf(tlsf) = self {
            tlsf.forget_all();
        }
        self.attach(head);
    }

    /// Describes the ranges and gaps. `heads` are those of all attached spans.
    pub fn survey(&mut self, heads: impl Iterator<Item = Ptr<Node<T>>>) -> Survey {
        match self {
            Self::Tlsf(tlsf) => tlsf.survey(heads),
            Self::Linear(_) => Survey::by_walking(heads),
        }
    }
}
