//! Linear placement: each range goes right after the one before it, in the newest span.
//!
//! ```text
//!  stack       │ 1 │ 2 │ 3 │ →                        │     3 is the cursor
//!  two stacks  │ 1 │ 2 │ 3 │ →        ← │ u2 │ u1 │
//!  ring        │ 7 │ 8 │ →      │ 4 │ 5 │ 6 │         │     8 is the cursor
//! ```
//!
//! In all three the only gap in use is the cursor's. Ranges may be freed in any order; a hole is
//! reused once that gap has grown to include it.

use super::{Fit, Node, Request, Span, Strategy};
use vma_host::Ptr;

pub struct Linear<T> {
    newest: Option<Position<T>>,
}

struct Position<T> {
    span: Ptr<Span<T>>,
    head: Ptr<Node<T>>,
    /// The latest range of the lower stack or the ring, or else the head.
    cursor: Ptr<Node<T>>,
    /// What the ranges after the cursor are, if there are any.
    beyond: Beyond,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Beyond {
    UpperStack,
    PreviousLap,
}

impl<T> Linear<T> {
    /// Places ranges in `span` from now on, after those that it has.
    pub fn new(span: Option<Ptr<Span<T>>>) -> Self {
        let at_end = |span: Ptr<Span<T>>| {
            let head = span.head;
            Position { span, head, cursor: head.prev.get(), beyond: Beyond::PreviousLap }
        };
        Self { newest: span.map(at_end) }
    }

    pub(super) fn is_in(&self, span: Ptr<Span<T>>) -> bool {
        self.newest.as_ref().is_some_and(|position| position.span == span)
    }

    #[inline(always)]
    pub fn find(&self, request: &Request) -> Option<Fit<T>> {
        let &Position { span, head, cursor, beyond } = self.newest.as_ref()?;
        let at_end = cursor.next.get() == head;
        if request.strategy == Strategy::Upper {
            let wrapped = !at_end && beyond == Beyond::PreviousLap;
            return if wrapped { None } else { request.fit_high(span, cursor) };
        }
        match request.fit_low(span, cursor) {
            None if at_end => request.fit_low(span, head),
            fit => fit,
        }
    }

    #[inline(always)]
    pub fn occupy(&mut self, fit: Fit<T>, request: &Request, node: Ptr<Node<T>>) {
        if let Some(position) = &mut self.newest {
            if request.strategy == Strategy::Upper {
                position.beyond = Beyond::UpperStack;
            } else if core::mem::replace(&mut position.cursor, node) != fit.owner {
                position.beyond = Beyond::PreviousLap;
            }
        }
        fit.span.used.set(fit.span.used() + request.size);
        node.join(fit, request);
    }

    #[inline(always)]
    pub fn release(&mut self, span: &Span<T>, node: Ptr<Node<T>>) {
        span.used.set(span.used() - node.size());
        let heir = node.leave();
        if let Some(position) = &mut self.newest
            && position.cursor == node
        {
            let lap_undone = heir == position.head && position.beyond == Beyond::PreviousLap;
            position.cursor = if lap_undone { heir.prev.get() } else { heir };
        }
    }
}
