//! A hash table in host memory, with only those ways to grow that can report failure.

#![forbid(unsafe_code)]

use core::mem;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::memory::exhausted;
use super::{GOLDEN_RATIO, Host, Lock, Result};

/// A table that grows under [`Table::grow_behind`] gets room for at least this many entries.
const FEWEST_ENTRIES: usize = 100;

/// Something that a [`Table`] finds values by, such as a handle.
pub trait Key: Copy + Eq {
    /// A number that few other keys have.
    fn bits(self) -> u64;
}

/// Handles are addresses or counters, and the table looks at both ends of a hash.
#[inline(always)]
fn hash(key: impl Key) -> u64 {
    let product = u128::from(key.bits()) * u128::from(GOLDEN_RATIO);
    product as u64 ^ (product >> 64) as u64
}

pub struct Table<K, V>(HashTable<(K, V), Host>);

impl<K: Key, V> Table<K, V> {
    pub fn new(host: Host) -> Self {
        Self(HashTable::new_in(host))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many more entries fit without a call to the host.
    #[inline]
    pub fn room(&self) -> usize {
        self.0.capacity() - self.0.len()
    }

    pub fn reserve(&mut self, additional: usize) -> Result {
        let bytes = self.0.len().saturating_add(additional).saturating_mul(size_of::<(K, V)>());
        self.0.try_reserve(additional, |entry| hash(entry.0)).map_err(|_| exhausted(bytes))
    }

    /// Returns what there was for the same key. After a failure the table is as it was.
    pub fn insert(&mut self, key: K, value: V) -> Result<Option<V>> {
        self.reserve(1)?;
        Ok(self.insert_within_room(key, value))
    }

    /// [`Table::insert`] for a table that is known to have [room](Table::room).
    #[inline]
    pub fn insert_within_room(&mut self, key: K, value: V) -> Option<V> {
        assert!(self.room() != 0);
        match self.0.entry(hash(key), |entry| entry.0 == key, |entry| hash(entry.0)) {
            Entry::Occupied(entry) => Some(mem::replace(&mut entry.into_mut().1, value)),
            Entry::Vacant(entry) => {
                entry.insert((key, value));
                None
            }
        }
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.0.find(hash(key), |entry| entry.0 == key).map(|entry| &entry.1)
    }

    #[inline]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        self.0.find_mut(hash(key), |entry| entry.0 == key).map(|entry| &mut entry.1)
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        let ((_, value), _) = self.0.find_entry(hash(key), |entry| entry.0 == key).ok()?.remove();
        Some(value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&mut V) -> bool) {
        self.0.retain(|entry| keep(&mut entry.1));
    }

    /// Gives more room to a table behind a lock, which is not held while the host is called.
    /// Other threads may use that room up, so look again afterwards.
    #[cold]
    pub fn grow_behind<T>(lock: &Lock<T>, table: impl Fn(&mut T) -> &mut Self) -> Result {
        let (len, host) = lock.with(|all| (table(all).0.len(), *table(all).0.allocator()));
        let mut larger = Self::new(host);
        larger.reserve(FEWEST_ENTRIES.max(2 * len))?;
        lock.with(|all| {
            let table = table(all);
            if table.0.len() < larger.room() {
                table
                    .0
                    .drain()
                    .for_each(|(key, value)| drop(larger.insert_within_room(key, value)));
                mem::swap(table, &mut larger);
            }
        });
        Ok(())
    }
}
