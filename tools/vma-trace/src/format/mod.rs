//! What a trace holds: a description of the device, then events in the order of time.

mod read;
mod write;

use ash::vk;

pub use read::Reader;
pub use write::Writer;

/// The first word of a trace. The version follows it.
const SIGNATURE: &str = "vma-trace";

/// The version that is written, and the newest that is read. Users store traces, so every older
/// version must stay readable. Once a version is released, any addition makes a new one.
const VERSION: u32 = 1;

/// The most bytes in a line, so that a foreign file is refused before it fills the memory.
const LONGEST_LINE: usize = 64 * 1024;

/// The device on which the program ran.
#[derive(Clone, Debug)]
pub struct Device {
    pub name: String,
    pub buffer_image_granularity: u64,
    pub non_coherent_atom_size: u64,
    pub max_memory_allocation_count: u32,
    pub heaps: Vec<vk::MemoryHeap>,
    pub memory_types: Vec<vk::MemoryType>,
}

impl Default for Device {
    /// The discrete GPU that is assumed where a trace describes no device.
    fn default() -> Self {
        use vk::{MemoryHeapFlags as Heap, MemoryPropertyFlags as Type};

        let heap = |mib: u64, flags| vk::MemoryHeap { size: mib << 20, flags };
        let memory_type =
            |heap_index, property_flags| vk::MemoryType { heap_index, property_flags };
        let mappable = Type::HOST_VISIBLE | Type::HOST_COHERENT;
        Self {
            name: "a discrete GPU".to_owned(),
            buffer_image_granularity: 1024,
            non_coherent_atom_size: 64,
            max_memory_allocation_count: u32::MAX,
            heaps: vec![
                heap(80 << 10, Heap::DEVICE_LOCAL),
                heap(96 << 10, Heap::empty()),
                heap(246, Heap::DEVICE_LOCAL),
            ],
            memory_types: vec![
                memory_type(0, Type::DEVICE_LOCAL),
                memory_type(1, mappable),
                memory_type(1, mappable | Type::HOST_CACHED),
                memory_type(2, mappable | Type::DEVICE_LOCAL),
            ],
        }
    }
}

/// One line of a trace.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Microseconds since the recording began.
    pub time: u64,
    /// Any number that tells the program's threads apart.
    pub thread: u64,
    pub event: Event,
}

/// Resources and memory objects are numbered separately. A number may return once it is free.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Create {
        id: u64,
        resource: Resource,
    },
    Bind {
        id: u64,
        memory: u64,
        offset: u64,
    },
    Destroy {
        id: u64,
    },
    /// The program gave a resource a debug name.
    Name {
        id: u64,
        name: String,
    },
    Allocate {
        memory: u64,
        size: u64,
        memory_type: u32,
        dedicated: bool,
    },
    /// `vkAllocateMemory` failed.
    Failure {
        size: u64,
        memory_type: u32,
        result: vk::Result,
    },
    /// The memory object was mapped. Only the first time matters.
    Map {
        memory: u64,
    },
    Free {
        memory: u64,
    },
    /// What `VK_EXT_memory_budget` reported.
    Budget {
        heap: u32,
        budget: u64,
        usage: u64,
    },
    Present,
    Submit,
    /// The recording ended in order, so nothing is missing.
    End,
}

/// A buffer or an image, with the memory that the driver required for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resource {
    pub required_size: u64,
    pub alignment: u64,
    pub shape: Shape,
    /// The `usage` of its create info.
    pub usage: u64,
    /// The `flags` of its create info.
    pub flags: u32,
    pub constraints: Option<Constraints>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Buffer { size: u64 },
    Image(Image),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    pub image_type: vk::ImageType,
    pub format: vk::Format,
    pub extent: vk::Extent3D,
    pub levels: u32,
    pub layers: u32,
    pub samples: vk::SampleCountFlags,
    pub tiling: vk::ImageTiling,
}

/// Where the driver lets a resource lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Constraints {
    pub memory_type_bits: u32,
    pub dedicated: Dedicated,
}

/// What the driver says of giving a resource a memory object of its own.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Dedicated {
    Indifferent = 0,
    Preferred = 1,
    Required = 2,
}
