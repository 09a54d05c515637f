//! External memory: export and import as a file descriptor, and import of host memory.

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

/// Where external memory comes from.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxMemoryOrigin {
    /// It is allocated, such that `vmaxExportMemoryFd` works. Needs `VK_KHR_external_memory_fd`.
    VMAX_MEMORY_ORIGIN_NEW = 0,
    /// It is imported from `fd`. Needs `VK_KHR_external_memory_fd`.
    VMAX_MEMORY_ORIGIN_FD = 1,
    /// It is imported from `pHostPointer`. Needs `VK_EXT_external_memory_host`.
    VMAX_MEMORY_ORIGIN_HOST = 2,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_MEMORY_ORIGIN_MAX_ENUM = 0x7FFF_FFFF,
}

pub type RawVmaxMemoryOrigin = u32;

/// Describes memory that is shared with another device, process or API. The members after
/// `handleType` are for imports.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxExternalMemoryInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// Where the memory comes from.
    pub origin: RawVmaxMemoryOrigin,
    /// `OPAQUE_FD` or `DMA_BUF`; for host memory, `HOST_ALLOCATION` or `HOST_MAPPED_FOREIGN_MEMORY`.
    /// 0 stands for the first of each pair. `DMA_BUF` needs `VK_EXT_external_memory_dma_buf`.
    pub handleType: VkExternalMemoryHandleTypeFlagsKHR,
    /// It stays yours to close, whether or not the import succeeds.
    pub fd: c_int,
    /// A multiple of `minImportedHostPointerAlignment`. The memory must outlive the allocation.
    pub pHostPointer: *mut c_void,
    /// The size of all the memory. For host memory it is a multiple of the same alignment; for a
    /// descriptor, 0 stands for the end of the resource.
    pub size: VkDeviceSize,
    /// Where the resource lies in the memory. The allocation, and its mapping, start at 0.
    pub offset: VkDeviceSize,
    /// The exporter's memory type. Only `OPAQUE_FD` needs it.
    pub memoryTypeIndex: u32,
    /// Whether the exporter dedicated the memory to a resource, which yours must then be equal to.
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
            raw => Err(misuse!(ERROR_INITIALIZATION_FAILED, "{raw} is no VmaxMemoryOrigin", raw)),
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

/// `vmaCreateBuffer` in external memory of its own. End both with `vmaDestroyBuffer`.
///
/// A `VkExternalMemoryBufferCreateInfo` is chained for you. An import takes no pool.
///
/// Also fails with `VK_ERROR_FEATURE_NOT_PRESENT` if the extension is not enabled or the device
/// cannot share such a buffer; with `VK_ERROR_INVALID_EXTERNAL_HANDLE` if the memory is refused; and
/// with `VK_ERROR_INITIALIZATION_FAILED` if the buffer does not fit in it.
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

/// `vmaxCreateExternalBuffer` for an image. End both with `vmaDestroyImage`.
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

/// Fills all of `pExternalInfo` with what an importer needs, including a new file descriptor that is
/// yours to close. A `handleType` of 0 stands for `OPAQUE_FD`.
///
/// An allocation from an exportable pool works too. Its descriptor gives access to its whole block.
///
/// Fails with `VK_ERROR_FEATURE_NOT_PRESENT` if the memory was not made exportable as that type.
/// After any failure `fd` is -1.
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
