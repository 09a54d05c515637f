//! What a format means for copies: which aspects it has, and how their texels lie in a buffer.

#![forbid(unsafe_code)]

use ash::vk::{self, Format as F, ImageAspectFlags as Aspects};

/// The smallest piece of an image that can be copied: one texel, or several compressed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelBlock {
    pub bytes: u32,
    pub width: u32,
    pub height: u32,
    pub depth: u32,
}

/// A part of a format that is copied by itself: colour, depth, stencil or a plane.
#[derive(Clone, Copy)]
pub struct Aspect {
    pub bit: Aspects,
    pub block: TexelBlock,
    /// By how much it is narrower and lower than the image. Only chroma planes are.
    pub subsampling: [u32; 2],
}

/// The aspects that a barrier names to cover the whole of an image that is not disjoint.
pub fn barrier_aspects(format: F) -> Aspects {
    match format {
        F::D16_UNORM | F::X8_D24_UNORM_PACK32 | F::D32_SFLOAT => Aspects::DEPTH,
        F::S8_UINT => Aspects::STENCIL,
        F::D16_UNORM_S8_UINT | F::D24_UNORM_S8_UINT | F::D32_SFLOAT_S8_UINT => {
            Aspects::DEPTH | Aspects::STENCIL
        }
        _ => Aspects::COLOR,
    }
}

/// The aspects that copies name, in the order of their bits. None if the format is unknown.
pub fn copy_aspects(format: F) -> impl Iterator<Item = Aspect> + Clone {
    let whole = |bit, block| Some(Aspect { bit, block, subsampling: [1, 1] });
    let depth = |bytes| whole(Aspects::DEPTH, texel(bytes));
    let stencil = whole(Aspects::STENCIL, texel(1));
    let aspects = match format {
        F::D16_UNORM => [depth(2), None, None],
        F::X8_D24_UNORM_PACK32 | F::D32_SFLOAT => [depth(4), None, None],
        F::S8_UINT => [stencil, None, None],
        F::D16_UNORM_S8_UINT => [depth(2), stencil, None],
        F::D24_UNORM_S8_UINT | F::D32_SFLOAT_S8_UINT => [depth(4), stencil, None],
        _ => match color_block(format) {
            Some(block) => [whole(Aspects::COLOR, block), None, None],
            None => planes(format).unwrap_or_default(),
        },
    };
    aspects.into_iter().flatten()
}

/// How many texels across and down share their chroma. An image's extent is a multiple of that.
pub fn chroma_subsampling(format: F) -> [u32; 2] {
    copy_aspects(format).last().map_or([1, 1], |aspect| match aspect.block {
        // No compressed format has blocks of one row.
        TexelBlock { width: 2, height: 1, .. } => [2, 1],
        _ => aspect.subsampling,
    })
}

/// Whether Vulkan samples it only through a Y′CbCr conversion.
pub fn is_ycbcr(format: F) -> bool {
    let padded = [F::R10X6G10X6B10X6A10X6_UNORM_4PACK16, F::R12X4G12X4B12X4A12X4_UNORM_4PACK16];
    planes(format).is_some() || chroma_subsampling(format) != [1, 1] || padded.contains(&format)
}

const fn texel(bytes: u32) -> TexelBlock {
    block(bytes, 1, 1)
}

const fn block(bytes: u32, width: u32, height: u32) -> TexelBlock {
    TexelBlock { bytes, width, height, depth: 1 }
}

