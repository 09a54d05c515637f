//! Two-level segregated fit: one index of the gaps of all spans, so that the cost of placing a
//! range depends neither on how many spans nor on how many ranges there are.

use super::bins::Bins;
use super::survey::Census;
use super::{Effort, Extremes, Fit, Node, Request, Strategy, Survey};
use crate::host::{Ptr, Region, Result};

/// How many gaps [`Strategy::Tight`] tries before it settles for a good one.
const TIGHT_TRIES: usize = 4;
/// How many gaps of each bin [`Effort::Thorough`] tries. Freed places come first in their bins, so
/// a few suffice to find one that was made for a request like this.
const THOROUGH_TRIES_PER_BIN: usize = 16;

/// From this granularity on, so many gaps are tried before one that is sure to fit. Chosen with the
/// benchmark `granularity-65536`.
const LARGE_GRANULARITY: u64 = 16 << 10;
const PAGE_TRIES: usize = 32;
const PAGE_TRIES_PER_BIN: usize = 2;

#[repr(C)]
pub struct Tlsf<T> {
    census: Census,
    /// Every node of every attached span is filed here, under its gap.
    bins: Bins<T>,
}

impl<T: Default> Tlsf<T> {
    pub(super) fn new(largest_span: u64, region: &Region) -> Result<Self> {
        Ok(Self { census: Census::default(), bins: Bins::new(largest_span, region)? })
    }

    pub(super) fn lengthen(&mut self, head: Ptr<Node<T>>, size: u64, region: &Region) -> Result {
        if !self.bins.can_file(size) {
            // A region frees nothing until the end, so the bins are replaced only once.
            *self = Self::new(u64::MAX, region)?;
            self.attach(head);
        }
        let last = head.prev.get();
        self.withdraw_gap(last);
        head.lengthen_span(size);
        self.file_gap(last);
        Ok(())
    }
}

impl<T> Tlsf<T> {
    pub(super) fn attach(&mut self, head: Ptr<Node<T>>) {
        for node in head.span() {
            self.file_gap(node);
        }
        head.ranges().for_each(|range| self.census.add_range(range.size()));
    }

    pub(super) fn detach(&mut self, head: Ptr<Node<T>>) {
        for node in head.span() {
            self.withdraw_gap(node);
        }
        head.ranges().for_each(|range| self.census.remove_range(range.size()));
    }

    /// Detaches every span without looking at its nodes.
    pub(super) fn forget_all(&mut self) {
        self.census = Census::default();
        self.bins.clear();
    }

    #[inline(always)]
    pub(super) fn find(&mut self, request: &Request, effort: Effort) -> Option<Fit<T>> {
        let fit = match request.strategy {
            // After a quick look has failed, there is most often no gap at all.
            Strategy::Good if effort != Effort::Quick && !self.bins.may_hold(request.size) => {
                return None;
            }
            Strategy::Good | Strategy::Upper => self.find_good(request, effort),
            Strategy::Tight => self.find_tight(request),
            Strategy::Lowest => self.find_lowest(request),
        };
        match effort {
            Effort::Thorough if fit.is_none() => self.search(request, THOROUGH_TRIES_PER_BIN),
            Effort::Exhaustive if fit.is_none() => self.search(request, usize::MAX),
            _ => fit,
        }
    }

    /// Tries the smallest gap that may do, and then the smallest that must.
    #[inline(always)]
    fn find_good(&self, request: &Request, effort: Effort) -> Option<Fit<T>> {
        if let Some(fit) = request.fit_low(self.bins.first_holding(request.size)) {
            return Some(fit);
        }
        if request.granularity.get() >= LARGE_GRANULARITY {
            if effort == Effort::Quick {
                return None;
            }
            if let Some(fit) = self.find_among_pages(request) {
                return Some(fit);
            }
        }
        request.fit_low(self.bins.first_holding(request.worst_case()))
    }

