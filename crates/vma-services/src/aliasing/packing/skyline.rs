//! One round of packing: stacks items from the bottom up, by their urgency.
//!
//! Only the passes in which some item begins matter, so these are numbered as *columns*. The
//! *skyline* is the top of what has been placed, as level segments of columns. A *valley* is a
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
use vma_host::{Host, Result, Vec};

/// Urgency is logarithmic: an item that lives twice as long starts with this much more.
pub const DOUBLING: i32 = 1 << 16;
/// What an item gains for each wall of the valley that it touches, and so leaves no sliver beside.
/// On MiniMalloc's hard problems, this halves the excess that a search ends with.
const SNUG: i32 = 4 * DOUBLING;
/// The last column of an item that has been placed, which no valley reaches.
const PLACED: i32 = i32::MAX;
/// Handling a valley takes as long as looking at this many items.
const WORK_PER_VALLEY: u64 = 32;

/// Columns and urgencies are signed because every SIMD set can compare such.
#[derive(Clone, Copy)]
struct Segment {
    first: i32,
    last: i32,
    height: u64,
}

pub struct Skyline {
    /// What all rounds so far have cost, counted in looks at an item.
    pub work: u64,
    /// The items' indices, by their first column. The next four are in the same order.
    arrivals: Vec<usize>,
    firsts: Vec<i32>,
    lasts: Vec<i32>,
    /// `lasts`, or [`PLACED`].
    waiting: Vec<i32>,
    urgencies: Vec<i32>,
    /// For each column and for the end, how many items begin before it.
    starts: Vec<usize>,
    left: Vec<Segment>,
    right: Vec<Segment>,
}

impl Skyline {
    pub fn new(items: &[Item], host: Host) -> Result<Self> {
        let mut arrivals = Vec::collect(0..items.len(), host)?;
        arrivals.sort_unstable_by_key(|&index| (items[index].lifetime.first, index));
        let lifetimes = arrivals.iter().map(|&index| items[index].lifetime);

        let (mut passes, mut starts) = (Vec::new(host), Vec::new(host));
        passes.reserve(items.len())?;
        starts.reserve(items.len() + 1)?;
        let mut firsts = Vec::collect(lifetimes.clone().map(|_| 0), host)?;
        for (position, lifetime) in lifetimes.clone().enumerate() {
            if passes.last() != Some(&lifetime.first) {
                passes.push(lifetime.first)?;
                starts.push(position)?;
            }
            firsts[position] = passes.len() as i32 - 1;
        }
        starts.push(items.len())?;
        let column = |pass| passes.partition_point(|&first| first <= pass) as i32 - 1;
        Ok(Self {
            work: 0,
            lasts: Vec::collect(lifetimes.clone().map(|it| column(it.last)), host)?,
            waiting: Vec::collect(lifetimes.clone().map(|_| PLACED), host)?,
            urgencies: Vec::collect(lifetimes.map(|_| 0), host)?,
            arrivals,
            firsts,
            starts,
            left: Vec::new(host),
            right: Vec::new(host),
        })
    }

    /// For each of the items that it was made for: how long it lives and, to break ties, its size.
    pub fn first_urgencies(&self, items: &[Item], host: Host) -> Result<Vec<i32>> {
        let mut urgencies = Vec::collect(items.iter().map(|item| log2(item.size) >> 12), host)?;
        for (position, &index) in self.arrivals.iter().enumerate() {
            urgencies[index] += log2((self.lasts[position] - self.firsts[position] + 1) as u64);
        }
        Ok(urgencies)
    }

    /// Sets the offsets of the items that it was made for. No urgency is negative.
    pub fn stack(&mut self, items: &mut [Item], urgencies: &[i32]) -> Result {
        self.waiting.copy_from_slice(&self.lasts);
        for (own, &index) in self.urgencies.iter_mut().zip(self.arrivals.iter()) {
            *own = urgencies[index];
        }
        self.left.clear();
        self.right.clear();
        self.right.push(Segment { first: 0, last: self.starts.len() as i32 - 2, height: 0 })?;
        for _ in 0..items.len() {
            let (valley, position) = self.next_valley()?;
            self.waiting[position] = PLACED;
            let item = &mut items[self.arrivals[position]];
            item.offset = item.alignment.round_up(valley.height);

            let (first, last) = (self.firsts[position], self.lasts[position]);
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

    /// Takes out the next valley in which an item lives, and gives that item's position.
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
            if let Some(position) = self.most_urgent_within(valley) {
                return Ok((valley, position));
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

    fn most_urgent_within(&mut self, valley: Segment) -> Option<usize> {
        let (start, end) =
            (self.starts[valley.first as usize], self.starts[valley.last as usize + 1]);
        self.work += WORK_PER_VALLEY + (end - start) as u64;
        let lifetimes = self.firsts[start..end].iter().zip(&self.waiting[start..end]);
        let mut scores =
            lifetimes.zip(&self.urgencies[start..end]).map(|((&first, &last), &urgency)| {
                let walls = i32::from(first == valley.first) + i32::from(last == valley.last);
                if last <= valley.last { urgency + walls * SNUG } else { -1 }
            });
        // Two passes are quicker than one that keeps the position, since the first is vectorised.
        let best = Some(scores.clone().fold(-1, i32::max)).filter(|&best| best >= 0)?;
        scores.position(|score| score == best).map(|found| start + found)
    }
}

/// The logarithm in units of [`DOUBLING`], joined by straight lines between the powers of two. That
/// is what the bits of a float are.
fn log2(value: u64) -> i32 {
    let bits = (value.max(1) as f32).to_bits() - 1f32.to_bits();
    (bits >> (f32::MANTISSA_DIGITS - 1 - DOUBLING.ilog2())) as i32
}