/// Vulkan numbers similar formats consecutively. Each row is the first and the last of such a run,
/// in the order of their numbers.
const COLOR_BLOCKS: &[(F, F, TexelBlock)] = &[
    (F::R4G4_UNORM_PACK8, F::R4G4_UNORM_PACK8, texel(1)),
    (F::R4G4B4A4_UNORM_PACK16, F::A1R5G5B5_UNORM_PACK16, texel(2)),
    (F::R8_UNORM, F::R8_SRGB, texel(1)),
    (F::R8G8_UNORM, F::R8G8_SRGB, texel(2)),
    (F::R8G8B8_UNORM, F::B8G8R8_SRGB, texel(3)),
    (F::R8G8B8A8_UNORM, F::A2B10G10R10_SINT_PACK32, texel(4)),
    (F::R16_UNORM, F::R16_SFLOAT, texel(2)),
    (F::R16G16_UNORM, F::R16G16_SFLOAT, texel(4)),
    (F::R16G16B16_UNORM, F::R16G16B16_SFLOAT, texel(6)),
    (F::R16G16B16A16_UNORM, F::R16G16B16A16_SFLOAT, texel(8)),
    (F::R32_UINT, F::R32_SFLOAT, texel(4)),
    (F::R32G32_UINT, F::R32G32_SFLOAT, texel(8)),
    (F::R32G32B32_UINT, F::R32G32B32_SFLOAT, texel(12)),
    (F::R32G32B32A32_UINT, F::R32G32B32A32_SFLOAT, texel(16)),
    (F::R64_UINT, F::R64_SFLOAT, texel(8)),
    (F::R64G64_UINT, F::R64G64_SFLOAT, texel(16)),
    (F::R64G64B64_UINT, F::R64G64B64_SFLOAT, texel(24)),
    (F::R64G64B64A64_UINT, F::R64G64B64A64_SFLOAT, texel(32)),
    (F::B10G11R11_UFLOAT_PACK32, F::E5B9G9R9_UFLOAT_PACK32, texel(4)),
    (F::BC1_RGB_UNORM_BLOCK, F::BC1_RGBA_SRGB_BLOCK, block(8, 4, 4)),
    (F::BC2_UNORM_BLOCK, F::BC3_SRGB_BLOCK, block(16, 4, 4)),
    (F::BC4_UNORM_BLOCK, F::BC4_SNORM_BLOCK, block(8, 4, 4)),
    (F::BC5_UNORM_BLOCK, F::BC7_SRGB_BLOCK, block(16, 4, 4)),
    (F::ETC2_R8G8B8_UNORM_BLOCK, F::ETC2_R8G8B8A1_SRGB_BLOCK, block(8, 4, 4)),
    (F::ETC2_R8G8B8A8_UNORM_BLOCK, F::ETC2_R8G8B8A8_SRGB_BLOCK, block(16, 4, 4)),
    (F::EAC_R11_UNORM_BLOCK, F::EAC_R11_SNORM_BLOCK, block(8, 4, 4)),
    (F::EAC_R11G11_UNORM_BLOCK, F::EAC_R11G11_SNORM_BLOCK, block(16, 4, 4)),
    (F::G8B8G8R8_422_UNORM, F::B8G8R8G8_422_UNORM, block(4, 2, 1)),
    (F::R10X6_UNORM_PACK16, F::R10X6_UNORM_PACK16, texel(2)),
    (F::R10X6G10X6_UNORM_2PACK16, F::R10X6G10X6_UNORM_2PACK16, texel(4)),
    (F::R10X6G10X6B10X6A10X6_UNORM_4PACK16, F::R10X6G10X6B10X6A10X6_UNORM_4PACK16, texel(8)),
    (
        F::G10X6B10X6G10X6R10X6_422_UNORM_4PACK16,
        F::B10X6G10X6R10X6G10X6_422_UNORM_4PACK16,
        block(8, 2, 1),
    ),
    (F::R12X4_UNORM_PACK16, F::R12X4_UNORM_PACK16, texel(2)),
    (F::R12X4G12X4_UNORM_2PACK16, F::R12X4G12X4_UNORM_2PACK16, texel(4)),
    (F::R12X4G12X4B12X4A12X4_UNORM_4PACK16, F::R12X4G12X4B12X4A12X4_UNORM_4PACK16, texel(8)),
    (
        F::G12X4B12X4G12X4R12X4_422_UNORM_4PACK16,
        F::B12X4G12X4R12X4G12X4_422_UNORM_4PACK16,
        block(8, 2, 1),
    ),
    (F::G16B16G16R16_422_UNORM, F::B16G16R16G16_422_UNORM, block(8, 2, 1)),
    (F::A4R4G4B4_UNORM_PACK16, F::A4B4G4R4_UNORM_PACK16, texel(2)),
    (F::R16G16_S10_5_NV, F::R16G16_S10_5_NV, texel(4)),
    (F::A1B5G5R5_UNORM_PACK16_KHR, F::A1B5G5R5_UNORM_PACK16_KHR, texel(2)),
    (F::A8_UNORM_KHR, F::A8_UNORM_KHR, texel(1)),
];

