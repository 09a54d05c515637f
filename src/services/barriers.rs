//! Gathers barriers into few `vkCmdPipelineBarrier` calls, without host memory.

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages};

/// How many barriers of each kind go into one call.
const PER_CALL: usize = 32;

/// A dependency between two sets of stages. It makes every write of the earlier ones visible to
/// the later ones, so only layouts and changes of queue family need barriers of their own.
pub struct Barriers {
    record: vk::PFN_vkCmdPipelineBarrier,
    commands: vk::CommandBuffer,
    earlier: Stages,
    later: Stages,
    buffers: [vk::BufferMemoryBarrier<'static>; PER_CALL],
    buffer_count: usize,
    images: [vk::ImageMemoryBarrier<'static>; PER_CALL],
    image_count: usize,
}

impl Barriers {
    /// Records a dependency of `later` on `earlier`, with the barriers that `add` adds.
    ///
    /// # Safety
    /// `commands` must be recording, outside a render pass and on this thread alone, and the
    /// barriers must be valid in it.
    pub unsafe fn record(
        record: vk::PFN_vkCmdPipelineBarrier,
        commands: vk::CommandBuffer,
        (earlier, later): (Stages, Stages),
        add: impl FnOnce(&mut Self),
    ) {
        let mut barriers = Self {
            record,
            commands,
            earlier,
            later,
            buffers: Default::default(),
            buffer_count: 0,
            images: Default::default(),
            image_count: 0,
        };
        add(&mut barriers);
        barriers.flush();
    }

    pub fn buffer(&mut self, barrier: vk::BufferMemoryBarrier<'static>) {
        if self.buffer_count == PER_CALL {
            self.flush();
        }
        self.buffers[self.buffer_count] = barrier;
        self.buffer_count += 1;
    }

    pub fn image(&mut self, barrier: vk::ImageMemoryBarrier<'static>) {
        if self.image_count == PER_CALL {
            self.flush();
        }
        self.images[self.image_count] = barrier;
        self.image_count += 1;
    }

    fn flush(&mut self) {
        let all_memory = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(match self.later {
                Stages::HOST => Access::HOST_READ,
                _ => Access::MEMORY_READ | Access::MEMORY_WRITE,
            });
        // SAFETY: promised to `record`, which is the only maker of `Self`.
        unsafe {
            (self.record)(
                self.commands,
                self.earlier,
                self.later,
                vk::DependencyFlags::empty(),
                1,
                &all_memory,
                self.buffer_count as u32,
                self.buffers.as_ptr(),
                self.image_count as u32,
                self.images.as_ptr(),
            );
        }
        (self.buffer_count, self.image_count) = (0, 0);
    }
}
