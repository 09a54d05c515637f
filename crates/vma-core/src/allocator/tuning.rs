//! The constants in which the pools of device memory and of system memory differ.
//!
//! They differ because the two cost so differently. On an H100, getting and releasing a block takes
//! 0.2 ms and 0.03 ms a MiB in device memory, and 0.75 ms and 0.47 ms a MiB in system memory. Device
//! memory is also the scarcer. The values were chosen with the programs in `benches/traces`.

#![forbid(unsafe_code)]

const MIB: u64 = 1 << 20;
pub const SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    /// Memory that the operating system must clear and pin, which includes all unified memory.
    System,
}

pub struct Tuning {
    /// A default pool's first block. Below this size, the driver's charge for each call dominates.
    pub first_block: u64,
    /// The size that blocks usually grow to, so that getting one takes at most a few milliseconds.
    pub usual_block: u64,
    /// A request takes an existing block only if that is at most this many times what a new one
    /// would be. Otherwise a small allocation could keep a large block from being released.
    pub most_oversize: u64,
    /// In nanoseconds, how long a spare stays unused while the spares have [`FEW_SPARE_BYTES`] or
    /// more, as they do after a level has been unloaded.
    pub lifetime_among_many: u64,
    /// The same while they have less. Those are what the next burst of uploads will need.
    pub lifetime_among_few: u64,
}

/// VMA's smallest block, which it never releases.
pub const FEW_SPARE_BYTES: u64 = 32 * MIB;

impl MemoryKind {
    pub const ALL: [Self; 2] = [Self::Device, Self::System];

    pub fn tuning(self) -> &'static Tuning {
        match self {
            Self::Device => &Tuning {
                first_block: 2 * MIB,
                usual_block: 64 * MIB,
                most_oversize: 4,
                lifetime_among_many: SECOND,
                lifetime_among_few: 6 * SECOND,
            },
            Self::System => &Tuning {
                first_block: 4 * MIB,
                usual_block: 8 * MIB,
                most_oversize: 16,
                lifetime_among_many: 8 * SECOND,
                lifetime_among_few: u64::MAX,
            },
        }
    }
}
