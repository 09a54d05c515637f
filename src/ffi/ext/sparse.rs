//! Sparse buffers and images, which have memory for only the parts that are in use.

use core::ffi::c_void;
use core::ptr;

use super::structure::VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO;
use super::timeline::{VmaxTimeline, timeline_of};
use crate::ffi::boundary::{
    Handle, Owner, enter, enter_void, handle, input, output, put, required, tagged, vulkan_handle,
};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{Call, ToOptions};
use vma_core::device::Resource;
use vma_host::Error;
use vma_services::sparse::{Bytes, Pager, PagerInfo, SparseResource};

/// Creates sparse resources, owns their memory, and binds it on one queue.
///
/// A *tile* is the smallest part of a resource that can have memory, usually 64 KiB, and a *page*
/// is the memory for one tile. A tile is *resident* while it has a page. You *commit* the tiles
/// that you need and *release* those that you do not, in a *batch* that you give to
/// `vmaxBindSparse`. To stay within a limit, the pager also *evicts* tiles, which takes their pages
/// away.
///
/// Only one thread at a time may use a pager and its resources. A callback that runs inside one of
/// their calls, such as the budget callback, must not use them either. A call that overlaps another
/// is refused. `vmaxSetResidentLimit` is the exception.
pub type VmaxPager = *mut VmaxPager_T;
pub struct VmaxPager_T;

/// A sparse buffer or image of a pager, together with the record of which of its tiles are
/// resident. Destroy it with `vmaxDestroySparseResourceLater`.
///
/// A call on a resource counts as a use of its pager, so only one thread at a time may make one.
pub type VmaxSparseResource = *mut VmaxSparseResource_T;
pub struct VmaxSparseResource_T;

handle!(VmaxPager => Pager);
handle!(VmaxSparseResource => SparseResource);

impl Owner for Pager {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator.report(call, error)
    }
}

impl Owner for SparseResource {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.pager.report(call, error)
    }
}

/// Describes a pager.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxPagerCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The timeline that tells the pager when a batch has taken effect, and when the GPU has
    /// finished using a tile. It must not be null.
    pub timeline: VmaxTimeline,
    /// The queue on which `vmaxBindSparse` binds memory; no other function uses it. It must not be
    /// null, and its family must have `VK_QUEUE_SPARSE_BINDING_BIT`.
    pub queue: VkQueue,
    /// The most bytes that may be resident in all of the pager's resources together, or 0 for no
    /// limit.
    pub residentLimit: VkDeviceSize,
    /// How to allocate the memory for pages. If it is null, device-local memory is preferred.
    pub pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    /// The features that you enabled when you created the device, against which the pager checks
    /// each resource. If it is null, the pager assumes that you enabled every sparse feature that
    /// the device supports.
    pub pEnabledFeatures: *const VkPhysicalDeviceFeatures,
}

/// How a sparse resource is divided into tiles. The members from `aspectMask` on are 0 unless the
/// resource is an image with `VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxSparseLayout {
    /// The size of a page in bytes. For a buffer, this is also the size of a tile.
    pub pageSize: VkDeviceSize,
    /// The number of tiles in the whole resource, including those of mip tails and metadata.
    pub tileCount: u32,
    /// The aspects that the following members describe. There are several if the driver binds them
    /// together.
    pub aspectMask: VkImageAspectFlags,
    /// The size of a tile in texels.
    pub tileExtent: VkExtent3D,
    /// The first mip level of the *mip tail*, which holds the smallest levels and is committed as a
    /// whole. If the image has no tail, this is its number of levels.
    pub mipTailFirstLevel: u32,
    /// The size of one mip tail in bytes.
    pub mipTailSize: VkDeviceSize,
    /// True if all array layers share one mip tail, and false if each has its own.
    pub singleMipTail: VkBool32,
}

/// How much device memory a pager holds.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxPagerStatistics {
    /// The bytes in the pages of resident tiles. This is what `residentLimit` applies to.
    pub residentBytes: VkDeviceSize,
    /// The bytes in pages that tiles have lost, and that cannot be reused until a step has
    /// completed.
    pub retiringBytes: VkDeviceSize,
    /// All that the pager has taken from the allocator: resident, retiring and free pages.
    pub allocatedBytes: VkDeviceSize,
}

/// Creates a pager. Destroy it with `vmaxDestroyPager`.
///
/// Fails with `VK_ERROR_FEATURE_NOT_PRESENT` if the device lacks the feature `sparseBinding`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreatePager(
    allocator: VmaAllocator,
    pCreateInfo: *const VmaxPagerCreateInfo,
    pPager: *mut VmaxPager,
) -> VkResult {
    put(pPager, ptr::null_mut());
    enter("vmaxCreatePager", allocator, |allocator, _| {
        let info = tagged!(pCreateInfo, VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO)?;
        let queue = info.queue;
        let info = PagerInfo {
            timeline: required!(timeline, timeline_of(allocator, info.timeline)?)?,
            queue: vulkan_handle!(queue)?,
            limit: info.residentLimit,
            memory: info.pAllocationCreateInfo.as_ref().map(ToOptions::to_options),
            enabled_features: info.pEnabledFeatures.as_ref(),
        };
        output!(pPager)?.set(VmaxPager::of(Pager::new(&info)?));
        Ok(())
    })
}

/// Destroys a pager and frees its memory. Resources that you have not destroyed are destroyed too,
/// and reported as leaks. It does nothing if `pager` is null.
///
/// It does not wait for the GPU, which must have finished the pager's batches and all work on its
/// resources, unless the device is lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyPager(pager: VmaxPager) {
    if !pager.is_null() {
        enter_void("vmaxDestroyPager", pager, |pager, call| Pager::destroy(pager, call));
    }
}

