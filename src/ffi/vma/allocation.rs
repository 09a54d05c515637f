//! Allocations on their own. `vmaCreateBuffer` and `vmaCreateImage` are simpler where they do.

use core::ffi::{c_char, c_void};
use core::{mem, ptr, slice};

use super::convert::{describe, hand_over};
use super::types::*;
use crate::ffi::boundary::{Handle, Output, enter, enter_void, input, object, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::{Allocation, Allocator, Call, ToOptions};
use vma_core::device::{Needs, Purpose};
use vma_host::{LentText, Result, misuse};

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

/// Allocates memory that meets `*pVkMemoryRequirements`, without creating a buffer or image.
///
/// You own the new `*pAllocation`; free it with `vmaFreeMemory`. If `pAllocationInfo` is not null,
/// it receives what `vmaGetAllocationInfo` would give.
///
/// Prefer `vmaCreateBuffer` and `vmaCreateImage` where you can. This function does not know what
/// will be bound to the memory, so it must keep the allocation `bufferImageGranularity` apart from
/// its neighbours, and it accepts the `AUTO` usages only with a custom pool.
///
/// Fails with `VK_ERROR_FEATURE_NOT_PRESENT` if no memory type is suitable, and with
/// `VK_ERROR_OUT_OF_DEVICE_MEMORY` if no suitable one has room.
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

/// Like `vmaAllocateMemory`, but always gives the allocation a `VkDeviceMemory` of its own.
///
/// `pMemoryAllocateNext` is null, or a `pNext` chain for the `VkMemoryAllocateInfo`, for example to
/// import or export the memory. It is read only during the call.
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

/// Makes `allocationCount` equal allocations in one memory type, such as the pages of a sparse
/// resource. This is much quicker than calling `vmaAllocateMemory` for each.
///
/// `pVkMemoryRequirements` and `pCreateInfo` each point to one struct, which applies to all of the
/// allocations. `pAllocations` must have room for `allocationCount` elements, and so must
/// `pAllocationInfo` unless it is null. If any allocation fails, none is made. Free them with
/// `vmaFreeMemoryPages`, or one by one with `vmaFreeMemory`.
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

/// Like `vmaAllocateMemory`, but takes the requirements from a buffer that you have created.
///
/// It does not bind the buffer: call `vmaBindBufferMemory` next. For a sparse buffer, set
/// `VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT`, because Vulkan forbids dedicating memory to one.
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

/// Like `vmaAllocateMemory`, but takes the requirements from an image that you have created.
///
/// It does not bind the image: call `vmaBindImageMemory` next. For a sparse image, set
/// `VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT`, because Vulkan forbids dedicating memory to one.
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

/// Frees an allocation that the GPU has finished using. `allocation` may be null.
///
/// Buffers and images that are bound to it are not destroyed. The call cannot fail, and needs no
/// host memory. Freeing an allocation twice is an error, which the library can report and ignore
/// only if the pool has allocated nothing in between.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFreeMemory(allocator: VmaAllocator, allocation: VmaAllocation) {
    enter_void("vmaFreeMemory", allocator, |allocator, call| {
        if let Some(allocation) = allocation.object() {
            allocator.free(call, allocation);
        }
        Ok(())
    });
}

/// Does `vmaFreeMemory` for each of `allocationCount` allocations, which need not come from
/// `vmaAllocateMemoryPages`. Null elements are skipped.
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
        let output = Output::new(result)
            .ok_or_else(|| misuse!(ERROR_INITIALIZATION_FAILED, "the output pointer is null"))?;
        output.set(object!(allocation).and_then(read).inspect_err(|_| output.set(mem::zeroed()))?);
        Ok(())
    });
}

/// Fills `*pAllocationInfo` with an allocation's memory, offset, size, mapped pointer, user data
/// and name. It takes no lock, so it is cheap enough to call whenever you need one of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetAllocationInfo(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    pAllocationInfo: *mut VmaAllocationInfo,
) {
    get("vmaGetAllocationInfo", allocator, allocation, pAllocationInfo, describe);
}

/// Like `vmaGetAllocationInfo`, but also tells the size of the allocation's `VkDeviceMemory` and
/// whether that is dedicated.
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

/// Sets `*pFlags` to the property flags of an allocation's memory type, which tell for example
/// whether the allocation can be mapped.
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

/// Replaces the value that comes back in `VmaAllocationInfo::pUserData`. It may be anything, null
/// included: the library never reads or frees what it points to.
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

/// Gives an allocation a name, which appears in JSON dumps and leak reports.
///
/// The string is copied. A null `pName` removes the name. If host memory runs out, the old name
/// stays.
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

/// Calls `vmaGetMemoryWin32Handle2` with `VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT`. You
/// must close the handle with `CloseHandle`.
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

/// Gives a Windows handle to the whole `VkDeviceMemory` that contains an allocation. That memory
/// must have been allocated so that it can be exported as `handleType`.
///
/// For an NT handle type, each call creates a new handle in `hTargetProcess`, or in this process if
/// that is null, and you must close it with `CloseHandle`. A KMT handle must not be closed.
///
/// Fails with `VK_ERROR_FEATURE_NOT_PRESENT` if the allocator was created without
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
