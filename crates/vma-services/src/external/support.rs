//! Tells a buffer or image that its memory is external, if the device can do that for it.

use ash::vk::{self, ExternalMemoryFeatureFlags as Ability};

use super::{HandleType, require_dedication};
use crate::functions::functions;
use crate::limits::{format_info, is_within};
use vma_core::device::{Chain, Device, Resource, driver};
use vma_host::{Result, failure, misuse};

functions! {
    /// Those of Vulkan 1.1, or of `VK_KHR_external_memory_capabilities` and its prerequisite.
    struct Queries {
        buffer: PFN_vkGetPhysicalDeviceExternalBufferProperties,
        image: PFN_vkGetPhysicalDeviceImageFormatProperties2,
    }
}

pub trait Shareable: Resource {
    /// Whether the create info names handle types that its memory may have.
    ///
    /// # Safety
    /// `info` must be valid for the device.
    unsafe fn is_declared(info: &Self::Info) -> bool;

    /// Calls `create` with a create info that names `handle_type`, unless the device lacks the
    /// `wanted` ability for such a resource.
    ///
    /// A create info with a chain is not put to the device, since the answer might depend on
    /// structs that we do not know.
    ///
    /// # Safety
    /// `info` must be valid for the device.
    unsafe fn declared<T>(
        device: &Device,
        info: &Self::Info,
        handle_type: HandleType,
        wanted: Ability,
        create: impl FnOnce(&Self::Info) -> Result<T>,
    ) -> Result<T>;
}

macro_rules! shareable {
    ($Resource:ident, $Declaration:ident, $abilities:ident $(, $check:ident)?) => {
        impl Shareable for vk::$Resource {
            unsafe fn is_declared(info: &Self::Info) -> bool {
                // SAFETY: the caller vouches for `info` and its chain.
                let chain = unsafe { Chain::new(info.p_next) };
                chain.find::<vk::$Declaration>().is_some_and(|own| !own.handle_types.is_empty())
            }

            unsafe fn declared<T>(
                device: &Device,
                info: &Self::Info,
                handle_type: HandleType,
                wanted: Ability,
                create: impl FnOnce(&Self::Info) -> Result<T>,
            ) -> Result<T> {
                $($check(info)?;)?
                // SAFETY: the caller vouches for `info` and its chain.
                let chain = unsafe { Chain::new(info.p_next) };
                if let Some(own) = chain.find::<vk::$Declaration>() {
                    return check_declared(own.handle_types, handle_type)
                        .and_then(|()| create(info));
                }
                if chain.is_empty() {
                    // SAFETY: as above.
                    let abilities = unsafe {
                        Self::check(device, info)
                            .and_then(|()| $abilities(device, info, handle_type))
                    }?;
                    check_able(device, abilities, wanted, handle_type)?;
                }
                let declaration = vk::$Declaration { p_next: info.p_next, ..Default::default() };
                let declaration = declaration.handle_types(handle_type);
                let mut info = *info;
                info.p_next = (&raw const declaration).cast();
                create(&info)
            }
        }
    };
}

shareable!(Buffer, ExternalMemoryBufferCreateInfo, buffer_abilities);
shareable!(Image, ExternalMemoryImageCreateInfo, image_abilities, check_initial_layout);

/// # Safety
/// `info` must be valid for the device.
unsafe fn buffer_abilities(
    device: &Device,
    info: &vk::BufferCreateInfo,
    handle_type: HandleType,
) -> Result<Ability> {
    let query = Queries::load(device)?.buffer;
    let question = vk::PhysicalDeviceExternalBufferInfo::default();
    let question = question.flags(info.flags).usage(info.usage).handle_type(handle_type);
    let mut answer = vk::ExternalBufferProperties::default();
    // SAFETY: the question repeats what the caller vouches for.
    unsafe { query(device.physical, &question, &mut answer) };
    Ok(answer.external_memory_properties.external_memory_features)
}

/// # Safety
/// `info` must be valid for the device.
unsafe fn image_abilities(
    device: &Device,
    info: &vk::ImageCreateInfo,
    handle_type: HandleType,
) -> Result<Ability> {
    let query = Queries::load(device)?.image;
    let mut handle = vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(handle_type);
    let question = format_info(info).push_next(&mut handle);
    let mut answer = vk::ExternalImageFormatProperties::default();
    let mut all = vk::ImageFormatProperties2::default().push_next(&mut answer);
    // SAFETY: the question repeats what the caller vouches for.
    match unsafe { query(device.physical, &question, &mut all) } {
        vk::Result::ERROR_FORMAT_NOT_SUPPORTED => return Ok(Ability::empty()),
        result => driver!(result, "vkGetPhysicalDeviceImageFormatProperties2")?,
    }
    // A shared image may be allowed less than another, such as only one level and layer.
    Ok(match is_within(info, &all.image_format_properties) {
        true => answer.external_memory_properties.external_memory_features,
        false => Ability::empty(),
    })
}

fn check_initial_layout(info: &vk::ImageCreateInfo) -> Result {
    (info.initial_layout == vk::ImageLayout::UNDEFINED).then_some(()).ok_or_else(|| {
        misuse!(
            ERROR_INITIALIZATION_FAILED,
            "the initialLayout of an image in external memory must be UNDEFINED"
        )
    })
}

fn check_declared(declared: HandleType, handle_type: HandleType) -> Result {
    declared.contains(handle_type).then_some(()).ok_or_else(|| {
        misuse!(
            ERROR_INITIALIZATION_FAILED,
            "the create info's pNext declares the external handle types {declared:#x}, which lack \
             the one that is used, {bits:#x}",
            declared = declared.as_raw(),
            bits = handle_type.as_raw()
        )
    })
}

fn check_able(
    device: &Device,
    abilities: Ability,
    wanted: Ability,
    handle_type: HandleType,
) -> Result {
    if abilities.contains(Ability::DEDICATED_ONLY) {
        require_dedication(device)?;
    }
    let bits = handle_type.as_raw();
    match wanted {
        _ if abilities.contains(wanted) => Ok(()),
        Ability::EXPORTABLE => Err(failure!(
            ERROR_FEATURE_NOT_PRESENT,
            "the device cannot export such a resource as handle type {bits:#x}",
            bits
        )),
        _ => Err(failure!(
            ERROR_FEATURE_NOT_PRESENT,
            "the device cannot import such a resource from handle type {bits:#x}",
            bits
        )),
    }
}
