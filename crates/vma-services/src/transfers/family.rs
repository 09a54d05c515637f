//! What a queue family can copy, and whether the user's frames run on it.

use ash::vk::{self, QueueFlags};

use super::Functions;
use vma_core::device::Device;
use vma_host::{Result, misuse};

/// Far more than any device has.
const MAX_FAMILIES: usize = 32;

#[derive(Clone, Copy)]
pub struct Family {
    pub index: u32,
    /// Only such a family blits, and copies depth and stencil.
    pub has_graphics: bool,
    /// The user's frames are taken to run on it: it has graphics, or compute on a device without.
    pub is_main: bool,
    /// No family before it is such a one.
    is_first_main: bool,
    queue_count: u32,
    may_be_protected: bool,
    /// Copies of images start and end at multiples of this many texel blocks along x, y and z,
    /// or at the image's edge. Zero allows only the edges.
    pub granularity: [u32; 3],
}

impl Family {
    pub(super) fn query(device: &Device, functions: &Functions, index: u32) -> Result<Self> {
        let mut families = [vk::QueueFamilyProperties::default(); MAX_FAMILIES];
        let mut count = MAX_FAMILIES as u32;
        // SAFETY: the device is live, and the array as long as the count.
        unsafe { (functions.queue_families)(device.physical, &mut count, families.as_mut_ptr()) };
        let copiers = QueueFlags::GRAPHICS | QueueFlags::COMPUTE | QueueFlags::TRANSFER;
        let family = families.get(index as usize).filter(|it| it.queue_flags.intersects(copiers));
        let family = family.ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "queue family {index} does not exist or has no graphics, compute or transfer \
                 queues; the device has {count} families",
                index,
                count
            )
        })?;
        let vk::Extent3D { width, height, depth } = family.min_image_transfer_granularity;
        let draws = families.iter().any(|it| it.queue_flags.contains(QueueFlags::GRAPHICS));
        let main = if draws { QueueFlags::GRAPHICS } else { QueueFlags::COMPUTE };
        Ok(Self {
            index,
            has_graphics: family.queue_flags.contains(QueueFlags::GRAPHICS),
            is_main: family.queue_flags.contains(main),
            is_first_main: families.iter().position(|it| it.queue_flags.contains(main))
                == Some(index as usize),
            queue_count: family.queue_count,
            may_be_protected: family.queue_flags.contains(QueueFlags::PROTECTED),
            granularity: [width, height, depth],
        })
    }

    /// Whether `queue`, which is of this family, is the device's first main queue. We never see the
    /// user's frames being submitted, and take them to run there. In doubt the answer is no, which
    /// only makes a transfer and a move wait longer for each other.
    pub(super) fn is_first_main_queue(
        &self,
        device: &Device,
        functions: &Functions,
        queue: vk::Queue,
    ) -> bool {
        if !self.is_first_main || self.queue_count == 1 {
            return self.is_first_main;
        }
        // Vulkan forbids asking for a protected queue as for an ordinary one, and the reverse.
        functions.get_queue.filter(|_| !self.may_be_protected).is_some_and(|get_queue| {
            let mut first = vk::Queue::null();
            // SAFETY: the device has a queue of this family, and so a first one.
            unsafe { get_queue(device.handle, self.index, 0, &mut first) };
            first == queue
        })
    }
}
