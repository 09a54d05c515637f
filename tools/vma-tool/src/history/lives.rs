//! The memory objects and resources of a trace, each with the part of the trace in which it exists.

use std::ops::Range;

use ash::vk;
use vma_trace::format::{self, Shape};

use crate::analysis::{Label, NameTree};
use crate::dump::Kind;

/// The end of a life that lasts beyond the trace.
pub const NEVER: u64 = u64::MAX;

/// Something exists after each of the events in this range, which count from 1.
pub type Life = Range<u64>;

/// The indices of those of the ascending `events` that lie within a life.
pub fn indices_within(life: &Life, events: &[u64]) -> Range<usize> {
    let first_from = |limit| events.partition_point(|&event| event < limit);
    first_from(life.start)..first_from(life.end)
}

#[derive(Clone)]
pub struct Memory {
    /// Its start tells memory objects apart, since an id may return.
    pub life: Life,
    pub id: u64,
    pub size: u64,
    pub memory_type: u32,
    pub dedicated: bool,
    /// Whether it was ever mapped.
    pub mapped: bool,
}

pub struct Resource {
    /// From its bind until it is destroyed or its memory is freed.
    pub life: Life,
    /// The start of its memory's life.
    pub memory: u64,
    pub offset: u64,
    pub size: u64,
    pub kind: Kind,
    pub usage: u64,
    image: Option<(vk::Format, [u32; 3])>,
    /// The last that it was given.
    pub name: Option<Box<str>>,
}

impl Resource {
    pub fn unbound(created: &format::Resource) -> Self {
        let (kind, image) = match created.shape {
            Shape::Buffer { .. } => (Kind::Buffer, None),
            Shape::Image(format::Image { tiling, format, extent, .. }) => {
                let kind = match tiling {
                    vk::ImageTiling::OPTIMAL => Kind::OptimalImage,
                    vk::ImageTiling::LINEAR => Kind::LinearImage,
                    _ => Kind::Image,
                };
                (kind, Some((format, [extent.width, extent.height, extent.depth])))
            }
        };
        let (size, usage) = (created.required_size, created.usage);
        Self { life: NEVER..NEVER, memory: 0, offset: 0, size, kind, usage, image, name: None }
    }

    pub fn bytes(&self) -> Range<u64> {
        self.offset..self.offset + self.size
    }

    /// Returns its leaf. Most programs name nothing, so those without a name group by what they are.
    pub fn add_name<'a>(&'a self, names: &mut NameTree<'a>) -> usize {
        match (&self.name, self.image) {
            (Some(name), _) => names.add_name(name),
            (None, None) => names.add_path([Label::BufferUsage(self.usage)]),
            (None, Some((format, extent))) => {
                names.add_path([Label::Format(format), Label::Extent(extent)])
            }
        }
    }
}

#[derive(Default)]
pub struct Lives {
    pub memories: Vec<Memory>,
    pub resources: Vec<Resource>,
}

impl Lives {
    pub fn count(&self) -> usize {
        self.memories.len() + self.resources.len()
    }

    /// Forgets all that exists after none of the ascending `events`.
    pub fn keep_those_at(&mut self, events: &[u64]) {
        self.memories.retain(|memory| !indices_within(&memory.life, events).is_empty());
        self.resources.retain(|resource| !indices_within(&resource.life, events).is_empty());
    }
}
