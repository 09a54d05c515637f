//! Nodes that wait to be used.
//!
//! A node's memory is recycled and never returned while its storage lives. So freeing a range does
//! not call the host, and a stale handle still points at a node, which can say that it is vacant.

use core::ptr::NonNull;

use super::Node;
use vma_host::{Ptr, Result, Storage};

/// A program with few allocations gets few nodes at a time. Later it gets an eighth of what it uses.
const FEWEST_NEW_NODES: usize = 16;
/// Touching this many new nodes takes about ten microseconds.
const MOST_NEW_NODES: usize = 256;

pub(super) fn vacant_nodes<T: Default + 'static>(
    count: usize,
    storage: &Storage,
) -> Result<Ptr<[Node<T>]>> {
    #[expect(unsafe_code)]
    // SAFETY: `Node::vacant` only stores the pointers. `Node` is `repr(C)` and starts with a link,
    // so a node's address is that of a valid link too. `T` is `'static`.
    unsafe {
        storage.add_array(count, |this: Ptr<Node<T>>| {
            Node::vacant(this, Ptr::from_raw(NonNull::new_unchecked(this.as_raw()).cast()))
        })
    }
}

/// New nodes. Getting them calls the host, so it is a step of its own, to take without a lock.
pub struct NewNodes<T>(Ptr<[Node<T>]>);

impl<T: Default + 'static> NewNodes<T> {
    /// As many as suit a caller that has `in_use` nodes already.
    pub fn new(in_use: usize, storage: &Storage) -> Result<Self> {
        vacant_nodes((in_use / 8).clamp(FEWEST_NEW_NODES, MOST_NEW_NODES), storage).map(Self)
    }
}

/// A stack of vacant nodes, linked by `next`. The latest to return is the first to go, being the
/// likeliest to be in the cache.
pub struct VacantNodes<T> {
    /// Means nothing while `len` is zero.
    top: Ptr<Node<T>>,
    len: usize,
}

impl<T> VacantNodes<T> {
    pub fn new(new_nodes: NewNodes<T>) -> Self {
        let mut vacant = Self { top: new_nodes.0.part(|nodes| &nodes[0]), len: 0 };
        vacant.add(new_nodes);
        vacant
    }

    pub fn add(&mut self, NewNodes(nodes): NewNodes<T>) {
        // In reverse, so that they are handed out by ascending address.
        (0..nodes.len()).rev().for_each(|index| self.put(nodes.part(|nodes| &nodes[index])));
    }

    /// Takes some nodes from `other`, if it has plenty. Nodes follow their ranges from
    /// one space to another, so without this one stack could grow for ever while another fills up.
    pub fn draw_from(&mut self, other: &mut Self) -> bool {
        let ample = other.len >= 2 * MOST_NEW_NODES;
        if ample {
            (0..MOST_NEW_NODES).filter_map(|_| other.take()).for_each(|node| self.put(node));
        }
        ample
    }

    #[inline(always)]
    pub fn holds(&self, count: usize) -> bool {
        self.len >= count
    }

    #[inline(always)]
    pub fn take(&mut self) -> Option<Ptr<Node<T>>> {
        self.len = self.len.checked_sub(1)?;
        let node = self.top;
        self.top = node.next.get();
        Some(node)
    }

    #[inline(always)]
    pub fn put(&mut self, node: Ptr<Node<T>>) {
        node.next.set(self.top);
        self.top = node;
        self.len += 1;
    }

    /// Takes in all ranges of a span, which are already linked as this stack's nodes are.
    pub(super) fn put_span(&mut self, head: Ptr<Node<T>>) {
        if head.is_alone() {
            return;
        }
        let mut nodes = 0;
        head.visit_span(|node| {
            node.forget_size();
            nodes += 1;
        });
        head.prev.get().next.set(self.top);
        self.top = head.next.get();
        self.len += nodes - 1;
    }
}
