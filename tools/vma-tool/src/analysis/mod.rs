//! The figures that the summary, the page and the comparison share.

mod consumers;
mod occupancy;
mod repack;

pub use consumers::{Consumer, Grouping, Tally, largest_consumers};
pub use occupancy::{Occupancy, Survey};
