//! A span's gaps, sorted into bins by size, with bitmaps that find the next occupied bin in constant
//! time.
//!
//! ```text
//!  bin:   0     1 … 31      32 … 47   48 … 63   …    n     n + 1 … 2n - 1
//!  gaps:  none  exactly so  32 – 63   64 – 127  …    none  the same again: the shelf
//! ```
//!
//! Each doubling of size has 16 bins, so the gaps of one bin differ by at most about 6%. Gaps that
//! should be used last are moved to a second set of bins, the *shelf*.
//!
//! Which neighbours are free and which bins are empty is random, and a mispredicted branch costs
//! as much as the rest of an allocation. So nothing here branches: lists end in a real node, `nil`;
//! gaps of size zero go through bin 0, which forgets them; and a search that finds no bin wraps
//! round to a low one, whose gap then proves too small.

use core::cell::Cell;
use core::hint::select_unpredictable;
use core::{iter, ptr};

use super::node::{Link, Node};
use vma_host::{Ptr, Result, Storage};

const BINS_PER_DOUBLING: u64 = 16;
/// Enough 64-bit words for two sets of bins of all 64-bit sizes.
const WORDS: usize = 32;

/// The bin that holds gaps of `size`.
#[inline(always)]
pub fn bin_of(size: u64) -> usize {
    let shift = (size | BINS_PER_DOUBLING).ilog2() - BINS_PER_DOUBLING.ilog2();
    (u64::from(shift) * BINS_PER_DOUBLING + (size >> shift)) as usize
}

/// One of the two sets of bins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Set {
    Main,
    Shelf,
}

#[repr(C)]
pub struct Bins<T> {
    /// The first gap of each bin, or `nil`.
    firsts: Cell<Ptr<[Link<T>]>>,
    nil: Ptr<Node<T>>,
    /// Bit `w` says that `occupied[w]` is not zero.
    summary: Cell<u32>,
    /// One bit for each bin. That of bin 0 means nothing.
    occupied: [Cell<u64>; WORDS],
}

impl<T> Bins<T> {
    /// `nil` is a vacant node that is the bins' from now on.
    pub fn new(largest_gap: u64, nil: Ptr<Node<T>>, storage: &Storage) -> Result<Self>
    where
        T: 'static,
    {
        let firsts = storage.add_cells(2 * (bin_of(largest_gap) + 1), nil)?;
        let (summary, occupied) = Default::default();
        Ok(Self { firsts: Cell::new(firsts), nil, summary, occupied })
    }

    pub fn can_file(&self, gap: u64) -> bool {
        bin_of(gap) < self.bins_per_set()
    }

    /// Forgets all gaps, and makes room for gaps of any size.
    pub fn enlarge(&self, storage: &Storage) -> Result
    where
        T: 'static,
    {
        let firsts = Self::new(u64::MAX, self.nil, storage)?.firsts.get();
        self.clear();
        self.firsts.set(firsts);
        Ok(())
    }

    pub fn clear(&self) {
        for set in [Set::Main, Set::Shelf] {
            self.holding(1, set).for_each(|bin| self.firsts.get()[bin].set(self.nil));
        }
        self.summary.set(0);
        self.occupied.iter().for_each(|word| word.set(0));
    }

    /// Files `node`'s gap, which is no larger than the bins were made for.
    #[inline(always)]
    pub fn insert(&self, node: Ptr<Node<T>>) {
        let firsts = self.firsts.get();
        self.push(bin_of(node.gap()), node);
        firsts[0].set(self.nil);
    }

    /// [`Bins::insert`] for a gap that is known to be empty.
    #[inline(always)]
    pub fn insert_empty(&self, node: Ptr<Node<T>>) {
        node.bin_next.set(self.nil);
        node.bin_entry.set(self.firsts.get().part(|firsts| &firsts[0]));
        node.bin.set(0);
    }

    /// Takes `node`'s gap out of its bin, in either set.
    #[inline(always)]
    pub fn remove(&self, node: Ptr<Node<T>>) {
        let (entry, next) = (node.bin_entry.get(), node.bin_next.get());
        entry.set(next);
        next.bin_entry.set(entry);

        let bin = usize::from(node.bin.get());
        let word = bin / 64 % WORDS;
        // Reading the bin's link back would wait for the store above.
        let was_first = ptr::eq(entry.as_raw(), self.firsts.get().as_ptr().wrapping_add(bin));
        let emptied = was_first & (next == self.nil);
        let bits = self.occupied[word].get() & !(u64::from(emptied) << (bin % 64));
        self.occupied[word].set(bits);
        self.summary.update(|summary| summary & !(u32::from(bits == 0) << word));
    }

    /// Moves `node`'s gap, which is not empty, to the shelf.
    pub fn shelve(&self, node: Ptr<Node<T>>) {
        self.remove(node);
        self.push(self.start_of(Set::Shelf) + bin_of(node.gap()), node);
    }

    /// Moves every gap on the shelf back to the main set.
    pub fn clear_shelf(&self) {
        for node in self.holding(1, Set::Shelf).flat_map(|bin| self.gaps(bin)) {
            self.remove(node);
            self.insert(node);
        }
    }

