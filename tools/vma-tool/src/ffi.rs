//! The part of the library's C API that `info` calls. The types are the library's own source.

#[path = "../../../src/ffi/vma/types/mod.rs"]
#[allow(unused_imports, reason = "only some of the types are needed here")]
mod types;
#[path = "../../../src/ffi/vulkan.rs"]
mod vulkan;

use ash::vk;

pub use types::*;

#[allow(improper_ctypes, reason = "handles point to types without a layout, as in C")]
unsafe extern "C" {
    pub fn vmaCreateAllocator(
        info: &VmaAllocatorCreateInfo,
        allocator: &mut VmaAllocator,
    ) -> vk::Result;
    pub fn vmaDestroyAllocator(allocator: VmaAllocator);
    pub fn vmaGetHeapBudgets(allocator: VmaAllocator, budgets: *mut VmaBudget);
    pub fn vmaFindMemoryTypeIndexForBufferInfo(
        allocator: VmaAllocator,
        buffer: &vk::BufferCreateInfo,
        info: &VmaAllocationCreateInfo,
        memory_type: &mut u32,
    ) -> vk::Result;
    pub fn vmaFindMemoryTypeIndexForImageInfo(
        allocator: VmaAllocator,
        image: &vk::ImageCreateInfo,
        info: &VmaAllocationCreateInfo,
        memory_type: &mut u32,
    ) -> vk::Result;
    pub fn vmaAllocateMemory(
        allocator: VmaAllocator,
        requirements: &vk::MemoryRequirements,
        info: &VmaAllocationCreateInfo,
        allocation: &mut VmaAllocation,
        allocation_info: Option<&mut VmaAllocationInfo>,
    ) -> vk::Result;
    pub fn vmaFreeMemory(allocator: VmaAllocator, allocation: VmaAllocation);
    pub fn vmaMapMemory(
        allocator: VmaAllocator,
        allocation: VmaAllocation,
        data: &mut *mut u8,
    ) -> vk::Result;
    pub fn vmaUnmapMemory(allocator: VmaAllocator, allocation: VmaAllocation);
}
