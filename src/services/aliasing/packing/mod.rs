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

#[cfg(test)]
mod tests;

use core::cmp::Reverse;

use crate::host::{Host, Result, Vec};
use crate::placement::Alignment;

/// A round takes time in the square of the items. With 200 whose lifetimes are long and random,
/// the first ends 4% above the peak and the eighth 2%.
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

    #[inline(always)]
    fn meets(self, other: Self) -> bool {
        (self.first <= other.last) & (other.first <= self.last)
    }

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

    #[inline(always)]
    pub fn shares_bytes_with(&self, other: &Self) -> bool {
        (self.offset < other.end()) & (other.offset < self.end())
    }
}

/// An item as the rounds see it.
#[derive(Clone, Copy)]
struct Entry {
    index: usize,
    urgency: u64,
    item: Item,
}

/// An entry that a round has yet to place.
#[derive(Clone, Copy)]
struct Waiting {
    /// The top of what has been placed during its lifetime.
    floor: u64,
    lifetime: Lifetime,
    entry: usize,
}

/// Sets every item's offset.
pub fn pack(items: &mut [Item], host: Host) -> Result {
    let peak = peak(items.iter().map(|item| (item.lifetime, item.size)), host)?;
    let entry = |(index, &item): (_, &Item)| Entry { index, urgency: item.lifetime.passes(), item };
    let mut entries = Vec::collect(items.iter().enumerate().map(entry), host)?;
    let mut waiting = Vec::new(host);
    waiting.reserve(items.len())?;

    let mut best = u64::MAX;
    for _ in 0..MAX_ROUNDS {
        entries.sort_unstable_by_key(|it| (Reverse((it.urgency, it.item.size)), it.index));
        let extent = stack(&mut entries, &mut waiting);
        if extent <= best {
            best = extent;
            entries.iter().for_each(|entry| items[entry.index].offset = entry.item.offset);
        }
        if best - peak <= peak / GOOD_ENOUGH {
            break;
        }
        entries.iter_mut().filter(|it| it.item.end() > peak).for_each(|it| it.urgency *= 2);
    }
    Ok(())
}

/// One round. `entries` come most urgent first, and `waiting` has room for all. Returns the extent.
fn stack(entries: &mut [Entry], waiting: &mut Vec<Waiting>) -> u64 {
    let wait = |(entry, it): (_, &Entry)| Waiting { floor: 0, lifetime: it.item.lifetime, entry };
    waiting.fill(entries.iter().enumerate().map(wait));

    let (mut lowest, mut extent) = (0, 0);
    while !waiting.is_empty() {
        let next = waiting.remove(lowest);
        let item = &mut entries[next.entry].item;
        item.offset = item.alignment.round_up(next.floor);
        let top = item.end();
        extent = extent.max(top);

        let mut lowest_floor = u64::MAX;
        lowest = 0;
        for (position, other) in waiting.iter_mut().enumerate() {
            // Which lifetimes meet is as good as random, so this does not branch on it.
            other.floor = other.floor.max(top * u64::from(other.lifetime.meets(next.lifetime)));
            if other.floor < lowest_floor {
                (lowest, lowest_floor) = (position, other.floor);
            }
        }
    }
    extent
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
