//! Packs generated frame graphs and a deferred renderer's, and checks the results naively.

use std::vec::Vec;

use fastrand::Rng;

use super::{Alignment, Host, Item, Lifetime, pack, peak, union_over_sharers};

const IMAGE_ALIGNMENT: u64 = 64 << 10;

fn item(size: u64, alignment: u64, first: u32, last: u32) -> Item {
    let alignment = Alignment::new(alignment).unwrap();
    Item { size, alignment, lifetime: Lifetime { first, last }, offset: 0 }
}

fn image(bytes: u64, first: u32, last: u32) -> Item {
    item(bytes.next_multiple_of(IMAGE_ALIGNMENT), IMAGE_ALIGNMENT, first, last)
}

/// Packs `items`, checks the result, and returns by what share its extent exceeds the peak.
fn excess(mut items: Vec<Item>) -> f64 {
    pack(&mut items, Host::SYSTEM).unwrap();
    let mut naive_peak = 0;
    // Two lifetimes that meet do so in the first pass of one of them.
    for pass in items.iter().map(|item| item.lifetime.first) {
        let is_alive = |item: &&Item| (item.lifetime.first..=item.lifetime.last).contains(&pass);
        let mut alive: Vec<_> = items.iter().filter(is_alive).collect();
        alive.sort_by_key(|item| item.offset);
        assert!(alive.is_sorted_by(|low, high| low.offset + low.size <= high.offset), "{alive:?}");
        naive_peak = naive_peak.max(alive.iter().map(|item| item.size).sum());
    }
    assert!(items.iter().all(|item| item.offset % item.alignment.get() == 0));
    let sizes = items.iter().map(|item| (item.lifetime, item.size));
    assert_eq!(peak(sizes, Host::SYSTEM).unwrap(), naive_peak);
    items.iter().map(Item::end).max().unwrap() as f64 / naive_peak as f64 - 1.0
}

fn assert_within(percent: f64, name: &str, graphs: impl Iterator<Item = Vec<Item>>) {
    let excesses: Vec<_> = graphs.map(excess).collect();
    let mean = 100.0 * excesses.iter().sum::<f64>() / excesses.len() as f64;
    let worst = 100.0 * excesses.iter().copied().fold(0.0, f64::max);
    println!("{name}: {mean:.2}% above the peak on average, {worst:.2}% at worst");
    assert!(mean <= percent, "{name}: {mean}%");
}

/// Render targets of the screen's size or a fraction of it, and a buffer for every three. Most are
/// read within two passes, and a few much later.
fn frame_graph(random: &mut Rng, count: u32) -> Vec<Item> {
    let passes = count / 2;
    let resource = |_| {
        let first = random.u32(..passes);
        let reach = random.choice([2, 2, 2, 2, 2, 2, 8, 8, 8, passes]).unwrap();
        let last = passes.min(first + random.u32(1..=reach));
        if random.u32(..4) == 0 {
            return item(random.u64(1024..2048) << random.u32(..13), 256, first, last);
        }
        let halvings = random.choice([0, 0, 0, 1, 1, 2, 3]).unwrap();
        let texel = random.choice([1, 2, 4, 4, 4, 8, 8, 16]).unwrap();
        image((1920 >> halvings) * (1080 >> halvings) * texel, first, last)
    };
    (0..count).map(resource).collect()
}

/// Harder than a renderer: no two sizes agree, and lifetimes are long and staggered.
fn shapeless_graph(random: &mut Rng, count: u32) -> Vec<Item> {
    let passes = count / 2;
    let resource = |_| {
        let first = random.u32(..passes);
        let last = passes.min(first + random.u32(..=passes / 4));
        item(random.u64(1..16 << 20), 1 << random.u32(..17), first, last)
    };
    (0..count).map(resource).collect()
}

/// Harder still: about `count` pieces that fill 1 MiB in every pass, so that the best packing is
/// known to be the peak. In each pass a few neighbours end, and others divide their bytes anew.
fn jigsaw(random: &mut Rng, count: usize) -> Vec<Item> {
    const UNITS: u64 = 1024;
    let (mut alive, mut ended) = (vec![item(UNITS << 10, 1, 0, 0)], Vec::new());
    let mut pass = 0;
    while alive.len() + ended.len() < count {
        let start = random.usize(..alive.len());
        let end = alive.len().min(start + random.usize(1..=4));
        let units = alive[start..end].iter().map(|piece| piece.size >> 10).sum::<u64>();
        let most_cuts = if alive.len() < 24 { 5 } else { 2 };
        let mut cuts: Vec<_> =
            (0..random.usize(..=most_cuts)).map(|_| random.u64(..units)).collect();
        cuts.extend([0, units]);
        cuts.sort_unstable();
        cuts.dedup();
        pass += 1;
        let pieces = cuts.windows(2).map(|cut| item((cut[1] - cut[0]) << 10, 1, pass, pass));
        ended.extend(alive.splice(start..end, pieces));
        alive.iter_mut().for_each(|piece| piece.lifetime.last = pass);
    }
    ended.extend(alive);
    random.shuffle(&mut ended);
    ended
}