    /// With large pages, the gap that must do is far larger than the request, and splitting it may
    /// waste two pages. So it pays to look for a gap among neighbours of the request's own kind.
    #[inline(never)]
    fn find_among_pages(&self, request: &Request) -> Option<Fit<T>> {
        let mut near = self.candidates(request, PAGE_TRIES_PER_BIN).take(PAGE_TRIES);
        near.find_map(|owner| request.fit_low(owner))
    }

    /// Tries a few more gaps of the request's own bin, which are the tightest that there can be.
    #[inline]
    fn find_tight(&self, request: &Request) -> Option<Fit<T>> {
        let mut tightest = self.bins.gaps(self.bins.lowest_bin_for(request.size)).take(TIGHT_TRIES);
        tightest
            .find_map(|owner| request.fit_low(owner))
            .or_else(|| self.find_good(request, Effort::Thorough))
    }

    fn find_lowest(&mut self, request: &Request) -> Option<Fit<T>> {
        self.clear_shelf();
        let mut lowest = None;
        let mut bound = u64::MAX;
        for owner in self.candidates(request, usize::MAX) {
            if owner.end() < bound
                && let Some(fit) = request.fit_low(owner)
            {
                bound = owner.end();
                lowest = Some(fit);
            }
        }
        lowest
    }

    /// Looks among the gaps that `find_good` passes over, and then on the shelf.
    fn search(&mut self, request: &Request, tries_per_bin: usize) -> Option<Fit<T>> {
        let fit = self.candidates(request, tries_per_bin).find_map(|owner| request.fit_low(owner));
        fit.or_else(|| {
            loop {
                let owner = self.bins.shelved().next()?;
                self.unshelve(owner);
                if let Some(fit) = request.fit_low(owner) {
                    return Some(fit);
                }
            }
        })
    }

    /// The owners of gaps that may be large enough, roughly from the smallest up.
    fn candidates(&self, request: &Request, per_bin: usize) -> impl Iterator<Item = Ptr<Node<T>>> {
        self.bins.holding(request.size).flat_map(move |bin| self.bins.gaps(bin).take(per_bin))
    }

    /// Finds a tight fit in a gap whose owner `accept` likes.
    ///
    /// Gaps that it rejects are shelved, so that a series of searches pays for each only once. They
    /// come back when they change, when other requests run out of room, or on [`Self::unshelve`].
    pub fn find_accepted(
        &mut self,
        request: &Request,
        accept: impl Fn(Ptr<Node<T>>) -> bool,
    ) -> Option<Fit<T>> {
        loop {
            let mut smallest_first = self.candidates(request, THOROUGH_TRIES_PER_BIN);
            let fit = smallest_first.find_map(|owner| request.fit_low(owner))?;
            drop(smallest_first);
            if accept(fit.owner) {
                return Some(fit);
            }
            self.bins.shelve(fit.owner);
        }
    }

    /// Puts `owner`'s gap on the shelf, if it has one.
    pub fn shelve(&mut self, owner: Ptr<Node<T>>) {
        if owner.gap() != 0 {
            self.bins.shelve(owner);
        }
    }

    /// Puts `owner`'s gap in its bin, if it was on the shelf.
    pub fn unshelve(&mut self, owner: Ptr<Node<T>>) {
        self.bins.remove(owner);
        self.bins.insert(owner);
    }

    pub fn clear_shelf(&mut self) {
        while let Some(owner) = self.bins.shelved().next() {
            self.unshelve(owner);
        }
    }

    #[inline(always)]
    pub(super) fn occupy(&mut self, fit: Fit<T>, request: &Request, node: Ptr<Node<T>>) {
        self.withdraw_gap(fit.owner);
        self.split(fit, request, node);
        self.file_gap(node);
    }

