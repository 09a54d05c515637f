//! Allocations on their own. `vmaCreateBuffer` and `vmaCreateImage` are simpler where they do.

use core::ffi::{c_char, c_void};
use core::{mem, ptr, slice};

use super::convert::{describe, hand_over};
use super::types::*;
use crate::ffi::boundary::{Handle, enter, enter_void, input, object, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::{Allocation, Allocator, Call, ToOptions};
use vma_core::device::{Needs, Purpose};
use vma_host::{LentText, Result};

#[inline(always)]
unsafe fn allocate(
    call: Call,
    allocator: VmaAllocator,
    pCreateInfo: *const VmaAllocationCreateInfo,
    (pAllocation, pAllocationInfo): (*mut VmaAllocation, *mut VmaAllocationInfo),
    make: impl FnOnce(&Allocator, Call, &VmaAllocationCreateInfo) -> Result<Allocation>,
) -> VkResult {
    put(pAllocation, ptr::null_mut());
    enter(call, allocator, |allocator, call| {
        let (create, output) = (input!(pCreateInfo)?, output!(pAllocation)?);
        hand_over(make(&allocator, call, create)?, output, pAllocationInfo)
    })
}

/// Allocates memory that meets the requirements. `pAllocationInfo` is optional, here and wherever
/// something is allocated.
///
/// Nothing is known of what will be bound to it, so it shares no granularity page, and outside
/// custom pools the `AUTO` usages cannot be used.
///
/// Fails with `VK_ERROR_FEATURE_NOT_PRESENT` if no memory type qualifies, and with
/// `VK_ERROR_OUT_OF_DEVICE_MEMORY` if those that do have no room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaAllocateMemory(
    allocator: VmaAllocator,
    pVkMemoryRequirements: *const VkMemoryRequirements,
    pCreateInfo: *const VmaAllocationCreateInfo,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let outputs = (pAllocation, pAllocationInfo);
    allocate("vmaAllocateMemory", allocator, pCreateInfo, outputs, |allocator, call, create| {
        let needs = Needs::reported(input!(pVkMemoryRequirements)?, Purpose::UNKNOWN);
        allocator.allocate(call, &needs, create)
    })
}

/// `vmaAllocateMemory` for a `VkDeviceMemory` of its own, with an optional chain for its
/// `VkMemoryAllocateInfo`, such as one that imports or exports it. The chain is not kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaAllocateDedicatedMemory(
    allocator: VmaAllocator,
    pVkMemoryRequirements: *const VkMemoryRequirements,
    pCreateInfo: *const VmaAllocationCreateInfo,
    pMemoryAllocateNext: *mut c_void,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let (call, outputs) = ("vmaAllocateDedicatedMemory", (pAllocation, pAllocationInfo));
    allocate(call, allocator, pCreateInfo, outputs, |allocator, call, create| {
        let needs = Needs::reported(input!(pVkMemoryRequirements)?, Purpose::UNKNOWN);
        allocator.allocate(call, &needs, create.dedicated(pMemoryAllocateNext))
    })
}

/// Makes `allocationCount` allocations in one memory type, all from the one requirements struct
/// and the one create info; or, if any fails, none. It is far quicker than a call for each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaAllocateMemoryPages(
    allocator: VmaAllocator,
    pVkMemoryRequirements: *const VkMemoryRequirements,
    pCreateInfo: *const VmaAllocationCreateInfo,
    allocationCount: usize,
    pAllocations: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    if allocationCount == 0 {
        return VkResult::SUCCESS;
    }
    if !pAllocations.is_null() {
        pAllocations.write_bytes(0, allocationCount);
    }
    enter("vmaAllocateMemoryPages", allocator, |allocator, call| {
        output!(pAllocations)?;
        // A handle has the layout of an `Option<Allocation>`.
        let pages =
            slice::from_raw_parts_mut(pAllocations.cast::<Option<Allocation>>(), allocationCount);
        let needs = Needs::reported(input!(pVkMemoryRequirements)?, Purpose::UNKNOWN);
        allocator.allocate_pages(call, &needs, &input!(pCreateInfo)?.to_options(), pages)?;
        if !pAllocationInfo.is_null() {
            for (index, &page) in pages.iter().flatten().enumerate() {
                pAllocationInfo.add(index).write(describe(page)?);
            }
        }
        Ok(())
    })
}

/// `vmaAllocateMemory` with a buffer's requirements. Bind the two with `vmaBindBufferMemory`.
/// For a sparse buffer, set `VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT`: no memory may be dedicated to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaAllocateMemoryForBuffer(
    allocator: VmaAllocator,
    buffer: VkBuffer,
    pCreateInfo: *const VmaAllocationCreateInfo,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let (call, outputs) = ("vmaAllocateMemoryForBuffer", (pAllocation, pAllocationInfo));
    allocate(call, allocator, pCreateInfo, outputs, |allocator, call, create| {
        allocator.allocate_for(call, buffer, create)
    })
}