/// In the order of the formats' numbers.
const ASTC_WIDTHS: [u32; 14] = [4, 5, 5, 6, 6, 8, 8, 8, 10, 10, 10, 10, 12, 12];
const ASTC_HEIGHTS: [u32; 14] = [4, 4, 5, 5, 6, 5, 6, 8, 5, 6, 8, 10, 10, 12];

/// `VK_EXT_texture_compression_astc_3d` is newer than `ash`. It has three formats for each shape.
const ASTC_3D: (F, F) = (F::from_raw(1_000_288_000), F::from_raw(1_000_288_029));

/// The shapes go from 3×3×3 to 6×6×6, as width, height and depth grow by one in turn.
fn astc_3d(shape: u32) -> TexelBlock {
    let [width, height, depth] = [2, 1, 0].map(|lead| 3 + (shape + lead) / 3);
    TexelBlock { bytes: 16, width, height, depth }
}

/// How far `format` is into the run from `first` to `last`, if it is in it.
fn place_in(format: F, first: F, last: F) -> Option<usize> {
    (first..=last).contains(&format).then(|| (format.as_raw() - first.as_raw()) as usize)
}

fn color_block(format: F) -> Option<TexelBlock> {
    let astc = |shape: usize| block(16, ASTC_WIDTHS[shape], ASTC_HEIGHTS[shape]);
    let run = COLOR_BLOCKS.iter().find(|run| format <= run.1);
    if let Some(run) = run.filter(|run| run.0 <= format) {
        Some(run.2)
    } else if let Some(place) = place_in(format, F::ASTC_4X4_UNORM_BLOCK, F::ASTC_12X12_SRGB_BLOCK)
    {
        Some(astc(place / 2))
    } else if let Some(place) = place_in(format, ASTC_3D.0, ASTC_3D.1) {
        Some(astc_3d(place as u32 / 3))
    } else {
        place_in(format, F::ASTC_4X4_SFLOAT_BLOCK, F::ASTC_12X12_SFLOAT_BLOCK).map(astc)
    }
}

/// For 8, 10, 12 and 16 bits: the first of five consecutive planar formats, and a sample's bytes.
const PLANAR_RUNS: [(F, u32); 4] = [
    (F::G8_B8_R8_3PLANE_420_UNORM, 1),
    (F::G10X6_B10X6_R10X6_3PLANE_420_UNORM_3PACK16, 2),
    (F::G12X4_B12X4_R12X4_3PLANE_420_UNORM_3PACK16, 2),
    (F::G16_B16_R16_3PLANE_420_UNORM, 2),
];

/// The number of planes and the chroma subsampling of those five.
const PLANAR_SHAPES: [(u32, [u32; 2]); 5] =
    [(3, [2, 2]), (2, [2, 2]), (3, [2, 1]), (2, [2, 1]), (3, [1, 1])];

