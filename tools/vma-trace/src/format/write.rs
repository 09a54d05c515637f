//! Writes a trace as plain text.

use std::io::{Result, Write};

use super::*;

/// The most bytes of a name that are kept, which leaves its line room for the other fields.
const LONGEST_NAME: usize = LONGEST_LINE - 256;

/// It makes many small writes, so give it a buffered output. The last record is `Event::End`.
pub struct Writer<W> {
    output: W,
    /// The last record's.
    time: u64,
}

impl<W: Write> Writer<W> {
    /// Writes the header.
    pub fn new(mut output: W, device: &Device) -> Result<Self> {
        writeln!(output, "{SIGNATURE} {VERSION}")?;
        writeln!(
            output,
            "device {} {} {} {}",
            device.buffer_image_granularity,
            device.non_coherent_atom_size,
            device.max_memory_allocation_count,
            one_line(&device.name)
        )?;
        for heap in &device.heaps {
            writeln!(output, "heap {} {}", heap.size, heap.flags.as_raw())?;
        }
        for vk::MemoryType { heap_index, property_flags } in &device.memory_types {
            writeln!(output, "type {heap_index} {}", property_flags.as_raw())?;
        }
        Ok(Self { output, time: 0 })
    }

    /// Threads may read the clock in one order and get here in another, so a record that is older
    /// than the last one takes that one's time.
    pub fn write(&mut self, record: &Record) -> Result<()> {
        self.time = self.time.max(record.time);
        let output = &mut self.output;
        write!(output, "{} {} ", self.time, record.thread)?;
        match &record.event {
            Event::Create { id, resource } => write_resource(output, *id, resource),
            Event::Bind { id, memory, offset } => writeln!(output, "b {id} {memory} {offset}"),
            Event::Destroy { id } => writeln!(output, "D {id}"),
            Event::Name { id, name } => writeln!(output, "N {id} {}", one_line(name)),
            Event::Allocate { memory, size, memory_type, dedicated } => {
                writeln!(output, "A {memory} {size} {memory_type} {}", u8::from(*dedicated))
            }
            Event::Failure { size, memory_type, result } => {
                writeln!(output, "X {size} {memory_type} {}", result.as_raw())
            }
            Event::Map { memory } => writeln!(output, "M {memory}"),
            Event::Free { memory } => writeln!(output, "F {memory}"),
            Event::Budget { heap, budget, usage } => writeln!(output, "U {heap} {budget} {usage}"),
            Event::Present => writeln!(output, "P"),
            Event::Submit => writeln!(output, "S"),
            Event::End => writeln!(output, "E"),
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }
}

fn write_resource(output: &mut impl Write, id: u64, resource: &Resource) -> Result<()> {
    let Resource { required_size, alignment, shape, usage, flags, constraints } = resource;
    match shape {
        Shape::Buffer { size } => write!(output, "B {id} {required_size} {alignment} {size}"),
        Shape::Image(Image { image_type, format, extent, levels, layers, samples, tiling }) => {
            let vk::Extent3D { width, height, depth } = extent;
            write!(
                output,
                "I {id} {required_size} {alignment} {} {} {width} {height} {depth} {levels} \
                 {layers} {} {}",
                image_type.as_raw(),
                format.as_raw(),
                samples.as_raw(),
                tiling.as_raw()
            )
        }
    }?;
    write!(output, " {usage} {flags}")?;
    if let Some(Constraints { memory_type_bits, dedicated }) = constraints {
        write!(output, " {memory_type_bits} {}", *dedicated as u8)?;
    }
    writeln!(output)
}

fn one_line(name: &str) -> String {
    name[..name.floor_char_boundary(LONGEST_NAME)].replace(['\n', '\r'], " ")
}
