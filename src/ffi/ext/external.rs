//! External memory: exporting and importing file descriptors, and importing host memory.

use core::ffi::{c_int, c_void};
use core::ptr;

use super::structure::VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO;
use crate::ffi::boundary::{enter, input, object, output, put, tagged};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::convert::hand_over;
use crate::ffi::vma::resources::Outputs;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{Call, ToOptions};
use vma_host::{Result, misuse};
use vma_services::external::{self, Import, Shareable, Source};

/// Where the memory of an external buffer or image comes from.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxMemoryOrigin {
    /// New memory is allocated, which you can export with `vmaxExportMemoryFd`. This needs
    /// `VK_KHR_external_memory_fd`.
    VMAX_MEMORY_ORIGIN_NEW = 0,
    /// The memory is imported from the file descriptor `VmaxExternalMemoryInfo::fd`. This needs
    /// `VK_KHR_external_memory_fd`.
    VMAX_MEMORY_ORIGIN_FD = 1,
    /// The memory is imported from `VmaxExternalMemoryInfo::pHostPointer`. This needs
    /// `VK_EXT_external_memory_host`.
    VMAX_MEMORY_ORIGIN_HOST = 2,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_MEMORY_ORIGIN_MAX_ENUM = 0x7FFF_FFFF,
}

pub type RawVmaxMemoryOrigin = u32;

/// Describes memory that is shared with another device, process or API. The members after
/// `handleType` are read only for an import. `vmaxExportMemoryFd` fills in the struct for an
/// importer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxExternalMemoryInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// Whether the memory is new or imported, and from what.
    pub origin: RawVmaxMemoryOrigin,
    /// One bit of `VkExternalMemoryHandleTypeFlagBits`, or 0 for the default.
    ///
    /// For new memory or a file descriptor, it is `OPAQUE_FD`, the default, or `DMA_BUF`, which
    /// needs `VK_EXT_external_memory_dma_buf`. For host memory, it is `HOST_ALLOCATION`, the
    /// default, or `HOST_MAPPED_FOREIGN_MEMORY`.
    pub handleType: VkExternalMemoryHandleTypeFlagsKHR,
    /// For `VMAX_MEMORY_ORIGIN_FD`: the file descriptor to import. The library imports a duplicate,
    /// so this one stays yours to close, whether or not the import succeeds.
    pub fd: c_int,
    /// For `VMAX_MEMORY_ORIGIN_HOST`: the memory to import. The pointer must not be null, and must
    /// be aligned to `minImportedHostPointerAlignment`. The memory stays yours, and must outlive
    /// the allocation.
    pub pHostPointer: *mut c_void,
    /// The size of the whole imported memory. For host memory, it must be a multiple of
    /// `minImportedHostPointerAlignment`, and not 0. For a file descriptor, 0 means that the memory
    /// ends where the resource does.
    pub size: VkDeviceSize,
    /// The offset in the imported memory at which the resource is bound. The allocation covers the
    /// whole memory, so add this offset to its mapped pointer to reach the resource.
    pub offset: VkDeviceSize,
    /// The memory type that the exporter allocated the memory from. It is read only for
    /// `OPAQUE_FD`.
    pub memoryTypeIndex: u32,
    /// Whether the exporter dedicated the memory to one resource. If so, `offset` must be 0, and
    /// your resource must have the same create info as the exporter's.
    pub dedicated: VkBool32,
}

impl VmaxExternalMemoryInfo {
    /// `None` if the memory is to be new.
    fn source(&self) -> Result<Option<Source>> {
        use VmaxMemoryOrigin::*;
        match self.origin {
            raw if raw == VMAX_MEMORY_ORIGIN_NEW as u32 => Ok(None),
            raw if raw == VMAX_MEMORY_ORIGIN_FD as u32 => Ok(Some(Source::Fd(self.fd))),
            raw if raw == VMAX_MEMORY_ORIGIN_HOST as u32 => {
                Ok(Some(Source::Host(self.pHostPointer)))
            }
            raw => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "origin is {raw}, which is not a value of VmaxMemoryOrigin",
                raw
            )),
        }
    }

    fn import(&self) -> Import {
        Import {
            handle_type: self.handleType,
            size: self.size,
            offset: self.offset,
            memory_type: self.memoryTypeIndex,
            dedicated: self.dedicated != 0,
        }
    }

    fn of_descriptor(fd: c_int, import: Import) -> Self {
        Self {
            sType: VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO,
            pNext: ptr::null(),
            origin: VmaxMemoryOrigin::VMAX_MEMORY_ORIGIN_FD as u32,
            handleType: import.handle_type,
            fd,
            pHostPointer: ptr::null_mut(),
            size: import.size,
            offset: import.offset,
            memoryTypeIndex: import.memory_type,
            dedicated: import.dedicated.into(),
        }
    }
}

