//! Checks the regions that the user names, and finds their tiles.

use core::ops::Range;

use ash::vk;

use super::{Aspect, ByteRange, Content, Grid, Shape, TileLayout, TilePosition};
use crate::sparse::{Region, RegionFlags};
use vma_host::{Result, misuse};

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

impl TileLayout {
    /// Checks `region`, and visits its tiles in each aspect that it names.
    #[inline(always)]
    pub(in crate::sparse) fn select<'a>(
        &'a self,
        region: &Region,
        rounding: Rounding,
        mut visit: impl FnMut(Area<'a>) -> Result,
    ) -> Result {
        let bits = region.flags.bits();
        if !RegionFlags::all().contains(region.flags) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the region's flags {bits:#x} have unknown bits",
                bits
            ));
        }
        if self.aspects.is_empty() {
            return visit(self.select_bytes(region, rounding)?);
        }
        let vk::ImageSubresource { aspect_mask, mip_level, array_layer } = region.subresource;
        let present = self.present.as_raw();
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
        for aspect in self.aspects(aspect_mask) {
            visit(self.select_texels(aspect, region, rounding)?)?;
        }
        Ok(())
    }

    fn select_bytes(&self, region: &Region, rounding: Rounding) -> Result<Area<'_>> {
        let grid = &self.grids[0];
        let Shape::Bytes(ByteRange { content: Content::Buffer, size, .. }) = grid.shape else {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a region names a resource that was created without SPARSE_RESIDENCY; such a \
                 resource is bound as a whole by the next batch, and has no regions"
            ));
        };
        let interval = Interval {
            offset: region.buffer_offset,
            size: Some(region.buffer_size).filter(|&size| size != vk::WHOLE_SIZE),
        };
        let span = match region.flags.contains(RegionFlags::IN_TILES) {
            true => interval.of_tiles(grid.tiles[0]),
            false => interval.to_tiles(size, self.page_size, rounding),
        }?;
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

        let (vk::Offset3D { x, y, z }, size) = (region.offset, region.extent);
        if (x | y | z) < 0 {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "a region's offset is negative"));
        }
        let (offset, size) = ([x, y, z], [size.width, size.height, size.depth.max(1)]);
        let interval = |i: usize| Interval {
            offset: offset[i].cast_unsigned().into(),
            size: (size[i] != u32::MAX).then_some(size[i].into()),
        };
        let spans = if region.flags.contains(RegionFlags::IN_TILES) {
            let span = |i| interval(i).of_tiles(grid.tiles[i]);
            [span(0)?, span(1)?, span(2)?]
        } else {
            let span = |i| interval(i).to_tiles(extent[i].into(), tile[i].into(), rounding);
            [span(0)?, span(1)?, span(2)?]
        };
        Ok(Area { grid, layer, spans })
    }
}

impl Area<'_> {
    /// How many tiles it has along each axis.
    #[inline]
    pub fn size(&self) -> [u32; 3] {
        let [xs, ys, zs] = &self.spans;
        [xs.end - xs.start, ys.end - ys.start, zs.end - zs.start]
    }

    #[inline]
    pub fn tile_count(&self) -> u32 {
        self.size().into_iter().product()
    }

    /// How many of its tiles come before tile `number`, if that is one of them.
    pub fn index_of(&self, number: u32) -> Option<u32> {
        let TilePosition { layer, at, .. } = self.grid.locate(number.checked_sub(self.grid.first)?);
        let along = |i: usize| self.spans[i].contains(&at[i]).then(|| at[i] - self.spans[i].start);
        let [width, height, _] = self.size();
        (layer == self.layer).then_some((along(2)? * height + along(1)?) * width + along(0)?)
    }

    /// Visits the numbers of its tiles, a row at a time and in ascending order.
    #[inline(always)]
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

/// A region along one axis. Without a size it runs to the edge.
struct Interval {
    offset: u64,
    size: Option<u64>,
}

impl Interval {
    /// Its end, if that is within `length`.
    #[inline(always)]
    fn end(&self, length: u64) -> Result<u64> {
        let (offset, size) = (self.offset, self.size.unwrap_or(0));
        match offset.checked_add(size).filter(|&end| end <= length) {
            Some(end) => Ok(self.size.map_or(length, |_| end)),
            None => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a region of size {size} at offset {offset} passes the edge of its buffer or mip \
                 level, which is at {length}",
                size,
                offset,
                length
            )),
        }
    }

    /// The interval itself, if it counts tiles.
    #[inline(always)]
    fn of_tiles(&self, tiles: u32) -> Result<Range<u32>> {
        Ok(self.offset as u32..self.end(tiles.into())? as u32)
    }

    /// Its tiles, if it counts texels or bytes, as `length` and `tile` do.
    #[inline(always)]
    fn to_tiles(&self, length: u64, tile: u64, rounding: Rounding) -> Result<Range<u32>> {
        let (start, end) = (self.offset, self.end(length)?);
        let (first, end) = match rounding {
            _ if start == end => (0, 0),
            Rounding::Outward => (start / tile, end.div_ceil(tile)),
            // The last tile is covered once all of it that exists is.
            Rounding::Inward if end == length => (start.div_ceil(tile), end.div_ceil(tile)),
            Rounding::Inward => (start.div_ceil(tile), end / tile),
        };
        Ok(first as u32..end.max(first) as u32)
    }
}