fn deferred_renderer((width, height): (u64, u64)) -> Vec<Item> {
    let target = |halvings: u32, texel: u64, first, last| {
        image((width >> halvings) * (height >> halvings) * texel, first, last)
    };
    let mut items = vec![
        target(0, 4, 0, 13),                          // Depth.
        target(1, 6, 1, 9),                           // Its pyramid.
        item(4 << 20, 256, 2, 4),                     // Draws that survive culling.
        image(4 * 2048 * 2048 * 4, 3, 8),             // Shadow cascades.
        target(0, 4, 4, 8),                           // Albedo.
        target(0, 8, 4, 9),                           // Normals.
        target(0, 4, 4, 9),                           // Materials.
        target(0, 4, 4, 14),                          // Motion vectors.
        target(1, 1, 5, 6),                           // Ambient occlusion,
        target(0, 1, 6, 8),                           // blurred.
        item(width * height / 256 * 512, 256, 7, 11), // Light lists.
        target(0, 8, 8, 12),                          // Lit colour.
        target(1, 8, 9, 10),                          // Reflections.
        image(160 * 90 * 64 * 8, 10, 11),             // Fog volume.
        target(0, 8, 12, 14),                         // Anti-aliased colour.
        target(1, 8, 13, 14),                         // Depth of field, near
        target(1, 8, 13, 14),                         // and far.
        target(0, 8, 14, 25),                         // With motion blur.
        target(0, 4, 25, 26),                         // Tone-mapped.
        target(0, 4, 26, 27),                         // Sharpened.
    ];
    // Bloom goes down five levels and up again.
    for level in 1..=5 {
        items.push(target(level, 8, 14 + level, 25 - level));
        items.push(target(level, 8, 25 - level, 26 - level));
    }
    items
}

#[test]
fn generated_graphs_come_close_to_their_peak() {
    let mut random = Rng::with_seed(1);
    for count in [20, 60, 200] {
        let graphs = (0..100).map(|_| frame_graph(&mut random, count));
        assert_within(1.0, &format!("frame graphs of {count}"), graphs);
        let graphs = (0..20).map(|_| shapeless_graph(&mut random, count));
        assert_within(2.0, &format!("shapeless graphs of {count}"), graphs);
    }
}

#[test]
fn a_deferred_renderer_comes_close_to_its_peak_at_every_resolution() {
    for screen in [(1280, 720), (1920, 1080), (2560, 1440), (3440, 1440), (3840, 2160)] {
        assert_within(1.0, &format!("{screen:?}"), [deferred_renderer(screen)].into_iter());
    }
}

#[test]
fn small_items_with_large_alignments_never_overlap() {
    let mut random = Rng::with_seed(2);
    for _ in 0..2000 {
        let count = random.usize(1..12);
        let tiny = |_| {
            let first = random.choice([0, 1, 2, 3, u32::MAX - 2]).unwrap();
            item(random.u64(1..20), 1 << random.u32(..6), first, first + random.u32(..3))
        };
        excess((0..count).map(tiny).collect());
    }
}

#[test]
fn a_search_comes_close_to_the_best_packing_of_hard_problems() {
    let mut random = Rng::with_seed(3);
    let with_holes = |_| {
        let mut pieces = jigsaw(&mut random, 250);
        // The piece of pass 0 is as large as all the memory, so the peak stays what it was.
        pieces.retain(|piece| piece.lifetime.first == 0 || random.u32(..5) != 0);
        pieces
    };
    assert_within(6.0, "jigsaws of 200 with holes", (0..5).map(with_holes));
    assert_within(22.0, "jigsaws of 500", (0..2).map(|_| jigsaw(&mut random, 500)));
}

#[test]
fn a_search_gives_the_same_offsets_every_time() {
    let problem = jigsaw(&mut Rng::with_seed(5), 60);
    let [first, second] = [problem.clone(), problem].map(|mut items| {
        pack(&mut items, Host::SYSTEM).unwrap();
        items.iter().map(|item| item.offset).collect::<Vec<_>>()
    });
    assert_eq!(first, second);
}

#[test]
fn masks_spread_to_just_the_items_that_share_a_byte() {
    let mut random = Rng::with_seed(4);
    for count in 0..200 {
        let placed = |_| Item { offset: random.u64(..40), ..item(random.u64(1..8), 1, 0, 0) };
        let items: Vec<_> = (0..count % 20).map(placed).collect();
        let masks: Vec<_> = items.iter().map(|_| 1 << random.u32(28..32)).collect();
        let unions = union_over_sharers(&items, &masks, Host::SYSTEM).unwrap();
        for (item, &union) in items.iter().zip(unions.iter()) {
            let shares = |other: &Item| item.offset < other.end() && other.offset < item.end();
            let sharers = items.iter().zip(&masks).filter(|(other, _)| shares(other));
            assert_eq!(union, sharers.fold(0, |all, (_, mask)| all | mask));
        }
    }
}

#[test]
fn items_share_memory_unless_they_share_a_pass() {
    let mut items = [item(8, 1, 0, 1), item(8, 1, 1, 2), item(8, 1, 2, 3)];
    pack(&mut items, Host::SYSTEM).unwrap();
    assert_eq!(items.map(|item| item.offset), [0, 8, 0]);
}

#[test]
fn sizes_that_overflow_give_an_extent_that_nothing_holds() {
    let mut items = [item(u64::MAX / 2, 256, 0, u32::MAX); 3];
    pack(&mut items, Host::SYSTEM).unwrap();
    assert_eq!(items.iter().map(Item::end).max(), Some(u64::MAX));
}
