//! Two-level segregated fit: one index of the gaps of all spans, so that the cost of placing a
//! range depends neither on how many spans nor on how many ranges there are.

use super::bins::Bins;
use super::survey::Census;
use super::{Effort, Extremes, Fit, Node, Request, Strategy, Survey};
use crate::host::{Ptr, Region, Result};

/// How many gaps [`Strategy::Tight`] tries, from the smallest up, before it settles for a good one.
const TIGHT_TRIES: usize = 8;
/// How many gaps of each bin [`Effort::Thorough`] tries. Freed places come first in their bins, so
/// a few suffice to find one that was made for a request like this.
const THOROUGH_TRIES_PER_BIN: usize = 16;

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
            Strategy::Good | Strategy::Upper => self.find_good(request),
            Strategy::Tight => self.find_tight(request),
            Strategy::Lowest => self.find_lowest(request),
        };
        match effort {
            Effort::Quick => fit,
            Effort::Thorough => fit.or_else(|| self.search(request, THOROUGH_TRIES_PER_BIN)),
            Effort::Exhaustive => fit.or_else(|| self.search(request, usize::MAX)),
        }
    }

    /// Tries the smallest gap that may do, and then the smallest that must.
    #[inline(always)]
    fn find_good(&self, request: &Request) -> Option<Fit<T>> {
        let try_size = |size| request.fit_low(self.bins.first_holding(size));
        try_size(request.size).or_else(|| try_size(request.worst_case()))
    }

    fn find_tight(&self, request: &Request) -> Option<Fit<T>> {
        let mut smallest = self.candidates(request, TIGHT_TRIES / 2).take(TIGHT_TRIES);
        smallest.find_map(|owner| request.fit_low(owner)).or_else(|| self.find_good(request))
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
            let fit = self.find_tight(request).or_else(|| {
                let mut rest = self.candidates(request, THOROUGH_TRIES_PER_BIN);
                rest.find_map(|owner| request.fit_low(owner))
            })?;
            if accept(fit.owner) {
                return Some(fit);
            }
            self.bins.shelve(fit.owner);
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
        let owner = fit.owner;
        self.withdraw_gap(owner);
        node.join(fit, request);
        self.file_gap(owner);
        self.file_gap(node);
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

    /// Moves the range `node` to the place of `stand_in`, which was placed for the same request
    /// and is freed.
    pub fn relocate(&mut self, node: Ptr<Node<T>>, stand_in: Ptr<Node<T>>, request: &Request) {
        let offset = stand_in.offset();
        self.release(node);
        let owner = self.release(stand_in);
        self.occupy(Fit { owner, padding: offset - owner.end() }, request, node);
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