/// `vmaAllocateMemory` with an image's requirements. Bind the two with `vmaBindImageMemory`.
/// For a sparse image, set `VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT`: no memory may be dedicated to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaAllocateMemoryForImage(
    allocator: VmaAllocator,
    image: VkImage,
    pCreateInfo: *const VmaAllocationCreateInfo,
    pAllocation: *mut VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) -> VkResult {
    let (call, outputs) = ("vmaAllocateMemoryForImage", (pAllocation, pAllocationInfo));
    allocate(call, allocator, pCreateInfo, outputs, |allocator, call, create| {
        allocator.allocate_for(call, image, create)
    })
}

/// Frees an allocation that the GPU is done with. This cannot fail and needs no host memory.
///
/// A second free is reported and ignored, unless its pool has allocated anything in between.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFreeMemory(allocator: VmaAllocator, allocation: VmaAllocation) {
    enter_void("vmaFreeMemory", allocator, |allocator, call| {
        if let Some(allocation) = allocation.object() {
            allocator.free(call, allocation);
        }
        Ok(())
    });
}

/// Frees any allocations, however they were made. Null elements are skipped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFreeMemoryPages(
    allocator: VmaAllocator,
    allocationCount: usize,
    pAllocations: *const VmaAllocation,
) {
    enter_void("vmaFreeMemoryPages", allocator, |allocator, call| {
        // A handle has the layout of an `Option<Allocation>`.
        let pAllocations = pAllocations.cast::<Option<Allocation>>();
        allocator.free_pages(call, input!(pAllocations, allocationCount)?);
        Ok(())
    });
}

/// Runs a getter of an allocation. If that is refused, its result is all zeros.
#[inline(always)]
unsafe fn get<T>(
    call: Call,
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    result: *mut T,
    read: impl FnOnce(Allocation) -> Result<T>,
) {
    enter_void(call, allocator, |_, _| {
        let output = output!(result)?;
        output.set(object!(allocation).and_then(read).inspect_err(|_| output.set(mem::zeroed()))?);
        Ok(())
    });
}

/// Tells where an allocation lies. It takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetAllocationInfo(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) {
    get("vmaGetAllocationInfo", allocator, allocation, pAllocationInfo, describe);
}

/// Tells where an allocation lies, and in what kind of block. It takes no lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetAllocationInfo2(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo2,
) {
    get("vmaGetAllocationInfo2", allocator, allocation, pAllocationInfo, |allocation| {
        Ok(VmaAllocationInfo2 {
            allocationInfo: describe(allocation)?,
            blockSize: allocation.memory()?.size,
            dedicatedMemory: allocation.is_dedicated().into(),
        })
    });
}

/// Gives the properties of an allocation's memory type, to learn whether it can be mapped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetAllocationMemoryProperties(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    pFlags: *mut VkMemoryPropertyFlags,
) {
    get("vmaGetAllocationMemoryProperties", allocator, allocation, pFlags, |allocation| {
        Ok(allocation.memory()?.properties)
    });
}

/// Stores any value with an allocation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaSetAllocationUserData(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    pUserData: *mut c_void,
) {
    enter_void("vmaSetAllocationUserData", allocator, |_, _| {
        let allocation = object!(allocation)?;
        allocation.memory().map(|_| allocation.set_user_data(pUserData))
    });
}

/// Names an allocation in dumps and leak reports, with a copy of `pName`; null removes the name.
/// If host memory runs out, the old name stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaSetAllocationName(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    pName: *const c_char,
) {
    enter_void("vmaSetAllocationName", allocator, |allocator, _| {
        allocator.set_name(object!(allocation)?, LentText::new(pName))
    });
}

unsafe fn export(
    call: Call,
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    (handle_type, process): (VkExternalMemoryHandleTypeFlagBits, HANDLE),
    pHandle: *mut HANDLE,
) -> VkResult {
    put(pHandle, 0);
    enter(call, allocator, |allocator, _| {
        let (memory, output) = (object!(allocation)?.memory()?, output!(pHandle)?);
        output.set(allocator.device.export_win32(&memory, handle_type, process)?);
        Ok(())
    })
}

/// `vmaGetMemoryWin32Handle2` for `VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetMemoryWin32Handle(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    hTargetProcess: HANDLE,
    pHandle: *mut HANDLE,
) -> VkResult {
    let wanted = (VkExternalMemoryHandleTypeFlagBits::OPAQUE_WIN32, hTargetProcess);
    export("vmaGetMemoryWin32Handle", allocator, allocation, wanted, pHandle)
}

/// Gives a handle to the whole block of an allocation, which must be exportable as `handleType`.
///
/// An NT handle is a new one in `hTargetProcess`, or with null in this process, and is yours to
/// close. A KMT handle is not. Fails with `VK_ERROR_FEATURE_NOT_PRESENT` without
/// `VMA_ALLOCATOR_CREATE_KHR_EXTERNAL_MEMORY_WIN32_BIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetMemoryWin32Handle2(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    handleType: VkExternalMemoryHandleTypeFlagBits,
    hTargetProcess: HANDLE,
    pHandle: *mut HANDLE,
) -> VkResult {
    export("vmaGetMemoryWin32Handle2", allocator, allocation, (handleType, hTargetProcess), pHandle)
}
