//! Follows what the recorded program has live, and refuses events that contradict it.

use std::collections::{BTreeMap, HashMap, btree_map};

use anyhow::{Context, Result, ensure};
use ash::vk;

use crate::format::{Device, Event, Resource, Shape};

/// The largest memory object in bytes: far above any heap, and far below an overflow.
const LARGEST_MEMORY: u64 = 1 << 48;

/// What an event does to the program's memory.
///
/// A resource is live from when it is bound until it is destroyed or its memory is freed. One that
/// is bound at the offset of a live one is an alias, which takes no memory and is never live.
pub enum Change<'a> {
    Allocated(&'a Memory),
    Freed(&'a Memory),
    Placed {
        id: u64,
        resource: &'a Resource,
        memory: &'a Memory,
    },
    Aliased,
    /// The memory of a live resource was mapped for the first time.
    Mapped {
        id: u64,
    },
    Released {
        id: u64,
        resource: &'a Resource,
    },
}

pub struct Memory {
    pub size: u64,
    pub memory_type: vk::MemoryType,
    pub mapped: bool,
    /// The ids of its live resources, by offset.
    resources: BTreeMap<u64, u64>,
}

enum State {
    Unbound,
    Live {
        memory: u64,
        offset: u64,
    },
    /// An alias, or a resource that has outlived its memory.
    WithoutMemory,
}

pub struct Program {
    device: Device,
    resources: HashMap<u64, (Resource, State)>,
    memories: HashMap<u64, Memory>,
}

impl Program {
    pub fn new(device: Device) -> Self {
        Self { device, resources: HashMap::new(), memories: HashMap::new() }
    }

    /// Tells `notify` of each change that the event makes.
    pub fn apply(&mut self, event: &Event, mut notify: impl FnMut(Change)) -> Result<()> {
        let no_resource = |id| move || format!("there is no resource {id}");
        let no_memory = |id| move || format!("there is no memory object {id}");
        match *event {
            Event::Create { id, resource } => {
                let size = match resource.shape {
                    Shape::Buffer { size } => size,
                    Shape::Image(_) => resource.required_size,
                };
                ensure!(size > 0, "resource {id} has a size of 0");
                ensure!(size <= resource.required_size, "resource {id} exceeds its required size");
                let earlier = self.resources.insert(id, (resource, State::Unbound));
                ensure!(earlier.is_none(), "resource {id} exists already");
            }
            Event::Bind { id, memory: memory_id, offset } => {
                let (resource, state) =
                    self.resources.get_mut(&id).with_context(no_resource(id))?;
                let memory =
                    self.memories.get_mut(&memory_id).with_context(no_memory(memory_id))?;
                ensure!(matches!(state, State::Unbound), "resource {id} is bound already");
                ensure!(
                    offset.saturating_add(resource.required_size) <= memory.size,
                    "resource {id} reaches past the end of memory object {memory_id}"
                );
                if let btree_map::Entry::Vacant(place) = memory.resources.entry(offset) {
                    place.insert(id);
                    *state = State::Live { memory: memory_id, offset };
                    notify(Change::Placed { id, resource, memory });
                } else {
                    *state = State::WithoutMemory;
                    notify(Change::Aliased);
                }
            }
            Event::Destroy { id } => {
                let (resource, state) = self.resources.remove(&id).with_context(no_resource(id))?;
                if let State::Live { memory, offset } = state {
                    let memory = self.memories.get_mut(&memory).expect("what is live has memory");
                    memory.resources.remove(&offset);
                    notify(Change::Released { id, resource: &resource });
                }
            }
            Event::Name { id, .. } => ensure!(self.resources.contains_key(&id), no_resource(id)()),
            Event::Allocate { memory: id, size, memory_type, .. } => {
                ensure!(size <= LARGEST_MEMORY, "memory object {id} is larger than 256 TiB");
                let memory_type = self.memory_type(memory_type)?;
                let memory =
                    Memory { size, memory_type, mapped: false, resources: BTreeMap::new() };
                ensure!(!self.memories.contains_key(&id), "memory object {id} exists already");
                notify(Change::Allocated(&memory));
                self.memories.insert(id, memory);
            }
            Event::Failure { memory_type, .. } => _ = self.memory_type(memory_type)?,
            Event::Map { memory: id } => {
                let memory = self.memories.get_mut(&id).with_context(no_memory(id))?;
                if !std::mem::replace(&mut memory.mapped, true) {
                    memory.resources.values().for_each(|&id| notify(Change::Mapped { id }));
                }
            }
            Event::Free { memory: id } => {
                let memory = self.memories.remove(&id).with_context(no_memory(id))?;
                for &id in memory.resources.values() {
                    let (resource, state) = self.resources.get_mut(&id).expect("it is live");
                    *state = State::WithoutMemory;
                    notify(Change::Released { id, resource });
                }
                notify(Change::Freed(&memory));
            }
            Event::Budget { heap, .. } => {
                ensure!((heap as usize) < self.device.heaps.len(), "there is no heap {heap}");
            }
            Event::Present | Event::Submit | Event::End => {}
        }
        Ok(())
    }

    fn memory_type(&self, index: u32) -> Result<vk::MemoryType> {
        let memory_type = self.device.memory_types.get(index as usize).copied();
        memory_type.with_context(|| format!("there is no memory type {index}"))
    }
}
