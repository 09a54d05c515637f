//! Numbers the tiles of a resource, and translates between those numbers and regions.
//!
//! ```text
//! │ level 0             │ level 1     │ … │ mip tail  │ further aspects … │ metadata │
//! │ layer 0  │ layer 1  │
//! │ x, y, z  │
//! ```
//!
//! Each box of the top line is a [`Grid`]. What Vulkan binds by byte offset, be it a buffer or a
//! mip tail, is a grid with one row to a layer, so that everything else knows only rows of tiles.

#![forbid(unsafe_code)]

use core::array;
use core::ops::Range;

use ash::vk;

use super::{Region, RegionFlags};
use crate::host::{Host, Result, Vec, failure, misuse};
use crate::services::format::copy_aspects;
use crate::services::image::level_extent;

/// What a stretch of bytes holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Buffer,
    MipTail,
    Metadata,
    /// All of a resource that was created without `SPARSE_RESIDENCY`.
    Everything,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Texels {
        tile: [u32; 3],
        extent: [u32; 3],
    },
    /// Layer `n` has `size` bytes from `offset + n * stride` on.
    Bytes {
        content: Content,
        offset: u64,
        stride: u64,
        size: u64,
    },
}

pub struct Grid {
    /// The number of its first tile.
    first: u32,
    /// Tiles along each axis of one layer.
    tiles: [u32; 3],
    layers: u32,
    pub aspects: vk::ImageAspectFlags,
    pub level: u32,
    pub shape: Shape,
}

/// Aspects that the driver binds together.
#[derive(Clone, Copy, Default)]
pub struct Aspect {
    pub mask: vk::ImageAspectFlags,
    pub tile: vk::Extent3D,
    /// The first level in the mip tail, or the number of levels if there is no tail.
    pub tail_level: u32,
    pub tail_size: u64,
    pub single_tail: bool,
    /// The grid of level 0. Those of the other levels and of the tail follow.
    first_grid: usize,
}

pub struct Layout {
    pub page_size: u64,
    /// The tiles that need pages before the resource may be used at all. They are the last.
    pub required: Range<u32>,
    /// Empty unless this is an image with `SPARSE_RESIDENCY`.
    aspects: Vec<Aspect>,
    grids: Vec<Grid>,
    levels: u32,
    layers: u32,
}

/// What becomes of tiles that a region covers only in part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Outward,
    Inward,
}

/// A box of tiles in one layer of a grid.
pub struct Area<'a> {
    pub grid: &'a Grid,
    layer: u32,
    spans: [Range<u32>; 3],
}

/// Where a tile lies.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub grid: &'a Grid,
    pub layer: u32,
    pub at: [u32; 3],
}

impl Layout {
    fn new(needs: &vk::MemoryRequirements, levels: u32, layers: u32, host: Host) -> Self {
        let page_size = needs.alignment.max(1);
        let (aspects, grids) = (Vec::new(host), Vec::new(host));
        Self { page_size, required: 0..0, aspects, grids, levels, layers }
    }

    /// For a resource without `SPARSE_RESIDENCY`, all of which must be bound: padding included.
    pub fn of_whole(needs: &vk::MemoryRequirements, host: Host) -> Result<Self> {
        Self::of_bytes(Content::Everything, needs.size, needs, host)
    }

    pub fn of_buffer(size: u64, needs: &vk::MemoryRequirements, host: Host) -> Result<Self> {
        let mut layout = Self::of_bytes(Content::Buffer, size, needs, host)?;
        layout.required.start = layout.tile_count();
        Ok(layout)
    }

    fn of_bytes(
        content: Content,
        size: u64,
        needs: &vk::MemoryRequirements,
        host: Host,
    ) -> Result<Self> {
        let mut layout = Self::new(needs, 1, 1, host);
        let shape = Shape::Bytes { content, offset: 0, stride: 0, size };
        layout.add_grid(vk::ImageAspectFlags::empty(), 0, 1, shape)?;
        Ok(layout)
    }

    pub fn of_image(
        info: &vk::ImageCreateInfo,
        parts: &[vk::SparseImageMemoryRequirements],
        needs: &vk::MemoryRequirements,
        host: Host,
    ) -> Result<Self> {
        let is_metadata = |part: &&vk::SparseImageMemoryRequirements| {
            part.format_properties.aspect_mask.contains(vk::ImageAspectFlags::METADATA)
        };
        let mut layout = Self::new(needs, info.mip_levels, info.array_layers, host);
        for part in parts.iter().filter(|part| !is_metadata(part)) {
            layout.add_aspect(info, part)?;
        }
        layout.required.start = layout.tile_count();
        for part in parts.iter().filter(is_metadata) {
            layout.add_tail(Content::Metadata, part, part.image_mip_tail_size)?;
        }
        Ok(layout)
    }

