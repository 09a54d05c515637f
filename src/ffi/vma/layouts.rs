//! Checking which version of VMA's structs the library was built for.
//!
//! VMA 3.4 made `VmaVulkanFunctions` and `VmaAllocationCreateInfo` longer, and neither says how long
//! it is. So a caller with the other version's layouts is refused wherever that shows.

use super::config::{VmaxConfigFlagBits as Bits, VmaxConfigFlags};
use super::types::*;
use vma_host::{Result, misuse};

const MINOR_VERSION: u32 = if cfg!(feature = "abi-3-3") { 3 } else { 4 };

/// Returns the version of VMA whose struct layouts the library was built for: 3.4.0 or 3.3.0,
/// packed as by `VK_MAKE_VERSION`. A language binding, or a program that loads the library at run
/// time, should check it before any other call.
#[unsafe(no_mangle)]
pub extern "C" fn vmaxGetLayoutVersion() -> u32 {
    ash::vk::make_api_version(0, 3, MINOR_VERSION, 0)
}

/// Refuses a config whose flags say that the program has other layouts than the library.
pub(super) fn check_declared(flags: VmaxConfigFlags) -> Result {
    let (other, theirs) = match MINOR_VERSION {
        3 => (Bits::VMAX_CONFIG_LAYOUTS_3_4_BIT, 4),
        _ => (Bits::VMAX_CONFIG_LAYOUTS_3_3_BIT, 3),
    };
    if flags & other as u32 == 0 {
        return Ok(());
    }
    Err(misuse!(
        ERROR_INITIALIZATION_FAILED,
        "the program has the struct layouts of VMA 3.{theirs}, and this library those of 3.{ours}; \
         define VMAX_ABI_3_3 if and only if you link the library's abi-3-3 build",
        theirs,
        ours = MINOR_VERSION
    ))
}

/// No longer table can be told from the shorter one that this build reads.
#[cfg(feature = "abi-3-3")]
pub(super) unsafe fn check_function_table(_: &VmaAllocatorCreateInfo) -> Result {
    Ok(())
}

/// Refuses a function table that certainly ends before the member that VMA 3.4 added, which we would
/// otherwise call: that member would be part of the create info, or it can be no function's address.
#[cfg(not(feature = "abi-3-3"))]
pub(super) unsafe fn check_function_table(info: &VmaAllocatorCreateInfo) -> Result {
    use ash::vk::{self, Handle};

    use vma_core::device::Features;

    /// No system runs code in the first page, nor x86-64 above the largest address space.
    const CODE: core::ops::RangeInclusive<u64> =
        4096..=if cfg!(target_arch = "x86_64") { 1 << 56 } else { u64::MAX };

    let table = info.pVulkanFunctions;
    if table.is_null() {
        return Ok(());
    }
    let offset = core::mem::offset_of!(VmaVulkanFunctions, vkGetPhysicalDeviceProperties2KHR);
    let member = table.wrapping_byte_add(offset).cast::<usize>();
    let info_address = core::ptr::from_ref(info).addr();
    let overlaps = member.addr().wrapping_sub(info_address) < size_of_val(info);

    let is_used = info.vulkanApiVersion >= vk::API_VERSION_1_1
        || info.flags & Features::MEMORY_BUDGET.bits() != 0;
    let value = if is_used { member.read() as u64 } else { 0 };
    let handles = [info.instance.as_raw(), info.physicalDevice.as_raw(), info.device.as_raw()];
    let structs = [table.addr() as u64, info_address as u64];
    let is_data = !CODE.contains(&value) || handles.contains(&value) || structs.contains(&value);
    if overlaps || value != 0 && is_data {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "pVulkanFunctions has no valid vkGetPhysicalDeviceProperties2KHR; \
             a program built with VMA 3.3's header needs the library's abi-3-3 build"
        ));
    }
    Ok(())
}
