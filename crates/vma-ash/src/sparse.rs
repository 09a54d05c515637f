//! Sparse buffers and images, whose tiles get and lose memory while they are in use.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::ops::Range;

use ash::vk;
use bitflags::bitflags;
use vma_core::allocator::Call;
use vma_core::device::Resource;
use vma_host::{Ptr, misuse};
use vma_services::sparse::{self as inner, PagerInfo, Semaphores, SparseResource, Synchronization};

use crate::handles::ById;
use crate::mapping::size_of_range;
use crate::owner::Share;
use crate::resources::{buffer_info, image_info};
use crate::{AllocationOptions, Error, ResourceId, Result, Timeline, debug_by};

/// Describes a [`Pager`].
#[derive(Clone, Copy, Debug, Default)]
pub struct PagerOptions<'a> {
    /// The most bytes that may be resident, over all of the pager's resources.
    pub resident_limit: Option<u64>,
    /// How the memory for pages is allocated. By default it is device-local.
    pub memory: Option<AllocationOptions<'a>>,
    /// What the device was created with. By default, every sparse feature that it supports.
    pub enabled_features: Option<&'a vk::PhysicalDeviceFeatures>,
}

bitflags! {
    /// How to read a [`SparseRegion`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct SparseRegionFlags: u32 {
        /// Offsets and sizes count tiles, not texels or bytes.
        const IN_TILES = inner::RegionFlags::IN_TILES.bits();
        /// The region is the whole mip tail of its layer. Its offset and extent are ignored.
        const MIP_TAIL = inner::RegionFlags::MIP_TAIL.bits();
        /// The tiles that get pages stay until they are released, whatever the limit.
        const PINNED = inner::RegionFlags::PINNED.bits();
    }
}

/// A part of a resource that was created with `SPARSE_RESIDENCY`.
///
/// A commit or a query takes in every tile that the region touches; a release, only those that it
/// covers.
#[derive(Clone, Debug)]
pub struct SparseRegion {
    /// The buffer or image.
    pub resource: ResourceId,
    /// How to read the rest.
    pub flags: SparseRegionFlags,
    /// For an image. An empty aspect mask stands for all.
    pub subresource: vk::ImageSubresource,
    /// For an image.
    pub offset: vk::Offset3D,
    /// For an image. `u32::MAX` runs to the level's edge, and a depth of 0 means 1.
    pub extent: vk::Extent3D,
    /// For a buffer.
    pub bytes: Range<u64>,
}

impl SparseRegion {
    /// These bytes of a buffer.
    pub fn of_buffer(resource: ResourceId, bytes: Range<u64>) -> Self {
        let (subresource, offset, extent) = Default::default();
        Self { bytes, ..Self::of_image(resource, subresource, offset, extent) }
    }

    /// This box of an image.
    pub fn of_image(
        resource: ResourceId,
        subresource: vk::ImageSubresource,
        offset: vk::Offset3D,
        extent: vk::Extent3D,
    ) -> Self {
        Self {
            resource,
            flags: SparseRegionFlags::empty(),
            subresource,
            offset,
            extent,
            bytes: 0..0,
        }
    }
}

/// Changes to make together: first the releases, then the commits, then the shares.
#[derive(Clone, Copy, Debug, Default)]
pub struct SparseBatch<'a> {
    /// Tiles that lose their pages. Make the batch wait for any work that still uses them.
    pub releases: &'a [SparseRegion],
    /// Tiles that the open step uses. Those that are not resident get a page.
    pub commits: &'a [SparseRegion],
    /// Pairs of resident tiles, and tiles that are to use the same pages. Both resources need
    /// `SPARSE_ALIASED`.
    pub shares: &'a [(SparseRegion, SparseRegion)],
    /// What the batch waits for.
    pub wait_semaphores: &'a [vk::Semaphore],
    /// A value for each, or none if none is a timeline semaphore.
    pub wait_values: &'a [u64],
    /// Signalled when this batch and all earlier ones have taken effect.
    pub signal_semaphores: &'a [vk::Semaphore],
    /// A value for each, or none if none is a timeline semaphore.
    pub signal_values: &'a [u64],
    /// Null, or signalled together with the semaphores.
    pub fence: vk::Fence,
}

