//! Which parts of a buffer pool's buffers are taken. Nothing here calls the driver or the host.

#![forbid(unsafe_code)]

use core::cell::Cell;
use core::iter;

use super::Place;
use super::recent::Recent;
use crate::managed::Ticket;
use crate::timeline::Step;
use vma_core::allocator::{Allocation, LastUse};
use vma_host::{Linked, Links, List, Ptr, Result, Storage, misuse};
use vma_placement::{
    Effort, HasLinks, NewNodes, Node, Request, Span, SpanGroup, SpanList, VacantNodes,
};

/// One `VkBuffer`, which is one span.
pub struct SharedBuffer {
    pub place: Place,
    pub allocation: Allocation,
    pub size: u64,
    /// The address of its pool, to recognise a range that is handed to another.
    pub owner: usize,
    pub links: Links<Self>,
    pub span: Ptr<Span<Tag>>,
    /// Its ranges, without the recent ones. While that is none, it has no recent ones either.
    pub ranges: Cell<u32>,
    /// Renewed when it empties.
    pub last_use: LastUse,
    /// Its transfers up to this one are known to have arrived.
    pub arrived: Cell<Ticket>,
}

/// What we keep with a node.
#[derive(Default)]
pub struct Tag {
    /// Set for ranges and heads alike, so that a fit tells its buffer.
    buffer: Cell<Option<Ptr<SharedBuffer>>>,
    /// Zero while the user has it, then the step after which it is freed, and then [`FREED`].
    expiry: Cell<Step>,
    /// While it waits to be freed: no later transfer can be one of this range.
    last_transfer: Cell<Ticket>,
    links: Links<Node<Self>>,
}

const FREED: Step = Step::MAX;

pub type RangeNode = Node<Tag>;
pub type Range = Ptr<RangeNode>;

impl Linked for SharedBuffer {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl HasLinks for Tag {
    fn links(&self) -> &Links<Node<Self>> {
        &self.links
    }
}

/// What a [`Range`] knows.
pub trait InBuffer {
    fn buffer(&self) -> Ptr<SharedBuffer>;
    fn place(&self) -> Place;
}

impl InBuffer for RangeNode {
    #[inline(always)]
    fn buffer(&self) -> Ptr<SharedBuffer> {
        self.data.buffer.get().expect("a node that was ever placed has a buffer")
    }

    #[inline(always)]
    fn place(&self) -> Place {
        self.buffer().place.advanced(self.offset())
    }
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub buffers: u32,
    pub ranges: u32,
    pub buffer_bytes: u64,
    pub range_bytes: u64,
}

#[repr(C)]
pub(super) struct Occupancy {
    pub vacant: VacantNodes<Tag>,
    /// Expiring ranges count until they are freed.
    pub totals: Totals,
    /// Ranges that wait for their step, oldest first.
    expiring: List<RangeNode>,
    /// Ranges of steps after `open`, in any order. They join `expiring` when their step opens.
    ahead: List<RangeNode>,
    /// Ranges whose step has completed, but which a transfer may yet read or overwrite.
    awaiting_transfers: List<RangeNode>,
    /// The latest open step that [`Self::note_open_step`] has been told of.
    open: Step,
    buffers: List<SharedBuffer>,
    /// A buffer has emptied since [`Self::take_surplus`] last found none.
    pub has_emptied: bool,
    /// The spans of `buffers`.
    pub spans: SpanList<Tag>,
    /// Free, but still placed in their spans.
    recent: Recent,
    /// How many threads are walking `expiring`, and the earliest step that any of them began at.
    /// Ranges from that step on stay meanwhile, so that the walkers can let go of the lock.
    walkers: Option<(u32, Step)>,
}

impl Occupancy {
    pub fn new(storage: &Storage) -> Result<Self> {
        Ok(Self {
            vacant: VacantNodes::new(NewNodes::new(0, storage)?),
            totals: Totals::default(),
            expiring: List::default(),
            ahead: List::default(),
            awaiting_transfers: List::default(),
            open: 0,
            buffers: List::default(),
            has_emptied: false,
            spans: SpanList::new(SpanGroup::new(storage)?),
            recent: Recent::new(),
            walkers: None,
        })
    }

    /// Needs a place in the list of spans.
    pub fn add(&mut self, buffer: Ptr<SharedBuffer>) {
        buffer.span.head.data.buffer.set(Some(buffer));
        self.spans.push(buffer.span);
        self.buffers.push(buffer);
        self.totals.buffers += 1;
        self.totals.buffer_bytes += buffer.size;
    }

    /// `None` if there is no gap, or no node.
    #[inline(always)]
    pub fn place(&mut self, request: &Request, effort: Effort) -> Option<Range> {
        let range = match self.recent.take(request) {
            Some(range) => range,
            None => self.carve(request, effort)?,
        };
        range.data.expiry.set(0);
        range.buffer().ranges.update(|count| count + 1);
        self.totals.ranges += 1;
        self.totals.range_bytes += request.size;
        Some(range)
    }

    /// [`Self::place`], for when the alternative is a new buffer or a failure.
    pub fn place_at_any_cost(&mut self, request: &Request, effort: Effort) -> Option<Range> {
        self.place(request, effort).or_else(|| {
            self.merge_recent();
            self.place(request, effort)
        })
    }

    #[inline(always)]
    fn carve(&mut self, request: &Request, effort: Effort) -> Option<Range> {
        let fit = self.spans.find(request, effort)?;
        let range = self.vacant.take()?;
        range.data.buffer.set(fit.owner.data.buffer.get());
        self.spans.occupy(fit, request, range);
        Some(range)
    }

