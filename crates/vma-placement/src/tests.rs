//! Seeded random runs against a naive model, which knows only a sorted list of ranges.

use core::cell::Cell;
use std::vec::Vec;

use super::bins::bin_of;
use super::*;
use vma_host::{Host, Ptr, Storage};

const KINDS: [Kind; 5] =
    [Kind::Buffer, Kind::LinearImage, Kind::OptimalImage, Kind::UnknownImage, Kind::Unknown];

/// A node's data is the index of its span.
type Range = Ptr<Node<Cell<usize>>>;

struct World {
    storage: Storage,
    space: Space<Cell<usize>>,
    vacant: VacantNodes<Cell<usize>>,
    spans: Vec<Ptr<Span<Cell<usize>>>>,
    live: Vec<Range>,
    granularity: u64,
    margin: u32,
    random: fastrand::Rng,
}

impl World {
    fn new(algorithm: Algorithm, sizes: &[u64], seed: u64) -> Self {
        let storage = Storage::new(Host::SYSTEM);
        let mut space = Space::new(algorithm, &storage).unwrap();
        let vacant = VacantNodes::<Cell<usize>>::new(NewNodes::new(0, &storage).unwrap());
        let open = |(index, &size)| {
            let span = Span::<Cell<usize>>::new(size, Host::SYSTEM).unwrap();
            span.head.data.set(index);
            if let Some(list) = space.span_list().filter(|list| !list.has_places(1)) {
                list.extend(SpanGroup::new(&storage).unwrap());
            }
            space.attach(span);
            span
        };
        let spans = sizes.iter().enumerate().map(open).collect();
        let random = fastrand::Rng::with_seed(seed);
        Self { storage, space, vacant, spans, live: Vec::new(), granularity: 1, margin: 0, random }
    }

    fn request(&mut self, largest: u64, strategy: Strategy) -> Request {
        let size = self.random.u64(1..=largest) >> self.random.u32(0..8);
        Request {
            size: size.max(1),
            alignment: Alignment::at_least(1 << self.random.u32(0..9)),
            kind: KINDS[self.random.usize(..KINDS.len())],
            granularity: Alignment::at_least(self.granularity),
            margin: self.margin,
            strategy,
        }
    }

    /// Places up to `count` ranges in one gap.
    fn place(&mut self, request: &Request, count: usize) -> Option<Range> {
        while !self.vacant.holds(count) {
            self.vacant.add(NewNodes::new(0, &self.storage).unwrap());
        }
        let fit = self.space.find(request, Effort::Exhaustive).or_else(|| {
            self.space.span_list()?.find_last_resort(request, Effort::Exhaustive, u64::MAX)
        })?;
        let (span, first) = (fit.owner.data.get(), self.live.len());
        if count == 1 {
            self.live.push(self.vacant.take().unwrap());
            self.space.occupy(fit, request, self.live[first]);
        } else {
            let Self { space, vacant, live, .. } = self;
            let next =
                || (live.len() < first + count).then(|| *live.push_mut(vacant.take().unwrap()));
            space.occupy_run(fit, request, next);
        }
        for range in &self.live[first..] {
            range.data.set(span);
            assert_eq!((range.size(), range.offset() % request.alignment.get()), (request.size, 0));
        }
        Some(self.live[first])
    }

    fn free(&mut self, index: usize) {
        let range = self.live.remove(index);
        self.space.release(&self.spans[range.data.get()], range);
        self.vacant.put(range);
    }

    /// Frees a range, and up to three that lie before it.
    fn free_run(&mut self, index: usize) {
        let (Self { space, vacant, live, spans, .. }, mut more) = (self, 0..3);
        let also = |before: Range| before.size() != 0 && more.next().is_some();
        space.release_run(&spans[live[index].data.get()], live[index], also, |gone, _| {
            live.retain(|&range| range != gone);
            vacant.put(gone);
        });
    }

    fn sorted(&self, span: usize) -> Vec<Range> {
        let mut ranges: Vec<_> =
            self.live.iter().copied().filter(|it| it.data.get() == span).collect();
        ranges.sort_by_key(|range| range.offset());
        ranges
    }

    /// Whether a range that ends at `end` leaves room for one that starts at `start`.
    fn may_precede(&self, (end, first): (u64, Kind), (start, second): (u64, Kind)) -> bool {
        let tiling = |kind| match kind {
            Kind::Buffer | Kind::LinearImage => Some("linear"),
            Kind::OptimalImage => Some("optimal"),
            _ => None,
        };
        let alike = tiling(first).is_some() && tiling(first) == tiling(second);
        let apart = (end - 1) / self.granularity < start / self.granularity;
        end + u64::from(self.margin) <= start && (alike || apart)
    }

