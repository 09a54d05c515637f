//! Reads the `pNext` chains that the user lends us.

use core::ffi::c_void;
use core::iter;

use ash::vk::{self, StructureType};

/// A `pNext` chain that the user lent us.
#[derive(Clone, Copy, Default)]
pub struct Chain(pub(super) *const c_void);

// SAFETY: a chain is only read, and the caller of `new` promises that it is valid wherever it is
// passed.
unsafe impl Send for Chain {}
// SAFETY: as for `Send`.
unsafe impl Sync for Chain {}

impl Chain {
    /// # Safety
    /// `first` must be null or start a chain that is valid wherever this is passed.
    pub unsafe fn new(first: *const c_void) -> Self {
        Self(first)
    }

    pub fn is_empty(self) -> bool {
        self.0.is_null()
    }

    /// The struct of type `T` in the chain.
    #[inline(always)]
    pub fn find<T: vk::TaggedStructure>(&self) -> Option<&T> {
        if self.is_empty() {
            return None;
        }
        // Few create infos have a chain, and the fast paths should not jump over this search.
        core::hint::cold_path();
        let (_, link) = self.links().find(|&(tag, _)| tag == T::STRUCTURE_TYPE)?;
        // SAFETY: `new`'s caller vouched for the chain, in which the tag tells the type.
        Some(unsafe { &*link.cast() })
    }

    /// The `sType` and the address of each struct.
    #[inline(always)]
    pub(super) fn links(self) -> impl Iterator<Item = (StructureType, *const c_void)> {
        let mut next = self.0;
        iter::from_fn(move || {
            let link = next;
            // SAFETY: `new`'s caller vouched for the chain, whose structs all start with this header.
            let header = unsafe { link.cast::<vk::BaseInStructure>().as_ref() }?;
            next = header.p_next.cast();
            Some((header.s_type, link))
        })
    }
}

/// The layout of every struct that replaces 32 bits of flags in a create info with 64.
#[repr(C)]
pub struct WideFlags<const TAG: i32> {
    header: vk::BaseInStructure<'static>,
    pub bits: u64,
}

// SAFETY: each of the tags below belongs to a struct with this layout.
unsafe impl<const TAG: i32> vk::TaggedStructure for WideFlags<TAG> {
    const STRUCTURE_TYPE: StructureType = StructureType::from_raw(TAG);
}

/// `VkBufferUsageFlags2CreateInfo`.
pub type BufferUsage2 = WideFlags<1_000_470_006>;
/// `VkImageCreateFlags2CreateInfoKHR`, of `VK_KHR_extended_flags`, which is newer than `ash`.
pub type ImageFlags2 = WideFlags<1_000_668_001>;
/// `VkImageUsageFlags2CreateInfoKHR`, of the same extension.
pub type ImageUsage2 = WideFlags<1_000_668_002>;
/// `VkImageStencilUsage2CreateInfoKHR`, of the same extension.
type StencilUsage2 = WideFlags<1_000_668_005>;

impl Chain {
    /// The usage of an image's stencil aspect, if its create info's chain gives it one of its own.
    pub fn stencil_usage(&self) -> Option<vk::ImageUsageFlags> {
        let wide = self.find::<StencilUsage2>();
        let wide = wide.map(|it| vk::ImageUsageFlags::from_raw(it.bits as u32));
        wide.or_else(|| Some(self.find::<vk::ImageStencilUsageCreateInfo>()?.stencil_usage))
    }
}
