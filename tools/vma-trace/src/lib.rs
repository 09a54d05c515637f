//! Traces of a Vulkan program's memory use. docs/traces.md describes the format.
//!
//! A trace is read twice. [`survey`] checks it and measures the program as it was recorded.
//! [`replay`](replay::replay) then makes the same resources with any library that has VMA's API.
//! Neither keeps more than what is live at one moment.

mod costs;
pub mod figures;
pub mod format;
pub mod program;
pub mod recording;
pub mod replay;
mod survey;

/// Where the library's type declarations, which `replay::library` shares, look for Vulkan's.
#[path = "../../../src/ffi"]
mod ffi {
    pub mod vulkan;
}

pub use survey::{Survey, survey};