unsafe fn create<R: Shareable>(
    call: Call,
    allocator: VmaAllocator,
    pCreateInfo: *const R::Info,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pExternalInfo: *const VmaxExternalMemoryInfo,
    (pResource, pAllocation, pAllocationInfo): Outputs<R>,
) -> VkResult {
    put(pResource, R::default());
    put(pAllocation, ptr::null_mut());
    enter(call, allocator, |allocator, call| {
        let (info, options) = (input!(pCreateInfo)?, input!(pAllocationCreateInfo)?.to_options());
        let memory = tagged!(pExternalInfo, VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO)?;
        let outputs = (output!(pResource)?, output!(pAllocation)?);
        let (resource, allocation) = match memory.source()? {
            Some(source) => memory.import().create(&allocator, call, source, info, &options),
            None => {
                external::create_exportable(&allocator, call, info, &options, memory.handleType)
            }
        }?;
        outputs.0.set(resource);
        hand_over(allocation, outputs.1, pAllocationInfo)
    })
}

/// Creates a buffer as `vmaCreateBuffer` does, in a `VkDeviceMemory` of its own that is either
/// exportable or imported. Destroy the buffer and its allocation with `vmaDestroyBuffer`.
///
/// A `VkExternalMemoryBufferCreateInfo` is chained to the create info for you. For an import,
/// `pAllocationCreateInfo->pool` must be null. `pAllocationInfo` may be null.
///
/// Besides the errors of `vmaCreateBuffer`, it may return:
///
/// - `VK_ERROR_FEATURE_NOT_PRESENT` if the extension is not enabled, or the device cannot share
///   such a buffer;
/// - `VK_ERROR_INVALID_EXTERNAL_HANDLE` if the driver rejects the memory, or its type does not suit
///   the buffer;
/// - `VK_ERROR_INITIALIZATION_FAILED` if the buffer does not fit in the memory at `offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateExternalBuffer(
    allocator: VmaAllocator,
    pBufferCreateInfo: *const VkBufferCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pExternalInfo: *const VmaxExternalMemoryInfo,
    pBuffer: *mut VkBuffer,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let (call, outputs) = ("vmaxCreateExternalBuffer", (pBuffer, pAllocation, pAllocationInfo));
    create(call, allocator, pBufferCreateInfo, pAllocationCreateInfo, pExternalInfo, outputs)
}

/// Creates an image in exportable or imported memory, under the same rules as
/// `vmaxCreateExternalBuffer`. Destroy the image and its allocation with `vmaDestroyImage`.
///
/// The image's `initialLayout` must be `VK_IMAGE_LAYOUT_UNDEFINED`. `pAllocationInfo` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateExternalImage(
    allocator: VmaAllocator,
    pImageCreateInfo: *const VkImageCreateInfo,
    pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    pExternalInfo: *const VmaxExternalMemoryInfo,
    pImage: *mut VkImage,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let (call, outputs) = ("vmaxCreateExternalImage", (pImage, pAllocation, pAllocationInfo));
    create(call, allocator, pImageCreateInfo, pAllocationCreateInfo, pExternalInfo, outputs)
}

/// Exports an allocation's memory as a new file descriptor, which is yours to close. It overwrites
/// all of `*pExternalInfo`, including `sType`, with the descriptor and what an importer needs to
/// know.
///
/// `handleType` is `OPAQUE_FD` or `DMA_BUF`, and 0 means `OPAQUE_FD`. The allocation may come from
/// `vmaxCreateExternalBuffer`, `vmaxCreateExternalImage` or an exportable pool. In a pool, the
/// descriptor gives access to the allocation's whole block, including other allocations.
///
/// Fails with `VK_ERROR_FEATURE_NOT_PRESENT` if the memory was not made exportable as that handle
/// type. After any failure, `pExternalInfo->fd` is -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxExportMemoryFd(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    handleType: VkExternalMemoryHandleTypeFlagsKHR,
    pExternalInfo: *mut VmaxExternalMemoryInfo,
) -> VkResult {
    put(pExternalInfo, VmaxExternalMemoryInfo::of_descriptor(-1, Import::default()));
    enter("vmaxExportMemoryFd", allocator, |allocator, _| {
        let output = output!(pExternalInfo)?;
        let (fd, import) = external::export(&allocator, object!(allocation)?, handleType)?;
        output.set(VmaxExternalMemoryInfo::of_descriptor(fd, import));
        Ok(())
    })
}
