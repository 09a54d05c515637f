//! Numbers the tiles of a resource. [`select`] finds the numbers that a region means.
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

mod select;

use core::array;
use core::ops::Range;

use ash::vk;

pub use select::{Area, Rounding};

use crate::format::copy_aspects;
use crate::image::level_extent;
use vma_host::{Host, Result, Vec, failure, misuse};

/// What a range of bytes holds.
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
    Texels { tile: [u32; 3], extent: [u32; 3] },
    Bytes(ByteRange),
}

/// Layer `n` has `size` bytes from `offset + n * stride` on.
#[derive(Clone, Copy)]
pub struct ByteRange {
    pub content: Content,
    pub offset: u64,
    pub stride: u64,
    pub size: u64,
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

pub struct TileLayout {
    pub page_size: u64,
    /// The tiles that need pages before the resource may be used at all. They are the last.
    pub(super) required: Range<u32>,
    /// Empty unless this is an image with `SPARSE_RESIDENCY`.
    aspects: Vec<Aspect>,
    /// All of their masks.
    present: vk::ImageAspectFlags,
    grids: Vec<Grid>,
    levels: u32,
    layers: u32,
}

/// Where a tile lies.
#[derive(Clone, Copy)]
pub struct TilePosition<'a> {
    pub grid: &'a Grid,
    pub layer: u32,
    pub at: [u32; 3],
}

impl TileLayout {
    fn new(needs: &vk::MemoryRequirements, levels: u32, layers: u32, host: Host) -> Self {
        let page_size = needs.alignment.max(1);
        let (aspects, grids) = (Vec::new(host), Vec::new(host));
        let present = vk::ImageAspectFlags::empty();
        Self { page_size, required: 0..0, aspects, present, grids, levels, layers }
    }

    /// For a resource without `SPARSE_RESIDENCY`, all of which must be bound: padding included.
    pub(super) fn of_whole(needs: &vk::MemoryRequirements, host: Host) -> Result<Self> {
        Self::of_bytes(Content::Everything, needs.size, needs, host)
    }

    pub(super) fn of_buffer(size: u64, needs: &vk::MemoryRequirements, host: Host) -> Result<Self> {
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
        let shape = Shape::Bytes(ByteRange { content, offset: 0, stride: 0, size });
        layout.add_grid(vk::ImageAspectFlags::empty(), 0, 1, shape)?;
        Ok(layout)
    }

    pub(super) fn of_image(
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
        self.present |= mask;

        // A plane of chroma may be smaller than its image.
        let plane = copy_aspects(info.format).find(|aspect| aspect.bit == mask);
        for level in 0..tail_level {
            let whole = level_extent(info, level);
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
        let shape =
            Shape::Bytes(ByteRange { content, offset: part.image_mip_tail_offset, stride, size });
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
            Shape::Bytes(bytes) => [bytes.size.div_ceil(self.page_size), 1, 1],
        };
        let first = self.tile_count();
        let count = tiles.into_iter().fold(layers.into(), u64::saturating_mul);
        self.required.end = u32::try_from(count.saturating_add(first.into())).map_err(|_| {
            failure!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "the sparse resource is too large: it may have 2^32 - 1 tiles at most"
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

    #[inline]
    pub(super) fn locate(&self, tile: u32) -> TilePosition<'_> {
        // Most tiles are in the first grids, so a search from the front is quickest.
        let later = self.grids[1..].iter().take_while(|next| next.first <= tile);
        let grid = later.last().unwrap_or(&self.grids[0]);
        grid.locate(tile - grid.first)
    }
}

impl Grid {
    /// Where its `index`th tile lies. One beyond the grid lies in a layer that it does not have.
    #[inline(always)]
    fn locate(&self, index: u32) -> TilePosition<'_> {
        // Most grids have one layer and one slice, which then need no division.
        let split =
            |rest, along| if rest < along { (0, rest) } else { (rest / along, rest % along) };
        let (rest, x) = split(index, self.tiles[0]);
        let (rest, y) = split(rest, self.tiles[1]);
        let (layer, z) = split(rest, self.tiles[2]);
        TilePosition { grid: self, layer, at: [x, y, z] }
    }

    /// `None` for a grid of texels.
    pub fn content(&self) -> Option<Content> {
        match self.shape {
            Shape::Texels { .. } => None,
            Shape::Bytes(bytes) => Some(bytes.content),
        }
    }
}

impl TilePosition<'_> {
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
