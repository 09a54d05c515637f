//! One round of packing: stacks items from the bottom up, in a given order of urgency.
//!
//! The *skyline* is the top of what has been placed, as level segments of passes. A *valley* is a
//! segment that is lower than both its neighbours. It takes the most urgent item that lives within
//! it; if there is none, it is given up and rises to the lower neighbour. What happens in one valley
//! changes nothing in another, so they are taken as they come, from left to right.
//!
//! ```text
//!   ───┐           ┌──────
//!      └───┐       │            `left` holds the segments that descend to the current one,
//!          └───────┘            and `right` all those after it, the nearest last.
//!     left  valley   right
//! ```

use super::Item;
use crate::host::{Host, Result, Vec};

/// The rank of what is no candidate. It is signed because every SIMD set can compare such.
const NONE: i32 = i32::MAX;

#[derive(Clone, Copy)]
struct Segment {
    first: u32,
    last: u32,
    height: u64,
}

pub struct Skyline {
    /// The items' first passes, ascending. The next two are in the same order.
    firsts: Vec<u32>,
    lasts: Vec<u32>,
    /// Places in the order of urgency, and [`NONE`] once the item has been placed.
    ranks: Vec<i32>,
    /// Where each item is in those, by its index.
    positions: Vec<usize>,
    left: Vec<Segment>,
    right: Vec<Segment>,
}

impl Skyline {
    pub fn new(items: &[Item], host: Host) -> Result<Self> {
        let mut arrivals = Vec::collect(0..items.len(), host)?;
        arrivals.sort_unstable_by_key(|&index| items[index].lifetime.first);
        let mut positions = Vec::collect(0..items.len(), host)?;
        arrivals.iter().enumerate().for_each(|(position, &index)| positions[index] = position);
        let lifetimes = arrivals.iter().map(|&index| items[index].lifetime);
        Ok(Self {
            firsts: Vec::collect(lifetimes.clone().map(|it| it.first), host)?,
            lasts: Vec::collect(lifetimes.clone().map(|it| it.last), host)?,
            ranks: Vec::collect(lifetimes.map(|_| NONE), host)?,
            positions,
            left: Vec::new(host),
            right: Vec::new(host),
        })
    }

    /// Sets the offsets of the items that it was made for. `order` has their indices, most urgent
    /// first.
    pub fn stack(&mut self, items: &mut [Item], order: &[usize]) -> Result {
        for (rank, &index) in order.iter().enumerate() {
            self.ranks[self.positions[index]] = rank as i32;
        }
        self.left.clear();
        self.right.clear();
        self.right.push(Segment { first: 0, last: u32::MAX, height: 0 })?;
        for _ in order {
            let (valley, rank) = self.next_valley()?;
            self.ranks[self.positions[order[rank]]] = NONE;
            let item = &mut items[order[rank]];
            item.offset = item.alignment.round_up(valley.height);

            let (first, last) = (item.lifetime.first, item.lifetime.last);
            if last < valley.last {
                self.right.push(Segment { first: last + 1, ..valley })?;
            }
            self.right.push(Segment { first, last, height: item.end() })?;
            if first > valley.first {
                self.right.push(Segment { last: first - 1, ..valley })?;
            }
            self.step_back()?;
        }
        Ok(())
    }

    /// Takes out the next valley in which an item lives, and gives that item's rank.
    fn next_valley(&mut self) -> Result<(Segment, usize)> {
        loop {
            let mut valley = self.right.pop().expect("the segments cover all passes");
            while let Some(&next) = self.right.last().filter(|next| next.height <= valley.height) {
                self.right.pop();
                if next.height == valley.height {
                    valley.last = next.last;
                } else {
                    self.left.push(core::mem::replace(&mut valley, next))?;
                }
            }
            if let Some(rank) = self.most_urgent_within(valley) {
                return Ok((valley, rank));
            }
            let rim = self.left.last().into_iter().chain(self.right.last()).map(|it| it.height);
            let height = rim.min().expect("what waits lives within the whole skyline");
            self.right.push(Segment { height, ..valley })?;
            self.step_back()?;
        }
    }

    /// The segment on the left may have become a valley, or level with what follows.
    fn step_back(&mut self) -> Result {
        self.left.pop().map_or(Ok(()), |segment| self.right.push(segment))
    }

    fn most_urgent_within(&self, valley: Segment) -> Option<usize> {
        let start = self.firsts.partition_point(|&first| first < valley.first);
        let end = self.firsts.partition_point(|&first| first <= valley.last);
        let arriving = self.lasts[start..end].iter().zip(&self.ranks[start..end]);
        let ranks = arriving.map(|(&last, &rank)| if last <= valley.last { rank } else { NONE });
        Some(ranks.fold(NONE, i32::min)).filter(|&rank| rank != NONE).map(|rank| rank as usize)
    }
}
