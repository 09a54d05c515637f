//! Creates buffers together with their contents, and holds what that shares with images.

use ash::vk;

use super::job::Flow;
use super::pieces::HoldBack;
use super::{BufferRegion, RegionFlags, Transfers};
use crate::external::{Shareable, keep_private_unless_declared};
use crate::options::for_bound_resource;
use crate::resource::Handles;
use vma_core::allocator::{Allocation, Call, INTERNAL, Options};
use vma_core::device::{MemoryUsage, Resource};
use vma_host::{Result, misuse};

impl Transfers {
    /// Without options, the buffer gets the memory that is best for the GPU. `data` fills it.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateBuffer`, and the options [valid](crate#safety). The buffer
    /// must stay until the GPU has finished the upload.
    pub unsafe fn create_buffer(
        &self,
        call: Call,
        info: &vk::BufferCreateInfo<'static>,
        options: Option<Options>,
        data: &[u8],
    ) -> Result<(vk::Buffer, Allocation)> {
        const DESTINATION: vk::BufferUsageFlags = vk::BufferUsageFlags::TRANSFER_DST;
        let (info, options) = (
            info.usage(info.usage | DESTINATION),
            for_bound_resource(options, vk::Buffer::is_sparse(info))?,
        );
        self.check_protection(info.flags.contains(vk::BufferCreateFlags::PROTECTED), Flow::Upload)?;
        // SAFETY: the caller promises that `info` is valid, and the added usage suits any buffer.
        let options =
            unsafe { self.check_creation::<vk::Buffer>(&info, DESTINATION.as_raw(), options) }?;
        // SAFETY: as above.
        let (buffer, allocation) = unsafe {
            match self.create_in(call, &info, &options, self.direct_types) {
                Some(created) => created,
                None => self.allocator.create(call, &info, options)?,
            }
        };
        let mut flags = RegionFlags::empty();
        flags.set(RegionFlags::CONCURRENT, info.sharing_mode == vk::SharingMode::CONCURRENT);
        let (size, memory) = (info.size, Some((allocation, 0)));
        let region = BufferRegion { flags, buffer, offset: 0, size, buffer_size: size, memory };
        self.upload_in_place(&region, data, HoldBack::Nothing, true)
            .inspect_err(|_| self.destroy_unseen(buffer, allocation))?;
        Ok((buffer, allocation))
    }

    /// Refuses a create info whose chain overrides the `added` usage, and returns the options that
    /// the resource is to be made with.
    ///
    /// # Safety
    /// `info` must be valid.
    pub(super) unsafe fn check_creation<R: Shareable>(
        &self,
        info: &R::Info,
        added: vk::Flags,
        options: Options,
    ) -> Result<Options> {
        // SAFETY: the caller promises that `info` and its chain are valid.
        let missing = u64::from(added) & !unsafe { R::purpose(info) }.usage;
        if missing != 0 {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a struct in the create info's pNext overrides its usage, and lacks {missing:#x}; \
                 it must include TRANSFER_DST, and TRANSFER_SRC if mip levels are generated",
                missing
            ));
        }
        // SAFETY: as above.
        unsafe { keep_private_unless_declared::<R>(&self.allocator, info, options) }
    }

    /// Creates a resource in one of `types`, if the user has left the choice to us and it works.
    ///
    /// # Safety
    /// `info` must be valid.
    pub(super) unsafe fn create_in<R: Shareable>(
        &self,
        call: Call,
        info: &R::Info,
        options: &Options,
        types: u32,
    ) -> Option<(R, Allocation)> {
        let is_our_choice = [MemoryUsage::AUTO, MemoryUsage::PREFER_DEVICE]
            .contains(&options.usage)
            && options.flags.host_access().is_empty()
            && options.pool.is_none()
            && options.memory_type_bits == 0;
        // SAFETY: the caller promises that `info` and its chain are valid.
        let may_be_exported = unsafe { R::is_declared(info) };
        if !is_our_choice || may_be_exported || types == 0 {
            return None;
        }
        let options = Options { memory_type_bits: types, ..*options };
        // SAFETY: the caller promises that `info` is valid, and the options name no pool.
        unsafe { self.allocator.create(call, info, options) }.ok()
    }

    /// Destroys a resource that the user has not seen, some of whose upload may be under way.
    /// Its hand-over may not be, and is not before the upload is complete.
    #[cold]
    pub(super) fn destroy_unseen<R: Resource + Into<Handles>>(
        &self,
        resource: R,
        allocation: Allocation,
    ) {
        self.withdraw(resource.into());
        self.drain();
        self.forget(resource.into());
        // SAFETY: nothing uses it any more. It cannot fail, since the allocation is live.
        let _ = unsafe { self.allocator.destroy_resource(INTERNAL, resource, Some(allocation)) };
    }
}
