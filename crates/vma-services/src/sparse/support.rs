//! What a device can do with sparse resources, and what it says of one.

use core::{iter, ptr};

use ash::vk;

use crate::functions::functions;
use crate::limits::ImageLimits;
use vma_core::device::Device;
use vma_host::{Error, Host, Result, Severity, Vec, misuse};

functions! {
    struct Functions {
        features: PFN_vkGetPhysicalDeviceFeatures,
        format_properties: PFN_vkGetPhysicalDeviceSparseImageFormatProperties,
        image_requirements: PFN_vkGetImageSparseMemoryRequirements,
    }
}

/// Fails, with the name that Vulkan gives it, unless a feature is on.
macro_rules! require {
    ($feature:expr, $name:literal) => {
        match $feature {
            vk::FALSE => Err(Error::new(
                Severity::Failure,
                vk::Result::ERROR_FEATURE_NOT_PRESENT,
                [],
                |_, formatter| {
                    formatter.write_str(concat!("the device feature ", $name, " is not enabled"))
                },
            )),
            _ => Ok(()),
        }
    };
}

pub struct Support {
    features: vk::PhysicalDeviceFeatures,
    functions: Functions,
    limits: ImageLimits,
}

impl Support {
    /// Vulkan cannot be asked what was enabled. Without `enabled`, all that is supported counts.
    pub fn new(device: &Device, enabled: Option<&vk::PhysicalDeviceFeatures>) -> Result<Self> {
        let functions = Functions::load(device)?;
        let features = enabled.copied().unwrap_or_else(|| {
            let mut supported = vk::PhysicalDeviceFeatures::default();
            // SAFETY: the device is live.
            unsafe { (functions.features)(device.physical, &mut supported) };
            supported
        });
        require!(features.sparse_binding, "sparseBinding")?;
        Ok(Self { features, functions, limits: ImageLimits::load(device)? })
    }

    fn check_flags(&self, binding: bool, aliased: bool) -> Result {
        if !binding {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the create info's flags lack SPARSE_BINDING"
            ));
        }
        if aliased {
            require!(self.features.sparse_residency_aliased, "sparseResidencyAliased")?;
        }
        Ok(())
    }

    pub fn check_buffer(&self, info: &vk::BufferCreateInfo) -> Result {
        use vk::BufferCreateFlags as Flags;
        self.check_flags(
            info.flags.contains(Flags::SPARSE_BINDING),
            info.flags.contains(Flags::SPARSE_ALIASED),
        )?;
        if info.flags.contains(Flags::SPARSE_RESIDENCY) {
            require!(self.features.sparse_residency_buffer, "sparseResidencyBuffer")?;
        }
        Ok(())
    }

    /// # Safety
    /// The members of `info` must be valid values.
    pub unsafe fn check_image(&self, device: &Device, info: &vk::ImageCreateInfo) -> Result {
        use vk::ImageCreateFlags as Flags;
        self.check_flags(
            info.flags.contains(Flags::SPARSE_BINDING),
            info.flags.contains(Flags::SPARSE_ALIASED),
        )?;
        let has_residency = info.flags.contains(Flags::SPARSE_RESIDENCY);
        if has_residency {
            self.check_residency_features(info)?;
        }
        // SAFETY: the caller promises that the members of `info` are valid values. Vulkan takes the
        // second question only about a sample count that the first has allowed.
        unsafe {
            self.limits.check(device, info)?;
            if has_residency { self.check_tiles(device, info) } else { Ok(()) }
        }
    }

    fn check_residency_features(&self, info: &vk::ImageCreateInfo) -> Result {
        use vk::SampleCountFlags as Samples;
        let features = &self.features;
        match info.image_type {
            vk::ImageType::TYPE_3D => {
                require!(features.sparse_residency_image3_d, "sparseResidencyImage3D")
            }
            _ => require!(features.sparse_residency_image2_d, "sparseResidencyImage2D"),
        }?;
        match info.samples {
            Samples::TYPE_2 => {
                require!(features.sparse_residency2_samples, "sparseResidency2Samples")
            }
            Samples::TYPE_4 => {
                require!(features.sparse_residency4_samples, "sparseResidency4Samples")
            }
            Samples::TYPE_8 => {
                require!(features.sparse_residency8_samples, "sparseResidency8Samples")
            }
            Samples::TYPE_16 => {
                require!(features.sparse_residency16_samples, "sparseResidency16Samples")
            }
            _ => Ok(()),
        }
    }

    /// # Safety
    /// The device must support an image of `info`.
    unsafe fn check_tiles(&self, device: &Device, info: &vk::ImageCreateInfo) -> Result {
        let &vk::ImageCreateInfo { format, image_type, samples, usage, tiling, .. } = info;
        let mut count = 0;
        if image_type != vk::ImageType::TYPE_1D && tiling != vk::ImageTiling::LINEAR {
            let query = self.functions.format_properties;
            // SAFETY: the caller promises that the device supports such an image.
            unsafe {
                query(
                    device.physical,
                    format,
                    image_type,
                    samples,
                    usage,
                    tiling,
                    &mut count,
                    ptr::null_mut(),
                )
            };
        }
        if count == 0 {
            return Err(misuse!(
                ERROR_FORMAT_NOT_SUPPORTED,
                "the device has no sparse residency for format {format} with this image type, tiling, \
                 usage and sample count",
                format = format.as_raw()
            ));
        }
        Ok(())
    }

    /// How each of an image's aspects is bound.
    ///
    /// # Safety
    /// `image` must be a live image of `device`.
    pub unsafe fn parts(
        &self,
        device: &Device,
        image: vk::Image,
        host: Host,
    ) -> Result<Vec<vk::SparseImageMemoryRequirements>> {
        let (query, mut count) = (self.functions.image_requirements, 0);
        // SAFETY: the caller promises that the image is live.
        unsafe { query(device.handle, image, &mut count, ptr::null_mut()) };
        let mut parts = Vec::collect(iter::repeat_n(Default::default(), count as usize), host)?;
        // SAFETY: as above, and there is room for `count`.
        unsafe { query(device.handle, image, &mut count, parts.as_mut_ptr()) };
        Ok(parts)
    }
}
