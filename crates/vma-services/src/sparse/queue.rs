//! Submits batches so that they take effect in order.
//!
//! Vulkan lets sparse binds overtake one another, even on one queue: a tile that is released and
//! committed again could end up unbound. So each batch waits on a semaphore that the one before it
//! signals. Two binary semaphores take turns, which works in Vulkan 1.0.

use core::{iter, slice};

use ash::vk;

use crate::functions::functions;
use crate::timeline::{Signal, Timeline};
use vma_core::allocator::Allocator;
use vma_core::device::driver;
use vma_host::{Host, Ptr, Result, Vec};

functions! {
    struct Functions {
        bind_sparse: PFN_vkQueueBindSparse,
        create_semaphore: PFN_vkCreateSemaphore,
        destroy_semaphore: PFN_vkDestroySemaphore,
        create_fence: PFN_vkCreateFence,
        reset_fences: PFN_vkResetFences,
        destroy_fence: PFN_vkDestroyFence,
    }
}

/// The user's semaphores.
#[derive(Clone, Copy)]
pub struct Semaphores<'a> {
    pub handles: &'a [vk::Semaphore],
    /// One for each, or none if all are binary.
    pub values: &'a [u64],
}

pub struct Synchronization<'a> {
    waits: Semaphores<'a>,
    signals: Semaphores<'a>,
    fence: vk::Fence,
}

impl<'a> Synchronization<'a> {
    /// # Safety
    /// These must be fit for `vkQueueBindSparse` on the pager's queue, which no other thread may
    /// use while they are submitted.
    pub unsafe fn new(waits: Semaphores<'a>, signals: Semaphores<'a>, fence: vk::Fence) -> Self {
        Self { waits, signals, fence }
    }

    fn is_empty(&self) -> bool {
        self.waits.handles.is_empty()
            && self.signals.handles.is_empty()
            && self.fence == vk::Fence::null()
    }
}

pub struct BindQueue {
    handle: vk::Queue,
    /// What the next batch waits on, unless it is the first, and what it signals.
    chain: [vk::Semaphore; 2],
    has_submitted: bool,
    /// Null until a call waits for its binds. It is kept, since on NVIDIA's driver making one takes
    /// 0.7 ms.
    fence: vk::Fence,
    waits: Joined,
    signals: Joined,
    functions: Functions,
    allocator: Ptr<Allocator>,
}

/// The user's semaphores followed by ours.
struct Joined {
    handles: Vec<vk::Semaphore>,
    values: Vec<u64>,
}

impl BindQueue {
    /// # Safety
    /// `handle` must be a queue of the allocator's device that can bind sparse memory. The device
    /// must be done with every batch when this is dropped.
    pub unsafe fn new(allocator: Ptr<Allocator>, handle: vk::Queue) -> Result<Self> {
        let device = &allocator.device;
        let mut queue = Self {
            handle,
            chain: Default::default(),
            has_submitted: false,
            fence: vk::Fence::null(),
            waits: Joined::new(allocator.host),
            signals: Joined::new(allocator.host),
            functions: Functions::load(device)?,
            allocator,
        };
        for link in &mut queue.chain {
            let (info, mut created) = (vk::SemaphoreCreateInfo::default(), vk::Semaphore::null());
            let create = queue.functions.create_semaphore;
            // SAFETY: the device is live, and the info is complete.
            let result = unsafe {
                create(device.handle, &info, device.allocation_callbacks(), &mut created)
            };
            driver!(result, "vkCreateSemaphore")?;
            *link = created;
        }
        Ok(queue)
    }

