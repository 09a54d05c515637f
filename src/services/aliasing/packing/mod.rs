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
//! since a hole beneath one is lost for many passes. Items that end up above the peak become more
//! urgent for the next round, and the best round wins.

#![forbid(unsafe_code)]

mod skyline;
#[cfg(test)]
mod tests;

use core::cmp::Reverse;

use crate::host::{Host, Result, Vec};
use crate::placement::Alignment;
use skyline::Skyline;

/// With 200 items whose lifetimes are long and random, the first round ends 4% above the peak and
/// the eighth 2%.
const MAX_ROUNDS: usize = 8;
/// No further round is spent on an excess of less than the peak divided by this.
const GOOD_ENOUGH: u64 = 128;

/// The passes in which an item is alive. Both ends are included, and `first <= last`.
#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    pub first: u32,
    pub last: u32,
}

impl Lifetime {
    pub const FOREVER: Self = Self { first: 0, last: u32::MAX };

    fn passes(self) -> u64 {
        u64::from(self.last - self.first) + 1
    }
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
    let mut urgencies = Vec::collect(items.iter().map(|item| item.lifetime.passes()), host)?;
    let mut order = Vec::collect(0..items.len(), host)?;

    let mut best = u64::MAX;
    for _ in 0..MAX_ROUNDS {
        order
            .sort_unstable_by_key(|&index| (Reverse((urgencies[index], items[index].size)), index));
        skyline.stack(&mut trial, &order)?;
        let extent = trial.iter().map(Item::end).max().unwrap_or(0);
        if extent <= best {
            best = extent;
            items.copy_from_slice(&trial);
        }
        if best - peak <= peak / GOOD_ENOUGH {
            break;
        }
        let above = urgencies.iter_mut().zip(trial.iter()).filter(|(_, item)| item.end() > peak);
        above.for_each(|(urgency, _)| *urgency *= 2);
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