/// What a batch did. Each region is neighbouring tiles of one row, or a mip tail.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SparseOutcome {
    /// The tiles of your commits that got new pages. Their contents are undefined.
    pub committed: Vec<SparseRegion>,
    /// The tiles that lost their pages to keep within the limit.
    pub evicted: Vec<SparseRegion>,
}

/// How a resource is cut into tiles. What concerns images is zero for a buffer.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SparseLayout {
    /// The bytes of a page, and of a buffer's tile.
    pub page_size: u64,
    /// All of the resource's tiles, with mip tails and metadata.
    pub tile_count: u32,
    /// The aspects that the fields below describe.
    pub aspect_mask: vk::ImageAspectFlags,
    /// The texels of a tile.
    pub tile_extent: vk::Extent3D,
    /// The first level in the mip tail, or the number of levels if there is no tail.
    pub mip_tail_first_level: u32,
    /// The bytes of one mip tail.
    pub mip_tail_size: u64,
    /// Whether all layers have one tail between them.
    pub single_mip_tail: bool,
}

/// A pager's device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PagerStatistics {
    /// In pages that tiles have. This is what the limit applies to.
    pub resident_bytes: u64,
    /// In pages that are not yet known to be unbound.
    pub retiring_bytes: u64,
    /// Taken from the allocator: both of those, and free pages.
    pub allocated_bytes: u64,
}

/// Owns sparse resources and their memory, and binds it on one queue.
///
/// A *tile* is the smallest piece of a resource that can have memory, and a *page* is the memory
/// behind one. A tile with a page is *resident*. Dropping the pager destroys its resources, so the
/// GPU must be done with them and with its batches.
///
/// ```
/// # use ash::vk;
/// # use vma_ash::{Pager, SparseBatch, SparseRegion};
/// # unsafe fn example(pager: &mut Pager, info: &vk::BufferCreateInfo, bound: vk::Semaphore) -> vma_ash::Result {
/// let (id, buffer) = unsafe { pager.create_buffer(info) }?;
/// let commits = [SparseRegion::of_buffer(id, 0..1 << 20)];
/// let batch = SparseBatch { commits: &commits, signal_semaphores: &[bound], ..Default::default() };
/// for fresh in unsafe { pager.bind(&batch) }?.committed {
///     println!("fill the bytes {:?}", fresh.bytes);
/// }
/// # Ok(()) }
/// ```
pub struct Pager {
    inner: Ptr<inner::Pager>,
    resources: ById<Ptr<SparseResource>>,
    /// By the resource's address.
    ids: HashMap<usize, ResourceId>,
    share: Share,
    _timeline: Timeline,
}

// SAFETY: one thread at a time may use a pager, and it need not be the same one. It is not `Sync`.
unsafe impl Send for Pager {}

debug_by!(Pager: statistics);

impl Drop for Pager {
    fn drop(&mut self) {
        // SAFETY: the pager and its resources are ours alone.
        self.share.run_in_drop("Pager::drop", |_, call| unsafe {
            self.resources
                .values()
                .try_for_each(|&resource| self.inner.destroy_resource(resource))?;
            inner::Pager::destroy(self.inner, call)
        });
    }
}

impl Pager {
    /// Creates a pager. The timeline tells when a batch is done and a tile no longer in use.
    ///
    /// # Safety
    /// `queue` must be one of the device's that can bind sparse memory, and the features enabled.
    pub unsafe fn new(
        timeline: &Timeline,
        queue: vk::Queue,
        options: &PagerOptions,
    ) -> Result<Self> {
        let (memory, share) = timeline.allocator().check_lasting(options.memory)?;
        let info = PagerInfo {
            timeline: timeline.inner(),
            queue,
            limit: limit_of(options.resident_limit),
            memory,
            enabled_features: options.enabled_features,
        };
        // SAFETY: passed on to the caller.
        let inner = share.run("Pager::new", |_, _| unsafe { inner::Pager::new(&info) })?;
        let (resources, ids) = Default::default();
        Ok(Self { inner, resources, ids, share, _timeline: timeline.clone() })
    }

