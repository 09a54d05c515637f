//! Writes into buffers and linear images that the host can map.

use ash::vk::{self, MemoryPropertyFlags as Flags};

use super::job::{BufferCopy, Data, ImageCopy, Job, Transitions, Work};
use super::pixels::Rows;
use super::{BufferRegion, RegionFlags, TransferFlags, Transfers};
use vma_core::allocator::Allocation;
use vma_core::device::{Device, Direction};
use vma_host::Result;
use vma_host::sync::Relaxed;

/// One bit for each memory type of the largest device-local heap that has the `wanted` properties.
/// Without a resizable BAR, the mappable part of a GPU's memory is another, small heap, which
/// programs need for what they write every frame.
pub(super) fn main_memory(device: &Device, wanted: Flags) -> u32 {
    let types = &device.memory_types;
    let heaps = types.properties.memory_heaps_as_slice().iter().zip(0..);
    let local = heaps.filter(|(heap, _)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let Some((_, largest)) = local.min_by_key(|(heap, _)| !heap.size) else { return 0 };
    types.in_heap(largest) & types.having(wanted | Flags::DEVICE_LOCAL)
}

pub(super) fn mappable_main_memory(device: &Device) -> u32 {
    main_memory(device, Flags::HOST_VISIBLE)
}

impl Transfers {
    /// Writes a region that has passed its checks, if the GPU cannot be using it and the host can
    /// reach it. Memory that fails to map is no error, since staging does not need to map it.
    #[inline]
    pub(super) fn write_directly(
        &self,
        region: &BufferRegion,
        copy: BufferCopy,
        data: &[u8],
        is_new: bool,
    ) -> bool {
        let may_write = (is_new || region.flags.contains(RegionFlags::IDLE))
            && !self.flags.contains(TransferFlags::ALWAYS_STAGE);
        let Some((allocation, start)) = region.memory.filter(|_| may_write) else { return false };
        let Some(memory) = allocation.memory().ok().filter(|it| it.is_host_visible()) else {
            return false;
        };
        let (device, at) = (&self.allocator.device, allocation.offset() + start + region.offset);
        // A flush writes back whole atoms, over whatever the GPU has put in the rest.
        let has_whole_atoms = || {
            let end = at + region.size;
            let is_last = is_new || end == allocation.offset() + allocation.size();
            device.atom.padding(at) == 0 && (is_last || device.atom.padding(end) == 0)
        };
        if memory.needs_flushes() && !has_whole_atoms() {
            return false;
        }
        // SAFETY: `check_buffer` has found the region to lie within the allocation, the data is as
        // long as the region, and the user promises that nothing else is using those bytes.
        let result = unsafe {
            let write = |to| self.write(&Work::Buffer(copy), data.into(), to);
            device.access_memory(Direction::Flush, &memory, at, region.size, write)
        };
        result.map(|()| self.counters.direct.fetch_add(region.size, Relaxed)).is_ok()
    }

    /// Writes all of a new linear image of one subresource, and leaves the GPU its change of layout.
    pub(super) fn write_linear_image(
        &self,
        transitions: Transitions,
        allocation: Allocation,
        rows: &Rows,
    ) -> Result {
        let (part, device) = (rows.part, &self.allocator.device);
        let subresource = vk::ImageSubresource::default().aspect_mask(part.aspect);
        let mut layout = vk::SubresourceLayout::default();
        // SAFETY: the image is live and linear, and has this subresource.
        unsafe {
            (self.functions.subresource_layout)(
                device.handle,
                transitions.image,
                &subresource,
                &mut layout,
            )
        };
        let write = |first: *mut u8| {
            let pitch = rows.row_pitch as usize;
            for index in 0..part.rows() as usize {
                let row = &rows.bytes[index * pitch..][..part.row_bytes() as usize];
                let to = first.wrapping_add(index * layout.row_pitch as usize);
                // SAFETY: this is where the driver says that the row lies, in memory that is mapped.
                unsafe { to.copy_from_nonoverlapping(row.as_ptr(), row.len()) };
            }
        };
        let (memory, at) = (allocation.memory()?, allocation.offset() + layout.offset);
        // SAFETY: the driver says that the subresource lies here, in an allocation that is new.
        unsafe {
            self.allocator.device.access_memory(Direction::Flush, &memory, at, layout.size, write)
        }?;
        self.enqueue(&[Job::new(Work::Image(ImageCopy { transitions, part }), Data::None)])?;
        self.counters.direct.fetch_add(part.bytes(), Relaxed);
        Ok(())
    }
}
