//! Spans in order of age. A request takes the first that has room, and the best gap in it.
//!
//! New ranges so gather in the oldest spans, and when fewer bytes are needed the newest ones drain
//! and can be given back.
//!
//! ```text
//!  spans:  │ a  │ b  │ c  │ d  │
//!  rooms:  │ 2K │ 0  │ 9K │ 3M │     a request for 5K goes to c
//! ```
//!
//! Each span's *room* is the highest of its [bins](super::bins) that has a gap. That takes 16 bits,
//! so 64 spans are searched with a few vector instructions. The sign bit marks a span that is only a
//! last resort.

use core::cell::Cell;
use core::{array, iter};

use wide::i16x16;

use super::bins::{Set, bin_of};
use super::{Effort, Fit, Node, Request, Span, Strategy};
use vma_host::{Ptr, Result, Storage};

const SPANS_PER_GROUP: usize = 64;
const LAST_RESORT: i16 = i16::MIN;
/// How many spans that may have a gap [`Effort::Quick`] tries, before one that must.
const QUICK_TRIES: usize = 4;

/// The least room of a span that may have a gap of `size`.
#[inline(always)]
fn room_for(size: u64) -> i16 {
    bin_of(size) as i16
}

/// Places for some spans. Getting one calls the host, so it is a step of its own, to take without
/// a lock.
#[repr(C)]
pub struct SpanGroup<T> {
    /// Zero where there is no span.
    rooms: Cell<[i16; SPANS_PER_GROUP]>,
    next: Cell<Option<Ptr<Self>>>,
    spans: [Cell<Option<Ptr<Span<T>>>>; SPANS_PER_GROUP],
}

impl<T> SpanGroup<T> {
    pub fn new(storage: &Storage) -> Result<Ptr<Self>>
    where
        T: 'static,
    {
        let spans = array::from_fn(|_| Cell::new(None));
        storage.add(Self { rooms: Cell::new([0; _]), next: Cell::new(None), spans })
    }

    /// One bit for each span that has `room`, among those whose sign bit is `sign`.
    #[inline(always)]
    fn having(&self, room: i16, sign: i16) -> u64 {
        let (rooms, too_little) = (self.rooms.get(), i16x16::splat(room - 1));
        let enough = |lanes| (i16x16::from_array(lanes) ^ i16x16::splat(sign)).simd_gt(too_little);
        let masks = rooms.as_chunks().0.iter().map(|&lanes| u64::from(enough(lanes).to_bitmask()));
        masks.rev().fold(0, |higher, mask| higher << 16 | mask)
    }
}

/// One place in a group.
struct Slot<T>(Ptr<SpanGroup<T>>, usize);

impl<T> Slot<T> {
    fn span(&self) -> Option<Ptr<Span<T>>> {
        self.0.spans[self.1].get()
    }

    fn set(&self, span: Option<Ptr<Span<T>>>, room: i16) {
        let place = self.0.part(|group| &group.rooms.as_array_of_cells()[self.1]);
        place.set(room);
        self.0.spans[self.1].set(span);
        span.inspect(|span| span.room.set(Some(place)));
    }
}

pub struct SpanList<T> {
    first: Ptr<SpanGroup<T>>,
    len: usize,
    capacity: usize,
}

impl<T> SpanList<T> {
    pub fn new(first: Ptr<SpanGroup<T>>) -> Self {
        Self { first, len: 0, capacity: SPANS_PER_GROUP }
    }

    /// Whether so many more spans can be added without another group.
    pub fn has_places(&self, count: usize) -> bool {
        self.len + count <= self.capacity
    }

    pub fn extend(&mut self, group: Ptr<SpanGroup<T>>) {
        self.groups().last().inspect(|last| last.next.set(Some(group)));
        self.capacity += SPANS_PER_GROUP;
    }

    /// Adds a span as the newest, with whatever ranges it has. There must be a place for it.
    pub fn push(&mut self, span: Ptr<Span<T>>) {
        let group = self.groups().nth(self.len / SPANS_PER_GROUP).expect("a place was made");
        Slot(group, self.len % SPANS_PER_GROUP).set(Some(span), 0);
        self.len += 1;
        self.update_room(&span);
    }

    /// Removes a span, which keeps its ranges.
    pub fn remove(&mut self, span: Ptr<Span<T>>) {
        let slots = self.groups().flat_map(|it| (0..SPANS_PER_GROUP).map(move |at| Slot(it, at)));
        let from_span_on = slots.take(self.len).skip_while(|slot| slot.span() != Some(span));
        let last = from_span_on.reduce(|earlier, later| {
            earlier.set(later.span(), later.0.rooms.as_array_of_cells()[later.1].get());
            later
        });
        last.expect("the span is in this list").set(None, 0);
        span.room.set(None);
        self.len -= 1;
    }

    /// Has [`SpanList::find`] pass over `span`, or stops that.
    pub fn set_last_resort(&mut self, span: &Span<T>, is_last_resort: bool) {
        if span.sign.replace(if is_last_resort { LAST_RESORT } else { 0 }) != 0 && !is_last_resort {
            span.bins.clear_shelf();
        }
        self.update_room(span);
    }

