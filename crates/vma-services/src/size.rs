//! The size of a buffer or an image, as far as resizing can change it.

#![forbid(unsafe_code)]

use ash::vk;

use crate::format::is_ycbcr;
use crate::image::{full_level_count, level_extent};
use crate::resource::Blueprint;
use vma_host::{Result, misuse};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Bytes(u64),
    /// The extent of level 0, and the number of mip levels.
    Texels(vk::Extent3D, u32),
}

impl Size {
    /// How many more mip levels than `earlier` it has, which is how far their numbers have risen.
    pub(crate) fn levels_gained_over(self, earlier: Self) -> i32 {
        match (self, earlier) {
            (Self::Texels(_, levels), Self::Texels(_, before)) => levels as i32 - before as i32,
            _ => 0,
        }
    }

    /// The size that `info` has once it has gained or dropped levels, so that `extent` is its
    /// largest.
    pub(crate) fn with_largest_level(
        info: &vk::ImageCreateInfo,
        extent: vk::Extent3D,
    ) -> Result<Self> {
        let larger = info.extent(extent);
        let dropped = (0..info.mip_levels).find(|&level| level_extent(info, level) == extent);
        let gained = || {
            (1..full_level_count(&larger))
                .find(|&level| level_extent(&larger, level) == info.extent)
                .filter(|_| can_have_levels(&larger))
        };
        let levels = match dropped {
            Some(dropped) => Some(info.mip_levels - dropped),
            None => gained().map(|gained| info.mip_levels + gained),
        };
        let vk::Extent3D { width, height, depth } = extent;
        levels.map(|levels| Self::Texels(extent, levels)).ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the image cannot be resized to {width} x {height} x {depth}; that must be the \
                 extent of one of its mip levels, or a valid extent that halves down to its \
                 present one",
                width,
                height,
                depth
            )
        })
    }
}

/// The rules for an image with mip levels that the device's limits do not cover.
fn can_have_levels(info: &vk::ImageCreateInfo) -> bool {
    let vk::Extent3D { width, height, depth } = info.extent;
    let is_cube = info.flags.contains(vk::ImageCreateFlags::CUBE_COMPATIBLE);
    ![width, height, depth].contains(&0)
        && info.samples == vk::SampleCountFlags::TYPE_1
        && !is_ycbcr(info.format)
        // How large such a map may be depends on limits that we do not read.
        && !info.usage.contains(vk::ImageUsageFlags::FRAGMENT_DENSITY_MAP_EXT)
        && (!is_cube || width == height)
        && (info.image_type == vk::ImageType::TYPE_3D || depth == 1)
        && (info.image_type != vk::ImageType::TYPE_1D || height == 1)
}

impl Blueprint {
    pub(crate) fn size(&self) -> Size {
        match self {
            Self::Buffer(info) => Size::Bytes(info.size),
            Self::Image(info, _) => Size::Texels(info.extent, info.mip_levels),
        }
    }

    /// A size of the other kind of resource changes nothing.
    pub(crate) fn with_size(self, size: Size) -> Self {
        match (self, size) {
            (Self::Buffer(info), Size::Bytes(bytes)) => Self::Buffer(info.size(bytes)),
            (Self::Image(info, layout), Size::Texels(extent, levels)) => {
                Self::Image(info.extent(extent).mip_levels(levels), layout)
            }
            _ => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image([width, height]: [u32; 2], levels: u32) -> vk::ImageCreateInfo<'static> {
        vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .samples(vk::SampleCountFlags::TYPE_1)
            .extent(vk::Extent3D { width, height, depth: 1 })
            .mip_levels(levels)
    }

    fn levels(info: vk::ImageCreateInfo, [width, height, depth]: [u32; 3]) -> Option<u32> {
        match Size::with_largest_level(&info, vk::Extent3D { width, height, depth }) {
            Ok(Size::Texels(_, levels)) => Some(levels),
            _ => None,
        }
    }

    #[test]
    fn the_number_of_levels_follows_from_the_largest() {
        assert_eq!(levels(image([9, 3], 4), [9, 3, 1]), Some(4));
        assert_eq!(levels(image([9, 3], 4), [2, 1, 1]), Some(2));
        assert_eq!(levels(image([9, 3], 2), [39, 12, 1]), Some(4));
        assert_eq!(levels(image([1, 1], 1), [4, 16, 1]), Some(5));
    }

    #[test]
    fn a_video_format_or_a_density_map_gains_no_levels() {
        use vk::Format as F;
        let gains = |info| levels(info, [8, 8, 1]).is_some();
        assert!(gains(image([4, 4], 1).format(F::BC7_UNORM_BLOCK)));
        for format in [
            F::G8_B8R8_2PLANE_420_UNORM,
            F::G8_B8_R8_3PLANE_444_UNORM,
            F::G8B8G8R8_422_UNORM,
            F::R12X4G12X4B12X4A12X4_UNORM_4PACK16,
        ] {
            assert!(!gains(image([4, 4], 1).format(format)));
        }
        assert!(!gains(image([4, 4], 1).usage(vk::ImageUsageFlags::FRAGMENT_DENSITY_MAP_EXT)));
    }

    #[test]
    fn an_extent_outside_the_chain_of_levels_is_refused() {
        for extent in [[2, 1, 1], [8, 3, 1], [20, 6, 1], [18, 6, 2], [18, 6, 0], [0, 0, 0]] {
            assert_eq!(levels(image([9, 3], 2), extent), None);
        }
        let cube = image([4, 4], 1).flags(vk::ImageCreateFlags::CUBE_COMPATIBLE);
        assert_eq!((levels(cube, [9, 9, 1]), levels(cube, [9, 8, 1])), (Some(2), None));
        assert_eq!(levels(image([4, 4], 1).samples(vk::SampleCountFlags::TYPE_4), [8, 8, 1]), None);
    }
}
