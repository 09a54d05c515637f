//! Chooses a gap within one span.

use super::bins::Set;
use super::{Effort, Fit, Node, Request, Span, Strategy};
use vma_host::Ptr;

/// How many gaps [`Strategy::Tight`] tries before it settles for a good one.
const TIGHT_TRIES: usize = 4;
/// How many of a span's largest gaps [`Effort::Thorough`] tries once the two usual ones have failed.
const THOROUGH_TRIES: usize = 16;

/// From this granularity on, so many gaps are tried before one that is sure to fit. Chosen with the
/// benchmark `granularity-65536`.
const LARGE_GRANULARITY: u64 = 16 << 10;
const PAGE_TRIES: usize = 32;
const PAGE_TRIES_PER_BIN: usize = 2;

impl Request {
    /// With large pages, a gap that is sure to fit is far larger than the request, and splitting it
    /// may waste two pages. So it pays to look for one among neighbours of the request's own kind.
    #[inline(always)]
    pub(super) fn has_large_pages(&self) -> bool {
        self.granularity.get() >= LARGE_GRANULARITY
    }
}

impl<T> Span<T> {
    /// Tries the smallest gap that has `size` bytes.
    #[inline(always)]
    pub(super) fn try_smallest(&self, request: &Request, size: u64, set: Set) -> Option<Fit<T>> {
        request.fit_low(self.ptr(), self.bins.first_holding(size, set))
    }

    /// Tries the smallest gap that may do, and then the smallest that must.
    #[inline(always)]
    pub fn find_quickly(&self, request: &Request) -> Option<Fit<T>> {
        self.try_smallest(request, request.size, Set::Main)
            .or_else(|| self.try_smallest(request, request.worst_case(), Set::Main))
    }

    /// Looks as the request's strategy says, and on the shelf last.
    pub fn find(&self, request: &Request, effort: Effort) -> Option<Fit<T>> {
        if request.strategy == Strategy::Lowest {
            return self.find_lowest(request);
        }
        [Set::Main, Set::Shelf].into_iter().find_map(|set| self.find_in(set, request, effort))
    }

    /// Looks only at gaps that start below `limit`. Those above it are shelved as they are met, so
    /// that a series of searches pays for each only once. A gap that changes leaves the shelf.
    pub fn find_below(&self, request: &Request, limit: u64) -> Option<Fit<T>> {
        loop {
            let fit = self.find_in(Set::Main, request, Effort::Thorough)?;
            if fit.owner.end() < limit {
                return Some(fit);
            }
            self.bins.shelve(fit.owner);
        }
    }

    fn find_in(&self, set: Set, request: &Request, effort: Effort) -> Option<Fit<T>> {
        let (bins, fit) = (&self.bins, |owner| request.fit_low(self.ptr(), owner));
        let lowest = bins.holding(request.size, set).next()?;
        let is_tight = matches!(request.strategy, Strategy::Tight | Strategy::Tightest);
        let tight_tries = if is_tight { TIGHT_TRIES } else { 0 };
        let page_tries = if request.has_large_pages() { PAGE_TRIES } else { 0 };
        let last_tries = if effort == Effort::Thorough { THOROUGH_TRIES } else { usize::MAX };
        let among_pages = || {
            let few_of = |bin| bins.gaps(bin).take(PAGE_TRIES_PER_BIN);
            bins.holding(request.size, set).flat_map(few_of).take(page_tries).find_map(fit)
        };
        let among_largest = || {
            let largest = bins.holding_from_above(request.size, set).flat_map(|bin| bins.gaps(bin));
            largest.take(last_tries).find_map(fit)
        };
        // A set's search may stray into the other set when it finds nothing in its own.
        let smallest = |size| {
            let owner = bins.first_holding(size, set);
            fit(owner).filter(|_| bins.set_of(owner) == set)
        };
        (bins.gaps(lowest).take(tight_tries).find_map(fit))
            .or_else(|| smallest(request.size))
            .or_else(among_pages)
            .or_else(|| smallest(request.worst_case()))
            .or_else(among_largest)
    }

    /// Walks the span from its start and, in step with that, the gaps that are large enough. If many
    /// are, the first walk soon meets one; if few are, the second is soon through with them.
    fn find_lowest(&self, request: &Request) -> Option<Fit<T>> {
        let bins = [Set::Main, Set::Shelf].map(|set| self.bins.holding(request.size, set));
        let by_size = bins.into_iter().flatten().flat_map(|bin| self.bins.gaps(bin));
        let mut lowest: Option<Fit<T>> = None;
        for (next_by_offset, next_by_size) in self.head.span().zip(by_size) {
            if let Some(fit) = request.fit_low(self.ptr(), next_by_offset) {
                return Some(fit);
            }
            let is_lower = |owner: Ptr<Node<T>>| owner.end() > next_by_size.end();
            if lowest.as_ref().is_none_or(|lowest| is_lower(lowest.owner)) {
                lowest = request.fit_low(self.ptr(), next_by_size).or(lowest);
            }
        }
        lowest
    }
}
