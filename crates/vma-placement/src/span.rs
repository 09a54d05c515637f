//! A span: one stretch of addresses from zero, with its ranges and an index of its gaps.

use core::cell::Cell;

use super::bins::{Bins, Set};
use super::survey::RangeSizes;
use super::{Fit, Node, Request, Survey, VacantNodes, vacant};
use vma_host::{Box, Host, Ptr, Result, Storage, sync};

/// The cells belong to whoever may change the span: the owner of the [`SpanList`](super::SpanList) or
/// [`Linear`](super::Linear) that it is in, or else its own.
///
/// The linear algorithm keeps up only the ring of nodes and `used`.
#[repr(C)]
pub struct Span<T> {
    /// The sum of its ranges' sizes.
    pub(super) used: sync::Cell<u64>,
    /// How many gaps are not empty.
    gaps: Cell<usize>,
    range_sizes: RangeSizes,
    /// Where its list keeps its room.
    pub(super) room: Cell<Option<Ptr<Cell<i16>>>>,
    /// The sign bit of its room. Its shelf may hold gaps only while that marks it as a last resort.
    pub(super) sign: Cell<i16>,
    /// Every node is filed here, under its gap.
    pub(super) bins: Bins<T>,
    pub head: Ptr<Node<T>>,
    size: Cell<u64>,
    /// Holds the head and the bins.
    storage: Storage,
}

impl<T: Default + 'static> Span<T> {
    /// An empty span. Free it with [`Span::destroy`].
    pub fn new(size: u64, host: Host) -> Result<Ptr<Self>> {
        let place = host.empty_box()?;
        let storage = Storage::new(host);
        let parts = vacant::vacant_nodes(2, &storage).and_then(|nodes| {
            let [head, nil] = [0, 1].map(|index| nodes.part(|nodes| &nodes[index]));
            Ok((head, Bins::new(size, nil, &storage)?))
        });
        #[expect(unsafe_code)]
        // SAFETY: on failure, what pointed into the storage has been dropped.
        let (head, bins) = parts.inspect_err(|_| unsafe { storage.release() })?;
        let (used, gaps, range_sizes, room, sign) = Default::default();
        let span = Self {
            used,
            gaps,
            range_sizes,
            room,
            sign,
            bins,
            head,
            size: Cell::new(size),
            storage,
        };
        span.open(size);
        Ok(Ptr::leak(Box::write(place, span)))
    }
}

impl<T> Span<T> {
    /// # Safety
    /// Neither the span nor its head may be used again, also not by way of its ranges' nodes.
    #[expect(unsafe_code)]
    pub unsafe fn destroy(this: Ptr<Self>) {
        // SAFETY: `new` made the span with this host, and the caller promises that nothing in it is
        // used again.
        unsafe {
            this.storage.release();
            this.reclaim(this.storage.host());
        }
    }

    #[inline(always)]
    #[expect(unsafe_code)]
    pub(super) fn ptr(&self) -> Ptr<Self> {
        // SAFETY: spans are made only by `new`, and stay where they are until `destroy`.
        unsafe { Ptr::from_raw(self.into()) }
    }

    #[inline(always)]
    pub fn size(&self) -> u64 {
        self.size.get()
    }

    #[inline(always)]
    pub fn used(&self) -> u64 {
        self.used.get()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.used() == 0
    }

    /// Forgets all ranges, and gives the span `size` bytes: at most as many as it has ever had.
    pub fn open(&self, size: u64) {
        self.size.set(size);
        self.used.set(0);
        self.range_sizes.clear();
        self.head.open_span(size);
        self.refile();
    }

    /// Frees every range.
    pub fn clear(&self, vacant: &mut VacantNodes<T>) {
        vacant.put_span(self.head);
        self.open(self.size());
    }

    /// Moves the span's end out to `size`. With `is_linear`, the bins are left alone.
    pub fn lengthen(&self, size: u64, is_linear: bool) -> Result
    where
        T: 'static,
    {
        if !self.bins.can_file(size) {
            // Storage frees nothing until the end, so the bins are replaced only once.
            self.bins.enlarge(&self.storage)?;
            self.refile();
        }
        self.size.set(size);
        let last = self.head.prev.get();
        if is_linear {
            self.head.lengthen_span(size);
        } else {
            self.withdraw_gap(last);
            self.head.lengthen_span(size);
            self.file_gap(last);
        }
        Ok(())
    }

