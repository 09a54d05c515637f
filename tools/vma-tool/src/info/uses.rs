//! The common uses of memory, and the type that the library picks for each.

use anyhow::{Context, Result};
use ash::vk::{self, BufferUsageFlags as Buffer, ImageUsageFlags as Image};
use serde::Serialize;
use vma_ash::{AllocationFlags as Flags, AllocationOptions, Allocator, MemoryUsage};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    pub name: &'static str,
    /// What a program asks for to get this choice, without the prefixes of the names.
    pub request: &'static str,
    /// None if no type suits.
    pub memory_type: Option<u32>,
}

enum Resource {
    Buffer(Buffer),
    Image(vk::Format, Image),
}

pub fn choices(allocator: &Allocator) -> Result<Vec<Choice>> {
    let auto = |spelling, flags| (spelling, AllocationOptions { flags, ..Default::default() });
    let gpu_only = auto("AUTO", Flags::empty());
    let written = auto("AUTO, SEQUENTIAL_WRITE", Flags::HOST_SEQUENTIAL_WRITE);
    let written_or_staged = auto(
        "AUTO, SEQUENTIAL_WRITE, ALLOW_TRANSFER_INSTEAD",
        Flags::HOST_SEQUENTIAL_WRITE | Flags::ALLOW_TRANSFER_INSTEAD,
    );
    let read = auto("AUTO, RANDOM", Flags::HOST_RANDOM_ACCESS);
    let lazy = (
        "GPU_LAZILY_ALLOCATED",
        AllocationOptions { usage: MemoryUsage::LazilyAllocated, ..Default::default() },
    );

    // Vulkan requires every device to support these formats for these usages.
    let colour = |usage| Resource::Image(vk::Format::R8G8B8A8_UNORM, usage);
    let depth = |usage| Resource::Image(vk::Format::D16_UNORM, usage);
    let buffer = Resource::Buffer;

    [
        ("Vertex buffer", buffer(Buffer::VERTEX_BUFFER | Buffer::TRANSFER_DST), gpu_only),
        ("Texture", colour(Image::SAMPLED | Image::TRANSFER_DST), gpu_only),
        ("Colour target", colour(Image::COLOR_ATTACHMENT), gpu_only),
        ("Depth target", depth(Image::DEPTH_STENCIL_ATTACHMENT), gpu_only),
        ("Transient target", colour(Image::COLOR_ATTACHMENT | Image::TRANSIENT_ATTACHMENT), lazy),
        ("Staging buffer", buffer(Buffer::TRANSFER_SRC), written),
        ("Uniform buffer", buffer(Buffer::UNIFORM_BUFFER), written),
        (
            "Streamed buffer",
            buffer(Buffer::STORAGE_BUFFER | Buffer::TRANSFER_DST),
            written_or_staged,
        ),
        ("Readback buffer", buffer(Buffer::TRANSFER_DST), read),
    ]
    .into_iter()
    .map(|(name, resource, (spelling, request))| {
        let memory_type = ask(allocator, resource, &request).context(name)?;
        Ok(Choice { name, request: spelling, memory_type })
    })
    .collect()
}

fn ask(
    allocator: &Allocator,
    resource: Resource,
    request: &AllocationOptions,
) -> Result<Option<u32>> {
    let answer = match resource {
        Resource::Buffer(usage) => {
            let buffer = vk::BufferCreateInfo::default().size(1 << 16).usage(usage);
            // SAFETY: Every device can create a small buffer of a Vulkan 1.0 usage.
            unsafe { allocator.find_memory_type_for_buffer(&buffer, request) }
        }
        Resource::Image(format, usage) => {
            let image = vk::ImageCreateInfo::default()
                .image_type(vk::ImageType::TYPE_2D)
                .format(format)
                .extent(vk::Extent3D { width: 1024, height: 1024, depth: 1 })
                .mip_levels(1)
                .array_layers(1)
                .samples(vk::SampleCountFlags::TYPE_1)
                .usage(usage);
            // SAFETY: The format and the extent are within what Vulkan requires of every device.
            unsafe { allocator.find_memory_type_for_image(&image, request) }
        }
    };
    match answer {
        Err(error) if error.code() == vk::Result::ERROR_FEATURE_NOT_PRESENT => Ok(None),
        answer => Ok(Some(answer?)),
    }
}