    /// Finds a gap in the first span that has one, but in none that is a last resort.
    #[inline(always)]
    pub fn find(&self, request: &Request, effort: Effort) -> Option<Fit<T>> {
        if request.strategy == Strategy::Good
            && let Some(fit) = self.try_first(request, request.likely_size(), 0)
        {
            return Some(fit);
        }
        // Lending the request itself would have every call write it to the stack.
        self.find_further(&Request { ..*request }, effort)
    }

    #[inline(never)]
    fn find_further(&self, request: &Request, effort: Effort) -> Option<Fit<T>> {
        self.first_having(room_for(request.size))?;
        if request.strategy == Strategy::Good {
            let fit = self.try_a_few(request);
            if fit.is_some() || effort == Effort::Quick {
                return fit;
            }
        }
        if request.strategy == Strategy::Tightest {
            return self.find_tightest(request, effort);
        }
        self.candidates(request, 0).find_map(|span| span.find(request, effort))
    }

    /// Of gaps in the same bin, it takes the one in the oldest span.
    fn find_tightest(&self, request: &Request, effort: Effort) -> Option<Fit<T>> {
        let (mut best, mut best_bin) = (None, usize::MAX);
        for span in self.candidates(request, 0) {
            // The bitmaps rule most spans out without a look at any gap.
            let lowest_bin = span.bins.holding(request.size, Set::Main).next();
            if lowest_bin.is_none_or(|bin| bin < best_bin)
                && let Some(fit) = span.find(request, effort)
                && bin_of(fit.owner.gap()) < best_bin
            {
                (best_bin, best) = (bin_of(fit.owner.gap()), Some(fit));
                if best_bin == bin_of(request.size) {
                    break;
                }
            }
        }
        best
    }

    fn try_a_few(&self, request: &Request) -> Option<Fit<T>> {
        if request.has_large_pages() {
            return None;
        }
        let mut spans = self.candidates(request, 0).take(QUICK_TRIES);
        let fit = spans.find_map(|span| span.find_quickly(request));
        fit.or_else(|| self.try_first(request, request.worst_case(), 1))
    }

    /// Tries the smallest gap of `size` bytes in the first span whose room is `extra` bins above that.
    #[inline(always)]
    fn try_first(&self, request: &Request, size: u64, extra: i16) -> Option<Fit<T>> {
        self.first_having(room_for(size) + extra)?.try_smallest(request, size, Set::Main)
    }

    /// The first span that has `room` and is no last resort.
    #[inline(always)]
    fn first_having(&self, room: i16) -> Option<Ptr<Span<T>>> {
        let mut group = self.first;
        loop {
            match group.having(room, 0) {
                0 => group = group.next.get()?,
                roomy => return group.spans[roomy.trailing_zeros() as usize].get(),
            }
        }
    }

    /// Finds a gap in one of the spans that are a last resort and have at most `largest` bytes.
    pub fn find_last_resort(
        &self,
        request: &Request,
        effort: Effort,
        largest: u64,
    ) -> Option<Fit<T>> {
        let mut spans = self.candidates(request, LAST_RESORT).filter(|span| span.size() <= largest);
        spans.find_map(|span| span.find(request, effort))
    }

    /// The spans with that sign bit that may have a gap for `request`, oldest first.
    fn candidates(&self, request: &Request, sign: i16) -> impl Iterator<Item = Ptr<Span<T>>> {
        let room = room_for(request.size);
        self.groups().flat_map(move |group| {
            let but_lowest = |bits: &u64| Some(bits & bits.wrapping_sub(1));
            let masks = iter::successors(Some(group.having(room, sign)), but_lowest);
            masks.map_while(move |bits| group.spans.get(bits.trailing_zeros() as usize)?.get())
        })
    }

    fn groups(&self) -> impl Iterator<Item = Ptr<SpanGroup<T>>> + use<T> {
        iter::successors(Some(self.first), |group| group.next.get())
    }

    /// Makes `node` the range that `request` describes, at a fit that was just found for it.
    #[inline(always)]
    pub fn occupy(&mut self, fit: Fit<T>, request: &Request, node: Ptr<Node<T>>) {
        let span = fit.span;
        Span::occupy(fit, request, node);
        self.update_room(&span);
    }

    #[inline(always)]
    pub fn release(&mut self, span: &Span<T>, node: Ptr<Node<T>>) -> Ptr<Node<T>> {
        let heir = span.release(node);
        self.update_room(span);
        heir
    }

    /// Frees `node`, a range of `span`, and returns the fit that would put a range in its place.
    pub fn vacate(&mut self, span: Ptr<Span<T>>, node: Ptr<Node<T>>) -> Fit<T> {
        let offset = node.offset();
        let owner = self.release(&span, node);
        Fit { span, owner, padding: offset - owner.end() }
    }

    #[inline(always)]
    pub(super) fn update_room(&mut self, span: &Span<T>) {
        let room = span.bins.highest() as i16 | span.sign.get();
        span.room.get().inspect(|place| place.set(room));
    }
}
