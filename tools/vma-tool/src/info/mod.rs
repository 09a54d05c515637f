//! `info`: what memory each GPU has, and how the library would use it.
//!
//! The types here are the output. Their field names are the keys of `--json`.

pub mod driver;
mod layout;
mod measure;
mod print;
mod uses;

use anyhow::{Context, Result};
use ash::vk;
use serde::Serialize;

use driver::{Driver, PhysicalDevice};
use measure::Measurement;
pub use print::render;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gpu {
    name: String,
    device_type: String,
    api_version: String,
    unified_memory: bool,
    resizable_bar: bool,
    /// Without `VK_EXT_memory_budget`, budgets are the library's estimate.
    budget_from_driver: bool,
    limits: Limits,
    heaps: Vec<Heap>,
    memory_types: Vec<MemoryType>,
    uses: Vec<uses::Choice>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Limits {
    max_memory_allocation_count: u32,
    /// Unknown before Vulkan 1.1.
    max_memory_allocation_size: Option<u64>,
    buffer_image_granularity: u64,
    non_coherent_atom_size: u64,
    min_memory_map_alignment: usize,
}

#[derive(Serialize)]
struct Heap {
    flags: Vec<String>,
    size: u64,
    budget: u64,
    usage: u64,
}

#[derive(Serialize)]
struct MemoryType {
    heap: u32,
    flags: Vec<String>,
    #[serde(flatten)]
    measurement: Option<Measurement>,
}

/// Examines each GPU. One that cannot be opened does not hide the others.
pub fn examine_gpus(measure: bool) -> Result<Vec<Result<Gpu>>> {
    // The dumps of the allocators made here would replace those of the user's program. The library
    // reads C's copy of the environment, which on Windows `env::remove_var` does not reach.
    // SAFETY: No other thread exists yet, and the string is static.
    unsafe { libc::putenv(c"VMA_RS_DUMP=".as_ptr().cast_mut()) };

    let driver = Driver::load()?;
    let gpus = driver.physical_devices()?;
    Ok(gpus.iter().map(|gpu| examine(gpu, measure).with_context(|| gpu.name())).collect())
}

fn examine(gpu: &PhysicalDevice, measure: bool) -> Result<Gpu> {
    let mut device = gpu.open()?;
    let budget_from_driver = device.reports_budget;
    let allocator = device.allocator()?;
    let vk::PhysicalDeviceProperties { device_type, api_version, limits, .. } = gpu.properties;

    let heaps = gpu.memory.memory_heaps_as_slice().iter().zip(allocator.budgets());
    let heaps = heaps
        .map(|(heap, budget)| Heap {
            flags: flag_names(heap.flags),
            size: heap.size,
            budget: budget.budget,
            usage: budget.usage,
        })
        .collect();

    let measurements = if measure { measure::every_type(allocator, gpu) } else { Vec::new() };
    let mut measurements = measurements.into_iter();
    let memory_types = gpu.memory.memory_types_as_slice().iter().map(|memory_type| MemoryType {
        heap: memory_type.heap_index,
        flags: flag_names(memory_type.property_flags),
        measurement: measurements.next(),
    });

    let layout = layout::Layout::of(device_type, &gpu.memory);
    Ok(Gpu {
        name: gpu.name(),
        device_type: format!("{device_type:?}"),
        api_version: format!(
            "{}.{}.{}",
            vk::api_version_major(api_version),
            vk::api_version_minor(api_version),
            vk::api_version_patch(api_version)
        ),
        unified_memory: layout == layout::Layout::Unified,
        resizable_bar: layout == layout::Layout::ResizableBar,
        budget_from_driver,
        limits: Limits {
            max_memory_allocation_count: limits.max_memory_allocation_count,
            max_memory_allocation_size: gpu.max_allocation_size(),
            buffer_image_granularity: limits.buffer_image_granularity,
            non_coherent_atom_size: limits.non_coherent_atom_size,
            min_memory_map_alignment: limits.min_memory_map_alignment,
        },
        heaps,
        memory_types: memory_types.collect(),
        uses: uses::choices(allocator)?,
    })
}

/// ash prints flags as `A | B`.
fn flag_names(flags: impl std::fmt::Debug) -> Vec<String> {
    format!("{flags:?}").split_terminator(" | ").map(str::to_owned).collect()
}
