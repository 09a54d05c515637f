//! External memory: export and import as a file descriptor, and import of host memory.

use std::ffi::c_void;
#[cfg(unix)]
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use ash::vk;
use vma_core::allocator::{Call, ToOptions};
use vma_services::external::{self as inner, Import, Shareable, Source};

use crate::resources::{Bound, buffer_info, image_info};
use crate::{AllocationOptions, Allocator, Buffer, Image, Result};

/// What an importer needs to know of memory, beside its descriptor or address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExternalLayout {
    /// Empty stands for `OPAQUE_FD`, or with host memory for `HOST_ALLOCATION_EXT`.
    pub handle_type: vk::ExternalMemoryHandleTypeFlags,
    /// The size of all the memory. With a descriptor, 0 stands for the end of the resource.
    pub size: u64,
    /// Where the resource lies in the memory.
    pub offset: u64,
    /// The exporter's memory type. Only `OPAQUE_FD` needs it.
    pub memory_type: u32,
    /// Whether the exporter dedicated the memory to a resource, which yours must then be equal to.
    pub dedicated: bool,
}

/// Where the memory of a resource that is shared with another device, process or API comes from.
#[derive(Clone, Copy, Debug)]
pub enum ExternalMemory<'a> {
    /// It is allocated such that it can be exported as this type of file descriptor. This needs
    /// `VK_KHR_external_memory_fd`.
    Exportable(vk::ExternalMemoryHandleTypeFlags),
    /// It is imported from a file descriptor, which stays yours. This needs the same extension.
    #[cfg(unix)]
    Fd(BorrowedFd<'a>, &'a ExternalLayout),
    /// It is imported from the host. The address and the size are multiples of
    /// `minImportedHostPointerAlignment`. This needs `VK_EXT_external_memory_host`.
    Host(*mut c_void, &'a ExternalLayout),
}

impl Allocator {
    /// Creates a buffer in external memory of its own. An import takes no pool.
    ///
    /// ```
    /// # use ash::vk;
    /// # use vma_ash::{Allocator, ExternalMemory};
    /// # #[cfg(unix)]
    /// # unsafe fn example(ours: &Allocator, theirs: &Allocator, info: &vk::BufferCreateInfo) -> vma_ash::Result {
    /// # use std::os::fd::AsFd;
    /// let (opaque, options) = (vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD, Default::default());
    /// let buffer = unsafe { ours.create_external_buffer(info, &options, ExternalMemory::Exportable(opaque)) }?;
    /// let (fd, layout) = buffer.allocation().export_fd(opaque)?;
    /// let twin = unsafe { theirs.create_external_buffer(info, &options, ExternalMemory::Fd(fd.as_fd(), &layout)) }?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateBuffer`, and imported memory must be as its layout says.
    /// Host memory must be initialised and outlive the buffer. While you map, read or write the
    /// buffer, nobody else who has the memory may write those bytes, or read those that you write.
    pub unsafe fn create_external_buffer(
        &self,
        info: &vk::BufferCreateInfo,
        options: &AllocationOptions,
        memory: ExternalMemory,
    ) -> Result<Buffer> {
        // SAFETY: passed on to the caller.
        let bound = unsafe {
            self.create_external("create_external_buffer", buffer_info(info), options, memory)
        }?;
        Ok(Buffer { bound, size: info.size })
    }

    /// [`Allocator::create_external_buffer`] for an image.
    ///
    /// # Safety
    /// That of [`Allocator::create_external_buffer`].
    pub unsafe fn create_external_image(
        &self,
        info: &vk::ImageCreateInfo,
        options: &AllocationOptions,
        memory: ExternalMemory,
    ) -> Result<Image> {
        // SAFETY: passed on to the caller.
        let bound = unsafe {
            self.create_external("create_external_image", image_info(info), options, memory)
        }?;
        Ok(Image { bound })
    }

    unsafe fn create_external<R: Shareable>(
        &self,
        call: Call,
        info: &R::Info,
        options: &AllocationOptions,
        memory: ExternalMemory,
    ) -> Result<Bound<R>> {
        let (shares, options) = self.check(options)?;
        let options = &options.to_options();
        // SAFETY: the caller vouches for `info` and the memory, and the resource is new.
        self.share().run(call, |allocator, call| unsafe {
            let (source, layout) = match memory {
                ExternalMemory::Exportable(handle_type) => {
                    let created =
                        inner::create_exportable(allocator, call, info, options, handle_type)?;
                    return Ok(Bound::new(created, shares));
                }
                #[cfg(unix)]
                ExternalMemory::Fd(fd, layout) => (Source::Fd(fd.as_raw_fd()), layout),
                ExternalMemory::Host(pointer, layout) => (Source::Host(pointer), layout),
            };
            let &ExternalLayout { handle_type, size, offset, memory_type, dedicated } = layout;
            let import = Import { handle_type, size, offset, memory_type, dedicated };
            let created = import.create(allocator, call, source, info, options)?;
            let mut bound = Bound::new(created, shares);
            bound.offset = offset;
            Ok(bound)
        })
    }
}

#[cfg(unix)]
impl crate::Allocation {
    /// A new file descriptor for memory that was made [exportable](ExternalMemory::Exportable) as
    /// `handle_type`, and all else that it takes to import it.
    pub fn export_fd(
        &self,
        handle_type: vk::ExternalMemoryHandleTypeFlags,
    ) -> Result<(OwnedFd, ExternalLayout)> {
        // SAFETY: the allocation is one of this allocator.
        let export =
            |allocator: &_, _| unsafe { inner::export(allocator, self.inner, handle_type) };
        let (fd, Import { handle_type, size, offset, memory_type, dedicated }) =
            self.share.run("export_fd", export)?;
        // SAFETY: the driver has just made the descriptor, for us to own.
        let fd = unsafe { OwnedFd::from_raw_fd(fd) };
        Ok((fd, ExternalLayout { handle_type, size, offset, memory_type, dedicated }))
    }
}
