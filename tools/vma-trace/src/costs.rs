//! What a driver's memory calls cost: lines fitted to an NVIDIA H100 with driver 580.178.

use std::time::Duration;

use ash::vk;

pub fn of_allocating(memory_type: vk::MemoryType, size: u64) -> Duration {
    if is_on_device(memory_type) { cost(120, 19, size) } else { cost(250, 400, size) }
}

pub fn of_freeing(memory_type: vk::MemoryType, size: u64) -> Duration {
    if is_on_device(memory_type) { cost(80, 15, size) } else { cost(500, 72, size) }
}

fn is_on_device(memory_type: vk::MemoryType) -> bool {
    memory_type.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
}

/// Both prices are in microseconds.
fn cost(per_call: u32, per_mib: u32, size: u64) -> Duration {
    let mib = size as f64 / f64::from(1 << 20);
    Duration::from_secs_f64((f64::from(per_call) + f64::from(per_mib) * mib) / 1e6)
}