    /// Places ranges one after another from `fit` on, while they fit its gap and there are nodes.
    #[inline(always)]
    pub(super) fn occupy_run(
        &mut self,
        fit: Fit<T>,
        request: &Request,
        mut next_node: impl FnMut() -> Option<Ptr<Node<T>>>,
    ) {
        let mut last = fit.owner;
        self.withdraw_gap(last);
        let mut next_fit = Some(fit);
        while let Some(fit) = next_fit
            && let Some(node) = next_node()
        {
            self.split(fit, request, node);
            (last, next_fit) = (node, request.fit_low(node));
        }
        self.file_gap(last);
    }

    /// Places `node` in a gap that has been withdrawn, and leaves what remains after it unfiled.
    #[inline(always)]
    fn split(&mut self, fit: Fit<T>, request: &Request, node: Ptr<Node<T>>) {
        let Fit { owner, padding } = fit;
        node.join(fit, request);
        // Most programs seldom need padding, so unlike the other cases this one can be predicted.
        if padding == 0 {
            self.bins.insert_empty(owner)
        } else {
            self.file_gap(owner)
        }
        self.census.add_range(request.size);
    }

    #[inline(always)]
    pub(super) fn release(&mut self, node: Ptr<Node<T>>) -> Ptr<Node<T>> {
        self.census.remove_range(node.size());
        self.withdraw_gap(node);
        self.withdraw_gap(node.prev.get());
        let heir = node.leave();
        self.file_gap(heir);
        heir
    }

    /// Frees `node`, and then each range before it for as long as `also` says so. `gone` is called
    /// with every freed range and its size.
    #[inline(always)]
    pub(super) fn release_run(
        &mut self,
        mut node: Ptr<Node<T>>,
        mut also: impl FnMut(Ptr<Node<T>>) -> bool,
        mut gone: impl FnMut(Ptr<Node<T>>, u64),
    ) {
        self.withdraw_gap(node);
        loop {
            let (size, prev) = (node.size(), node.prev.get());
            self.census.remove_range(size);
            if prev.gap() != 0 {
                self.withdraw_gap(prev);
            }
            node.leave();
            gone(node, size);
            if !also(prev) {
                return self.file_gap(prev);
            }
            node = prev;
        }
    }

    /// Moves the range `node` to the place of `stand_in`, which was placed for the same request
    /// and is freed.
    pub fn relocate(&mut self, node: Ptr<Node<T>>, stand_in: Ptr<Node<T>>, request: &Request) {
        let offset = stand_in.offset();
        self.release(node);
        let owner = self.release(stand_in);
        self.occupy(Fit { owner, padding: offset - owner.end() }, request, node);
    }

    /// [`Self::relocate`] to another span, but `stand_in` takes the place that `node` leaves.
    pub fn exchange(&mut self, node: Ptr<Node<T>>, stand_in: Ptr<Node<T>>, request: &Request) {
        let owner = node.prev.get();
        let vacated = Fit { owner, padding: node.offset() - owner.end() };
        self.relocate(node, stand_in, request);
        self.occupy(vacated, request, stand_in);
    }

    #[inline(always)]
    fn file_gap(&mut self, node: Ptr<Node<T>>) {
        self.census.gaps += usize::from(node.gap() != 0);
        self.bins.insert(node);
    }

    #[inline(always)]
    fn withdraw_gap(&mut self, node: Ptr<Node<T>>) {
        self.census.gaps -= usize::from(node.gap() != 0);
        self.bins.remove(node);
    }

    pub(super) fn survey(&mut self, heads: impl Iterator<Item = Ptr<Node<T>>>) -> Survey {
        let outer_bins = self.bins.holding(1).next().into_iter().chain(self.bins.highest());
        let outer_gaps = outer_bins.flat_map(|bin| self.bins.gaps(bin)).chain(self.bins.shelved());
        Survey {
            range_sizes: self.census.range_sizes(heads.flat_map(Ptr::ranges).map(|r| r.size())),
            gaps: self.census.gaps,
            gap_sizes: Extremes::of(outer_gaps.map(|owner| owner.gap())),
        }
    }

    #[cfg(test)]
    pub(super) fn validate(&self) {
        assert_eq!(self.bins.validate(), self.census.gaps);
    }
}
