//! The figures that the summary, the page and the comparison share.

mod consumers;
mod occupancy;
mod release;
mod repack;

pub use consumers::{Grouping, Label, NameTree, Tally};
pub use occupancy::{Occupancy, Survey};
pub use release::{Release, releases};