    #[inline(always)]
    fn push(&self, bin: usize, node: Ptr<Node<T>>) {
        let entry = self.firsts.get().part(|firsts| &firsts[bin]);
        let next = entry.replace(node);
        next.bin_entry.set(node.part(|node| &node.bin_next));
        node.bin_next.set(next);
        node.bin_entry.set(entry);
        node.bin.set(bin as u16);
        let word = bin / 64 % WORDS;
        self.occupied[word].update(|bits| bits | 1 << (bin % 64));
        self.summary.update(|summary| summary | 1 << word);
    }

    /// The first gap of the lowest bin of `set` whose first gap has `size` bytes. If there is none,
    /// the result is `nil` or any other gap.
    #[inline(always)]
    pub fn first_holding(&self, size: u64, set: Set) -> Ptr<Node<T>> {
        // Gaps in the size's own bin may be a little too small. Trying one is what lets a hole be
        // refilled by the next request of the same size.
        let (firsts, own) = (self.firsts.get(), self.lowest_bin_for(size, set));
        let (near, above) = (firsts[own].get(), firsts[self.occupied_from(own + 1)].get());
        select_unpredictable(near.gap() >= size, near, above)
    }

    /// The highest occupied bin of either set, or zero.
    #[inline(always)]
    pub fn highest(&self) -> usize {
        let word = (self.summary.get() | 1).ilog2() as usize;
        word * 64 + (self.occupied[word].get() | 1).ilog2() as usize
    }

    /// The occupied bins of `set` that may hold `size` bytes, ascending.
    pub fn holding(&self, size: u64, set: Set) -> impl Iterator<Item = usize> {
        let end = self.start_of(set) + self.bins_per_set();
        let from =
            move |bin| Some(self.occupied_from(bin)).filter(|found| (bin..end).contains(found));
        iter::successors(from(self.lowest_bin_for(size, set)), move |bin| from(bin + 1))
    }

    /// The same bins, descending.
    pub fn holding_from_above(&self, size: u64, set: Set) -> impl Iterator<Item = usize> {
        let lowest = self.lowest_bin_for(size, set);
        let below = move |bin| self.occupied_below(bin).filter(|&found| found >= lowest);
        iter::successors(below(self.start_of(set) + self.bins_per_set()), move |&bin| below(bin))
    }

    /// The gaps of one bin, latest first. The one last yielded may be removed meanwhile.
    pub fn gaps(&self, bin: usize) -> impl Iterator<Item = Ptr<Node<T>>> + use<T> {
        let nil = self.nil;
        let real = move |node| Some(node).filter(|&node| node != nil);
        iter::successors(real(self.firsts.get()[bin].get()), move |node| real(node.bin_next.get()))
    }

    #[inline(always)]
    pub fn lowest_bin_for(&self, size: u64, set: Set) -> usize {
        self.start_of(set) + bin_of(size).min(self.bins_per_set() - 1)
    }

    pub fn set_of(&self, node: Ptr<Node<T>>) -> Set {
        if usize::from(node.bin.get()) < self.bins_per_set() { Set::Main } else { Set::Shelf }
    }

    #[inline(always)]
    fn bins_per_set(&self) -> usize {
        self.firsts.get().len() / 2
    }

    #[inline(always)]
    fn start_of(&self, set: Set) -> usize {
        if set == Set::Main { 0 } else { self.bins_per_set() }
    }

    /// The lowest occupied bin from `bin` on. If there is none, a lower one, occupied or not.
    #[inline(always)]
    fn occupied_from(&self, bin: usize) -> usize {
        let word = bin / 64 % WORDS;
        let bits = self.occupied[word].get() & (!0 << (bin % 64));
        let later = (self.summary.get() & (!1 << word)).trailing_zeros() as usize % WORDS;
        let (word, bits) =
            select_unpredictable(bits != 0, (word, bits), (later, self.occupied[later].get()));
        word * 64 + bits.trailing_zeros() as usize % 64
    }

    /// The highest occupied bin below `bin`.
    fn occupied_below(&self, bin: usize) -> Option<usize> {
        let word = bin / 64;
        let (word, bits) = match self.occupied[word].get() & !(!0 << (bin % 64)) {
            0 => {
                let earlier = (self.summary.get() & !(!0 << word)).checked_ilog2()? as usize;
                (earlier, self.occupied[earlier].get())
            }
            bits => (word, bits),
        };
        Some(word * 64 + bits.ilog2() as usize)
    }

    /// Checks the links and bitmaps, and returns the number of gaps.
    #[cfg(test)]
    pub fn validate(&self) -> usize {
        for (word, bits) in self.occupied.iter().enumerate() {
            assert_eq!(self.summary.get() >> word & 1 == 1, bits.get() != 0);
        }
        let check = |bin: usize| {
            let mut entry = self.firsts.get().part(|firsts| &firsts[bin]);
            for node in self.gaps(bin) {
                assert!(node.bin_entry.get() == entry && usize::from(node.bin.get()) == bin);
                assert_eq!(bin % self.bins_per_set(), bin_of(node.gap()));
                entry = node.part(|node| &node.bin_next);
            }
            let count = self.gaps(bin).count();
            assert_eq!(self.occupied[bin / 64].get() >> (bin % 64) & 1 == 1, count > 0);
            count
        };
        (1..2 * self.bins_per_set()).map(check).sum()
    }
}
