//! The crate on the machine's first Vulkan device, under the validation layer where it is installed.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a plain and valid use of Vulkan")]

mod allocator;
mod defragmentation;
mod disguise;
mod gpu;
mod mapping;
mod residency;
mod resizing;
mod services;
mod virtual_blocks;

use ash::vk;
use gpu::Gpu;
use vma_ash::*;

const MIB: u64 = 1 << 20;

fn buffer_info(size: u64) -> vk::BufferCreateInfo<'static> {
    let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
    vk::BufferCreateInfo::default().size(size).usage(usage)
}

fn image_info(side: u32) -> vk::ImageCreateInfo<'static> {
    vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(vk::Format::R8G8B8A8_UNORM)
        .extent(vk::Extent3D { width: side, height: side, depth: 1 })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST)
}

fn buffer(allocator: &Allocator, size: u64, options: &AllocationOptions) -> Buffer {
    unsafe { allocator.create_buffer(&buffer_info(size), options) }.unwrap()
}

/// A pool for `AllocationOptions::READBACK`, with blocks of 1 MiB.
fn small_pool(allocator: &Allocator) -> Pool {
    let readback = AllocationOptions::READBACK;
    let memory_type = unsafe { allocator.find_memory_type_for_buffer(&buffer_info(1), &readback) };
    let options = PoolOptions { block_size: Some(MIB), name: Some(c"small"), ..Default::default() };
    allocator.create_pool(memory_type.unwrap(), &options).unwrap()
}

fn in_pool(pool: &Pool) -> AllocationOptions<'_> {
    AllocationOptions { pool: Some(pool), ..AllocationOptions::READBACK }
}

fn live_allocations(allocator: &Allocator) -> u32 {
    allocator.statistics().total.statistics.allocations
}

/// Notes that the device lacks what a test needs. CI's has everything.
fn skip(lack: &str) {
    assert!(std::env::var_os("CI").is_none(), "nothing may be skipped in CI: {lack}");
    // Unlike `eprintln!`, this is not hidden when the test passes.
    let line = format!("skipped: the device lacks {lack}\n");
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let sentence = result.unwrap_err().to_string();
    assert!(sentence.contains(words), "{sentence}");
}