    /// Does not call the driver if there is nothing to bind, wait for or signal.
    pub fn submit(&mut self, binds: vk::BindSparseInfo, user: &Synchronization) -> Result {
        let counts =
            [binds.buffer_bind_count, binds.image_opaque_bind_count, binds.image_bind_count];
        if counts == [0; 3] && user.is_empty() {
            return Ok(());
        }
        let [earlier, own] = self.chain;
        self.waits.join(user.waits, self.has_submitted.then_some(earlier))?;
        self.signals.join(user.signals, Some(own))?;

        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&self.waits.values)
            .signal_semaphore_values(&self.signals.values);
        let mut info =
            binds.wait_semaphores(&self.waits.handles).signal_semaphores(&self.signals.handles);
        if !user.waits.values.is_empty() || !user.signals.values.is_empty() {
            info = info.push_next(&mut values);
        }
        // SAFETY: the queue and the user's objects were vouched for when `self` and `user` were
        // made. The binds are of live resources and pages, and name no range twice.
        let result = unsafe { (self.functions.bind_sparse)(self.handle, 1, &info, user.fence) };
        // A submission that fails leaves its semaphores as they were, unless the device is lost.
        driver!(result, "vkQueueBindSparse")?;
        self.chain = [own, earlier];
        self.has_submitted = true;
        Ok(())
    }

    /// Submits binds that wait only for earlier ones. Without a `signal`, it waits until they are
    /// done.
    ///
    /// # Safety
    /// That of [`Synchronization::new`], for `signal`.
    pub unsafe fn submit_with_signal(
        &mut self,
        binds: vk::BindSparseInfo,
        signal: Option<Signal>,
        timeline: &Timeline,
    ) -> Result {
        let none = Semaphores { handles: &[], values: &[] };
        let (signals, fence) = match &signal {
            Some(Signal::Fence(fence)) => (none, *fence),
            Some(Signal::Semaphore(handle, value)) => {
                let values = if *value == 0 { &[] } else { slice::from_ref(value) };
                (Semaphores { handles: slice::from_ref(handle), values }, vk::Fence::null())
            }
            Some(Signal::Done) | None => return self.submit_and_wait(binds, timeline),
        };
        self.submit(binds, &Synchronization { waits: none, signals, fence })
    }

    fn submit_and_wait(&mut self, binds: vk::BindSparseInfo, timeline: &Timeline) -> Result {
        let signal = Signal::Fence(self.unsignalled_fence()?);
        // SAFETY: the fence is ours, unsignalled and not pending, and it outlives the wait.
        unsafe {
            self.submit_with_signal(binds, Some(signal), timeline)?;
            timeline.await_signal(signal)
        }
    }

    fn unsignalled_fence(&mut self) -> Result<vk::Fence> {
        let device = &self.allocator.device;
        if self.fence == vk::Fence::null() {
            let (info, mut created) = (vk::FenceCreateInfo::default(), vk::Fence::null());
            let create = self.functions.create_fence;
            // SAFETY: the device is live, and the info is complete.
            let result = unsafe {
                create(device.handle, &info, device.allocation_callbacks(), &mut created)
            };
            driver!(result, "vkCreateFence")?;
            self.fence = created;
        } else {
            // SAFETY: each submission with it has been waited for.
            let result = unsafe { (self.functions.reset_fences)(device.handle, 1, &self.fence) };
            driver!(result, "vkResetFences")?;
        }
        Ok(self.fence)
    }
}

impl Drop for BindQueue {
    fn drop(&mut self) {
        let device = &self.allocator.device;
        let callbacks = device.allocation_callbacks();
        // SAFETY: each is ours or null, and `new`'s caller promised that no batch is pending.
        unsafe {
            (self.functions.destroy_fence)(device.handle, self.fence, callbacks);
            for link in self.chain {
                (self.functions.destroy_semaphore)(device.handle, link, callbacks);
            }
        }
    }
}

impl Joined {
    fn new(host: Host) -> Self {
        Self { handles: Vec::new(host), values: Vec::new(host) }
    }

    fn join(&mut self, user: Semaphores, own: Option<vk::Semaphore>) -> Result {
        self.handles.clear();
        self.values.clear();
        // Vulkan ignores the value of a binary semaphore.
        let values = user.values.iter().copied().chain(iter::repeat(0));
        user.handles.iter().copied().chain(own).zip(values).try_for_each(|(handle, value)| {
            self.handles.push(handle)?;
            self.values.push(value)
        })
    }
}
