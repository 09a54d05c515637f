//! The allocator.

use super::types::*;
use crate::ffi::boundary::{Handle, enter_void, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::Allocator;
use vma_host::misuse;

/// Destroys an allocator and gives all its memory back to the driver. Pools, allocations and
/// defragmentations that are left are reported as leaks, and end with it; buffers and images do not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaDestroyAllocator(allocator: VmaAllocator) {
    if let Some(allocator) = allocator.object() {
        Allocator::destroy(allocator, "vmaDestroyAllocator");
    }
}

/// Gives the Vulkan handles that the allocator was created with.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetAllocatorInfo(
    allocator: VmaAllocator,
    pAllocatorInfo: *mut VmaAllocatorInfo,
) {
    enter_void("vmaGetAllocatorInfo", allocator, |allocator, _| {
        let device = &allocator.device;
        output!(pAllocatorInfo)?.set(VmaAllocatorInfo {
            instance: device.instance,
            physicalDevice: device.physical,
            device: device.handle,
        });
        Ok(())
    });
}

/// Points at the allocator's copy of the device's properties, which lives as long as it does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetPhysicalDeviceProperties(
    allocator: VmaAllocator,
    ppPhysicalDeviceProperties: *mut *const VkPhysicalDeviceProperties,
) {
    enter_void("vmaGetPhysicalDeviceProperties", allocator, |allocator, _| {
        output!(ppPhysicalDeviceProperties)?.set(&allocator.device.properties);
        Ok(())
    });
}

/// Points at the allocator's copy of the heaps and memory types, which lives as long as it does.
/// A heap's size is lowered to its `pHeapSizeLimit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetMemoryProperties(
    allocator: VmaAllocator,
    ppPhysicalDeviceMemoryProperties: *mut *const VkPhysicalDeviceMemoryProperties,
) {
    enter_void("vmaGetMemoryProperties", allocator, |allocator, _| {
        output!(ppPhysicalDeviceMemoryProperties)?.set(&allocator.device.memory_types.properties);
        Ok(())
    });
}

/// Gives the properties of a memory type, or 0 if the device has none of that index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetMemoryTypeProperties(
    allocator: VmaAllocator,
    memoryTypeIndex: u32,
    pFlags: *mut VkMemoryPropertyFlags,
) {
    enter_void("vmaGetMemoryTypeProperties", allocator, |allocator, _| {
        let (types, index) = (&allocator.device.memory_types, memoryTypeIndex);
        if index >= types.count() {
            put(pFlags, VkMemoryPropertyFlags::empty());
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "there is no memory type {index}",
                index
            ));
        }
        output!(pFlags)?.set(types.flags(index));
        Ok(())
    });
}

/// Tells the allocator that a frame has begun. It fetches the driver's budgets, and releases an
/// empty block if one has gone unused for some seconds. The index itself is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaSetCurrentFrameIndex(allocator: VmaAllocator, frameIndex: u32) {
    let _ = frameIndex;
    enter_void("vmaSetCurrentFrameIndex", allocator, |allocator, _| {
        allocator.begin_frame();
        Ok(())
    });
}