    /// Creates a buffer with no resident tiles. Without `SPARSE_RESIDENCY`, the next batch commits
    /// all of it for good.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateBuffer`, apart from its sparse flags, which are checked.
    pub unsafe fn create_buffer(
        &mut self,
        info: &vk::BufferCreateInfo,
    ) -> Result<(ResourceId, vk::Buffer)> {
        // SAFETY: passed on to the caller.
        self.create("Pager::create_buffer", |pager| unsafe {
            inner::Pager::create_buffer(pager, buffer_info(info))
        })
    }

    /// [`Pager::create_buffer`] for an image. The next batch binds its metadata, if it has any.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateImage`, apart from its sparse flags, which are checked.
    pub unsafe fn create_image(
        &mut self,
        info: &vk::ImageCreateInfo,
    ) -> Result<(ResourceId, vk::Image)> {
        // SAFETY: passed on to the caller.
        self.create("Pager::create_image", |pager| unsafe {
            inner::Pager::create_image(pager, &vk::Image::resolved(image_info(info)))
        })
    }

    fn create<H>(
        &mut self,
        call: Call,
        create: impl FnOnce(Ptr<inner::Pager>) -> vma_host::Result<(H, Ptr<SparseResource>)>,
    ) -> Result<(ResourceId, H)> {
        let ((handle, resource), id) =
            (self.share.run(call, |_, _| create(self.inner))?, ResourceId::new());
        self.resources.insert(id, resource);
        self.ids.insert(resource.as_raw().addr(), id);
        Ok((id, handle))
    }

    /// Gives up a resource, which the GPU may use until the open step has completed.
    pub fn destroy_later(&mut self, id: ResourceId) -> Result {
        let resource = self.resources.remove(&id).ok_or_else(ResourceId::unknown)?;
        self.ids.remove(&resource.as_raw().addr());
        // SAFETY: it is the pager's, and no id leads to it any more.
        self.share
            .run("Pager::destroy_later", |_, _| unsafe { self.inner.destroy_resource(resource) })
    }

    fn resource(&self, id: ResourceId) -> Result<Ptr<SparseResource>> {
        self.resources.get(&id).copied().ok_or_else(ResourceId::unknown)
    }

    fn to_inner(&self, region: &SparseRegion) -> Result<inner::Region> {
        Ok(inner::Region {
            resource: Some(self.resource(region.resource)?),
            flags: inner::RegionFlags::from_bits_truncate(region.flags.bits()),
            subresource: region.subresource,
            offset: region.offset,
            extent: region.extent,
            buffer_offset: region.bytes.start,
            buffer_size: size_of_range(&region.bytes),
        })
    }

    fn to_public(&self, regions: &[inner::Region]) -> Vec<SparseRegion> {
        let convert = |region: &inner::Region| {
            Some(SparseRegion {
                resource: *self.ids.get(&region.resource?.as_raw().addr())?,
                flags: SparseRegionFlags::from_bits_truncate(region.flags.bits()),
                subresource: region.subresource,
                offset: region.offset,
                extent: region.extent,
                bytes: region.buffer_offset..region.buffer_offset + region.buffer_size,
            })
        };
        regions.iter().filter_map(convert).collect()
    }

