//! Safe ownership of the library's allocator and allocations.

use std::marker::PhantomData;
use std::{ptr, slice};

use anyhow::{Context, Result};
use ash::prelude::VkResult;
use ash::vk;

use super::driver::Device;
use crate::ffi::VmaAllocatorCreateFlagBits::VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
use crate::ffi::*;

/// The alignment of the allocations made here, which is typical of buffers.
const ALIGNMENT: u64 = 256;

pub struct Allocator<'a> {
    handle: VmaAllocator,
    device: PhantomData<&'a Device<'a>>,
}

impl<'a> Allocator<'a> {
    pub fn new(device: &'a Device) -> Result<Self> {
        let driver = device.gpu.driver;
        let functions = VmaVulkanFunctions {
            vkGetInstanceProcAddr: Some(driver.entry.static_fn().get_instance_proc_addr),
            vkGetDeviceProcAddr: Some(driver.instance.fp_v1_0().get_device_proc_addr),
            ..Default::default()
        };
        let budget_flag = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT as u32;
        let info = VmaAllocatorCreateInfo {
            flags: if device.reports_budget { budget_flag } else { 0 },
            physicalDevice: device.gpu.handle,
            device: device.handle(),
            preferredLargeHeapBlockSize: 0,
            pAllocationCallbacks: ptr::null(),
            pDeviceMemoryCallbacks: ptr::null(),
            pHeapSizeLimit: ptr::null(),
            pVulkanFunctions: &functions,
            instance: driver.instance.handle(),
            vulkanApiVersion: device.gpu.usable_version(),
            pTypeExternalMemoryHandleTypes: ptr::null(),
        };
        let mut handle = ptr::null_mut();
        // SAFETY: The handles belong together, and outlive the allocator that borrows them.
        unsafe { vmaCreateAllocator(&info, &mut handle) }
            .result()
            .context("cannot create an allocator")?;
        Ok(Self { handle, device: PhantomData })
    }

    /// By heap. Entries past the last heap are zero.
    pub fn budgets(&self) -> [VmaBudget; vk::MAX_MEMORY_HEAPS] {
        let mut budgets = [VmaBudget::default(); vk::MAX_MEMORY_HEAPS];
        // SAFETY: The array has room for every heap.
        unsafe { vmaGetHeapBudgets(self.handle, budgets.as_mut_ptr()) };
        budgets
    }

    /// # Safety
    /// The device must be able to create `buffer`.
    pub unsafe fn type_for_buffer(
        &self,
        buffer: &vk::BufferCreateInfo,
        request: Request,
    ) -> VkResult<u32> {
        let mut index = 0;
        // SAFETY: The caller vouches for `buffer`.
        unsafe {
            vmaFindMemoryTypeIndexForBufferInfo(self.handle, buffer, &request.into(), &mut index)
        }
        .result_with_success(index)
    }

    /// # Safety
    /// The device must be able to create `image`.
    pub unsafe fn type_for_image(
        &self,
        image: &vk::ImageCreateInfo,
        request: Request,
    ) -> VkResult<u32> {
        let mut index = 0;
        // SAFETY: The caller vouches for `image`.
        unsafe {
            vmaFindMemoryTypeIndexForImageInfo(self.handle, image, &request.into(), &mut index)
        }
        .result_with_success(index)
    }

    pub fn allocate(
        &self,
        memory_type: u32,
        size: usize,
        flags: VmaAllocationCreateFlags,
    ) -> VkResult<Allocation<'_>> {
        let requirements = vk::MemoryRequirements {
            size: size as u64,
            alignment: ALIGNMENT,
            memory_type_bits: 1 << memory_type,
        };
        let info = Request { usage: VmaMemoryUsage::VMA_MEMORY_USAGE_UNKNOWN, flags }.into();
        let mut handle = ptr::null_mut();
        // SAFETY: The allocator is alive, and checks the rest.
        unsafe { vmaAllocateMemory(self.handle, &requirements, &info, &mut handle, None) }
            .result()?;
        Ok(Allocation { allocator: self, handle, size })
    }
}

impl Drop for Allocator<'_> {
    fn drop(&mut self) {
        // SAFETY: Allocations borrow the allocator, so none is left.
        unsafe { vmaDestroyAllocator(self.handle) }
    }
}

/// The two members of `VmaAllocationCreateInfo` that most programs set.
#[derive(Clone, Copy)]
pub struct Request {
    pub usage: VmaMemoryUsage,
    pub flags: VmaAllocationCreateFlags,
}

impl From<Request> for VmaAllocationCreateInfo {
    fn from(request: Request) -> Self {
        // SAFETY: Zero is every member's default, as in C.
        let defaults = unsafe { std::mem::zeroed() };
        Self { usage: request.usage as u32, flags: request.flags, ..defaults }
    }
}

pub struct Allocation<'a> {
    allocator: &'a Allocator<'a>,
    handle: VmaAllocation,
    size: usize,
}

impl Allocation<'_> {
    /// Lends the memory, zeroed, so that the system has also given it all its pages.
    pub fn with_mapping<T>(&mut self, visit: impl FnOnce(&mut [u8]) -> T) -> VkResult<T> {
        let mut data = ptr::null_mut();
        // SAFETY: A mapping covers the allocation's `size` bytes, which are initialised before the
        // slice exists. Nothing else uses them, and the slice ends before the mapping does.
        unsafe {
            vmaMapMemory(self.allocator.handle, self.handle, &mut data).result()?;
            data.write_bytes(0, self.size);
            let result = visit(slice::from_raw_parts_mut(data, self.size));
            vmaUnmapMemory(self.allocator.handle, self.handle);
            Ok(result)
        }
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        // SAFETY: The allocation came from this allocator, and backs no resource.
        unsafe { vmaFreeMemory(self.allocator.handle, self.handle) }
    }
}
