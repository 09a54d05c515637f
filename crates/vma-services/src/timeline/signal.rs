//! How the GPU says that a step is done.

use ash::vk;

use crate::functions::{functions, missing};
use vma_core::device::{Device, driver};
use vma_host::{Result, misuse};

functions! {
    pub(super) struct Functions {
        wait_for_fences: PFN_vkWaitForFences,
        #[optional]
        wait_semaphores: PFN_vkWaitSemaphores,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    /// The work is known to be done.
    Done,
    Fence(vk::Fence),
    /// A timeline semaphore, and the value that it will reach.
    Semaphore(vk::Semaphore, u64),
}

impl Signal {
    /// Refuses a signal that could never be waited for, or that would say "done" at once.
    pub(super) fn check(self, functions: &Functions) -> Result {
        match self {
            Self::Semaphore(_, 0) => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the signal's semaphore value is 0, which every semaphore has reached already; \
                 give a timeline semaphore and the value that the submission signals"
            )),
            Self::Semaphore(..) => functions.wait_semaphores().map(drop),
            Self::Done | Self::Fence(_) => Ok(()),
        }
    }

    /// Whether it has come within `timeout` nanoseconds. With zero, Vulkan only looks.
    ///
    /// # Safety
    /// Its fence or semaphore must be a live one of `device`.
    pub(super) unsafe fn wait(
        self,
        device: &Device,
        functions: &Functions,
        timeout: u64,
    ) -> Result<bool> {
        let result = match self {
            Self::Done => return Ok(true),
            Self::Fence(fence) => {
                let wait = functions.wait_for_fences;
                // SAFETY: the caller vouches for the fence.
                let result = unsafe { wait(device.handle, 1, &fence, vk::TRUE, timeout) };
                driver!(result, "vkWaitForFences")
            }
            Self::Semaphore(semaphore, value) => {
                let (wait, semaphores, values) =
                    (functions.wait_semaphores()?, [semaphore], [value]);
                let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
                // SAFETY: the caller vouches for the semaphore.
                driver!(unsafe { wait(device.handle, &info, timeout) }, "vkWaitSemaphores")
            }
        };
        match result {
            Err(error) if error.code == vk::Result::TIMEOUT => Ok(false),
            result => result.map(|()| true),
        }
    }
}

impl Functions {
    fn wait_semaphores(&self) -> Result<vk::PFN_vkWaitSemaphores> {
        self.wait_semaphores.ok_or_else(|| missing!(PFN_vkWaitSemaphores))
    }
}
