//! Gives offsets to items with lifetimes, so that those which are alive together do not overlap.
//! Knows no Vulkan.
//!
//! ```text
//!  offset
//!    ▲  ┌───────┐   ┌───────────┐ ◄── extent
//!    │  │   b   ├───┤     d     │
//!    │  ├───────┴─┐c├───────────┤
//!    │  │    a    └─┤     e     │
//!    0  └───────────┴───────────┴──► pass
//! ```
//!
//! No packing is smaller than the *peak*, the most bytes alive in one pass, and finding the
//! smallest is NP-hard. A *round* stacks the items from the bottom up, always taking the one that
//! can lie lowest and, among those, the most urgent. Long-lived items start as the most urgent,
//! since a hole beneath one is lost for many passes. Items that end up near the top become more
//! urgent for the next round, and the best round wins.
//!
//! Most frame graphs reach their peak within a few rounds. One that stays well above it gets some
//! hundreds. Only the items decide how many, and never the clock, so a graph always packs alike.

#![forbid(unsafe_code)]

mod skyline;
#[cfg(test)]
mod tests;

use skyline::{DOUBLING, Skyline};
use vma_host::{GOLDEN_RATIO, Host, Result, Vec};
use vma_placement::Alignment;

/// No further round is spent on an excess of less than the peak divided by this.
const GOOD_ENOUGH: u64 = 128;
/// Any larger excess gets this many rounds.
const QUICK_ROUNDS: usize = 8;
/// An excess of more than the peak divided by this is worth a search of many more.
const WORTH_A_SEARCH: u64 = 64;
/// What a search may cost, in the units of [`Skyline::work`], of which one takes about 1.4 ns.
const SEARCH_WORK: u64 = 20_000_000;
/// A few items have few orders that are worth trying.
const MOST_ROUNDS_PER_ITEM: usize = 4;

/// The passes in which an item is alive. Both ends are included, and `first <= last`.
#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    pub first: u32,
    pub last: u32,
}

impl Lifetime {
    pub const FOREVER: Self = Self { first: 0, last: u32::MAX };
}

#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub size: u64,
    pub alignment: Alignment,
    pub lifetime: Lifetime,
    /// What [`pack`] decides.
    pub offset: u64,
}

impl Item {
    /// Saturates, so that absurd sizes ask for memory that no heap has.
    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.size)
    }
}

/// Sets every item's offset.
pub fn pack(items: &mut [Item], host: Host) -> Result {
    let peak = peak(items.iter().map(|item| (item.lifetime, item.size)), host)?;
    let mut skyline = Skyline::new(items, host)?;
    let mut trial = Vec::collect(items.iter().copied(), host)?;
    let mut urgencies = skyline.first_urgencies(items, host)?;

    let (mut best, mut noise) = (u64::MAX, 0u64);
    for rounds in 1.. {
        skyline.stack(&mut trial, &urgencies)?;
        let extent = trial.iter().map(Item::end).max().unwrap_or(0);
        if extent <= best {
            best = extent;
            items.copy_from_slice(&trial);
        }
        let excess = best - peak;
        let searches = excess > peak / WORTH_A_SEARCH
            && skyline.work < SEARCH_WORK
            && rounds < MOST_ROUNDS_PER_ITEM * items.len();
        if excess <= peak / GOOD_ENOUGH || (rounds >= QUICK_ROUNDS && !searches) {
            break;
        }
        for (urgency, item) in urgencies.iter_mut().zip(trial.iter()) {
            // Uneven steps keep the items at the top from trading places in a circle.
            noise = noise.wrapping_add(GOLDEN_RATIO);
            if item.end() > peak + excess / 2 {
                *urgency += (noise >> (u64::BITS - DOUBLING.ilog2())) as i32;
            }
        }
    }
    Ok(())
}

/// For each item, the union of the `masks` of all that share a byte with it, itself included.
pub fn union_over_sharers(items: &[Item], masks: &[u32], host: Host) -> Result<Vec<u32>> {
    let mut ascending = Vec::collect(0..items.len(), host)?;
    ascending.sort_unstable_by_key(|&index| items[index].offset);
    let mut unions = Vec::collect(masks.iter().copied(), host)?;
    let in_use = masks.iter().fold(0, |all, mask| all | mask);
    for bit in (0..u32::BITS).map(|bit| 1 << bit).filter(|bit| in_use & bit != 0) {
        // How far up those with the bit reach that start lower, and where the next higher starts.
        let (mut reach, mut next_start) = (0, u64::MAX);
        for &index in ascending.iter() {
            if masks[index] & bit != 0 {
                reach = reach.max(items[index].end());
            } else if reach > items[index].offset {
                unions[index] |= bit;
            }
        }
        for &index in ascending.iter().rev() {
            if masks[index] & bit != 0 {
                next_start = items[index].offset;
            } else if next_start < items[index].end() {
                unions[index] |= bit;
            }
        }
    }
    Ok(unions)
}

/// The largest sum of sizes that are alive in one pass.
pub fn peak(sizes: impl Iterator<Item = (Lifetime, u64)>, host: Host) -> Result<u64> {
    // Within a pass, arrivals sort before departures.
    let events = |(Lifetime { first, last }, size)| [(first, false, size), (last, true, size)];
    let mut events = Vec::collect(sizes.flat_map(events), host)?;
    events.sort_unstable_by_key(|&(pass, departs, _)| (pass, departs));

    let (mut live, mut peak) = (0u64, 0);
    for &(_, departs, size) in events.iter() {
        live = if departs { live.saturating_sub(size) } else { live.saturating_add(size) };
        peak = peak.max(live);
    }
    Ok(peak)
}
