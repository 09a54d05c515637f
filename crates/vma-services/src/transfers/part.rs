//! A box of texels within one aspect and mip level, and how to cut it into pieces.

#![forbid(unsafe_code)]

use core::iter;

use ash::vk;

use crate::format::TexelBlock;

#[derive(Clone, Copy)]
pub struct Part {
    pub aspect: vk::ImageAspectFlags,
    pub block: TexelBlock,
    pub level: u32,
    /// Whether the third axis is depth. If not, it counts array layers.
    pub is_volume: bool,
    /// In texels. It lies on a block's corner.
    pub start: [u32; 3],
    pub size: [u32; 3],
}

impl Part {
    pub fn row_bytes(&self) -> u64 {
        u64::from(self.size[0].div_ceil(self.block.width)) * u64::from(self.block.bytes)
    }

    /// Rows of blocks in one slice.
    pub fn rows(&self) -> u32 {
        self.size[1].div_ceil(self.block.height)
    }

    /// Slices of blocks, or layers.
    pub fn slices(&self) -> u32 {
        self.size[2].div_ceil(self.block.depth)
    }

    /// Its size without gaps.
    pub fn bytes(&self) -> u64 {
        self.row_bytes().saturating_mul(u64::from(self.rows()) * u64::from(self.slices()))
    }

    /// Whether it shares a position with a part of the same level, in whatever aspect.
    pub fn meets(&self, other: &Self) -> bool {
        (0..3).all(|axis| {
            self.start[axis] < other.start[axis] + other.size[axis]
                && other.start[axis] < self.start[axis] + self.size[axis]
        })
    }

    /// Cuts it into pieces of at most `limit` bytes, as far as a queue's granularity allows: into
    /// slices if one fits, and otherwise into rows too.
    pub fn pieces(self, limit: u64, granularity: [u32; 3]) -> impl Iterator<Item = Self> {
        // The most units that fit, in whole grains, and at least one grain.
        let step = |unit_bytes: u64, grain: u32, all: u32| match u64::from(grain) {
            _ if unit_bytes.saturating_mul(all.into()) <= limit => all,
            0 => all,
            grain => ((limit / unit_bytes / grain).max(1) * grain).min(all.into()) as u32,
        };
        let slice_grain = if self.is_volume { granularity[2] } else { 1 };
        let slice_bytes = self.row_bytes().saturating_mul(self.rows().into());
        let slices = step(slice_bytes, slice_grain, self.slices());
        let rows =
            step(self.row_bytes().saturating_mul(slices.into()), granularity[1], self.rows());
        let slabs = self.cut(2, slices * self.block.depth);
        slabs.flat_map(move |slab| slab.cut(1, rows * slab.block.height))
    }

    fn cut(self, axis: usize, step: u32) -> impl Iterator<Item = Self> {
        let mut rest = self;
        iter::from_fn(move || {
            let mut piece = rest;
            piece.size[axis] = step.min(rest.size[axis]);
            rest.start[axis] += piece.size[axis];
            rest.size[axis] -= piece.size[axis];
            (piece.size[axis] != 0).then_some(piece)
        })
    }

    /// The copy between it and bytes without gaps at `offset` in a buffer.
    pub fn copy(&self, offset: u64) -> vk::BufferImageCopy {
        let ([x, y, third], [width, height, slices]) = (self.start, self.size);
        let ((z, depth), (layer, layers)) = match self.is_volume {
            true => ((third, slices), (0, 1)),
            false => ((0, 1), (third, slices)),
        };
        vk::BufferImageCopy::default()
            .buffer_offset(offset)
            .image_subresource(vk::ImageSubresourceLayers {
                aspect_mask: self.aspect,
                mip_level: self.level,
                base_array_layer: layer,
                layer_count: layers,
            })
            .image_offset(vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 })
            .image_extent(vk::Extent3D { width, height, depth })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_their_part_once_within_the_limit_and_on_the_grain() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let is_volume = random.bool();
            let depth = if is_volume { random.u32(1..4) } else { 1 };
            let block =
                TexelBlock { bytes: 16, width: random.u32(1..6), height: random.u32(1..6), depth };
            let part = Part {
                aspect: vk::ImageAspectFlags::COLOR,
                block,
                level: 0,
                is_volume,
                start: [0; 3],
                size: [random.u32(1..40), random.u32(1..40), random.u32(1..9)],
            };
            let (limit, grain) = (random.u64(1..20_000), random.u32(1..4));
            let slice_grain = if part.is_volume { grain } else { 1 };
            let smallest = part.row_bytes() * u64::from(grain * slice_grain);

            let pieces: Vec<_> = part.pieces(limit, [grain; 3]).collect();
            assert_eq!(pieces.iter().map(Part::bytes).sum::<u64>(), part.bytes());
            for (index, piece) in pieces.iter().enumerate() {
                assert!(piece.bytes() <= limit.max(smallest));
                assert_eq!(piece.start[1] % (grain * block.height), 0);
                assert_eq!(piece.start[2] % (slice_grain * depth), 0);
                assert!((0..3).all(|axis| piece.start[axis] + piece.size[axis] <= part.size[axis]));
                assert!(!pieces[..index].iter().any(|earlier| earlier.meets(piece)));
            }
            let whole_levels_only = part.pieces(limit, [0; 3]);
            assert!(whole_levels_only.into_iter().all(|piece| {
                piece.size[1] == part.size[1] && (!part.is_volume || piece.size == part.size)
            }));
        }
    }
}
