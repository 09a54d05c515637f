//! Turns Vulkan's structures into a trace's, and decides what a trace leaves out.

use std::ffi::c_void;

use ash::vk::{self, Handle};
use vma_trace::format::{Constraints, Dedicated, Event, Image, Resource, Shape};

use crate::device::Queries;
use crate::loader::{chain, find};

/// The layer asks for the requirements itself, since a program may have them from elsewhere.
///
/// # Safety
/// `buffer` was just created on `device` from `info`, and `queries` are that device's.
pub unsafe fn buffer(
    queries: &Queries,
    device: vk::Device,
    buffer: vk::Buffer,
    info: &vk::BufferCreateInfo,
) -> Option<Resource> {
    // SAFETY: The caller's promise.
    unsafe {
        let requirements = match *queries {
            Queries::WithDedicated(query, _) => {
                let subject = vk::BufferMemoryRequirementsInfo2::default().buffer(buffer);
                with_dedicated(|answer| query(device, &subject, answer))
            }
            Queries::Plain(query, _) => plain(|answer| query(device, buffer, answer)),
            Queries::Missing => return None,
        };
        let usage = find::<vk::BufferUsageFlags2CreateInfoKHR>(info.p_next)
            .map_or(info.usage.as_raw().into(), |wider| wider.usage.as_raw());
        Some(resource(requirements, Shape::Buffer { size: info.size }, usage, info.flags.as_raw()))
    }
}

/// Leaves out an image whose memory comes in several planes or from a swapchain.
///
/// # Safety
/// `image` was just created on `device` from `info`, and `queries` are that device's.
pub unsafe fn image(
    queries: &Queries,
    device: vk::Device,
    image: vk::Image,
    info: &vk::ImageCreateInfo,
) -> Option<Resource> {
    // SAFETY: The caller's promise.
    let requirements = unsafe {
        let swapchain = find::<vk::ImageSwapchainCreateInfoKHR>(info.p_next);
        if info.flags.contains(vk::ImageCreateFlags::DISJOINT)
            || swapchain.is_some_and(|it| !it.swapchain.is_null())
        {
            return None;
        }
        match *queries {
            Queries::WithDedicated(_, query) => {
                let subject = vk::ImageMemoryRequirementsInfo2::default().image(image);
                with_dedicated(|answer| query(device, &subject, answer))
            }
            Queries::Plain(_, query) => plain(|answer| query(device, image, answer)),
            Queries::Missing => return None,
        }
    };
    let shape = Shape::Image(Image {
        image_type: info.image_type,
        format: info.format,
        extent: info.extent,
        levels: info.mip_levels,
        layers: info.array_layers,
        samples: info.samples,
        tiling: info.tiling,
    });
    Some(resource(requirements, shape, info.usage.as_raw().into(), info.flags.as_raw()))
}

type Requirements = (vk::MemoryRequirements, Dedicated);

fn plain(query: impl FnOnce(&mut vk::MemoryRequirements)) -> Requirements {
    let mut answer = vk::MemoryRequirements::default();
    query(&mut answer);
    (answer, Dedicated::Indifferent)
}

fn with_dedicated(query: impl FnOnce(&mut vk::MemoryRequirements2)) -> Requirements {
    let mut dedicated = vk::MemoryDedicatedRequirements::default();
    let mut answer = vk::MemoryRequirements2::default().push_next(&mut dedicated);
    query(&mut answer);
    let memory = answer.memory_requirements;
    if dedicated.requires_dedicated_allocation == vk::TRUE {
        (memory, Dedicated::Required)
    } else if dedicated.prefers_dedicated_allocation == vk::TRUE {
        (memory, Dedicated::Preferred)
    } else {
        (memory, Dedicated::Indifferent)
    }
}

fn resource((memory, dedicated): Requirements, shape: Shape, usage: u64, flags: u32) -> Resource {
    Resource {
        required_size: memory.size,
        alignment: memory.alignment,
        shape,
        usage,
        flags,
        constraints: Some(Constraints { memory_type_bits: memory.memory_type_bits, dedicated }),
    }
}

/// Whether one bind of a batch succeeded. The batch as a whole returned `result`.
///
/// # Safety
/// `p_next` is that bind's chain.
pub unsafe fn was_bound(result: vk::Result, p_next: *const c_void) -> bool {
    result == vk::Result::SUCCESS
        // SAFETY: The caller's promise. The driver has written the status.
        || unsafe {
            find::<vk::BindMemoryStatusKHR>(p_next)
                .is_some_and(|status| *status.p_result == vk::Result::SUCCESS)
        }
}

/// Leaves out imported memory, which somebody else allocated and no allocator could save.
///
/// # Safety
/// `info` is valid.
pub unsafe fn allocation(
    info: &vk::MemoryAllocateInfo,
    outcome: Result<vk::DeviceMemory, vk::Result>,
) -> Option<Event> {
    // SAFETY: The caller's promise.
    if unsafe { chain(info.p_next).any(|structure| imports(structure)) } {
        return None;
    }
    // SAFETY: The caller's promise.
    let dedicated = unsafe { find::<vk::MemoryDedicatedAllocateInfo>(info.p_next) }
        .is_some_and(|it| !it.buffer.is_null() || !it.image.is_null());
    let (size, memory_type) = (info.allocation_size, info.memory_type_index);
    Some(match outcome {
        Ok(memory) => Event::Allocate { memory: memory.as_raw(), size, memory_type, dedicated },
        Err(result) => Event::Failure { size, memory_type, result },
    })
}

/// # Safety
/// `structure` is part of a valid chain.
unsafe fn imports(structure: *const vk::BaseInStructure) -> bool {
    // SAFETY: A structure's tag gives its type.
    let handle_type = unsafe {
        match (*structure).s_type {
            vk::StructureType::IMPORT_MEMORY_FD_INFO_KHR => {
                (*structure.cast::<vk::ImportMemoryFdInfoKHR>()).handle_type
            }
            vk::StructureType::IMPORT_MEMORY_WIN32_HANDLE_INFO_KHR => {
                (*structure.cast::<vk::ImportMemoryWin32HandleInfoKHR>()).handle_type
            }
            vk::StructureType::IMPORT_MEMORY_HOST_POINTER_INFO_EXT => {
                (*structure.cast::<vk::ImportMemoryHostPointerInfoEXT>()).handle_type
            }
            _ => return false,
        }
    };
    !handle_type.is_empty()
}
