//! Buffers and images whose memory is shared with another device, process or API.
//!
//! Each has a memory object to itself, since that is the unit that Vulkan shares.

mod descriptor;
mod import;
mod private;
mod support;

use core::ffi::c_int;

use ash::vk::{self, ExternalMemoryFeatureFlags as Ability};

pub use import::{Import, Source};
pub(crate) use private::{keep_private, keep_private_unless_declared};
pub use support::Shareable;

use super::functions::functions;
use vma_core::allocator::{Allocation, AllocationFlags, Allocator, Call, Options};
use vma_core::device::{Chain, Device, driver};
use vma_host::{Result, misuse};

pub type HandleType = vk::ExternalMemoryHandleTypeFlags;

const FD_TYPES: [HandleType; 2] = [HandleType::OPAQUE_FD, HandleType::DMA_BUF_EXT];
const HOST_TYPES: [HandleType; 2] =
    [HandleType::HOST_ALLOCATION_EXT, HandleType::HOST_MAPPED_FOREIGN_MEMORY_EXT];

functions! {
    /// Those of `VK_KHR_external_memory_fd`.
    struct FdFunctions {
        get_fd: PFN_vkGetMemoryFdKHR,
        get_properties: PFN_vkGetMemoryFdPropertiesKHR,
    }
}

impl FdFunctions {
    fn require(device: &Device) -> Result<Self> {
        Self::load(device).map_err(|_| {
            misuse!(ERROR_FEATURE_NOT_PRESENT, "VK_KHR_external_memory_fd is not enabled")
        })
    }
}

/// Creates a resource in new memory that [`export`] accepts.
///
/// # Safety
/// `R` must be `vk::Buffer` or `vk::Image`, `info` resolved and valid for the device, and the options
/// [valid](crate#safety).
pub unsafe fn create_exportable<R: Shareable>(
    allocator: &Allocator,
    call: Call,
    info: &R::Info,
    options: &Options,
    handle_type: HandleType,
) -> Result<(R, Allocation)> {
    let handle_type = one_of(FD_TYPES, handle_type)?;
    FdFunctions::require(&allocator.device)?;
    let export = vk::ExportMemoryAllocateInfo::default().handle_types(handle_type);
    // SAFETY: the caller vouches for `info`, and `export` outlives the chain.
    unsafe {
        let next = Chain::new((&raw const export).cast());
        let options =
            Options { flags: options.flags | AllocationFlags::DEDICATED, next, ..*options };
        R::declared(&allocator.device, info, handle_type, Ability::EXPORTABLE, |info| {
            allocator.create(call, info, options)
        })
    }
}

/// A new file descriptor for the memory that `allocation` lies in, and all else that it takes to
/// import it.
///
/// # Safety
/// The allocation must be one of `allocator`, and no other thread may free or move it meanwhile.
pub unsafe fn export(
    allocator: &Allocator,
    allocation: Allocation,
    handle_type: HandleType,
) -> Result<(c_int, Import)> {
    let (device, memory, sharing) =
        (&allocator.device, allocation.memory()?, allocation.sharing()?);
    let handle_type = one_of(FD_TYPES, handle_type)?;
    let functions = FdFunctions::require(device)?;
    if !sharing.exportable.contains(handle_type) {
        return Err(misuse!(
            ERROR_FEATURE_NOT_PRESENT,
            "the allocation was not made exportable as handle type {bits:#x}",
            bits = handle_type.as_raw()
        ));
    }
    let info = vk::MemoryGetFdInfoKHR::default().memory(memory.handle).handle_type(handle_type);
    let mut fd = -1;
    // SAFETY: the memory is exportable as this type, and no map or unmap overlaps the call.
    let result =
        memory.excluding_maps(|| unsafe { (functions.get_fd)(device.handle, &info, &mut fd) });
    driver!(result, "vkGetMemoryFdKHR")?;
    let import = Import {
        handle_type,
        size: memory.size,
        offset: allocation.offset(),
        memory_type: memory.memory_type,
        dedicated: sharing.owner.is_some(),
    };
    Ok((fd, import))
}

/// Without this check the memory would quietly not be dedicated, and the two sides might lay an
/// image out differently.
fn require_dedication(device: &Device) -> Result {
    device.can_dedicate().then_some(()).ok_or_else(|| {
        misuse!(
            ERROR_FEATURE_NOT_PRESENT,
            "the memory must be dedicated, which needs a vulkanApiVersion of 1.1 \
             or VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT"
        )
    })
}

/// Checks that `given` is one of `known`, the first of which is the default.
fn one_of(known: [HandleType; 2], given: HandleType) -> Result<HandleType> {
    if given.is_empty() {
        return Ok(known[0]);
    }
    known.contains(&given).then_some(given).ok_or_else(|| {
        misuse!(
            ERROR_INITIALIZATION_FAILED,
            "handle type {bits:#x} does not suit this kind of import or export; it must be \
             {first:#x} or {second:#x}",
            bits = given.as_raw(),
            first = known[0].as_raw(),
            second = known[1].as_raw()
        )
    })
}
