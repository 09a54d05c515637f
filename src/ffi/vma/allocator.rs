//! The allocator.

use super::types::*;
use crate::ffi::boundary::{Handle, enter_void, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::Allocator;
use vma_host::misuse;

/// Destroys an allocator and gives all its memory back to the driver. `allocator` may be null.
///
/// Pools, allocations and defragmentation contexts that still exist are reported as leaks and
/// destroyed with it. Buffers and images are not destroyed: they remain yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaDestroyAllocator(allocator: VmaAllocator) {
    if let Some(allocator) = allocator.object() {
        Allocator::destroy(allocator, "vmaDestroyAllocator");
    }
}

/// Fills `*pAllocatorInfo` with the Vulkan handles that the allocator was created with.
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

/// Gives a pointer to the properties of the physical device. The allocator owns the struct, which
/// is valid until the allocator is destroyed.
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

/// Gives a pointer to the device's heaps and memory types. The allocator owns the struct, which is
/// valid until the allocator is destroyed.
///
/// If you limited a heap with `VmaAllocatorCreateInfo::pHeapSizeLimit`, it has that size here.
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

/// Sets `*pFlags` to the property flags of a memory type, or to 0 if the device has no such type.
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
                "there is no memory type {index}; the device has {count}, counted from 0",
                index,
                count = types.count()
            ));
        }
        output!(pFlags)?.set(types.flags(index));
        Ok(())
    });
}

/// Tells the allocator that a new frame has begun. Call it once in every frame.
///
/// The library has no thread of its own, so this is where it does its housekeeping: it reads the
/// driver's budgets, releases an empty block that has been unused for a few seconds, and calls the
/// budget callback for heaps that are nearly full. The value of `frameIndex` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaSetCurrentFrameIndex(allocator: VmaAllocator, frameIndex: u32) {
    let _ = frameIndex;
    enter_void("vmaSetCurrentFrameIndex", allocator, |allocator, _| {
        allocator.begin_frame();
        Ok(())
    });
}