    fn refile(&self) {
        self.bins.clear();
        self.gaps.set(0);
        self.head.span().for_each(|node| self.file_gap(node));
    }

    /// Makes `node` the range that `request` describes, at a fit that was just found for it.
    #[inline(always)]
    pub fn occupy(fit: Fit<T>, request: &Request, node: Ptr<Node<T>>) {
        let span = fit.span;
        span.withdraw_gap(fit.owner);
        span.split(fit, request, node);
        span.file_gap(node);
    }

    /// Places ranges one after another from `fit` on, while they fit its gap and there are nodes.
    #[inline(always)]
    pub(super) fn occupy_run(
        fit: Fit<T>,
        request: &Request,
        mut next_node: impl FnMut() -> Option<Ptr<Node<T>>>,
    ) {
        let (span, mut last) = (fit.span, fit.owner);
        span.withdraw_gap(last);
        let mut next_fit = Some(fit);
        while let Some(fit) = next_fit
            && let Some(node) = next_node()
        {
            span.split(fit, request, node);
            (last, next_fit) = (node, request.fit_low(span, node));
        }
        span.file_gap(last);
    }

    /// Places `node` in a gap that has been withdrawn, and leaves what remains after it unfiled.
    #[inline(always)]
    fn split(&self, fit: Fit<T>, request: &Request, node: Ptr<Node<T>>) {
        let Fit { owner, padding, .. } = fit;
        node.join(fit, request);
        // Most programs seldom need padding, so unlike the other cases this one can be predicted.
        if padding == 0 {
            self.bins.insert_empty(owner)
        } else {
            self.file_gap(owner)
        }
        self.used.set(self.used() + request.size);
        self.range_sizes.add(request.size);
    }

    /// Frees a range, and returns the node before it, whose gap it has joined.
    #[inline(always)]
    pub fn release(&self, node: Ptr<Node<T>>) -> Ptr<Node<T>> {
        self.discount(node.size());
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
        &self,
        mut node: Ptr<Node<T>>,
        mut also: impl FnMut(Ptr<Node<T>>) -> bool,
        mut gone: impl FnMut(Ptr<Node<T>>, u64),
    ) {
        self.withdraw_gap(node);
        loop {
            let (size, prev) = (node.size(), node.prev.get());
            self.discount(size);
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

    #[inline(always)]
    fn discount(&self, size: u64) {
        self.used.set(self.used() - size);
        self.range_sizes.remove(size);
    }

    #[inline(always)]
    fn file_gap(&self, node: Ptr<Node<T>>) {
        self.gaps.update(|gaps| gaps + usize::from(node.gap() != 0));
        self.bins.insert(node);
    }

    #[inline(always)]
    fn withdraw_gap(&self, node: Ptr<Node<T>>) {
        self.gaps.update(|gaps| gaps - usize::from(node.gap() != 0));
        self.bins.remove(node);
    }

    /// Adds its ranges and gaps to `survey`. It visits only those that might be an extreme, unless
    /// the span `is_linear`.
    pub fn add_to(&self, survey: &mut Survey, is_linear: bool) {
        if is_linear {
            return survey.include_by_walking(self.head);
        }
        survey.gaps += self.gaps.get();
        self.range_sizes.widen(&mut survey.range_sizes, self.head.ranges().map(|it| it.size()));
        for set in [Set::Main, Set::Shelf] {
            let Some(lowest) = self.bins.holding(1, set).next() else { continue };
            let sizes = &mut survey.gap_sizes;
            if lowest <= self.bins.lowest_bin_for(sizes.min, set) {
                self.bins.gaps(lowest).for_each(|owner| sizes.include(owner.gap()));
            }
            let highest = self.bins.holding_from_above(sizes.max.max(1), set).take(1);
            highest.flat_map(|bin| self.bins.gaps(bin)).for_each(|it| sizes.include(it.gap()));
        }
    }

    #[cfg(test)]
    pub(super) fn validate(&self) {
        assert_eq!(self.bins.validate(), self.gaps.get());
        assert_eq!(self.head.ranges().map(|range| range.size()).sum::<u64>(), self.used());
    }
}
