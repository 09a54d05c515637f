//! Gaps sorted into bins by size, with bitmaps that find the next occupied bin in constant time.
//!
//! ```text
//!  bin:   0     1 … 63      64 … 95    96 … 127   …    end      end + 1
//!  gaps:  none  exactly so  64 – 127   128 – 255  …    none     the shelf
//! ```
//!
//! Each doubling of size has 32 bins, so the gaps of one bin differ by at most about 3%.
//!
//! Which neighbours are free and which bins are empty is random, and a mispredicted branch costs
//! as much as the rest of an allocation. So nothing here branches: lists end in a real node, `nil`;
//! gaps of size zero go through bin 0, which forgets them; and the bin `end` is always marked as
//! occupied, so that every search finds something, if only `nil`, in which nothing fits.

use core::hint::select_unpredictable;
use core::{iter, ptr};

use super::node::{Link, Node};
use super::stock;
use crate::host::{Ptr, Region, Result};

const BINS_PER_DOUBLING: u64 = 32;
/// Enough 64-bit words for the bins of all 64-bit sizes, `end` and the shelf.
const WORDS: usize = 32;

/// The bin that holds gaps of `size`.
#[inline(always)]
pub fn bin_of(size: u64) -> usize {
    let shift = (size | BINS_PER_DOUBLING).ilog2() - BINS_PER_DOUBLING.ilog2();
    (u64::from(shift) * BINS_PER_DOUBLING + (size >> shift)) as usize
}

#[repr(C)]
pub struct Bins<T> {
    /// The first gap of each bin, or `nil`. There are `end + 2`.
    firsts: Ptr<[Link<T>]>,
    nil: Ptr<Node<T>>,
    end: usize,
    /// Bit `w` says that `occupied[w]` is not zero.
    summary: u32,
    /// One bit for each bin. That of bin 0 means nothing.
    occupied: [u64; WORDS],
}

impl<T: Default> Bins<T> {
    pub fn new(largest_gap: u64, region: &Region) -> Result<Self> {
        let end = bin_of(largest_gap) + 1;
        let nil = stock::vacant_nodes(1, region)?.part(|nodes| &nodes[0]);
        let firsts = region.add_cells(end + 2, nil)?;
        let mut bins = Self { firsts, nil, end, summary: 0, occupied: [0; WORDS] };
        bins.mark_occupied(end);
        Ok(bins)
    }
}

impl<T> Bins<T> {
    pub fn can_file(&self, gap: u64) -> bool {
        bin_of(gap) < self.end
    }

    /// Files `node`'s gap, which is no larger than the bins were made for.
    #[inline(always)]
    pub fn insert(&mut self, node: Ptr<Node<T>>) {
        self.push(bin_of(node.gap()), node);
        self.firsts[0].set(self.nil);
    }

    /// [`Bins::insert`] for a gap that is known to be empty.
    #[inline(always)]
    pub fn insert_empty(&mut self, node: Ptr<Node<T>>) {
        node.bin_next.set(self.nil);
        node.bin_entry.set(self.firsts.part(|firsts| &firsts[0]));
        node.bin.set(0);
    }

    /// Takes `node`'s gap out of its bin, or off the shelf.
    #[inline(always)]
    pub fn remove(&mut self, node: Ptr<Node<T>>) {
        let (entry, next) = (node.bin_entry.get(), node.bin_next.get());
        entry.set(next);
        next.bin_entry.set(entry);

        let bin = usize::from(node.bin.get());
        let word = bin / 64 % WORDS;
        // Reading the bin's link back would wait for the store above.
        let was_first = ptr::eq(entry.as_raw(), self.firsts.as_ptr().wrapping_add(bin));
        let emptied = was_first & (next == self.nil);
        self.occupied[word] &= !(u64::from(emptied) << (bin % 64));
        self.summary &= !(u32::from(self.occupied[word] == 0) << word);
    }

    pub fn clear(&mut self) {
        self.holding(1).chain([self.end + 1]).for_each(|bin| self.firsts[bin].set(self.nil));
        (self.summary, self.occupied) = (0, [0; WORDS]);
        self.mark_occupied(self.end);
    }

    /// Moves `node`'s gap, which is not empty, to where no search finds it.
    pub fn shelve(&mut self, node: Ptr<Node<T>>) {
        self.remove(node);
        self.push(self.end + 1, node);
    }

