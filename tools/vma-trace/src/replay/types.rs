//! The few types of VMA's C API that a replay needs.
//!
//! A struct ends in zeros where the replay wants the default of all later members. VMA 3.4 only
//! adds members after those of 3.3, so a library with either layout is served.

#![allow(non_snake_case)]

use std::ffi::c_void;

use ash::vk;

pub type VmaAllocator = *mut c_void;
pub type VmaAllocation = *mut c_void;

pub const VMA_MEMORY_USAGE_AUTO: u32 = 7;
pub const VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE: u32 = 8;
pub const VMA_MEMORY_USAGE_AUTO_PREFER_HOST: u32 = 9;

pub const VMA_ALLOCATION_CREATE_MAPPED_BIT: u32 = 0x4;
pub const VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT: u32 = 0x400;
pub const VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT: u32 = 0x800;

pub const VMAX_STRUCTURE_TYPE_CONFIG: u32 = 1;
pub const VMAX_STRUCTURE_TYPE_ENVIRONMENT: u32 = 3;

#[repr(C)]
#[derive(Default)]
pub struct VmaAllocatorCreateInfo {
    pub flags: u32,
    pub physicalDevice: vk::PhysicalDevice,
    pub device: vk::Device,
    pub preferredLargeHeapBlockSize: u64,
    pub pAllocationCallbacks: *const c_void,
    pub pDeviceMemoryCallbacks: *const VmaDeviceMemoryCallbacks,
    pub pHeapSizeLimit: *const u64,
    pub pVulkanFunctions: *const VmaVulkanFunctions,
    pub instance: vk::Instance,
    pub vulkanApiVersion: u32,
    pub pTypeExternalMemoryHandleTypes: *const c_void,
}

#[repr(C)]
#[derive(Default)]
pub struct VmaVulkanFunctions {
    pub vkGetInstanceProcAddr: Option<vk::PFN_vkGetInstanceProcAddr>,
    pub vkGetDeviceProcAddr: Option<vk::PFN_vkGetDeviceProcAddr>,
    pub zeros: [usize; 32],
}

type MemoryCallback =
    unsafe extern "system" fn(VmaAllocator, u32, vk::DeviceMemory, u64, *mut c_void);

#[repr(C)]
pub struct VmaDeviceMemoryCallbacks {
    pub pfnAllocate: Option<MemoryCallback>,
    pub pfnFree: Option<MemoryCallback>,
    pub pUserData: *mut c_void,
}

#[repr(C)]
#[derive(Default)]
pub struct VmaAllocationCreateInfo {
    pub flags: u32,
    pub usage: u32,
    pub zeros: [u64; 8],
}

#[repr(C)]
pub struct VmaxConfig<'a> {
    pub sType: u32,
    pub pNext: &'a VmaxEnvironment,
    pub zeros: [u64; 16],
}

#[repr(C)]
#[derive(Default)]
pub struct VmaxEnvironment {
    pub sType: u32,
    pub pNext: *const c_void,
    pub pfnClock: Option<unsafe extern "system" fn(*mut c_void) -> u64>,
    pub pfnThreadId: *const c_void,
    pub coreCount: u32,
    pub pUserData: *mut c_void,
}