fn planes(format: F) -> Option<[Option<Aspect>; 3]> {
    let in_run = |&(first, sample): &(F, u32)| {
        let place = usize::try_from(format.as_raw().checked_sub(first.as_raw())?).ok()?;
        Some((sample, *PLANAR_SHAPES.get(place)?))
    };
    // The four formats with two full planes came later, and have a run of their own.
    let (sample, (count, chroma)) =
        match place_in(format, F::G8_B8R8_2PLANE_444_UNORM, F::G16_B16R16_2PLANE_444_UNORM) {
            Some(depth) => (PLANAR_RUNS[depth].1, (2, [1, 1])),
            None => PLANAR_RUNS.iter().find_map(in_run)?,
        };
    let plane = |bit, bytes, subsampling| Some(Aspect { bit, block: texel(bytes), subsampling });
    let luma = plane(Aspects::PLANE_0, sample, [1, 1]);
    Some(match count {
        2 => [luma, plane(Aspects::PLANE_1, 2 * sample, chroma), None],
        _ => {
            [luma, plane(Aspects::PLANE_1, sample, chroma), plane(Aspects::PLANE_2, sample, chroma)]
        }
    })
}

impl Aspect {
    /// Its size in texels, in a mip level of `extent`.
    pub fn extent(&self, extent: vk::Extent3D) -> vk::Extent3D {
        let [across, down] = self.subsampling;
        vk::Extent3D {
            width: extent.width.div_ceil(across),
            height: extent.height.div_ceil(down),
            ..extent
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(format: F) -> Vec<TexelBlock> {
        copy_aspects(format).map(|aspect| aspect.block).collect()
    }

    #[test]
    fn every_format_of_vulkan_1_0_and_1_1_is_known() {
        let core = F::R4G4_UNORM_PACK8.as_raw()..=F::ASTC_12X12_SRGB_BLOCK.as_raw();
        let video = F::G8B8G8R8_422_UNORM.as_raw()..=F::G16_B16_R16_3PLANE_444_UNORM.as_raw();
        for raw in core.chain(video) {
            assert!(!blocks(F::from_raw(raw)).is_empty(), "format {raw}");
        }
    }

    #[test]
    fn the_runs_of_colour_formats_ascend() {
        assert!(COLOR_BLOCKS.iter().flat_map(|run| [run.0, run.1]).is_sorted());
    }

    #[test]
    fn other_numbers_have_no_aspects() {
        for raw in [0, 185, -1, i32::MIN, i32::MAX] {
            assert_eq!(blocks(F::from_raw(raw)), []);
        }
    }

    #[test]
    fn blocks_have_the_size_that_their_name_says() {
        assert_eq!(blocks(F::B8G8R8_UNORM), [texel(3)]);
        assert_eq!(blocks(F::BC7_UNORM_BLOCK), [block(16, 4, 4)]);
        assert_eq!(blocks(F::ASTC_10X6_SRGB_BLOCK), [block(16, 10, 6)]);
        assert_eq!(blocks(F::ASTC_12X10_SFLOAT_BLOCK), [block(16, 12, 10)]);
        assert_eq!(blocks(F::D24_UNORM_S8_UINT), [texel(4), texel(1)]);
        assert_eq!(blocks(F::G16_B16R16_2PLANE_422_UNORM), [texel(2), texel(4)]);
        assert_eq!(blocks(F::G8_B8R8_2PLANE_444_UNORM), [texel(1), texel(2)]);
    }

    #[test]
    fn astc_volumes_have_the_shape_that_their_name_says() {
        let formats = (ASTC_3D.0.as_raw()..=ASTC_3D.1.as_raw()).map(F::from_raw);
        let shapes = formats.flat_map(blocks).map(|it| it.width * 100 + it.height * 10 + it.depth);
        let names = [333, 433, 443, 444, 544, 554, 555, 655, 665, 666];
        assert!(shapes.eq(names.into_iter().flat_map(|name| [name; 3])));
    }

    #[test]
    fn chroma_planes_are_smaller_than_their_image() {
        let image = vk::Extent3D { width: 8, height: 6, depth: 1 };
        let sizes = copy_aspects(F::G8_B8_R8_3PLANE_420_UNORM).map(|plane| plane.extent(image));
        assert!(sizes.map(|size| (size.width, size.height)).eq([(8, 6), (4, 3), (4, 3)]));
    }
}
