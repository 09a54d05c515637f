//! Creates images together with their contents, by the shortest way that the device has.

use arrayvec::ArrayVec;
use ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage};

use super::checks::CheckedRegion;
use super::job::Flow;
use super::pieces::HoldBack;
use super::{ImageRegion, Pixels, RegionFlags, Transfers, direct};
use crate::format::copy_aspects;
use crate::image::full_level_count;
use crate::options::for_bound_resource;
use vma_core::allocator::{Allocation, Call, Options};
use vma_core::device::Resource;
use vma_host::Result;

/// No extent allows more, and a region is refused if the levels exceed what the extent allows.
const MAX_LEVELS: usize = u32::BITS as usize;

type Info = vk::ImageCreateInfo<'static>;

/// A sampled 2D image, in `SHADER_READ_ONLY_OPTIMAL`.
pub struct Texture {
    pub image: vk::Image,
    pub allocation: Allocation,
    pub info: vk::ImageCreateInfo<'static>,
}

impl Transfers {
    /// The texels are those of level 0 if `makes_mips`, and otherwise of all levels.
    ///
    /// # Safety
    /// `info` must be [resolved](Resource::resolved) and valid for `vkCreateImage`, apart from what
    /// the device's limits say. Its usage must allow `new_layout`, and the options must be
    /// [valid](crate#safety). The image must stay until the GPU has finished the upload.
    pub unsafe fn create_image(
        &self,
        call: Call,
        info: &Info,
        options: Option<Options>,
        pixels: Pixels,
        new_layout: Layout,
        makes_mips: bool,
    ) -> Result<(vk::Image, Allocation)> {
        let options = for_bound_resource(options, vk::Image::is_sparse(info))?;
        let makes_mips = makes_mips && info.mip_levels > 1;
        let source = if makes_mips { Usage::TRANSFER_SRC } else { Usage::empty() };
        let info = info.usage(info.usage | Usage::TRANSFER_DST | source);
        // SAFETY: the caller promises that `info` and its chain are valid.
        unsafe { vk::Image::check(&self.allocator.device, &info) }?;

        let mut top = ImageRegion { new_layout, ..ImageRegion::fresh(&info) };
        top.flags.set(RegionFlags::GENERATE_MIPS, makes_mips);
        // Everything is checked before the image is made.
        let mut levels = ArrayVec::<_, MAX_LEVELS>::new();
        for level in 0..if makes_mips { 1 } else { info.mip_levels } {
            levels.push(self.check_any_image(&ImageRegion { level, ..top }, Flow::Upload)?);
        }
        let bytes = pixels.check(&levels)?;
        // SAFETY: as above.
        let options = unsafe {
            self.image_limits.check(&self.allocator.device, &info)?;
            let added = Usage::TRANSFER_DST | source;
            self.check_creation::<vk::Image>(&info, added.as_raw(), options)
        }?;

        // SAFETY: as above.
        let (on_host, (image, allocation)) = unsafe {
            if let Some(created) = self.create_mapped(call, &info, &options, levels[0], pixels) {
                return Ok(created);
            }
            let layout =
                levels[0].transitions.after.filter(|_| !makes_mips).map(|after| after.layout);
            match layout.and_then(|it| self.create_for_host_copy(call, &info, &options, it)) {
                Some(created) => (true, created),
                None => {
                    (self.allows_host_copy(&info), self.allocator.create(call, &info, options)?)
                }
            }
        };
        levels.iter_mut().for_each(|checked| checked.transitions.image = image);
        self.upload_levels(&levels, pixels, bytes, on_host, HoldBack::Nothing)
            .inspect_err(|_| self.destroy_unseen(image, allocation))?;
        Ok((image, allocation))
    }

    /// Makes all mip levels if the device can, and submits if we have a queue.
    ///
    /// # Safety
    /// If `format` comes from an extension, the device must have that. The image must stay until the
    /// GPU has finished the upload.
    pub unsafe fn create_texture(
        &self,
        call: Call,
        format: vk::Format,
        size: vk::Extent2D,
        texels: &[u8],
    ) -> Result<Texture> {
        let mut info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(size.into())
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::SAMPLED | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        // The driver may not be asked about an unknown format, which is refused below.
        if copy_aspects(format).next().is_some() && self.check_mips(&info).is_ok() {
            info.mip_levels = full_level_count(&info);
        }
        let pixels = Pixels { bytes: texels, row_pitch: 0, slice_pitch: 0 };
        // SAFETY: the create info is ours, and the caller vouches for its format and keeps the image.
        let (image, allocation) =
            unsafe { self.create_image(call, &info, None, pixels, Layout::UNDEFINED, true) }?;
        // If another thread has submitted it for us, it may have been received, and must stay.
        if self.queue.is_some()
            && let Err(error) = self.submit_pending()
            && self.withdraw(image.into())
        {
            self.destroy_unseen(image, allocation);
            return Err(error);
        }
        Ok(Texture { image, allocation, info: info.usage(allocation.image_usage()) })
    }

    /// Creates and writes a plain linear image in the GPU's mappable memory, if all of that works.
    ///
    /// # Safety
    /// `info` must be valid, and `checked` be its first level's.
    unsafe fn create_mapped(
        &self,
        call: Call,
        info: &Info,
        options: &Options,
        mut checked: CheckedRegion,
        mut pixels: Pixels,
    ) -> Option<(vk::Image, Allocation)> {
        let is_plain = info.p_next.is_null() && info.mip_levels == 1;
        if info.tiling != vk::ImageTiling::LINEAR || !is_plain {
            return None;
        }
        let rows = pixels.take(checked.only_part().ok().filter(|it| it.slices() == 1)?).ok()?;
        let info = info.initial_layout(Layout::PREINITIALIZED);
        // SAFETY: the caller promises that `info` is valid, and any linear image without a chain
        // may start so.
        let (image, allocation) =
            unsafe { self.create_in(call, &info, options, self.direct_types) }?;
        (checked.transitions.image, checked.transitions.before) =
            (image, Some(Layout::PREINITIALIZED));
        self.write_linear_image(checked.transitions, allocation, &rows)
            .inspect_err(|_| self.destroy_unseen(image, allocation))
            .ok()?;
        Some((image, allocation))
    }

    /// Creates an image that the host can write in `layout`, if that is optimal and works.
    ///
    /// # Safety
    /// `info` must be valid.
    unsafe fn create_for_host_copy(
        &self,
        call: Call,
        info: &Info,
        options: &Options,
        layout: Layout,
    ) -> Option<(vk::Image, Allocation)> {
        let device = &self.allocator.device;
        self.host_copy.as_ref().filter(|it| it.is_optimal(device, info, layout))?;
        // Drivers may confine such an image to memory that the host can reach, however scarce.
        let types = direct::main_memory(device, vk::MemoryPropertyFlags::empty());
        let info = info.usage(info.usage | Usage::HOST_TRANSFER_EXT);
        // SAFETY: the caller promises that `info` is valid, and the device has just been asked
        // about the added usage.
        unsafe { self.create_in(call, &info, options, types) }
    }
}
