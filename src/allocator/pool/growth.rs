//! How large a pool's next block is.

#![forbid(unsafe_code)]

/// What a small program holds of each memory type that it uses. A driver needs about 2 ms for this
/// much host-visible memory, against 11 ms for VMA's first 32 MiB.
const SMALL_FIRST_BLOCK: u64 = 4 << 20;

#[derive(Clone, Copy)]
pub(super) struct Growth {
    pub first: u64,
    pub largest: u64,
    /// Take each of VMA's steps in two halves.
    gentle: bool,
    /// What defragmentation last left the pool at. Near that, a gentle pool takes small steps.
    settled: u64,
}

/// What a pool holds when it needs another block.
pub(super) struct Holdings {
    pub bytes: u64,
    /// The part that the arena in need holds.
    pub own_bytes: u64,
    /// How many arenas are in use, that one included.
    pub arenas: u64,
    /// Since the pool last grew, it has seen as many frees as it has allocations, and no bursts.
    pub is_churning: bool,
}

impl Growth {
    /// With the default of 256 MiB: 4, 4, 8, 16, 32, 32, 64, 64, 128, 128, 256, 256… The sums pass
    /// through all of VMA's (32, 96, 224, 480…), so at no size of scene do we hold more.
    pub fn gentle(largest: u64) -> Self {
        Self {
            first: SMALL_FIRST_BLOCK.min(largest.div_ceil(8)),
            largest,
            gentle: true,
            settled: 0,
        }
    }

    /// VMA's 32, 64, 128, 256, 256… Users who limit a pool's blocks count on these sizes.
    pub fn doubling(largest: u64) -> Self {
        Self { first: largest.div_ceil(8), largest, gentle: false, settled: 0 }
    }

    pub fn fixed(size: u64) -> Self {
        Self { first: size, largest: size, gentle: false, settled: 0 }
    }

    /// Defragmentation has left the pool at `bytes`, which is about what the program needs. If it
    /// streams, it will soon need a little more, and a full step would only be drained again.
    pub fn settle_at(&mut self, bytes: u64) {
        self.settled = bytes;
    }

    /// Far below, the program has unloaded its scene, and the next should not come in small steps.
    fn is_settled(&self, bytes: u64) -> bool {
        (self.settled / 2..self.settled.saturating_add(self.settled / 4)).contains(&bytes)
    }

    /// The most that a pool may hold, with `used` bytes in use, for its arenas not to borrow from
    /// each other.
    pub fn most_for_arenas(&self, used: u64) -> u64 {
        // Churn leaves about an eighth in gaps.
        self.level_with_vma(used.saturating_add(used / 8))
    }

    /// A sixteenth more than the first of the sums of VMA's blocks that reaches `bytes`.
    fn level_with_vma(&self, bytes: u64) -> u64 {
        let eighth = self.largest.div_ceil(8);
        let sum = [eighth, 3 * eighth].into_iter().find(|&sum| sum >= bytes).unwrap_or_else(|| {
            let blocks = bytes.saturating_add(eighth).div_ceil(self.largest);
            blocks.saturating_mul(self.largest).saturating_sub(eighth)
        });
        sum.saturating_add(sum / 16)
    }

    /// A gentle pool's next step, if it had one arena.
    fn gentle_step(&self, &Holdings { bytes, is_churning, .. }: &Holdings) -> u64 {
        let eighth = self.largest.div_ceil(8);
        // A pool that churns has only just overflowed, perhaps where VMA's larger blocks would not
        // have. From four full blocks on, a whole step adds little in proportion.
        if is_churning && bytes >= eighth && bytes / 4 < self.largest || self.is_settled(bytes) {
            return power_of_two_below(bytes / 16).max(self.first / 2);
        }
        // After smaller steps, a whole one could end well beyond VMA's.
        let room = self.level_with_vma(bytes.saturating_add(self.first)).saturating_sub(bytes);
        bytes.min(power_of_two_below(bytes.midpoint(eighth).min(room))).max(self.first)
    }

    /// The size of a block that is to hold `need` bytes, which are at most `largest`.
    pub fn next_size(&self, held: &Holdings, need: u64) -> u64 {
        let eighth = self.largest.div_ceil(8);
        let step = match self.gentle {
            true => self.gentle_step(held),
            false => held.bytes.saturating_add(self.first),
        };
        // Every arena has a block that it has only begun. Together they may waste half a step.
        let share = match held.arenas {
            1 => step,
            arenas => {
                let share = (step.min(self.largest) / (2 * arenas)).max(held.own_bytes / 16);
                power_of_two_below(share).max(self.first / 4)
            }
        };
        let roomy = match need.checked_mul(2).filter(|&twice| twice <= self.largest) {
            Some(twice) => twice.checked_next_power_of_two().unwrap_or(twice),
            None => need.checked_next_multiple_of(eighth).unwrap_or(need),
        };
        share.max(roomy).min(self.largest)
    }
}

fn power_of_two_below(value: u64) -> u64 {
    value.checked_ilog2().map_or(0, |log2| 1 << log2)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn one_arena(bytes: u64) -> Holdings {
        Holdings { bytes, own_bytes: bytes, arenas: 1, is_churning: false }
    }

    fn sizes(growth: Growth, count: usize) -> std::vec::Vec<u64> {
        let mut bytes = 0;
        let next = |_| {
            let size = growth.next_size(&one_arena(bytes), 256);
            bytes += size;
            size / MIB
        };
        (0..count).map(next).collect()
    }

    #[test]
    fn default_pools_take_each_step_in_halves() {
        let expected = [4, 4, 8, 16, 32, 32, 64, 64, 128, 128, 256, 256];
        assert_eq!(sizes(Growth::gentle(256 * MIB), 12), expected);
    }

    #[test]
    fn a_settled_pool_takes_small_steps_until_it_has_halved_or_grown_by_a_quarter() {
        let mut growth = Growth::gentle(256 * MIB);
        growth.settle_at(512 * MIB);
        let next = |bytes| growth.next_size(&one_arena(bytes), 256);
        let steps = [128, 256, 512, 639, 640].map(|held| next(held * MIB) / MIB);
        assert_eq!(steps, [64, 16, 32, 32, 128]);
    }

    #[test]
    fn a_churning_pool_takes_small_steps_and_stays_near_vmas_sums() {
        let next = |(mebibytes, is_churning)| {
            let held = Holdings { is_churning, ..one_arena(mebibytes * MIB) };
            Growth::gentle(256 * MIB).next_size(&held, 256) / MIB
        };
        let pools = [(32, true), (32, false), (224, true), (80, false), (1248, true)];
        assert_eq!(pools.map(next), [2, 32, 8, 16, 256]);
    }

    #[test]
    fn arenas_may_hold_a_sixteenth_more_than_vma_would() {
        let most = |used| Growth::gentle(256 * MIB).most_for_arenas(used * MIB) / MIB;
        assert_eq!([0, 28, 29, 86, 200, 430].map(most), [34, 34, 102, 238, 510, 782]);
    }

    #[test]
    fn custom_pools_double() {
        assert_eq!(sizes(Growth::doubling(256 * MIB), 5), [32, 64, 128, 256, 256]);
    }

    #[test]
    fn a_block_holds_its_request_and_respects_the_largest_size() {
        for largest in [1, 1000, 30 * MIB + 32, u64::MAX] {
            for need in [1, largest / 3 + 1, largest / 2 + 1, largest] {
                let held = Holdings { bytes: 0, own_bytes: 0, arenas: 3, is_churning: false };
                assert!((need..=largest).contains(&Growth::gentle(largest).next_size(&held, need)));
            }
        }
    }
}