    /// Refuses a range that the user of the pool at `owner` does not hold.
    #[inline(always)]
    pub fn check(&self, owner: usize, range: Range) -> Result {
        if range.data.expiry.get() != 0 {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "the range has already been freed"));
        }
        if range.buffer().owner != owner {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the range belongs to another buffer pool"
            ));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn release(&mut self, range: Range) {
        self.totals.ranges -= 1;
        self.totals.range_bytes -= range.size();
        range.data.expiry.set(FREED);
        let buffer = range.buffer();
        buffer.ranges.update(|count| count - 1);
        let is_last = buffer.ranges.get() == 0;
        // A buffer that is mostly empty should drain, so its ranges are not kept for reuse.
        let is_dense =
            buffer.span.used() >= buffer.size / 2 || self.buffers.first() == Some(buffer);
        if !is_last && is_dense && self.recent.put(range).is_some() {
            return;
        }
        let before = self.spans.release(&buffer.span, range);
        self.vacant.put(range);
        if is_last {
            self.has_emptied = true;
            buffer.last_use.renew();
            if !before.is_alone() {
                self.merge_recent();
            }
        }
    }

    #[cold]
    fn merge_recent(&mut self) {
        for range in self.recent.drain() {
            self.spans.release(&range.buffer().span, range);
            self.vacant.put(range);
        }
    }

    #[inline]
    pub fn note_open_step(&mut self, open: Step) {
        if open > self.open {
            self.open = open;
            for range in self.ahead.iter().filter(|range| range.data.expiry.get() <= open) {
                self.ahead.remove(range);
                self.expiring.push(range);
            }
        }
    }

    /// `step` is the open one, as it was last noted, or a later one.
    #[inline]
    pub fn expire_after(&mut self, range: Range, step: Step, last_transfer: Ticket) {
        range.data.expiry.set(step);
        range.data.last_transfer.set(last_transfer);
        if step > self.open { &mut self.ahead } else { &mut self.expiring }.push(range);
    }

    #[inline(always)]
    pub fn has_expired(&self, completed: impl FnOnce() -> Step) -> bool {
        self.expiring.first().is_some_and(|range| range.data.expiry.get() <= completed())
    }

    /// `arrived_in` tells up to which ticket a buffer's transfers have arrived.
    pub fn release_expired(
        &mut self,
        completed: Step,
        arrived_in: impl Fn(&SharedBuffer) -> Ticket,
    ) {
        let mut last_asked = None;
        let mut is_left_alone = |range: Range| {
            let (buffer, ticket) = (range.buffer(), range.data.last_transfer.get());
            if ticket > buffer.arrived.get() && last_asked.replace(buffer) != Some(buffer) {
                buffer.arrived.set(arrived_in(&buffer));
            }
            ticket <= buffer.arrived.get()
        };
        for range in self.awaiting_transfers.iter().filter(|&range| is_left_alone(range)) {
            self.awaiting_transfers.remove(range);
            self.release(range);
        }
        self.note_open_step(completed);
        let completed = self.walkers.map_or(completed, |(_, step)| completed.min(step - 1));
        while self.has_expired(|| completed)
            && let Some(range) = self.expiring.take()
        {
            match is_left_alone(range) {
                true => self.release(range),
                false => self.awaiting_transfers.push(range),
            }
        }
    }

    /// Of the ranges that expire after `step`, the first and last of the next that lie side by side.
    /// `previous` is the last of those before.
    pub fn next_run(&self, previous: Option<Range>, step: Step) -> Option<(Range, Range)> {
        let next = previous.map_or(self.expiring.first(), |range| range.links().next());
        let mut ranges = iter::successors(next, |range| range.links().next())
            .filter(|range| range.data.expiry.get() == step);
        let first = ranges.next()?;
        let mut last = first;
        while let Some(range) = ranges.next()
            && (range.buffer(), range.offset()) == (last.buffer(), last.end())
        {
            last = range;
        }
        Some((first, last))
    }

    /// Keeps the ranges that expire after `step` until [`Self::end_walk`].
    pub fn begin_walk(&mut self, step: Step) {
        self.note_open_step(step);
        let (count, earliest) = self.walkers.unwrap_or((0, step));
        self.walkers = Some((count + 1, earliest.min(step)));
    }

    pub fn end_walk(&mut self) {
        self.walkers =
            self.walkers.and_then(|(count, step)| (count > 1).then(|| (count - 1, step)));
    }

    pub fn empty_buffers(&self) -> impl Iterator<Item = Ptr<SharedBuffer>> + Clone + use<> {
        self.buffers.iter().filter(|buffer| buffer.ranges.get() == 0)
    }

    pub fn oldest_buffer(&self) -> Option<Ptr<SharedBuffer>> {
        self.buffers.first()
    }

    /// Removes an empty buffer, but leaves the largest of those up to `keep_up_to` bytes.
    pub fn take_surplus(&mut self, keep_up_to: u64) -> Option<Ptr<SharedBuffer>> {
        let small = self.empty_buffers().filter(|buffer| buffer.size <= keep_up_to);
        let kept = small.max_by_key(|buffer| buffer.size);
        let surplus = self.empty_buffers().find(|&buffer| Some(buffer) != kept);
        self.has_emptied = surplus.is_some();
        surplus.inspect(|&buffer| self.remove(buffer))
    }

    /// The buffer must be empty.
    pub fn remove(&mut self, buffer: Ptr<SharedBuffer>) {
        self.spans.remove(buffer.span);
        self.buffers.remove(buffer);
        self.totals.buffers -= 1;
        self.totals.buffer_bytes -= buffer.size;
    }

    /// Removes a buffer whatever is in it, after which the occupancy is good for nothing else.
    pub fn take_any(&mut self) -> Option<Ptr<SharedBuffer>> {
        self.buffers.take()
    }
}