/// Creates a sparse buffer with no resident tiles. Use `*pBuffer` in your commands, and
/// `*pResource` in the pager's functions. Destroy both with `vmaxDestroySparseResourceLater`, and
/// never with `vkDestroyBuffer`.
///
/// The create info's flags must include `SPARSE_BINDING`. With `SPARSE_RESIDENCY` too, you commit
/// and release regions. Without it, the pager's next batch makes the whole buffer resident for as
/// long as it lives.
///
/// Fails with `VK_ERROR_FEATURE_NOT_PRESENT` if the device lacks a feature that the flags need.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateSparseBuffer(
    pager: VmaxPager,
    pBufferCreateInfo: *const VkBufferCreateInfo,
    pBuffer: *mut VkBuffer,
    pResource: *mut VmaxSparseResource,
) -> VkResult {
    put(pBuffer, VkBuffer::null());
    put(pResource, ptr::null_mut());
    enter("vmaxCreateSparseBuffer", pager, |pager, _| {
        let outputs = (output!(pBuffer)?, output!(pResource)?);
        let (buffer, resource) = Pager::create_buffer(pager, input!(pBufferCreateInfo)?)?;
        outputs.0.set(buffer);
        outputs.1.set(VmaxSparseResource::of(resource));
        Ok(())
    })
}

/// Creates a sparse image, under the same rules as `vmaxCreateSparseBuffer`. Destroy the image and
/// `*pResource` with `vmaxDestroySparseResourceLater`.
///
/// If the image has metadata, the pager's next batch binds it. So let one batch take effect before
/// you use the image.
///
/// Also fails with `VK_ERROR_FORMAT_NOT_SUPPORTED` if the device does not support such an image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateSparseImage(
    pager: VmaxPager,
    pImageCreateInfo: *const VkImageCreateInfo,
    pImage: *mut VkImage,
    pResource: *mut VmaxSparseResource,
) -> VkResult {
    put(pImage, VkImage::null());
    put(pResource, ptr::null_mut());
    enter("vmaxCreateSparseImage", pager, |pager, _| {
        let outputs = (output!(pImage)?, output!(pResource)?);
        let (image, resource) =
            Pager::create_image(pager, &VkImage::resolved(input!(pImageCreateInfo)?))?;
        outputs.0.set(image);
        outputs.1.set(VmaxSparseResource::of(resource));
        Ok(())
    })
}

/// Destroys a sparse resource and its buffer or image, which the GPU may use until the open step
/// has completed. It does nothing if `resource` is null.
///
/// The resource's tiles stop counting against the limit at once. After the step has completed, the
/// buffer or image is destroyed and its pages are freed by the next `vmaxBindSparse` or
/// `vmaxTrimPager`, when memory is short, or otherwise within about a second if you go on ending
/// steps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroySparseResourceLater(resource: VmaxSparseResource) {
    if !resource.is_null() {
        enter_void("vmaxDestroySparseResourceLater", resource, |resource, _| {
            resource.pager.destroy_resource(resource)
        });
    }
}

/// Fills `*pLayout` with how a resource is divided into tiles. For an image, `aspect` selects the
/// aspect to describe, and 0 selects the first. For a buffer it is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetSparseLayout(
    resource: VmaxSparseResource,
    aspect: VkImageAspectFlags,
    pLayout: *mut VmaxSparseLayout,
) -> VkResult {
    put(pLayout, VmaxSparseLayout::default());
    enter("vmaxGetSparseLayout", resource, |resource, _| {
        let layout = &resource.layout;
        let aspect = layout.aspect(aspect)?;
        output!(pLayout)?.set(VmaxSparseLayout {
            pageSize: layout.page_size,
            tileCount: layout.tile_count(),
            aspectMask: aspect.mask,
            tileExtent: aspect.tile,
            mipTailFirstLevel: aspect.tail_level,
            mipTailSize: aspect.tail_size,
            singleMipTail: aspect.single_tail.into(),
        });
        Ok(())
    })
}

/// Changes the limit on a pager's resident bytes. 0 means no limit.
///
/// The call itself evicts nothing. While more than the limit is resident, each batch evicts what it
/// can, and fails only if it would increase the resident bytes.
///
/// Unlike the pager's other functions, any thread or callback may call this one at any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxSetResidentLimit(pager: VmaxPager, residentLimit: VkDeviceSize) {
    enter_void("vmaxSetResidentLimit", pager, |pager, _| {
        pager.set_limit(residentLimit);
        Ok(())
    });
}

/// Returns to the allocator the memory that the pager no longer needs, now that the steps which
/// released it have completed. Every `vmaxBindSparse` does this too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxTrimPager(pager: VmaxPager) {
    enter_void("vmaxTrimPager", pager, |pager, _| pager.trim());
}

/// Fills `*pStatistics` with how much device memory the pager holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetPagerStatistics(
    pager: VmaxPager,
    pStatistics: *mut VmaxPagerStatistics,
) {
    put(pStatistics, VmaxPagerStatistics::default());
    enter_void("vmaxGetPagerStatistics", pager, |pager, _| {
        let Bytes { resident, retiring, allocated } = pager.bytes()?;
        output!(pStatistics)?.set(VmaxPagerStatistics {
            residentBytes: resident,
            retiringBytes: retiring,
            allocatedBytes: allocated,
        });
        Ok(())
    });
}