    /// The lowest offset of each span at which `request` fits, by trying every one.
    fn lowest_fits(&self, request: &Request) -> Vec<Option<u64>> {
        let in_span = |span: usize| {
            let (ranges, size) = (self.sorted(span), self.spans[span].size());
            let last = size.checked_sub(request.size + u64::from(self.margin))?;
            (0..=last).step_by(request.alignment.get() as usize).find(|&offset| {
                ranges.iter().all(|other| {
                    self.may_precede((other.end(), other.kind()), (offset, request.kind))
                        || self.may_precede(
                            (offset + request.size, request.kind),
                            (other.offset(), other.kind()),
                        )
                })
            })
        };
        (0..self.spans.len()).map(in_span).collect()
    }

    fn check(&mut self) {
        let mut expected = Survey::default();
        let (mut survey, is_linear) = (Survey::default(), self.space.span_list().is_none());
        for (index, span) in self.spans.iter().enumerate() {
            span.add_to(&mut survey, is_linear);
            if !is_linear {
                span.validate();
            }
            let (ranges, head, size) = (self.sorted(index), span.head, span.size());
            assert!(head.ranges().eq(ranges.iter().copied()));
            for (index, range) in ranges.iter().enumerate() {
                let follows = |later: &Range| {
                    self.may_precede((range.end(), range.kind()), (later.offset(), later.kind()))
                };
                assert!(ranges[index + 1..].iter().all(follows));
                assert!(range.end() + u64::from(self.margin) <= size);
                expected.range_sizes.include(range.size());
            }
            let ends = [0].into_iter().chain(ranges.iter().map(|range| range.end()));
            let starts = ranges.iter().map(|range| range.offset()).chain([size]);
            let gaps = starts.zip(ends).map(|(start, end)| start - end);
            gaps.filter(|&gap| gap != 0).for_each(|gap| expected.include_gap(gap));
        }
        assert_eq!(survey, expected);
    }
}

impl Drop for World {
    #[expect(unsafe_code)]
    fn drop(&mut self) {
        // SAFETY: all pointers into the storage and the spans are the world's own.
        unsafe {
            self.spans.iter().for_each(|&span| Span::destroy(span));
            self.storage.release();
        }
    }
}

#[test]
fn bins_ascend_with_size_and_are_at_most_a_sixteenth_wide() {
    let edges = (1..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, (1 << bit) + 1]);
    for size in (1..5000).chain(edges).chain([u64::MAX]) {
        assert!(bin_of(size) - bin_of(size - 1) <= 1);
        assert!(size.checked_add(size / 16 + 1).is_none_or(|larger| bin_of(larger) > bin_of(size)));
    }
}

#[test]
fn best_fit_keeps_ranges_apart_and_fails_only_if_nothing_fits() {
    for seed in 0..24 {
        let mut world = World::new(Algorithm::BestFit, &[3000, 1024, 2049], seed);
        (world.granularity, world.margin) =
            ([1, 64, 512][seed as usize % 3], [0, 12][seed as usize % 2]);
        for _ in 0..400 {
            let victim = world.random.usize(..world.live.len().max(1));
            match world.random.u32(0..12) {
                0..4 if !world.live.is_empty() => world.free(victim),
                4 if !world.live.is_empty() => world.free_run(victim),
                5 => {
                    let (span, shelves) = (world.spans[victim % 3], world.random.bool());
                    world.space.span_list().unwrap().set_last_resort(&span, shelves);
                    let limit = if shelves { world.random.u64(..span.size()) } else { u64::MAX };
                    let fit = span.find_below(&world.request(900, Strategy::Tight), limit);
                    assert!(fit.is_none_or(|fit| fit.owner.end() < limit));
                }
                choice => {
                    let strategy =
                        [Strategy::Good, Strategy::Tight, Strategy::Lowest, Strategy::Tightest]
                            [choice as usize % 4];
                    let request = world.request(900, strategy);
                    let lowest = world.lowest_fits(&request);
                    let placed = world.place(&request, if choice > 9 { 4 } else { 1 });
                    assert_eq!(
                        placed.is_some(),
                        lowest.iter().any(Option::is_some),
                        "seed {seed}: {request:?}"
                    );
                    if let (Strategy::Lowest, Some(placed)) = (strategy, placed) {
                        assert_eq!(Some(placed.offset()), lowest[placed.data.get()], "seed {seed}");
                    }
                }
            }
            world.check();
        }
    }
}

