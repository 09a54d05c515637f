//! Checks the regions that the user names, and finds their tiles.

use core::ops::Range;

use ash::vk;

use super::{Aspect, Content, Grid, Layout, Shape};
use crate::host::{Result, misuse};
use crate::services::sparse::{Region, RegionFlags};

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

impl Layout {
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
