//! Makes a trace's resources with a library that has VMA's API, and measures it.
//!
//! The events of all threads run on one, without pauses, while the library's clock shows the
//! recorded time.

mod allocator;
pub mod library;
mod null;
mod request;
mod types;

use std::io::Read;

use anyhow::{Context, Result};
use ash::vk;

use crate::Survey;
use crate::figures::Figures;
use crate::format::Reader;
use crate::program::{Change, Program};
use allocator::Allocator;
use library::Library;

/// A Vulkan device to replay on.
#[derive(Clone, Copy)]
pub struct Gpu {
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub instance: vk::Instance,
    pub physical_device: vk::PhysicalDevice,
    pub device: vk::Device,
    /// A version that both the instance and the device have.
    pub api_version: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub figures: Figures,
    /// The images that the GPU cannot create, for each of which a buffer of its size stood in.
    pub substitutes: u64,
}

/// Replays the trace that `survey` was made from: on `gpu`, or else on the null driver.
///
/// # Safety
/// The library's functions follow VMA's API, and the handles in `gpu` are valid.
pub unsafe fn replay(
    trace: impl Read,
    survey: &Survey,
    library: &Library,
    gpu: Option<Gpu>,
) -> Result<Outcome> {
    let mut reader = Reader::new(trace)?;
    let mut program = Program::new(reader.device().clone());
    // SAFETY: The caller vouches for both.
    let mut allocator = unsafe { Allocator::new(library, gpu, reader.device()) }?;
    let end_of_frame = survey.end_of_frame();

    // A trace that is still being recorded has grown since the survey.
    for _ in 0..survey.events {
        let record = reader.read()?.context("the file has shrunk since it was first read")?;
        allocator.advance_clock(record.time);
        let follow = |change: Change| match change {
            Change::Placed { id, resource, memory } => allocator.create(id, resource, memory),
            Change::Mapped { id } => allocator.map(id),
            Change::Released { id, .. } => allocator.destroy(id),
            Change::Allocated(_) | Change::Freed(_) | Change::Aliased => {}
        };
        program.apply(&record.event, follow).map_err(|error| reader.locate(error))?;
        if record.event == end_of_frame {
            allocator.end_frame();
        }
    }
    Ok(allocator.outcome())
}