    /// The gaps on the shelf, latest first.
    pub fn shelved(&self) -> impl Iterator<Item = Ptr<Node<T>>> + use<T> {
        self.gaps(self.end + 1)
    }

    #[inline(always)]
    fn push(&mut self, bin: usize, node: Ptr<Node<T>>) {
        let entry = self.firsts.part(|firsts| &firsts[bin]);
        let next = entry.replace(node);
        next.bin_entry.set(node.part(|node| &node.bin_next));
        node.bin_next.set(next);
        node.bin_entry.set(entry);
        node.bin.set(bin as u16);
        self.mark_occupied(bin);
    }

    #[inline(always)]
    fn mark_occupied(&mut self, bin: usize) {
        let word = bin / 64 % WORDS;
        self.occupied[word] |= 1 << (bin % 64);
        self.summary |= 1 << word;
    }

    /// The first gap of the lowest bin whose first gap has `size` bytes, or else `nil`.
    #[inline(always)]
    pub fn first_holding(&self, size: u64) -> Ptr<Node<T>> {
        // Gaps in the size's own bin may be a little too small. Trying one is what lets a hole be
        // refilled by the next request of the same size.
        let own = self.lowest_bin_for(size);
        let (near, above) =
            (self.firsts[own].get(), self.firsts[self.occupied_from(own + 1)].get());
        select_unpredictable(near.gap() >= size, near, above)
    }

    /// Whether any gap, on the shelf or not, might have `size` bytes.
    #[inline(always)]
    pub fn may_hold(&self, size: u64) -> bool {
        self.holding(size).next().is_some() || self.shelved().next().is_some()
    }

    /// The occupied bins that may hold `size` bytes, ascending.
    pub fn holding(&self, size: u64) -> impl Iterator<Item = usize> {
        let real = |bin| Some(bin).filter(|&bin| bin < self.end);
        let lowest = real(self.occupied_from(self.lowest_bin_for(size)));
        iter::successors(lowest, move |bin| real(self.occupied_from(bin + 1)))
    }

    /// The occupied bin of the largest gaps.
    pub fn highest(&self) -> Option<usize> {
        (0..=self.end / 64).rev().find_map(|word| {
            let below_end = 1u64.unbounded_shl((self.end - word * 64) as u32).wrapping_sub(1);
            let bit = (self.occupied[word] & below_end).checked_ilog2()?;
            Some(word * 64 + bit as usize).filter(|&bin| bin != 0)
        })
    }

    /// The gaps of one bin, latest first.
    pub fn gaps(&self, bin: usize) -> impl Iterator<Item = Ptr<Node<T>>> + use<T> {
        let nil = self.nil;
        let real = move |node| Some(node).filter(|&node| node != nil);
        iter::successors(real(self.firsts[bin].get()), move |node| real(node.bin_next.get()))
    }

    #[inline(always)]
    pub fn lowest_bin_for(&self, size: u64) -> usize {
        bin_of(size).min(self.end - 1)
    }

    /// The lowest occupied bin from `bin` on, which is between 1 and `end`.
    #[inline(always)]
    fn occupied_from(&self, bin: usize) -> usize {
        let word = bin / 64 % WORDS;
        let bits = self.occupied[word] & (!0 << (bin % 64));
        let later = (self.summary & (!1 << word)).trailing_zeros() as usize % WORDS;
        let (word, bits) =
            select_unpredictable(bits != 0, (word, bits), (later, self.occupied[later]));
        word * 64 + bits.trailing_zeros() as usize
    }

    /// Checks the links and bitmaps, and returns the number of gaps.
    #[cfg(test)]
    pub fn validate(&self) -> usize {
        for (word, &bits) in self.occupied.iter().enumerate() {
            assert_eq!(self.summary >> word & 1 == 1, bits != 0);
        }
        let check = |bin: usize| {
            let mut entry = self.firsts.part(|firsts| &firsts[bin]);
            for node in self.gaps(bin) {
                assert!(node.bin_entry.get() == entry && usize::from(node.bin.get()) == bin);
                assert!(bin == bin_of(node.gap()) || bin == self.end + 1);
                entry = node.part(|node| &node.bin_next);
            }
            let count = self.gaps(bin).count();
            let marked = self.occupied[bin / 64] >> (bin % 64) & 1 == 1;
            assert_eq!(marked, count > 0 || bin == self.end);
            count
        };
        (1..self.end + 2).map(check).sum()
    }
}
