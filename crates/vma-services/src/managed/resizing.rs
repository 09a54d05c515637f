//! What resizing asks of the registry.

#![forbid(unsafe_code)]

use super::{Record, Registry, Tables, never_added};
use crate::resource::Handles;
use crate::size::Size;
use vma_core::allocator::Allocation;
use vma_host::Result;

/// A size that a managed resource is to get, and the place that waits for it. The record owns that.
#[derive(Clone, Copy)]
pub struct Resize {
    pub size: Size,
    pub place: Allocation,
}

/// How a resource differs from one that it has succeeded.
#[derive(Clone, Copy)]
pub struct Resized {
    pub size: Size,
    /// What has been added to the number of each mip level.
    pub levels_gained: i32,
}

/// A managed resource at one moment.
pub struct Sizes {
    pub handles: Handles,
    pub size: Size,
    /// What has been asked for and has yet to be done.
    pub next: Option<Size>,
}

impl Record {
    /// The size that has been asked for, until the resource has it.
    pub(super) fn next_size(&self) -> Option<Size> {
        // For a moment, a resize that is done is still noted.
        self.resize.get().map(|it| it.size).filter(|&next| next != self.blueprint.get().size())
    }
}

impl Tables {
    /// `None` unless one of the moves in flight since a resource had `handles` has resized it.
    pub(super) fn resized_since(&self, mut handles: Handles) -> Option<Resized> {
        let mut all: Option<Resized> = None;
        while let Some(in_flight) = self.moves.get(handles)
            && let Some(successor) = in_flight.successor
        {
            if let Some(mut resized) = in_flight.resized {
                resized.levels_gained += all.map_or(0, |earlier| earlier.levels_gained);
                all = Some(resized);
            }
            handles = successor;
        }
        all
    }
}

impl Registry {
    pub fn size_of(&self, allocation: Allocation) -> Result<Sizes> {
        let tables = self.tables.lock();
        let record = tables.records.get(allocation).ok_or_else(never_added)?;
        let (handles, size) = (record.handles.get(), record.blueprint.get().size());
        Ok(Sizes { handles, size, next: record.next_size() })
    }
}
