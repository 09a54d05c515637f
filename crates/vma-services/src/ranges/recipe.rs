//! How a buffer pool's buffers are made, and how its ranges must be aligned.

use core::ptr;

use ash::vk::{self, BufferUsageFlags2KHR as UsageFlags};

use super::{BufferPoolInfo, Usage};
use crate::external::keep_private;
use crate::functions::functions;
use crate::options::{KeptOptions, or_automatic};
use vma_core::allocator::{
    Allocation, AllocationFlags as Flags, Allocator, Call, Options, checked_alignment,
};
use vma_core::device::{Device, DeviceMemory};
use vma_host::{Result, Vec, misuse};
use vma_placement::Alignment;

functions! {
    struct Functions {
        buffer_address: PFN_vkGetBufferDeviceAddress,
    }
}

/// A buffer or a part of one, as the GPU and the host find it.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub buffer: vk::Buffer,
    pub offset: u64,
    /// Null unless it is mapped.
    pub data: *mut u8,
    /// Zero without the usage `SHADER_DEVICE_ADDRESS`.
    pub address: vk::DeviceAddress,
}

// SAFETY: it only tells the address of mapped memory, which takes `unsafe` to follow.
unsafe impl Send for Place {}
// SAFETY: as for `Send`.
unsafe impl Sync for Place {}

impl Place {
    /// The place `bytes` further on.
    #[inline(always)]
    pub fn advanced(self, bytes: u64) -> Self {
        Self {
            buffer: self.buffer,
            offset: self.offset + bytes,
            data: if self.data.is_null() {
                self.data
            } else {
                self.data.wrapping_add(bytes as usize)
            },
            address: if self.address == 0 { 0 } else { self.address + bytes },
        }
    }
}

pub(super) struct Recipe {
    /// The least that any range gets.
    pub alignment: Alignment,
    /// Whether any buffer may lie in memory that is not coherent.
    pub needs_flushes: bool,
    usage: Usage,
    options: KeptOptions,
    queue_families: Vec<u32>,
    /// `None` unless the buffers have addresses.
    functions: Option<Functions>,
}

impl Recipe {
    pub fn new(allocator: &Allocator, info: &BufferPoolInfo) -> Result<Self> {
        let &BufferPoolInfo { usage, min_alignment, options, .. } = info;
        let mut options = keep_private(allocator, or_automatic(options));
        if usage.flags.is_empty() {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "the usage is 0"));
        }
        if options.flags.intersects(Flags::DONT_BIND | Flags::NAMED) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "pAllocationCreateInfo cannot have the flags DONT_BIND or USER_DATA_COPY_STRING \
                 for buffers that ranges share"
            ));
        }
        let alignment = usage.alignment(&allocator.device)?.max(checked_alignment(min_alignment)?);
        // So that pointers and addresses are as aligned as offsets.
        options.min_alignment = alignment.max(checked_alignment(options.min_alignment)?).get();
        (options.user_data, options.pinned) = (ptr::null_mut(), true);
        if !options.flags.host_access().is_empty() {
            options.flags |= Flags::MAPPED;
        }

        let mut queue_families = Vec::new(allocator.host);
        for family in info.queue_families {
            // Vulkan forbids repeats, and an engine's queues often turn out to be of one family.
            if !queue_families.contains(family) {
                queue_families.push(*family)?;
            }
        }
        let addressed = usage.flags.contains(UsageFlags::SHADER_DEVICE_ADDRESS);
        let functions = addressed.then(|| Functions::load(&allocator.device)).transpose()?;
        let options = options.into();
        Ok(Self { alignment, needs_flushes: false, usage, options, queue_families, functions })
    }

    /// Learns from the first buffer's memory. A range's alignment is chosen before its buffer is,
    /// so either all ranges keep to whole atoms, or no buffer may be in memory that needs it.
    pub fn learn_from(&mut self, device: &Device, memory: &DeviceMemory) {
        self.needs_flushes = memory.needs_flushes();
        if self.needs_flushes {
            self.alignment = self.alignment.max(device.atom);
            return;
        }
        let types = &device.memory_types;
        let coherent = (0..types.count()).filter(|&index| !types.needs_flushes(index));
        let wanted =
            if self.options.memory_type_bits == 0 { !0 } else { self.options.memory_type_bits };
        let memory_type_bits = wanted & coherent.map(|index| 1 << index).sum::<u32>();
        self.options = Options { memory_type_bits, ..*self.options }.into();
    }

    pub fn make(
        &self,
        allocator: &Allocator,
        call: Call,
        size: u64,
    ) -> Result<(Place, Allocation)> {
        let Usage { flags, is_chained } = self.usage;
        let chained = vk::BufferUsageFlags2CreateInfoKHR::default().usage(flags);
        let info = vk::BufferCreateInfo {
            p_next: if is_chained { ptr::from_ref(&chained).cast() } else { ptr::null() },
            size,
            usage: vk::BufferUsageFlags::from_raw(flags.as_raw() as u32),
            sharing_mode: match self.queue_families.len() {
                0 | 1 => vk::SharingMode::EXCLUSIVE,
                _ => vk::SharingMode::CONCURRENT,
            },
            queue_family_index_count: self.queue_families.len() as u32,
            p_queue_family_indices: self.queue_families.as_ptr(),
            ..Default::default()
        };
        // SAFETY: the caller of `BufferPool::new` vouched for the usage, the families and the
        // options, and what the info points to outlives the call.
        let (buffer, allocation) = unsafe { allocator.create(call, &info, *self.options) }?;
        let address = self.functions.map_or(0, |functions| {
            let info = vk::BufferDeviceAddressInfo::default().buffer(buffer);
            // SAFETY: the buffer is bound, and has the usage that this needs.
            unsafe { (functions.buffer_address)(allocator.device.handle, &info) }
        });
        let data = allocation.mapped_data(&*allocation.memory()?);
        Ok((Place { buffer, offset: 0, data, address }, allocation))
    }
}
