//! Follows what exists as a trace goes on, and what each heap holds.
//!
//! The events have been checked by [`vma_trace::program::Program`]. That passes over aliases, which
//! a replay has no use for, but they belong on a map.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use vma_trace::format::{Device, Event};

use super::Level;
use super::coverage::Coverage;
use super::lives::{Lives, Memory, NEVER, Resource};
use super::sampler::Interest;

/// Shared with its resources, which may outlive it.
struct OpenMemory {
    record: Memory,
    heap: usize,
    coverage: Coverage,
    covered: u64,
}

struct OpenResource {
    record: Resource,
    memory: Option<Rc<RefCell<OpenMemory>>>,
}

pub struct Ledger {
    /// For each heap.
    pub levels: Box<[Level]>,
    /// What has ended, and may have existed at a sample.
    pub ended: Lives,
    /// The event of the newest sample. What begins after it and ends before the next is forgotten.
    pub last_sampled: u64,
    heap_of_type: Vec<usize>,
    memories: HashMap<u64, Rc<RefCell<OpenMemory>>>,
    resources: HashMap<u64, OpenResource>,
}

const CHECKED: &str = "the event has been checked";

impl Ledger {
    pub fn new(device: &Device) -> Self {
        Self {
            levels: vec![Level::default(); device.heaps.len()].into(),
            ended: Lives::default(),
            last_sampled: 0,
            heap_of_type: device.memory_types.iter().map(|of| of.heap_index as usize).collect(),
            memories: HashMap::new(),
            resources: HashMap::new(),
        }
    }

    /// Applies the event with that number. Returns the level that it raised, and how high.
    pub fn apply(&mut self, number: u64, event: Event) -> Option<(Interest, u64)> {
        match event {
            Event::Create { id, resource } => {
                let record = Resource::unbound(&resource);
                self.resources.insert(id, OpenResource { record, memory: None });
            }
            Event::Bind { id, memory, offset } => {
                return Some(self.bind(number, id, memory, offset));
            }
            Event::Destroy { id } => {
                let resource = self.resources.remove(&id).expect(CHECKED);
                self.end_resource(resource, number);
            }
            Event::Name { id, name } => {
                let name = (!name.is_empty()).then(|| name.into());
                self.resources.get_mut(&id).expect(CHECKED).record.name = name;
            }
            Event::Allocate { memory: id, size, memory_type, dedicated } => {
                let life = number..NEVER;
                let record = Memory { life, id, size, memory_type, dedicated, mapped: false };
                let heap = self.heap_of_type[memory_type as usize];
                let memory = OpenMemory { record, heap, coverage: Coverage::default(), covered: 0 };
                self.memories.insert(id, Rc::new(RefCell::new(memory)));
                self.levels[heap].held += size;
                return Some((Interest::Held(heap), self.levels[heap].held));
            }
            Event::Map { memory } => self.memories[&memory].borrow_mut().record.mapped = true,
            Event::Free { memory } => {
                let memory = self.memories.remove(&memory).expect(CHECKED);
                self.end_memory(&mut memory.borrow_mut(), number);
            }
            Event::Budget { heap, budget, usage } => {
                let level = &mut self.levels[heap as usize];
                (level.budget, level.usage) = (budget, usage);
            }
            Event::Failure { .. } | Event::Present | Event::Submit | Event::End => {}
        }
        None
    }

    /// Adds what still exists to what has ended.
    pub fn close(mut self) -> Lives {
        for (_, resource) in std::mem::take(&mut self.resources) {
            self.end_resource(resource, NEVER);
        }
        for (_, memory) in std::mem::take(&mut self.memories) {
            self.end_memory(&mut memory.borrow_mut(), NEVER);
        }
        self.ended
    }

    fn bind(&mut self, number: u64, id: u64, memory: u64, offset: u64) -> (Interest, u64) {
        let shared = &self.memories[&memory];
        let memory = &mut *shared.borrow_mut();
        let resource = self.resources.get_mut(&id).expect(CHECKED);
        resource.memory = Some(Rc::clone(shared));
        let record = &mut resource.record;
        (record.life.start, record.memory, record.offset) =
            (number, memory.record.life.start, offset);

        let covered = memory.coverage.add(record.bytes());
        memory.covered += covered;
        self.levels[memory.heap].live += covered;
        (Interest::Live(memory.heap), self.levels[memory.heap].live)
    }

    fn end_resource(&mut self, OpenResource { mut record, memory }: OpenResource, number: u64) {
        let Some(memory) = memory else { return };
        let memory = &mut *memory.borrow_mut();
        record.life.end = number.min(memory.record.life.end);
        if memory.record.life.end == NEVER {
            let freed = memory.coverage.remove(record.bytes());
            memory.covered -= freed;
            self.levels[memory.heap].live -= freed;
        }
        if record.life.start <= self.last_sampled {
            self.ended.resources.push(record);
        }
    }

    fn end_memory(&mut self, memory: &mut OpenMemory, number: u64) {
        memory.record.life.end = number;
        self.levels[memory.heap].held -= memory.record.size;
        self.levels[memory.heap].live -= memory.covered;
        if memory.record.life.start <= self.last_sampled {
            self.ended.memories.push(memory.record.clone());
        }
    }
}
