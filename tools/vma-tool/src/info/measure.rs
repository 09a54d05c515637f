//! Times allocating each memory type, and the host's reads and writes of it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ash::vk::{self, MemoryPropertyFlags as Flags};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use vma_ash::{AllocationFlags, AllocationOptions, Allocator, MemoryUsage};

use super::driver::PhysicalDevice;
use crate::text::printable;

/// Larger than most processors' caches, and small enough for a 256 MiB window.
pub const BLOCK_SIZE: usize = 64 << 20;

pub const SMALL_SIZE: usize = 1 << 10;
const SMALL_COUNT: usize = 1000;

/// Typical of buffers.
const ALIGNMENT: u64 = 256;

/// Each allocation time is the median of this many.
const SAMPLES: usize = 5;

/// Reading across PCIe can be as slow as 10 MB/s, so copies are short and go on for a fixed time.
const COPY_SIZE: usize = 256 << 10;
const COPY_TIME: Duration = Duration::from_millis(250);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Measurement {
    Measured(Speeds),
    /// With the reason.
    NotMeasured(String),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Speeds {
    /// For a new block from the driver.
    pub block_nanoseconds: u64,
    /// For a small allocation within a block.
    pub allocation_nanoseconds: u64,
    /// None unless the type is host-visible.
    pub write_bytes_per_second: Option<u64>,
    pub read_bytes_per_second: Option<u64>,
}

pub fn every_type(allocator: &Allocator, gpu: &PhysicalDevice) -> Vec<Measurement> {
    let types = gpu.memory.memory_types_as_slice();
    let style = ProgressStyle::with_template("Measuring {msg} {wide_bar} {pos}/{len} memory types")
        .expect("the template is valid");
    let progress = ProgressBar::new(types.len() as u64)
        .with_style(style)
        .with_message(printable(&gpu.name()).into_owned());
    progress.tick();
    let measure = |(index, memory_type): (u32, &vk::MemoryType)| match speeds(
        allocator,
        index,
        memory_type.property_flags,
    ) {
        Ok(speeds) => Measurement::Measured(speeds),
        Err(error) => Measurement::NotMeasured(error.to_string()),
    };
    progress.wrap_iter((0..).zip(types).map(measure)).collect()
}

fn speeds(allocator: &Allocator, memory_type: u32, flags: Flags) -> Result<Speeds> {
    ensure!(!flags.contains(Flags::LAZILY_ALLOCATED), "it is allocated only when rendered to");
    ensure!(
        !flags.intersects(Flags::PROTECTED | Flags::DEVICE_COHERENT_AMD),
        "it needs an optional device feature"
    );
    let allocate = |size: usize, flags| {
        let requirements = vk::MemoryRequirements {
            size: size as u64,
            alignment: ALIGNMENT,
            memory_type_bits: 1 << memory_type,
        };
        let options =
            AllocationOptions { usage: MemoryUsage::ByFlags, flags, ..Default::default() };
        allocator.allocate(&requirements, &options)
    };
    let new_block =
        || allocate(BLOCK_SIZE, AllocationFlags::DEDICATED | AllocationFlags::WITHIN_BUDGET);
    let block_time = median_time(new_block)?;

    // One allocation stays, so that no sample waits for the driver.
    let small = || allocate(SMALL_SIZE, AllocationFlags::empty());
    let _resident = small()?;
    let batch_time =
        median_time(|| (0..SMALL_COUNT).map(|_| small()).collect::<Result<Vec<_>, _>>())?;

    let host_speeds = if flags.contains(Flags::HOST_VISIBLE) {
        Some(write_and_read_speeds(&mut new_block()?.map()?))
    } else {
        None
    };
    let (write_bytes_per_second, read_bytes_per_second) = host_speeds.unzip();
    Ok(Speeds {
        block_nanoseconds: block_time.as_nanos() as u64,
        allocation_nanoseconds: batch_time.as_nanos() as u64 / SMALL_COUNT as u64,
        write_bytes_per_second,
        read_bytes_per_second,
    })
}

/// How long `make` takes, without the time to drop what it made.
fn median_time<T>(make: impl Fn() -> vma_ash::Result<T>) -> Result<Duration> {
    let mut times = [Duration::ZERO; SAMPLES];
    for time in &mut times {
        let start = Instant::now();
        let _made = make()?;
        *time = start.elapsed();
    }
    times.sort();
    Ok(times[SAMPLES / 2])
}

fn write_and_read_speeds(memory: &mut [u8]) -> (u64, u64) {
    // The system gives the memory its pages at the first write, which is not to be timed.
    memory.fill(0);
    let mut host = vec![1; COPY_SIZE];
    let write = bytes_per_second(memory, |piece| black_box(piece).copy_from_slice(&host));
    let read = bytes_per_second(memory, |piece| black_box(&mut host).copy_from_slice(piece));
    (write, read)
}

fn bytes_per_second(memory: &mut [u8], mut copy: impl FnMut(&mut [u8])) -> u64 {
    let start = Instant::now();
    let mut copied = 0u64;
    loop {
        for piece in memory.chunks_exact_mut(COPY_SIZE) {
            copy(piece);
            copied += COPY_SIZE as u64;
            let elapsed = start.elapsed();
            if elapsed >= COPY_TIME {
                return (copied as f64 / elapsed.as_secs_f64()) as u64;
            }
        }
    }
}
