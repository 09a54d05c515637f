//! How the services that own resources are told of them, and name them.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use vma_core::device::Resource;
use vma_host::{GOLDEN_RATIO, misuse};
use vma_services::resource::{Blueprint, Handles};

use crate::Error;
use crate::resources::{buffer_info, image_info};

/// What a buffer or an image is created with.
#[derive(Clone, Copy, Debug)]
pub enum ResourceInfo<'a> {
    /// A buffer's create info.
    Buffer(&'a vk::BufferCreateInfo<'a>),
    /// An image's create info, and a layout whose meaning depends on the service.
    Image(&'a vk::ImageCreateInfo<'a>, vk::ImageLayout),
}

impl ResourceInfo<'_> {
    /// # Safety
    /// The create info's chain must be valid.
    pub(crate) unsafe fn blueprint(self) -> Blueprint {
        // SAFETY: passed on to the caller.
        unsafe {
            match self {
                Self::Buffer(info) => Blueprint::Buffer(vk::Buffer::resolved(buffer_info(info))),
                Self::Image(info, layout) => {
                    Blueprint::Image(vk::Image::resolved(image_info(info)), layout)
                }
            }
        }
    }
}

/// The Vulkan handle of a buffer or an image that a service owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResourceHandle {
    /// A buffer.
    Buffer(vk::Buffer),
    /// An image.
    Image(vk::Image),
}

impl ResourceHandle {
    /// The buffer, or null if it is an image.
    pub fn buffer(self) -> vk::Buffer {
        self.to_inner().buffer
    }

    /// The image, or null if it is a buffer.
    pub fn image(self) -> vk::Image {
        self.to_inner().image
    }

    pub(crate) fn of(Handles { buffer, image }: Handles) -> Self {
        if buffer == vk::Buffer::null() { Self::Image(image) } else { Self::Buffer(buffer) }
    }

    pub(crate) fn to_inner(self) -> Handles {
        match self {
            Self::Buffer(buffer) => buffer.into(),
            Self::Image(image) => image.into(),
        }
    }
}

/// Names a resource to the service that owns it. No id is ever given out twice, so one that is
/// stale, or of another service, is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceId(u64);

impl ResourceId {
    pub(crate) fn new() -> Self {
        Self(unique_number())
    }

    pub(crate) fn unknown() -> Error {
        Error(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "the resource is gone, or its id came from another object"
        ))
    }
}

/// A map from ids. With the standard hash, looking one up would cost more than marking its use.
pub(crate) type ById<T> = HashMap<ResourceId, T, BuildHasherDefault<IdHasher>>;

#[derive(Default)]
pub(crate) struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("an id is one `u64`");
    }

    #[inline]
    fn write_u64(&mut self, id: u64) {
        self.0 = id.wrapping_mul(GOLDEN_RATIO);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

pub(crate) fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
