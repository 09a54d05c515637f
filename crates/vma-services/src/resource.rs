//! A buffer or an image, for services that keep both kinds in one list.

use ash::vk::{self, Handle, ImageLayout as Layout};

use super::external::Shareable;
use super::format::barrier_aspects;
use super::image::{aspects_in_layout, can_enter};
use super::timeline::Garbage;
use vma_core::allocator::{Allocation, Allocator};
use vma_core::device::{Chain, Needs, Object, Purpose, Resource};
use vma_host::{Key, Result};

/// A buffer or an image. The other handle is null.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct Handles {
    pub buffer: vk::Buffer,
    pub image: vk::Image,
}

impl From<vk::Buffer> for Handles {
    fn from(buffer: vk::Buffer) -> Self {
        Self { buffer, ..Self::default() }
    }
}

impl From<vk::Image> for Handles {
    fn from(image: vk::Image) -> Self {
        Self { image, ..Self::default() }
    }
}

impl Key for Handles {
    #[inline(always)]
    fn bits(self) -> u64 {
        self.buffer.as_raw() | self.image.as_raw()
    }
}

impl Handles {
    pub fn is_buffer(self) -> bool {
        self.image == vk::Image::null()
    }

    pub(crate) fn object(self) -> Object {
        if self.is_buffer() { Object::of(self.buffer) } else { Object::of(self.image) }
    }

    pub(crate) fn garbage(self, allocation: Option<Allocation>) -> Garbage {
        match self.is_buffer() {
            true => Garbage::Buffer(self.buffer, allocation),
            false => Garbage::Image(self.image, allocation),
        }
    }

    /// # Safety
    /// The resource must be unbound, and `allocation` must meet its needs at `offset`.
    pub(crate) unsafe fn bind(
        self,
        allocator: &Allocator,
        allocation: Allocation,
        offset: u64,
    ) -> Result {
        // SAFETY: the caller promises that the resource is unbound, and that the allocation meets
        // its needs.
        unsafe {
            match self.is_buffer() {
                true => allocator.bind(allocation, offset, self.buffer, Chain::default()),
                false => allocator.bind(allocation, offset, self.image, Chain::default()),
            }
        }
    }
}

/// What a resource is made from. The create info is [resolved](Resource::resolved).
#[derive(Clone, Copy)]
pub enum Blueprint {
    Buffer(vk::BufferCreateInfo<'static>),
    /// With the layout that the service is to bring all of the image into.
    Image(vk::ImageCreateInfo<'static>, Layout),
}

impl Blueprint {
    pub(crate) fn is_sparse(&self) -> bool {
        match self {
            Self::Buffer(info) => vk::Buffer::is_sparse(info),
            Self::Image(info, _) => vk::Image::is_sparse(info),
        }
    }

    pub(crate) fn is_protected(&self) -> bool {
        match self {
            Self::Buffer(info) => info.flags.contains(vk::BufferCreateFlags::PROTECTED),
            Self::Image(info, _) => info.flags.contains(vk::ImageCreateFlags::PROTECTED),
        }
    }

    /// An image's layout, if no barrier on all of its aspects may lead there.
    pub(crate) fn unreachable_layout(&self) -> Option<Layout> {
        let &Self::Image(info, layout) = self else { return None };
        let covers_all = aspects_in_layout(info.format, layout) == barrier_aspects(info.format);
        (!can_enter(layout) || !covers_all).then_some(layout)
    }

    /// # Safety
    /// The create info's chain must still be valid.
    pub(crate) unsafe fn chain(&self) -> Chain {
        let first = match self {
            Self::Buffer(info) => info.p_next,
            Self::Image(info, _) => info.p_next,
        };
        // SAFETY: the caller vouches for the create info and its chain.
        unsafe { Chain::new(first) }
    }

    /// Whether it names handle types that its memory may have.
    ///
    /// # Safety
    /// The create info's chain must still be valid.
    pub(crate) unsafe fn is_external(&self) -> bool {
        // SAFETY: the caller vouches for the create info and its chain.
        unsafe {
            match self {
                Self::Buffer(info) => vk::Buffer::is_declared(info),
                Self::Image(info, _) => vk::Image::is_declared(info),
            }
        }
    }

    /// # Safety
    /// The create info's chain must still be valid.
    pub(crate) unsafe fn purpose(&self) -> Purpose {
        // SAFETY: the caller vouches for the create info and its chain.
        unsafe {
            match self {
                Self::Buffer(info) => vk::Buffer::purpose(info),
                Self::Image(info, _) => vk::Image::purpose(info),
            }
        }
    }

    /// Creates the resource without memory.
    ///
    /// # Safety
    /// The create info must be valid for the device, as Vulkan demands.
    pub(crate) unsafe fn create(&self, allocator: &Allocator) -> Result<(Handles, Needs)> {
        let device = &allocator.device;
        // SAFETY: the caller vouches for the create info and its chain.
        unsafe {
            let purpose = self.purpose();
            match self {
                Self::Buffer(info) => allocator
                    .create_with(info, |it: vk::Buffer| Ok(it.needs(device, purpose)))
                    .map(|(buffer, needs)| (buffer.into(), needs)),
                Self::Image(info, _) => allocator
                    .create_with(info, |it: vk::Image| Ok(it.needs(device, purpose)))
                    .map(|(image, needs)| (image.into(), needs)),
            }
        }
    }

    /// What the resource would need.
    ///
    /// # Safety
    /// The create info must be valid for the device, as Vulkan demands.
    pub(crate) unsafe fn foresee_needs(&self, allocator: &Allocator) -> Result<Needs> {
        // SAFETY: the caller vouches for the create info and its chain.
        unsafe {
            match self {
                Self::Buffer(info) => allocator.foresee_needs::<vk::Buffer>(info),
                Self::Image(info, _) => allocator.foresee_needs::<vk::Image>(info),
            }
        }
    }

    /// Creates the resource at the start of `place`.
    ///
    /// # Safety
    /// That of [`Allocator::create_aliasing`].
    pub(crate) unsafe fn create_in(
        &self,
        allocator: &Allocator,
        place: Allocation,
    ) -> Result<Handles> {
        // SAFETY: the caller vouches for the create info and its chain.
        unsafe {
            Ok(match self {
                Self::Buffer(info) => {
                    allocator.create_aliasing::<vk::Buffer>(place, 0, info)?.into()
                }
                Self::Image(info, _) => {
                    allocator.create_aliasing::<vk::Image>(place, 0, info)?.into()
                }
            })
        }
    }
}