    /// Carries out a batch with one `vkQueueBindSparse`. After an error, every tile is as it was.
    ///
    /// To keep within the limit it evicts the tiles that were committed longest ago, but none that
    /// is pinned or of a step that has not completed.
    ///
    /// # Safety
    /// The semaphores and the fence must be fit for `vkQueueBindSparse`, and no other thread may use
    /// the queue meanwhile. The open step's signal must come after the batch has taken effect.
    pub unsafe fn bind(&mut self, batch: &SparseBatch) -> Result<SparseOutcome> {
        let all = |regions: &[SparseRegion]| {
            Result::<Vec<_>>::from_iter(regions.iter().map(|it| self.to_inner(it)))
        };
        let share = |(source, destination): &(SparseRegion, SparseRegion)| {
            Ok(inner::Share {
                source: self.to_inner(source)?,
                destination: self.to_inner(destination)?,
            })
        };
        let waits = semaphores(batch.wait_semaphores, batch.wait_values)?;
        let signals = semaphores(batch.signal_semaphores, batch.signal_values)?;
        let batch = inner::Batch {
            releases: &all(batch.releases)?,
            commits: &all(batch.commits)?,
            shares: &Result::<Vec<_>>::from_iter(batch.shares.iter().map(share))?,
            // SAFETY: passed on to the caller.
            synchronization: unsafe { Synchronization::new(waits, signals, batch.fence) },
        };
        // SAFETY: as above.
        let outcome =
            self.share.run("Pager::bind", |_, call| unsafe { self.inner.bind(call, &batch) })?;
        // SAFETY: the lists last until the next batch.
        let (committed, evicted) = unsafe { (&*outcome.committed, &*outcome.evicted) };
        Ok(SparseOutcome { committed: self.to_public(committed), evicted: self.to_public(evicted) })
    }

    /// For each tile of a region, whether it is resident once the batches so far have taken effect.
    /// x runs fastest, then y, z and the aspect.
    pub fn residency(&self, region: &SparseRegion) -> Result<Vec<bool>> {
        let (region, mut map) = (self.to_inner(region)?, Vec::new());
        let room = &mut map;
        let room = move |tiles| {
            // Moving the borrow in lets the result outlive the call.
            let room = room;
            room.resize(tiles, MaybeUninit::new(0));
            room.as_mut_slice()
        };
        self.share.run("residency", |_, _| self.inner.residency(&region, Some(room)))?;
        // SAFETY: every byte was 0 before the pager wrote its own.
        Ok(map.iter().map(|byte| unsafe { byte.assume_init() } != 0).collect())
    }

    /// How a resource is cut into tiles: for an image, its `aspect`, or if that is empty its first.
    pub fn layout(&self, id: ResourceId, aspect: vk::ImageAspectFlags) -> Result<SparseLayout> {
        let resource = self.resource(id)?;
        let aspect = resource.layout.aspect(aspect).map_err(Error)?;
        Ok(SparseLayout {
            page_size: resource.layout.page_size,
            tile_count: resource.layout.tile_count(),
            aspect_mask: aspect.mask,
            tile_extent: aspect.tile,
            mip_tail_first_level: aspect.tail_level,
            mip_tail_size: aspect.tail_size,
            single_mip_tail: aspect.single_tail,
        })
    }

    /// Changes the limit on resident bytes. Later batches evict what they can to get below it.
    pub fn set_resident_limit(&self, limit: Option<u64>) {
        self.inner.set_limit(limit_of(limit));
    }

    /// Gives the allocator back the memory that completed steps have let go.
    pub fn trim(&mut self) -> Result {
        self.share.run("Pager::trim", |_, _| self.inner.trim())
    }

    /// How much device memory the pager holds.
    pub fn statistics(&self) -> Result<PagerStatistics> {
        let bytes = self.inner.bytes().map_err(Error)?;
        Ok(PagerStatistics {
            resident_bytes: bytes.resident,
            retiring_bytes: bytes.retiring,
            allocated_bytes: bytes.allocated,
        })
    }
}

/// The pager takes 0 for no limit, and a limit of one byte lets no page be resident either.
fn limit_of(limit: Option<u64>) -> u64 {
    limit.map_or(0, |bytes| bytes.max(1))
}

fn semaphores<'a>(handles: &'a [vk::Semaphore], values: &'a [u64]) -> Result<Semaphores<'a>> {
    if values.is_empty() || values.len() == handles.len() {
        return Ok(Semaphores { handles, values });
    }
    Err(Error(misuse!(ERROR_INITIALIZATION_FAILED, "give a value for each semaphore, or none")))
}
