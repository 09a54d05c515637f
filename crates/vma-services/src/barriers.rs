//! Gathers barriers into few `vkCmdPipelineBarrier` calls, without host memory.

use arrayvec::ArrayVec;
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages};

// We do not know how a resource was used or will be, so copies are ordered against everything.
pub const BEFORE_COPIES: (Stages, Stages) = (Stages::ALL_COMMANDS, Stages::TRANSFER);
pub const AFTER_COPIES: (Stages, Stages) = (Stages::TRANSFER, Stages::ALL_COMMANDS);

/// How many barriers of each kind go into one call.
const PER_CALL: usize = 32;

/// Makes every write of the earlier stages visible to every access of the later ones.
pub fn all_memory() -> vk::MemoryBarrier<'static> {
    vk::MemoryBarrier::default()
        .src_access_mask(Access::MEMORY_WRITE)
        .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)
}

/// A dependency between two sets of stages. It makes every write of the earlier ones visible to
/// the later ones, so only layouts and changes of queue family need barriers of their own.
pub struct Barriers {
    record: vk::PFN_vkCmdPipelineBarrier,
    commands: vk::CommandBuffer,
    earlier: Stages,
    later: Stages,
    buffers: ArrayVec<vk::BufferMemoryBarrier<'static>, PER_CALL>,
    images: ArrayVec<vk::ImageMemoryBarrier<'static>, PER_CALL>,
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
            buffers: ArrayVec::new(),
            images: ArrayVec::new(),
        };
        add(&mut barriers);
        barriers.flush();
    }

    pub fn buffer(&mut self, barrier: vk::BufferMemoryBarrier<'static>) {
        if self.buffers.is_full() {
            self.flush();
        }
        self.buffers.push(barrier);
    }

    pub fn image(&mut self, barrier: vk::ImageMemoryBarrier<'static>) {
        if self.images.is_full() {
            self.flush();
        }
        self.images.push(barrier);
    }

    fn flush(&mut self) {
        let all_memory = match self.later {
            Stages::HOST => all_memory().dst_access_mask(Access::HOST_READ),
            _ => all_memory(),
        };
        // SAFETY: promised to `record`, which is the only maker of `Self`.
        unsafe {
            (self.record)(
                self.commands,
                self.earlier,
                self.later,
                vk::DependencyFlags::empty(),
                1,
                &all_memory,
                self.buffers.len() as u32,
                self.buffers.as_ptr(),
                self.images.len() as u32,
                self.images.as_ptr(),
            );
        }
        self.buffers.clear();
        self.images.clear();
    }
}