#[test]
fn a_request_takes_the_oldest_span_with_room_however_many_there_are() {
    let mut world = World::new(Algorithm::BestFit, &[1000; 200], 1);
    let request = Request::plain(1000, Alignment::ONE, Strategy::Good);
    let next = |world: &mut World| world.place(&request, 1).map(|range| range.data.get());
    (0..200).for_each(|span| assert_eq!(next(&mut world), Some(span)));
    assert_eq!(next(&mut world), None);

    [190, 130, 70, 3, 2].into_iter().for_each(|index| world.free(index));
    world.space.detach(world.spans[3], None);
    world.space.span_list().unwrap().set_last_resort(&world.spans[2], true);
    assert_eq!([(); 5].map(|()| next(&mut world)), [Some(70), Some(130), Some(190), Some(2), None]);
}

#[test]
fn the_tightest_strategy_takes_the_smallest_gap_of_any_span() {
    let mut world = World::new(Algorithm::BestFit, &[4000, 1500, 900, 1000, 1500], 1);
    let request = Request::plain(1000, Alignment::ONE, Strategy::Tightest);
    let spans = [(); 4].map(|()| world.place(&request, 1).map(|range| range.data.get()));
    assert_eq!(spans, [3, 1, 4, 0].map(Some));
}

#[test]
fn freeing_merges_both_neighbours() {
    let mut world = World::new(Algorithm::BestFit, &[300], 0);
    let plain = |size| Request::plain(size, Alignment::ONE, Strategy::Good);
    (0..3).for_each(|_| assert!(world.place(&plain(100), 1).is_some()));
    [2, 0, 0].into_iter().for_each(|index| world.free(index));
    assert_eq!(world.place(&plain(300), 1).map(|range| range.offset()), Some(0));
}

#[test]
fn with_large_pages_a_range_joins_its_own_kind_rather_than_split_a_large_gap() {
    let mut world = World::new(Algorithm::BestFit, &[1 << 20], 0);
    let mut offset_of = |size, kind| {
        let granularity = Alignment::at_least(65536);
        let request =
            Request { kind, granularity, ..Request::plain(size, Alignment::ONE, Strategy::Good) };
        world.place(&request, 1).map(|range| range.offset())
    };
    assert_eq!(offset_of(1000, Kind::Buffer), Some(0));
    assert_eq!(offset_of(30000, Kind::OptimalImage), Some(65536));
    assert_eq!(offset_of(70000, Kind::Buffer), Some(131072));
    // The smallest gap is the rest of the image's page.
    assert_eq!(offset_of(1000, Kind::Buffer), Some(1000));
}

#[test]
fn a_span_may_have_every_size_that_there_is() {
    let mut world = World::new(Algorithm::BestFit, &[u64::MAX], 0);
    let plain =
        |size, alignment| Request::plain(size, Alignment::at_least(alignment), Strategy::Good);
    assert!(world.place(&plain(u64::MAX - 10, 1), 1).is_some());
    assert!(world.place(&plain(1, 16), 1).is_none());
    assert_eq!(world.place(&plain(10, 1), 1).map(|range| range.end()), Some(u64::MAX));
}

#[test]
fn linear_placement_keeps_ranges_apart_as_stacks_and_as_a_ring() {
    for seed in 0..24 {
        let mut world = World::new(Algorithm::Linear, &[8192], seed);
        (world.granularity, world.margin) =
            ([1, 256][seed as usize / 2 % 2], [0, 12][seed as usize / 4 % 2]);
        let is_ring = seed % 2 == 0;
        for _ in 0..500 {
            if world.random.u32(0..5) < 2 && !world.live.is_empty() {
                let in_order = if is_ring { 0 } else { world.live.len() - 1 };
                let any = world.random.usize(..world.live.len());
                let victim = if world.random.u32(0..8) == 0 { any } else { in_order };
                world.free(victim);
            } else {
                let upper = !is_ring && world.random.bool();
                let request =
                    world.request(900, if upper { Strategy::Upper } else { Strategy::Good });
                let was_empty = world.live.is_empty();
                let placed = world.place(&request, 1);
                assert!(!was_empty || placed.is_some_and(|range| upper || range.offset() == 0));
            }
            world.check();
        }
    }
}
