//! `info` for the terminal.

use std::time::Duration;

use super::measure::{BLOCK_SIZE, Measurement, SMALL_SIZE};
use super::{Gpu, Limits};
use crate::text::{bytes, count, printable, table};

pub fn render(gpus: &[Gpu]) -> String {
    gpus.iter().flat_map(sections).collect::<Vec<_>>().join("\n\n")
}

fn sections(gpu: &Gpu) -> Vec<String> {
    let mut sections =
        vec![heading(gpu), heaps(gpu), memory_types(gpu), uses(gpu), limits(&gpu.limits)];
    sections.extend(measurements(gpu));
    sections
}

fn heading(gpu: &Gpu) -> String {
    let answer = |yes| if yes { "yes" } else { "no" };
    format!(
        "{}, Vulkan {}\n\
         Device type:    {}\n\
         Unified memory: {}\n\
         Resizable BAR:  {}\n\
         Budgets:        {}",
        printable(&gpu.name),
        gpu.api_version,
        gpu.device_type,
        answer(gpu.unified_memory),
        answer(gpu.resizable_bar),
        if gpu.budget_from_driver {
            "from the driver"
        } else {
            "estimated, without VK_EXT_memory_budget"
        },
    )
}

fn heaps(gpu: &Gpu) -> String {
    let rows = gpu.heaps.iter().enumerate().map(|(index, heap)| {
        vec![
            index.to_string(),
            heap.flags.join(" "),
            bytes(heap.size),
            bytes(heap.budget),
            bytes(heap.usage),
        ]
    });
    table(&["Heap", "Flags"], &["Size", "Budget", "Usage"], rows)
}

fn memory_types(gpu: &Gpu) -> String {
    let rows = gpu.memory_types.iter().enumerate().map(|(index, memory_type)| {
        vec![index.to_string(), memory_type.heap.to_string(), memory_type.flags.join(" ")]
    });
    table(&["Type", "Heap", "Flags"], &[], rows)
}

fn uses(gpu: &Gpu) -> String {
    let rows = gpu.uses.iter().map(|choice| {
        let memory_type = choice.memory_type.map_or("none".to_owned(), |index| index.to_string());
        vec![choice.name.to_owned(), memory_type, choice.request.to_owned()]
    });
    table(&["Use", "Type", "Asked with"], &[], rows)
}

fn limits(limits: &Limits) -> String {
    let rows = [
        ("maxMemoryAllocationCount", count(limits.max_memory_allocation_count.into())),
        (
            "maxMemoryAllocationSize",
            limits.max_memory_allocation_size.map_or("unknown".to_owned(), bytes),
        ),
        ("bufferImageGranularity", bytes(limits.buffer_image_granularity)),
        ("nonCoherentAtomSize", bytes(limits.non_coherent_atom_size)),
        ("minMemoryMapAlignment", bytes(limits.min_memory_map_alignment as u64)),
    ];
    table(&["Limit"], &["Value"], rows.map(|(name, value)| vec![name.to_owned(), value]))
}

fn measurements(gpu: &Gpu) -> Option<String> {
    let time = |nanoseconds| format!("{:.1?}", Duration::from_nanos(nanoseconds));
    let speed =
        |speed: Option<u64>| speed.map_or("-".to_owned(), |speed| format!("{}/s", bytes(speed)));
    let (mut rows, mut notes) = (Vec::new(), String::new());
    for (index, memory_type) in gpu.memory_types.iter().enumerate() {
        match memory_type.measurement.as_ref()? {
            Measurement::Measured(speeds) => rows.push(vec![
                index.to_string(),
                time(speeds.block_nanoseconds),
                time(speeds.allocation_nanoseconds),
                speed(speeds.write_bytes_per_second),
                speed(speeds.read_bytes_per_second),
            ]),
            Measurement::NotMeasured(reason) => {
                notes += &format!("\n Type {index} was not measured: {reason}")
            }
        }
    }
    let block = format!("New {} MiB block", BLOCK_SIZE >> 20);
    let small = format!("{} KiB in a block", SMALL_SIZE >> 10);
    Some(table(&["Type"], &[&block, &small, "Host writes", "Host reads"], rows) + &notes)
}
