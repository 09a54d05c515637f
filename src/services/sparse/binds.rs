//! Turns a batch's changes into as few of Vulkan's binds as will do, and into lists for the user.
//!
//! A *run* is neighbours in one row that lose their pages, or get neighbouring ones. Rows are not
//! merged with each other, as Vulkan does not say how the tiles of a box lie in its memory.

#![forbid(unsafe_code)]

use ash::vk;

use super::layout::{Content, Place, Shape};
use super::notes::Change;
use super::resource::Handle;
use super::tiles::{Marks, Tile};
use super::{Region, RegionFlags, SparseResource};
use crate::host::{Host, Ptr, Result, Vec};

/// The marks that decide which list a tile is reported in.
const REPORTED: Marks = Marks::FRESH.union(Marks::EVICTED);

pub struct Binds {
    /// Regions that got new pages, and regions that lost theirs to the limit.
    pub committed: Vec<Region>,
    pub evicted: Vec<Region>,
    buffers: Section<vk::Buffer, vk::SparseMemoryBind, vk::SparseBufferMemoryBindInfo<'static>>,
    opaque: Section<vk::Image, vk::SparseMemoryBind, vk::SparseImageOpaqueMemoryBindInfo<'static>>,
    texels: Section<vk::Image, vk::SparseImageMemoryBind, vk::SparseImageMemoryBindInfo<'static>>,
}

/// One of the three arrays of a `VkBindSparseInfo`.
struct Section<R, Bind, Info> {
    binds: Vec<Bind>,
    /// Each resource, with the number of binds that are its own.
    owners: Vec<(R, u32)>,
    infos: Vec<Info>,
}

struct Run<'a> {
    resource: Ptr<SparseResource>,
    start: Place<'a>,
    tiles: u32,
    /// Null to unbind.
    memory: vk::DeviceMemory,
    memory_offset: u64,
    marks: Marks,
}

impl Binds {
    pub fn new(host: Host) -> Self {
        Self {
            committed: Vec::new(host),
            evicted: Vec::new(host),
            buffers: Section::new(host),
            opaque: Section::new(host),
            texels: Section::new(host),
        }
    }

    pub fn clear(&mut self) {
        self.committed.clear();
        self.evicted.clear();
        self.buffers.clear();
        self.opaque.clear();
        self.texels.clear();
    }

    pub fn count(&self) -> usize {
        self.buffers.binds.len() + self.opaque.binds.len() + self.texels.binds.len()
    }

