//! Turns a batch's changes into as few of Vulkan's binds as will do, and into lists for the user.
//!
//! A *run* is neighbours in one row that lose their pages, or get neighbouring ones. Rows are not
//! merged with each other, as Vulkan does not say how the tiles of a box lie in its memory.

#![forbid(unsafe_code)]

use ash::vk;

use super::layout::{ByteRange, Content, Shape, TilePosition};
use super::notes::Change;
use super::tiles::{Marks, Tile};
use super::{Region, RegionFlags, SparseResource};
use vma_host::{Host, Ptr, Result, Vec};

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
    start: TilePosition<'a>,
    tiles: u32,
    /// Null to unbind.
    memory: vk::DeviceMemory,
    memory_offset: u64,
    marks: Marks,
}

impl<'a> Run<'a> {
    /// The run of `first`, which lies at `start`, and of as many of `others` as continue it.
    #[inline(always)]
    fn new(first: &Tile, start: TilePosition<'a>, others: &[Change]) -> Self {
        let (resource, marks) = (first.resource(), first.marks.get() & REPORTED);
        let (page, page_size) = (first.page.get(), resource.layout.page_size);
        let (memory, memory_offset) =
            page.map_or_else(Default::default, |it| (it.memory, it.offset));
        let continues = |change: &Change, distance: u32| {
            let offset = memory_offset + u64::from(distance) * page_size;
            change.tile.follows(first, distance)
                && change.rebinds()
                && change.tile.marks.get() & REPORTED == marks
                && change
                    .tile
                    .page
                    .get()
                    .map_or(page.is_none(), |it| (it.memory, it.offset) == (memory, offset))
        };
        let mut tiles = 1;
        while tiles < start.rest_of_row()
            && others.get(tiles as usize - 1).is_some_and(|change| continues(change, tiles))
        {
            tiles += 1;
        }
        Self { resource, start, tiles, memory, memory_offset, marks }
    }

    #[inline(always)]
    fn subresource(&self) -> vk::ImageSubresource {
        let TilePosition { grid, layer, .. } = self.start;
        vk::ImageSubresource {
            aspect_mask: grid.aspects,
            mip_level: grid.level,
            array_layer: layer,
        }
    }

    /// Names its resource and subresource, and nothing within them.
    #[inline(always)]
    fn region(&self) -> Region {
        Region {
            resource: Some(self.resource),
            subresource: self.subresource(),
            ..Region::default()
        }
    }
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
            if first.rebinds() {
                let resource = first.tile.resource();
                let start = resource.layout.locate(first.tile.number.get());
                let run = Run::new(&first.tile, start, others);
                changes = &others[run.tiles as usize - 1..];
                match start.grid.shape {
                    Shape::Texels { tile, extent } => self.add_texels(&run, tile, extent),
                    Shape::Bytes(bytes) => self.add_bytes(&run, bytes),
                }?;
            }
        }
        Ok(())
    }

    /// `level` is the extent of the run's mip level.
    #[inline(always)]
    fn add_texels(&mut self, run: &Run, tile: [u32; 3], level: [u32; 3]) -> Result {
        let at = run.start.at;
        let (x, y, z) = (at[0] * tile[0], at[1] * tile[1], at[2] * tile[2]);
        let offset = vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 };
        let extent = vk::Extent3D {
            width: tile[0].saturating_mul(run.tiles).min(level[0] - x),
            height: tile[1].min(level[1] - y),
            depth: tile[2].min(level[2] - z),
        };
        let bind = vk::SparseImageMemoryBind::default()
            .subresource(run.subresource())
            .offset(offset)
            .extent(extent)
            .memory(run.memory)
            .memory_offset(run.memory_offset);
        self.texels.push(run.resource.handles.image, bind)?;
        self.report(run, Region { offset, extent, ..run.region() })
    }

    #[inline(always)]
    fn add_bytes(
        &mut self,
        run: &Run,
        ByteRange { content, offset, stride, size }: ByteRange,
    ) -> Result {
        let page_size = run.resource.layout.page_size;
        let (first, bytes) =
            (u64::from(run.start.at[0]) * page_size, u64::from(run.tiles) * page_size);
        let bind = vk::SparseMemoryBind {
            resource_offset: offset + u64::from(run.start.layer) * stride + first,
            size: bytes,
            memory: run.memory,
            memory_offset: run.memory_offset,
            flags: match content {
                Content::Metadata => vk::SparseMemoryBindFlags::METADATA,
                _ => vk::SparseMemoryBindFlags::empty(),
            },
        };
        let handles = run.resource.handles;
        match handles.is_buffer() {
            true => self.buffers.push(handles.buffer, bind),
            false => self.opaque.push(handles.image, bind),
        }?;
        match content {
            Content::Buffer => {
                let buffer_size = bytes.min(size - first);
                self.report(run, Region { buffer_offset: first, buffer_size, ..run.region() })
            }
            // A tail is reported once, however many runs its pages make.
            Content::MipTail if first == 0 => {
                self.report(run, Region { flags: RegionFlags::MIP_TAIL, ..run.region() })
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn report(&mut self, run: &Run, region: Region) -> Result {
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

    #[inline(always)]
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
