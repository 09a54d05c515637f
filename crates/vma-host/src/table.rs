//! A hash table in host memory.

#![forbid(unsafe_code)]

use super::{Box, GOLDEN_RATIO, Host, Result, Vec};

/// Something that a [`Table`] finds values by, such as a handle.
pub trait Key: Copy + Eq {
    /// A number that few other keys have.
    fn bits(self) -> u64;
}

/// A hash table with a chain of entries for each bucket.
pub struct Table<K, V> {
    /// None or a power of two, and at least as many as there are entries.
    buckets: Vec<Link<K, V>>,
    len: usize,
    host: Host,
}

type Link<K, V> = Option<Box<Entry<K, V>>>;

struct Entry<K, V> {
    key: K,
    value: V,
    next: Link<K, V>,
}

const FEWEST_BUCKETS: usize = 64;

impl<K: Key, V> Table<K, V> {
    pub fn new(host: Host) -> Self {
        Self { buckets: Vec::new(host), len: 0, host }
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Replaces what there was for the same key, unless it fails.
    pub fn insert(&mut self, key: K, value: V) -> Result {
        if self.len == self.buckets.len() {
            self.grow()?;
        }
        let entry = self.host.boxed(Entry { key, value, next: None })?;
        self.remove(key);
        self.link(entry);
        self.len += 1;
        Ok(())
    }

    pub fn get(&mut self, key: K) -> Option<&mut V> {
        Some(&mut self.link_to(key)?.as_mut()?.value)
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        let link = self.link_to(key)?;
        let Entry { value, next, .. } = Box::into_inner(link.take()?);
        *link = next;
        self.len -= 1;
        Some(value)
    }

    /// The link that holds the key's entry, or the empty one that ends its chain.
    fn link_to(&mut self, key: K) -> Option<&mut Link<K, V>> {
        let bits = self.buckets.len().checked_ilog2()?;
        let hash = key.bits().wrapping_mul(GOLDEN_RATIO);
        let mut link = &mut self.buckets[(hash >> (64 - bits)) as usize];
        while link.as_ref().is_some_and(|entry| entry.key != key) {
            link = &mut link.as_mut()?.next;
        }
        Some(link)
    }

    fn link(&mut self, entry: Box<Entry<K, V>>) {
        let end = self.link_to(entry.key).expect("there are buckets");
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