    pub fn gather(&mut self, mut changes: &[Change]) -> Result {
        while let Some((first, others)) = changes.split_first() {
            changes = others;
            if !first.rebinds() {
                continue;
            }
            let resource = first.tile.resource();
            let start = resource.layout.locate(first.tile.number.get());
            let (memory, memory_offset) = address(&first.tile);
            let marks = first.tile.marks.get() & REPORTED;
            let stride =
                if first.tile.page.get().is_some() { resource.layout.page_size } else { 0 };
            let continues = |&(change, distance): &(&Change, u32)| {
                change.key == first.key + u64::from(distance)
                    && change.tile.resource() == resource
                    && change.rebinds()
                    && change.tile.marks.get() & REPORTED == marks
                    && address(&change.tile)
                        == (memory, memory_offset + u64::from(distance) * stride)
            };
            let more = others.iter().zip(1..start.rest_of_row()).take_while(continues).count();
            changes = &others[more..];
            self.add(&Run {
                resource,
                start,
                tiles: more as u32 + 1,
                memory,
                memory_offset,
                marks,
            })?;
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, run: &Run) -> Result {
        let Place { grid, layer, at } = run.start;
        let subresource = vk::ImageSubresource {
            aspect_mask: grid.aspects,
            mip_level: grid.level,
            array_layer: layer,
        };
        let mut region = Region { resource: Some(run.resource), subresource, ..Region::default() };
        let &Run { memory, memory_offset, .. } = run;

        match (grid.shape, run.resource.handle) {
            (Shape::Texels { tile, extent }, Handle::Image(image)) => {
                let [x, y, z] = [0, 1, 2].map(|i| at[i] * tile[i]);
                region.offset = vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 };
                region.extent = vk::Extent3D {
                    width: tile[0].saturating_mul(run.tiles).min(extent[0] - x),
                    height: tile[1].min(extent[1] - y),
                    depth: tile[2].min(extent[2] - z),
                };
                let (Region { offset, extent, .. }, flags) = (region, Default::default());
                let bind = vk::SparseImageMemoryBind {
                    subresource,
                    offset,
                    extent,
                    memory,
                    memory_offset,
                    flags,
                };
                self.texels.push(image, bind)?;
            }
            (Shape::Bytes { content, offset, stride, size }, handle) => {
                let page_size = run.resource.layout.page_size;
                let (first, bytes) =
                    (u64::from(at[0]) * page_size, u64::from(run.tiles) * page_size);
                let resource_offset = offset + u64::from(layer) * stride + first;
                let flags = match content {
                    Content::Metadata => vk::SparseMemoryBindFlags::METADATA,
                    _ => vk::SparseMemoryBindFlags::empty(),
                };
                let bind = vk::SparseMemoryBind {
                    resource_offset,
                    size: bytes,
                    memory,
                    memory_offset,
                    flags,
                };
                match handle {
                    Handle::Buffer(buffer) => self.buffers.push(buffer, bind)?,
                    Handle::Image(image) => self.opaque.push(image, bind)?,
                }
                match content {
                    Content::Buffer => {
                        (region.buffer_offset, region.buffer_size) =
                            (first, bytes.min(size - first))
                    }
                    // A tail is reported once, however many runs its pages make.
                    Content::MipTail if first == 0 => region.flags = RegionFlags::MIP_TAIL,
                    _ => return Ok(()),
                }
            }
            (Shape::Texels { .. }, Handle::Buffer(_)) => unreachable!("a buffer has only bytes"),
        }
        match run.marks {
            Marks::FRESH => self.committed.push(region),
            Marks::EVICTED => self.evicted.push(region),
            _ => Ok(()),
        }
    }

    /// All that was gathered, without semaphores.
    pub fn seal(&mut self) -> Result<vk::BindSparseInfo<'_>> {
        let buffers = self.buffers.seal(|buffer, bind_count, p_binds| {
            vk::SparseBufferMemoryBindInfo { buffer, bind_count, p_binds, ..Default::default() }
        })?;
        let opaque = self.opaque.seal(|image, bind_count, p_binds| {
            vk::SparseImageOpaqueMemoryBindInfo { image, bind_count, p_binds, ..Default::default() }
        })?;
        let texels = self.texels.seal(|image, bind_count, p_binds| {
            vk::SparseImageMemoryBindInfo { image, bind_count, p_binds, ..Default::default() }
        })?;
        Ok(vk::BindSparseInfo::default()
            .buffer_binds(buffers)
            .image_opaque_binds(opaque)
            .image_binds(texels))
    }
}

impl<R: Copy + Eq, Bind, Info> Section<R, Bind, Info> {
    fn new(host: Host) -> Self {
        Self { binds: Vec::new(host), owners: Vec::new(host), infos: Vec::new(host) }
    }

    fn clear(&mut self) {
        self.binds.clear();
        self.owners.clear();
        self.infos.clear();
    }

    #[inline]
    fn push(&mut self, resource: R, bind: Bind) -> Result {
        match self.owners.last_mut() {
            Some((owner, count)) if *owner == resource => *count += 1,
            _ => self.owners.push((resource, 1))?,
        }
        self.binds.push(bind)
    }

    /// Makes the infos, now that the binds that they point to have stopped moving.
    fn seal(&mut self, info: impl Fn(R, u32, *const Bind) -> Info) -> Result<&[Info]> {
        let mut binds = &self.binds[..];
        for &(resource, count) in self.owners.iter() {
            self.infos.push(info(resource, count, binds.as_ptr()))?;
            binds = &binds[count as usize..];
        }
        Ok(&self.infos)
    }
}

#[inline]
fn address(tile: &Tile) -> (vk::DeviceMemory, u64) {
    tile.page.get().map_or((vk::DeviceMemory::null(), 0), |page| page.address())
}
