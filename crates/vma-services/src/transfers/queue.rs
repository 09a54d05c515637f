//! The queue that we were given, and the Vulkan objects of one submission to it.

use core::ffi::c_void;

use ash::vk;

use super::host_data::UserData;
use crate::functions::functions;
use vma_core::device::{Device, driver};
use vma_host::Result;

functions! {
    struct Functions {
        create_pool: PFN_vkCreateCommandPool,
        destroy_pool: PFN_vkDestroyCommandPool,
        reset_pool: PFN_vkResetCommandPool,
        allocate_commands: PFN_vkAllocateCommandBuffers,
        begin: PFN_vkBeginCommandBuffer,
        end: PFN_vkEndCommandBuffer,
        create_fence: PFN_vkCreateFence,
        destroy_fence: PFN_vkDestroyFence,
        reset_fences: PFN_vkResetFences,
        submit: PFN_vkQueueSubmit,
    }
}

/// The user's stand-in for `vkQueueSubmit`, which takes their pointer first.
pub type Submit = unsafe extern "system" fn(
    *mut c_void,
    vk::Queue,
    *const vk::SubmitInfo<'static>,
    vk::Fence,
) -> vk::Result;

pub struct Queue {
    pub(super) handle: vk::Queue,
    submit: Option<(Submit, UserData)>,
    functions: Functions,
}

/// A pool each lets submissions be reset without a lock, and gives their memory back in one go.
#[derive(Clone, Copy, Default)]
pub struct Submission {
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    pub fence: vk::Fence,
}

impl Queue {
    /// # Safety
    /// The queue must be the device's, and `submit` behave as `vkQueueSubmit` on any thread.
    /// Without `submit`, no other thread may use the queue during any call of its transfer context
    /// that uploads, waits, polls a readback or submits.
    pub unsafe fn new(
        device: &Device,
        handle: vk::Queue,
        submit: Option<(Submit, *mut c_void)>,
    ) -> Result<Self> {
        let submit = submit.map(|(submit, user_data)| (submit, UserData(user_data)));
        Ok(Self { handle, submit, functions: Functions::load(device)? })
    }

    pub(super) fn create_submission(&self, device: &Device, family: u32) -> Result<Submission> {
        let (functions, callbacks) = (&self.functions, device.allocation_callbacks());
        let mut made = Submission::default();
        // SAFETY: the create infos are valid. A handle is kept only if its call succeeded.
        let mut create = || unsafe {
            let (mut pool, mut fence) = Default::default();
            let info = vk::CommandPoolCreateInfo::default()
                .flags(vk::CommandPoolCreateFlags::TRANSIENT)
                .queue_family_index(family);
            let result = (functions.create_pool)(device.handle, &info, callbacks, &mut pool);
            made.pool = driver!(result, "vkCreateCommandPool").map(|()| pool)?;

            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let result = (functions.allocate_commands)(device.handle, &info, &mut made.commands);
            driver!(result, "vkAllocateCommandBuffers")?;

            let info = vk::FenceCreateInfo::default();
            let result = (functions.create_fence)(device.handle, &info, callbacks, &mut fence);
            driver!(result, "vkCreateFence").map(|()| made.fence = fence)
        };
        // SAFETY: nothing has been submitted.
        create().inspect_err(|_| unsafe { self.destroy_submission(device, made) })?;
        Ok(made)
    }

    /// # Safety
    /// It may not be in flight, awaited, or used again.
    pub(super) unsafe fn destroy_submission(&self, device: &Device, submission: Submission) {
        let callbacks = device.allocation_callbacks();
        // SAFETY: the caller promises that the submission is idle. Null handles are ignored.
        unsafe {
            (self.functions.destroy_fence)(device.handle, submission.fence, callbacks);
            (self.functions.destroy_pool)(device.handle, submission.pool, callbacks);
        }
    }

    /// Submits what `record` records. A semaphore to signal is binary if its value is zero.
    ///
    /// # Safety
    /// The submission may not be in flight or awaited, and one thread at a time may be here.
    pub(super) unsafe fn submit(
        &self,
        device: &Device,
        Submission { pool, commands, fence }: Submission,
        signal: Option<(vk::Semaphore, u64)>,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result {
        let functions = &self.functions;
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let (semaphore, value) = signal.unzip();
        let mut values =
            vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(value.as_slice());
        let mut info = vk::SubmitInfo::default()
            .command_buffers(core::slice::from_ref(&commands))
            .signal_semaphores(semaphore.as_slice());
        if value.is_some_and(|value| value != 0) {
            info = info.push_next(&mut values);
        }
        // SAFETY: the caller promises that the submission is idle, and that of `new` vouched for
        // the queue.
        unsafe {
            driver!((functions.reset_fences)(device.handle, 1, &fence), "vkResetFences")?;
            let keep_memory = vk::CommandPoolResetFlags::empty();
            driver!(
                (functions.reset_pool)(device.handle, pool, keep_memory),
                "vkResetCommandPool"
            )?;
            driver!((functions.begin)(commands, &begin), "vkBeginCommandBuffer")?;
            record(commands);
            driver!((functions.end)(commands), "vkEndCommandBuffer")?;
            let result = match self.submit {
                Some((submit, UserData(user_data))) => {
                    submit(user_data, self.handle, (&raw const info).cast(), fence)
                }
                None => (functions.submit)(self.handle, 1, &info, fence),
            };
            driver!(result, "vkQueueSubmit")
        }
    }
}
