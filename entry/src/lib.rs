//! The two functions that a program's `VMA_IMPLEMENTATION` file replaces with its own.
//!
//! A linker takes an archive's member only for a symbol that is still undefined, so these must not
//! share a member with the rest of the library. `no_builtins` keeps this crate out of link-time
//! optimisation, and so in a member of its own.

#![no_std]
#![no_builtins]
#![allow(non_snake_case)]

use core::ffi::c_void;
use core::ptr;

// Cargo has rustc put LLVM bitcode beside this crate's machine code, though nothing uses it. Where
// an older LLVM is installed, GNU's `ld` and `ranlib` give the bitcode to its plug-in, which fails.
// The plug-in reads only the first section of this name, and leaves the file alone if that is empty.
#[cfg(all(unix, not(target_vendor = "apple")))]
core::arch::global_asm!(r#".pushsection .llvmbc,"e",%progbits,unique,1"#, ".popsection");
#[cfg(all(windows, target_env = "gnu"))]
core::arch::global_asm!(r#".pushsection .llvmbc,"n",unique,1"#, ".popsection");

// These are only passed on. The aliases give the header generator their C names.
type VkResult = i32;
type VmaAllocator = *mut c_void;
type VmaAllocatorCreateInfo = c_void;
type VmaVirtualBlock = *mut c_void;
type VmaVirtualBlockCreateInfo = c_void;

unsafe extern "C" {
    fn vmaxCreateAllocator(
        pCreateInfo: *const VmaAllocatorCreateInfo,
        pConfig: *const c_void,
        pAllocator: *mut VmaAllocator,
    ) -> VkResult;

    fn vmaxCreateVirtualBlock(
        pCreateInfo: *const VmaVirtualBlockCreateInfo,
        pConfig: *const c_void,
        pVirtualBlock: *mut VmaVirtualBlock,
    ) -> VkResult;
}

/// Creates an allocator for one device. Destroy it with `vmaDestroyAllocator`, before the device.
///
/// It takes no device memory until you allocate something. Fails with
/// `VK_ERROR_INITIALIZATION_FAILED` if a Vulkan function that it needs cannot be found; see
/// `VmaVulkanFunctions`.
#[unsafe(no_mangle)]
#[expect(clippy::missing_safety_doc, reason = "the header states the contract")]
pub unsafe extern "C" fn vmaCreateAllocator(
    pCreateInfo: *const VmaAllocatorCreateInfo,
    pAllocator: *mut VmaAllocator,
) -> VkResult {
    // SAFETY: the contract is the same, and the config is optional.
    unsafe { vmaxCreateAllocator(pCreateInfo, ptr::null(), pAllocator) }
}

/// Creates an empty virtual block. Destroy it with `vmaDestroyVirtualBlock`.
#[unsafe(no_mangle)]
#[expect(clippy::missing_safety_doc, reason = "the header states the contract")]
pub unsafe extern "C" fn vmaCreateVirtualBlock(
    pCreateInfo: *const VmaVirtualBlockCreateInfo,
    pVirtualBlock: *mut VmaVirtualBlock,
) -> VkResult {
    // SAFETY: the contract is the same, and the config is optional.
    unsafe { vmaxCreateVirtualBlock(pCreateInfo, ptr::null(), pVirtualBlock) }
}