    fn add_aspect(
        &mut self,
        info: &vk::ImageCreateInfo,
        part: &vk::SparseImageMemoryRequirements,
    ) -> Result {
        let mask = part.format_properties.aspect_mask;
        let tile = part.format_properties.image_granularity;
        let tail_level = part.image_mip_tail_first_lod.min(self.levels);
        // The size of a tail that no level reaches means nothing.
        let tail_size = if tail_level < self.levels { part.image_mip_tail_size } else { 0 };
        let (single_tail, first_grid) = (has_single_tail(part), self.grids.len());
        self.aspects.push(Aspect { mask, tile, tail_level, tail_size, single_tail, first_grid })?;

        // A plane of chroma may be smaller than its image.
        let plane = copy_aspects(info.format).find(|aspect| aspect.bit == mask);
        for level in 0..tail_level {
            let whole = level_extent(info.extent, level);
            let extent = sides(plane.map_or(whole, |plane| plane.extent(whole)));
            let tile = sides(tile).map(|side| side.max(1));
            self.add_grid(mask, level, self.layers, Shape::Texels { tile, extent })?;
        }
        self.add_tail(Content::MipTail, part, tail_size)
    }

    fn add_tail(
        &mut self,
        content: Content,
        part: &vk::SparseImageMemoryRequirements,
        size: u64,
    ) -> Result {
        let (layers, stride) = match has_single_tail(part) {
            true => (1, 0),
            false => (self.layers, part.image_mip_tail_stride),
        };
        let shape = Shape::Bytes { content, offset: part.image_mip_tail_offset, stride, size };
        let level = part.image_mip_tail_first_lod;
        self.add_grid(part.format_properties.aspect_mask, level, layers, shape)
    }

    fn add_grid(
        &mut self,
        aspects: vk::ImageAspectFlags,
        level: u32,
        layers: u32,
        shape: Shape,
    ) -> Result {
        let tiles: [u64; 3] = match shape {
            Shape::Texels { tile, extent } => {
                array::from_fn(|i| extent[i].div_ceil(tile[i]).into())
            }
            Shape::Bytes { size, .. } => [size.div_ceil(self.page_size), 1, 1],
        };
        let first = self.tile_count();
        let count = tiles.into_iter().fold(layers.into(), u64::saturating_mul);
        self.required.end = u32::try_from(count.saturating_add(first.into())).map_err(|_| {
            failure!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "a sparse resource may have 2^32 - 1 tiles at most"
            )
        })?;
        let tiles = tiles.map(|along| along as u32);
        self.grids.push(Grid { first, tiles, layers, aspects, level, shape })
    }

    pub fn tile_count(&self) -> u32 {
        self.required.end
    }

    /// The groups of aspects that have any of `mask`, or all if that is empty.
    fn aspects(&self, mask: vk::ImageAspectFlags) -> impl Iterator<Item = &Aspect> {
        self.aspects.iter().filter(move |aspect| mask.is_empty() || aspect.mask.intersects(mask))
    }

    /// The first of those. What is nothing but bytes has one, which is all zeros.
    pub fn aspect(&self, mask: vk::ImageAspectFlags) -> Result<Aspect> {
        let of_bytes = self.aspects.is_empty().then(Aspect::default);
        self.aspects(mask).next().copied().or(of_bytes).ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the image has no aspect {mask:#x}",
                mask = mask.as_raw()
            )
        })
    }

    /// Checks `region`, and visits its tiles in each aspect that it names.
    #[inline]
    pub fn select<'a>(
        &'a self,
        region: &Region,
        rounding: Rounding,
        mut visit: impl FnMut(Area<'a>) -> Result,
    ) -> Result {
        let bits = region.flags.bits();
        if !RegionFlags::all().contains(region.flags) {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "flags {bits:#x} are unknown", bits));
        }
        if self.aspects.is_empty() {
            return visit(self.select_bytes(region, rounding)?);
        }
        let vk::ImageSubresource { aspect_mask, mip_level, array_layer } = region.subresource;
        let present = self.aspects.iter().fold(0, |all, aspect| all | aspect.mask.as_raw());
        let asked = aspect_mask.as_raw();
        if asked & !present != 0 || mip_level >= self.levels || array_layer >= self.layers {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the image has no subresource of aspects {asked:#x}, level {mip_level} and layer {array_layer}",
                asked,
                mip_level,
                array_layer
            ));
        }
        self.aspects(aspect_mask)
            .try_for_each(|aspect| visit(self.select_texels(aspect, region, rounding)?))
    }

    fn select_bytes(&self, region: &Region, rounding: Rounding) -> Result<Area<'_>> {
        let Some(grid @ &Grid { shape: Shape::Bytes { content: Content::Buffer, size, .. }, .. }) =
            self.grids.first()
        else {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a resource without SPARSE_RESIDENCY has no regions: it is resident as a whole"
            ));
        };
        let axis = Axis { length: size, tile: self.page_size, tiles: grid.tiles[0] };
        let size = Some(region.buffer_size).filter(|&size| size != vk::WHOLE_SIZE);
        let span = axis.span(region.buffer_offset, size, region.flags, rounding)?;
        Ok(Area { grid, layer: 0, spans: [span, 0..1, 0..1] })
    }

    #[inline(always)]
    fn select_texels(
        &self,
        aspect: &Aspect,
        region: &Region,
        rounding: Rounding,
    ) -> Result<Area<'_>> {
        let whole_tail = region.flags.contains(RegionFlags::MIP_TAIL);
        let level = if whole_tail { u32::MAX } else { region.subresource.mip_level };
        let grid = &self.grids[aspect.first_grid + level.min(aspect.tail_level) as usize];
        let layer = region.subresource.array_layer.min(grid.layers - 1);
        let Shape::Texels { tile, extent } = grid.shape else {
            // A level is only a part of the tail, and which part is the driver's secret.
            let end = if whole_tail || rounding == Rounding::Outward { grid.tiles[0] } else { 0 };
            return Ok(Area { grid, layer, spans: [0..end, 0..1, 0..1] });
        };

        let vk::Offset3D { x, y, z } = region.offset;
        if x < 0 || y < 0 || z < 0 {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "a region's offset is negative"));
        }
        let axis = |i: usize| Axis {
            length: extent[i].into(),
            tile: tile[i].into(),
            tiles: grid.tiles[i],
        };
        let size = |side: u32| (side != u32::MAX).then_some(side.into());
        let vk::Extent3D { width, height, depth } = region.extent;
        let spans = [
            axis(0).span(x as u64, size(width), region.flags, rounding)?,
            axis(1).span(y as u64, size(height), region.flags, rounding)?,
            axis(2).span(z as u64, size(depth.max(1)), region.flags, rounding)?,
        ];
        Ok(Area { grid, layer, spans })
    }

    #[inline]
    pub fn locate(&self, tile: u32) -> Place<'_> {
        // Most tiles are in the first grids, so a search from the front is quickest.
        let later = self.grids[1..].iter().take_while(|next| next.first <= tile);
        let grid = later.last().unwrap_or(&self.grids[0]);
        let mut rest = tile - grid.first;
        let at = grid.tiles.map(|along| {
            let (quotient, at) =
                if rest < along { (0, rest) } else { (rest / along, rest % along) };
            rest = quotient;
            at
        });
        Place { grid, layer: rest, at }
    }
}

