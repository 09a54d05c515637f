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

use super::{Fit, Node, Request, Strategy};
use crate::host::Ptr;

pub struct Linear<T> {
    newest: Option<Position<T>>,
}

struct Position<T> {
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
    pub(super) fn new() -> Self {
        Self { newest: None }
    }

    pub(super) fn attach(&mut self, head: Ptr<Node<T>>) {
        self.newest = Some(Position { head, cursor: head.prev.get(), beyond: Beyond::PreviousLap });
    }

    pub(super) fn detach(&mut self, head: Ptr<Node<T>>, newest: Option<Ptr<Node<T>>>) {
        if self.newest.take_if(|position| position.head == head).is_some()
            && let Some(newest) = newest
        {
            self.attach(newest);
        }
    }

    #[inline(always)]
    pub(super) fn find(&self, request: &Request) -> Option<Fit<T>> {
        let &Position { head, cursor, beyond } = self.newest.as_ref()?;
        let at_end = cursor.next.get() == head;
        if request.strategy == Strategy::Upper {
            let wrapped = !at_end && beyond == Beyond::PreviousLap;
            return if wrapped { None } else { request.fit_high(cursor) };
        }
        match request.fit_low(cursor) {
            None if at_end => request.fit_low(head),
            fit => fit,
        }
    }

    #[inline(always)]
    pub(super) fn occupy(&mut self, fit: Fit<T>, request: &Request, node: Ptr<Node<T>>) {
        if let Some(position) = &mut self.newest {
            if request.strategy == Strategy::Upper {
                position.beyond = Beyond::UpperStack;
            } else if core::mem::replace(&mut position.cursor, node) != fit.owner {
                position.beyond = Beyond::PreviousLap;
            }
        }
        node.join(fit, request);
    }

    #[inline(always)]
    pub(super) fn release(&mut self, node: Ptr<Node<T>>) -> Ptr<Node<T>> {
        let heir = node.leave();
        if let Some(position) = &mut self.newest
            && position.cursor == node
        {
            let lap_undone = heir == position.head && position.beyond == Beyond::PreviousLap;
            position.cursor = if lap_undone { heir.prev.get() } else { heir };
        }
        heir
    }
}
