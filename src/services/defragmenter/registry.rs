//! Finds a movable resource by its allocation, whose user data is the user's and not ours to use.

#![forbid(unsafe_code)]

use super::Movable;
use crate::allocator::Allocation;
use crate::host::{Box, GOLDEN_RATIO, Host, Result, Vec};

/// A hash table with a chain of entries for each bucket.
pub(super) struct Registry {
    /// None or a power of two, and at least as many as there are entries.
    buckets: Vec<Link>,
    len: usize,
    host: Host,
}

type Link = Option<Box<Entry>>;

struct Entry {
    movable: Movable,
    next: Link,
}

const FEWEST_BUCKETS: usize = 64;

impl Registry {
    pub fn new(host: Host) -> Self {
        Self { buckets: Vec::new(host), len: 0, host }
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Replaces what there was for the same allocation, unless it fails.
    pub fn insert(&mut self, movable: Movable) -> Result {
        if self.len == self.buckets.len() {
            self.grow()?;
        }
        let entry = self.host.boxed(Entry { movable, next: None })?;
        self.remove(entry.movable.allocation);
        self.link(entry);
        self.len += 1;
        Ok(())
    }

    pub fn get(&mut self, allocation: Allocation) -> Option<&mut Movable> {
        Some(&mut self.link_to(allocation)?.as_mut()?.movable)
    }

    pub fn remove(&mut self, allocation: Allocation) -> Option<()> {
        let link = self.link_to(allocation)?;
        *link = link.take()?.next.take();
        self.len -= 1;
        Some(())
    }

    /// The link that holds the allocation's entry, or the empty one that ends its chain.
    fn link_to(&mut self, allocation: Allocation) -> Option<&mut Link> {
        let bits = self.buckets.len().checked_ilog2()?;
        let hash = (allocation.0.as_raw().addr() as u64).wrapping_mul(GOLDEN_RATIO);
        let mut link = &mut self.buckets[(hash >> (64 - bits)) as usize];
        while link.as_ref().is_some_and(|entry| entry.movable.allocation != allocation) {
            link = &mut link.as_mut()?.next;
        }
        Some(link)
    }

    fn link(&mut self, entry: Box<Entry>) {
        let end = self.link_to(entry.movable.allocation).expect("there are buckets");
        *end = Some(entry);
    }

    fn grow(&mut self) -> Result {
        let count = FEWEST_BUCKETS.max(2 * self.buckets.len());
        let mut buckets = Vec::new(self.host);
        buckets.reserve(count)?;
        buckets.fill((0..count).map(|_| None));
        for chain in core::mem::replace(&mut self.buckets, buckets).iter_mut() {
            while let Some(mut entry) = chain.take() {
                *chain = entry.next.take();
                self.link(entry);
            }
        }
        Ok(())
    }
}