/// One direction of a grid, in texels or bytes.
struct Axis {
    length: u64,
    tile: u64,
    tiles: u32,
}

impl Axis {
    /// The tiles of a stretch. One without a size runs to the edge.
    #[inline(always)]
    fn span(
        &self,
        offset: u64,
        size: Option<u64>,
        flags: RegionFlags,
        rounding: Rounding,
    ) -> Result<Range<u32>> {
        let in_tiles = flags.contains(RegionFlags::IN_TILES);
        let length = if in_tiles { self.tiles.into() } else { self.length };
        let size = size.unwrap_or(length.saturating_sub(offset));
        let Some(end) = offset.checked_add(size).filter(|&end| end <= length) else {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a region of {size} at offset {offset} passes the resource's edge, at {length}",
                size,
                offset,
                length
            ));
        };
        let (first, end) = match rounding {
            _ if in_tiles => (offset, end),
            _ if size == 0 => (0, 0),
            Rounding::Outward => (offset / self.tile, end.div_ceil(self.tile)),
            // The last tile is covered once all of it that exists is.
            Rounding::Inward if end == length => (offset.div_ceil(self.tile), self.tiles.into()),
            Rounding::Inward => (offset.div_ceil(self.tile), end / self.tile),
        };
        Ok(first as u32..end.max(first) as u32)
    }
}

impl Grid {
    /// `None` for a grid of texels.
    pub fn content(&self) -> Option<Content> {
        match self.shape {
            Shape::Texels { .. } => None,
            Shape::Bytes { content, .. } => Some(content),
        }
    }
}

impl Area<'_> {
    /// How many tiles it has along each axis.
    pub fn size(&self) -> [u32; 3] {
        self.spans.each_ref().map(|span| span.end - span.start)
    }

    pub fn tile_count(&self) -> u32 {
        self.size().into_iter().product()
    }

    /// Visits the numbers of its tiles, a row at a time and in ascending order.
    #[inline]
    pub fn for_rows(&self, mut visit: impl FnMut(Range<u32>) -> Result) -> Result {
        let [xs, ys, zs] = &self.spans;
        let [width, height, depth] = self.grid.tiles;
        for z in zs.clone() {
            for y in ys.clone() {
                let row = self.grid.first + ((self.layer * depth + z) * height + y) * width;
                visit(row + xs.start..row + xs.end)?;
            }
        }
        Ok(())
    }
}

impl Place<'_> {
    /// How many tiles there are from this one to the end of its row.
    pub fn rest_of_row(&self) -> u32 {
        self.grid.tiles[0] - self.at[0]
    }
}

fn has_single_tail(part: &vk::SparseImageMemoryRequirements) -> bool {
    part.format_properties.flags.contains(vk::SparseImageFormatFlags::SINGLE_MIPTAIL)
}

fn sides(extent: vk::Extent3D) -> [u32; 3] {
    [extent.width, extent.height, extent.depth]
}
