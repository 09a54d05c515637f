//! Some spans, and one of the two algorithms that choose among their gaps.

use super::{Algorithm, Effort, Fit, Linear, Node, Request, Span, SpanGroup, SpanList};
use vma_host::{Ptr, Result, Storage};

#[repr(u8)]
pub enum Space<T> {
    BestFit(SpanList<T>),
    Linear(Linear<T>),
}

impl<T> Space<T> {
    /// A space without spans.
    pub fn new(algorithm: Algorithm, storage: &Storage) -> Result<Self>
    where
        T: 'static,
    {
        Ok(match algorithm {
            Algorithm::BestFit => Self::BestFit(SpanList::new(SpanGroup::new(storage)?)),
            Algorithm::Linear => Self::Linear(Linear::new(None)),
        })
    }

    /// `None` if it is linear.
    pub fn span_list(&mut self) -> Option<&mut SpanList<T>> {
        match self {
            Self::BestFit(list) => Some(list),
            Self::Linear(_) => None,
        }
    }

    /// Adds a span, with whatever ranges it has. It becomes the newest.
    pub fn attach(&mut self, span: Ptr<Span<T>>) {
        match self {
            Self::BestFit(list) => list.push(span),
            Self::Linear(linear) => *linear = Linear::new(Some(span)),
        }
    }

    /// Removes a span, which keeps its ranges. `newest` is the newest of those that remain.
    pub fn detach(&mut self, span: Ptr<Span<T>>, newest: Option<Ptr<Span<T>>>) {
        match self {
            Self::BestFit(list) => list.remove(span),
            Self::Linear(linear) if linear.is_in(span) => *linear = Linear::new(newest),
            Self::Linear(_) => {}
        }
    }

    #[inline(always)]
    pub fn find(&self, request: &Request, effort: Effort) -> Option<Fit<T>> {
        match self {
            Self::BestFit(list) => list.find(request, effort),
            Self::Linear(linear) => linear.find(request),
        }
    }

    /// Makes `node` the range that `request` describes, at a fit that was just found for it.
    #[inline(always)]
    pub fn occupy(&mut self, fit: Fit<T>, request: &Request, node: Ptr<Node<T>>) {
        match self {
            Self::BestFit(list) => list.occupy(fit, request, node),
            Self::Linear(linear) => linear.occupy(fit, request, node),
        }
    }

    /// Frees a range of `span`.
    #[inline(always)]
    pub fn release(&mut self, span: &Span<T>, node: Ptr<Node<T>>) {
        match self {
            Self::BestFit(list) => drop(list.release(span, node)),
            Self::Linear(linear) => linear.release(span, node),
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
            Self::BestFit(list) => {
                let span = fit.span;
                Span::occupy_run(fit, request, next_node);
                list.update_room(&span);
            }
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
        span: &Span<T>,
        node: Ptr<Node<T>>,
        also: impl FnMut(Ptr<Node<T>>) -> bool,
        mut gone: impl FnMut(Ptr<Node<T>>, u64),
    ) {
        match self {
            Self::BestFit(list) => {
                span.release_run(node, also, gone);
                list.update_room(span);
            }
            Self::Linear(linear) => {
                let size = node.size();
                linear.release(span, node);
                gone(node, size);
            }
        }
    }
}
