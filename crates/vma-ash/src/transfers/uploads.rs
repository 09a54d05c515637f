//! Uploads: textures, buffers and images with their data, updates, and writing into staging memory.

use ash::vk;
use bytemuck::NoUninit;
use vma_core::allocator::ToOptions;
use vma_core::device::Resource;
use vma_host::misuse;
use vma_services::transfers::{Flow, OpenTransfer};

use super::{BufferRegion, ImageRegion, Open, Pixels, Transfers};
use crate::resources::{Bound, buffer_info, image_info};
use crate::{AllocationOptions, Buffer, Error, Image, Result};

/// A sampled 2D image in the layout `SHADER_READ_ONLY_OPTIMAL`.
#[derive(Debug)]
pub struct Texture {
    /// The image.
    pub image: Image,
    /// What it was created with, for views and regions.
    pub info: vk::ImageCreateInfo<'static>,
}

impl Texture {
    /// All of its level 0.
    pub fn region(&self) -> ImageRegion<'_> {
        ImageRegion::new(self.image.handle(), &self.info, vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL)
    }
}

/// What a new image holds.
#[derive(Clone, Copy, Debug)]
pub struct ImageContents<'a> {
    /// All mip levels from the largest on, each with all its layers, and without gaps.
    pub pixels: Pixels<'a>,
    /// If true, `pixels` is level 0 alone, and the GPU makes the others from it.
    pub generate_mips: bool,
    /// The layout to leave the image in, as for [`ImageRegion::new_layout`].
    pub layout: vk::ImageLayout,
}

/// The bytes of `data`, which must be exactly `size`.
fn bytes_of<T: NoUninit>(data: &[T], size: u64) -> Result<&[u8]> {
    let (bytes, given) = (bytemuck::cast_slice(data), size_of_val(data));
    if given as u64 == size {
        return Ok(bytes);
    }
    Err(Error(misuse!(
        ERROR_INITIALIZATION_FAILED,
        "the data has {given} bytes, but the buffer or region has {size}",
        given,
        size
    )))
}

impl Transfers {
    /// Makes a texture from rows without gaps. It has all mip levels if the GPU can make them.
    ///
    /// A context with a queue submits at once, so the texture is ready for that queue's next
    /// commands.
    ///
    /// # Safety
    /// If `format` comes from an extension, the device must have that. [Keep the texture
    /// alive](Transfers#keeping-resources-alive) until the upload has arrived.
    pub unsafe fn create_texture<T: NoUninit>(
        &self,
        format: vk::Format,
        extent: vk::Extent2D,
        texels: &[T],
    ) -> Result<Texture> {
        // SAFETY: passed on to the caller.
        let texture = self.run("create_texture", |inner, call| unsafe {
            inner.create_texture(call, format, extent, bytemuck::cast_slice(texels))
        })?;
        // SAFETY: both are new, and of the default pools.
        let bound =
            unsafe { Bound::new((texture.image, texture.allocation), &self.0.allocator.shares) };
        Ok(Texture { image: Image { bound }, info: texture.info })
    }

    /// Creates a buffer and fills it with `data`, which has the buffer's size. The usage
    /// `TRANSFER_DST` is added. Memory that the host can reach is written directly.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateBuffer`. [Keep the buffer
    /// alive](Transfers#keeping-resources-alive) until the upload has arrived.
    pub unsafe fn create_buffer<T: NoUninit>(
        &self,
        info: &vk::BufferCreateInfo,
        options: &AllocationOptions,
        data: &[T],
    ) -> Result<Buffer> {
        let (data, (shares, options)) =
            (bytes_of(data, info.size)?, self.0.allocator.check(options)?);
        // SAFETY: passed on to the caller.
        unsafe {
            let created = self.run("Transfers::create_buffer", |inner, call| {
                inner.create_buffer(call, buffer_info(info), Some(options.to_options()), data)
            })?;
            Ok(Buffer { bound: Bound::new(created, shares), size: info.size })
        }
    }

    /// Creates an image and fills it. The usage that this needs is added.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateImage`. [Keep the image
    /// alive](Transfers#keeping-resources-alive) until the upload has arrived.
    pub unsafe fn create_image(
        &self,
        info: &vk::ImageCreateInfo,
        options: &AllocationOptions,
        contents: &ImageContents,
    ) -> Result<Image> {
        let (shares, options) = self.0.allocator.check(options)?;
        let &ImageContents { pixels, generate_mips, layout } = contents;
        // SAFETY: passed on to the caller.
        unsafe {
            let (info, options) = (vk::Image::resolved(image_info(info)), options.to_options());
            let created = self.run("Transfers::create_image", |inner, call| {
                inner.create_image(
                    call,
                    &info,
                    Some(options),
                    pixels.to_inner(),
                    layout,
                    generate_mips,
                )
            })?;
            Ok(Image { bound: Bound::new(created, shares) })
        }
    }

    /// Uploads `data`, which has the region's size.
    ///
    /// # Safety
    /// The region must be as it says. [Keep the buffer alive](Transfers#keeping-resources-alive)
    /// until the upload has arrived.
    pub unsafe fn upload_buffer<T: NoUninit>(&self, region: &BufferRegion, data: &[T]) -> Result {
        let region = region.to_inner(self)?;
        let data = bytes_of(data, region.size)?;
        // SAFETY: the caller vouches for the region.
        self.run("upload_buffer", |inner, _| unsafe { inner.upload_buffer(&region, data) })
    }

    /// Uploads a region of an image.
    ///
    /// # Safety
    /// That of [`Transfers::upload_buffer`].
    pub unsafe fn upload_image(&self, region: &ImageRegion, pixels: Pixels) -> Result {
        // SAFETY: passed on to the caller.
        let region = unsafe { region.to_inner() };
        // SAFETY: the caller vouches for the region.
        self.run("upload_image", |inner, _| unsafe {
            inner.upload_image(&region, pixels.to_inner())
        })
    }

    /// Lets `fill` write a region's bytes straight into staging memory, as a decoder or a file read
    /// can. It should write them all and read none. If it fails, nothing is uploaded.
    ///
    /// # Safety
    /// That of [`Transfers::upload_buffer`].
    pub unsafe fn upload_buffer_with<E: From<Error>>(
        &self,
        region: &BufferRegion,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let region = region.to_inner(self)?;
        // SAFETY: the caller vouches for the region.
        Open::new(self, "upload_buffer_with", |inner, _| unsafe {
            OpenTransfer::for_buffer(inner, Flow::Upload, &region)
        })?
        .upload(fill)
    }

    /// [`Transfers::upload_buffer_with`] for one aspect of an image, whose texels have no gaps.
    ///
    /// # Safety
    /// That of [`Transfers::upload_buffer`].
    pub unsafe fn upload_image_with<E: From<Error>>(
        &self,
        region: &ImageRegion,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        // SAFETY: passed on to the caller.
        let region = unsafe { region.to_inner() };
        // SAFETY: the caller vouches for the region.
        Open::new(self, "upload_image_with", |inner, _| unsafe {
            OpenTransfer::for_image(inner, Flow::Upload, &region)
        })?
        .upload(fill)
    }
}

impl Open {
    fn upload<E: From<Error>>(
        self,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        // SAFETY: the bytes are this upload's alone, and the GPU has not been told of them yet.
        fill(unsafe { &mut *self.bytes() })?;
        Ok(self.transfers.run("upload", |_, _| OpenTransfer::commit(self.inner))?)
    }
}
