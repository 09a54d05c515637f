//! The usage of a pool's buffers, and the alignment that Vulkan asks of ranges with that usage.

use core::ffi::c_void;
use core::ptr;

use ash::vk::{self, BufferUsageFlags2KHR as Flags};

use crate::functions::functions;
use vma_core::device::Device;
use vma_host::Result;
use vma_placement::Alignment;

/// Suits every vertex format, index type and indirect command, copies of any power-of-two texel
/// block, and what GLSL assumes of a `buffer_reference`.
const LEAST_ALIGNMENT: u64 = 16;

/// Of `VK_EXT_descriptor_heap`, which is newer than `ash`.
const DESCRIPTOR_HEAP: Flags = Flags::from_raw(0x1000_0000);

/// Vulkan asks 256 for the offsets of these, or a limit that it caps at 256.
const COARSE_USAGES: Flags = Flags::from_raw(
    Flags::ACCELERATION_STRUCTURE_STORAGE.as_raw()
        | Flags::SHADER_BINDING_TABLE.as_raw()
        | Flags::MICROMAP_STORAGE_EXT.as_raw()
        | Flags::MICROMAP_BUILD_INPUT_READ_ONLY_EXT.as_raw()
        | Flags::SAMPLER_DESCRIPTOR_BUFFER_EXT.as_raw()
        | Flags::RESOURCE_DESCRIPTOR_BUFFER_EXT.as_raw(),
);

#[derive(Clone, Copy)]
pub struct Usage {
    pub flags: Flags,
    /// The user gave the flags in a `VkBufferUsageFlags2CreateInfo`, so the driver knows that struct.
    pub is_chained: bool,
}

impl Usage {
    /// What Vulkan asks of the offset at which a buffer is bound for any of these uses.
    pub(super) fn alignment(self, device: &Device) -> Result<Alignment> {
        let limits = &device.properties.limits;
        let texels = Flags::UNIFORM_TEXEL_BUFFER | Flags::STORAGE_TEXEL_BUFFER;
        let rules = [
            (Flags::UNIFORM_BUFFER, limits.min_uniform_buffer_offset_alignment),
            (Flags::STORAGE_BUFFER, limits.min_storage_buffer_offset_alignment),
            (texels, limits.min_texel_buffer_offset_alignment),
            (COARSE_USAGES, 256),
        ];
        let demands = rules.into_iter().filter(|&(usages, _)| self.flags.intersects(usages));
        let mut strictest = demands.map(|(_, alignment)| alignment).fold(LEAST_ALIGNMENT, u64::max);
        if self.flags.contains(DESCRIPTOR_HEAP) {
            strictest = strictest.max(descriptor_heap_alignment(device)?);
        }
        Ok(Alignment::at_least(strictest))
    }
}

functions! {
    struct Functions {
        properties: PFN_vkGetPhysicalDeviceProperties2,
    }
}

/// `VkPhysicalDeviceDescriptorHeapPropertiesEXT`.
#[repr(C)]
struct DescriptorHeapProperties {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    sampler_heap_alignment: u64,
    resource_heap_alignment: u64,
    /// Room for twelve more sizes, a `size_t` and four 32-bit members.
    rest: [u64; 15],
}

/// Suits both kinds of heap, since one usage bit stands for the two.
fn descriptor_heap_alignment(device: &Device) -> Result<u64> {
    let mut heaps = DescriptorHeapProperties {
        s_type: vk::StructureType::from_raw(1_000_135_008),
        p_next: ptr::null_mut(),
        sampler_heap_alignment: 0,
        resource_heap_alignment: 0,
        rest: [0; _],
    };
    let mut all =
        vk::PhysicalDeviceProperties2 { p_next: (&raw mut heaps).cast(), ..Default::default() };
    // SAFETY: the device is live, and the usage is valid only if it has the extension.
    unsafe { (Functions::load(device)?.properties)(device.physical, &mut all) };
    Ok(heaps.sampler_heap_alignment.max(heaps.resource_heap_alignment))
}
