//! Sparse buffers and images, whose tiles get and lose memory while they are in use.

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

/// Owns the memory of sparse resources, and binds it on one queue.
///
/// A *tile* is the smallest piece of a resource that can have memory, and a *page* is the memory
/// behind one. A tile with a page is *resident*.
///
/// Use a pager and its resources from one thread at a time, and not from a callback that one of
/// their calls has led to. A call that overlaps another is refused.
pub type VmaxPager = *mut VmaxPager_T;
pub struct VmaxPager_T;

/// A sparse buffer or image, and the record of which of its tiles are resident.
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
    /// Required. Says when a batch is done, and when a tile is no longer in use.
    pub timeline: VmaxTimeline,
    /// Required, of a family with `VK_QUEUE_SPARSE_BINDING_BIT`. Only `vmaxBindSparse` uses it.
    pub queue: VkQueue,
    /// The most bytes that may be resident, over all of the pager's resources; 0 means no limit.
    pub residentLimit: VkDeviceSize,
    /// Optional. How the memory for pages is allocated; by default it is device-local.
    pub pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    /// Optional. What the device was created with. By default, every sparse feature that the device
    /// supports is taken to be enabled.
    pub pEnabledFeatures: *const VkPhysicalDeviceFeatures,
}

/// How a resource is cut into tiles.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxSparseLayout {
    /// The bytes of a page, and of a buffer's tile.
    pub pageSize: VkDeviceSize,
    /// All of the resource's, with mip tails and metadata.
    pub tileCount: u32,
    /// The aspects that the other members describe. Like them, it is 0 unless the resource is an
    /// image with `SPARSE_RESIDENCY`.
    pub aspectMask: VkImageAspectFlags,
    /// The texels of a tile.
    pub tileExtent: VkExtent3D,
    /// The first level in the mip tail, or the number of levels if there is no tail.
    pub mipTailFirstLevel: u32,
    /// The bytes of one mip tail.
    pub mipTailSize: VkDeviceSize,
    /// Whether all layers have one tail between them.
    pub singleMipTail: VkBool32,
}

/// A pager's device memory.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxPagerStatistics {
    /// In pages that tiles have. This is what the limit applies to.
    pub residentBytes: VkDeviceSize,
    /// In pages that are not yet known to be unbound.
    pub retiringBytes: VkDeviceSize,
    /// Taken from the allocator: both of those, and free pages.
    pub allocatedBytes: VkDeviceSize,
}

/// Creates a pager. Without the feature `sparseBinding` it returns `VK_ERROR_FEATURE_NOT_PRESENT`.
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

/// Destroys the pager, unless it is null. Resources that remain are reported and destroyed.
///
/// It does not wait: the GPU must be done with its batches and resources, or the device lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyPager(pager: VmaxPager) {
    if !pager.is_null() {
        enter_void("vmaxDestroyPager", pager, |pager, call| Pager::destroy(pager, call));
    }
}

/// Creates a buffer with no resident tiles. The pager owns the `VkBuffer`.
///
/// The flags must have `SPARSE_BINDING`. Without `SPARSE_RESIDENCY`, the next batch commits the
/// whole buffer for good. A feature that the flags need and the device lacks gives
/// `VK_ERROR_FEATURE_NOT_PRESENT`.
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

/// `vmaxCreateSparseBuffer` for an image. The next batch binds its metadata, if it has any, so let
/// one take effect before you use the image. Fails with `VK_ERROR_FORMAT_NOT_SUPPORTED` if the
/// device has no such image.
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

/// Gives up a resource, unless it is null. Its tiles stop counting against the limit at once.
///
/// The GPU may use it until the open step has completed. After that, the buffer or image is
/// destroyed and its pages are freed: by the next batch or trim, when memory is short, or within a
/// second of frames.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroySparseResourceLater(resource: VmaxSparseResource) {
    if !resource.is_null() {
        enter_void("vmaxDestroySparseResourceLater", resource, |resource, _| {
            resource.pager.destroy_resource(resource)
        });
    }
}

/// Describes the tiles of a resource: for an image, those of `aspect`, or with 0 of its first.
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

/// Changes the limit on resident bytes; 0 means none. Later batches evict what they can to get
/// below it, and until then fail only if they would add to the resident bytes.
///
/// Unlike the other functions, any thread or callback may call this one at any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxSetResidentLimit(pager: VmaxPager, residentLimit: VkDeviceSize) {
    enter_void("vmaxSetResidentLimit", pager, |pager, _| {
        pager.set_limit(residentLimit);
        Ok(())
    });
}

/// Gives the allocator back the memory that completed steps have let go. Every batch does so too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxTrimPager(pager: VmaxPager) {
    enter_void("vmaxTrimPager", pager, |pager, _| pager.trim());
}

/// Says how much device memory the pager holds.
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
