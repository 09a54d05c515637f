//! `report` for the terminal.

pub mod dump;
mod outline;
pub mod trace;
