//! The allocator that this program is built with, behind the table by which a replay calls any
//! library. It takes only what a replay passes, and checks nothing.
//!
//! Every function here is unsafe for one reason: its caller keeps to VMA's API.

use std::ffi::c_void;
use std::ptr::NonNull;

use ash::vk;
use vma_core::allocator::{Allocation, AllocationFlags, Allocator, Call, Options, Settings};
use vma_core::device::{DeviceInfo, Function, MemoryCallbacks, MemoryUsage, Resource};
use vma_host::{Environment, Host, Messages, Ptr, Result};
use vma_trace::replay::library::*;

const CALL: Call = "replay";

pub const LIBRARY: Library = Library {
    create_allocator: CreateAllocator::WithConfig(create_allocator),
    vmaDestroyAllocator: destroy_allocator,
    vmaSetCurrentFrameIndex: begin_frame,
    vmaCreateBuffer: create,
    vmaCreateImage: create,
    vmaDestroyBuffer: destroy,
    vmaDestroyImage: destroy,
    vmaMapMemory: map,
    vmaUnmapMemory: unmap,
};

unsafe fn allocator_of(handle: VmaAllocator) -> Ptr<Allocator> {
    // SAFETY: `create_allocator` made the handle.
    unsafe { Ptr::from_raw(NonNull::new_unchecked(handle).cast()) }
}

unsafe fn allocation_of(handle: VmaAllocation) -> Allocation {
    // SAFETY: `create` made the handle.
    unsafe { Allocation::from_raw(NonNull::new_unchecked(handle).cast()) }
}

fn code_of(result: Result) -> vk::Result {
    result.map_or_else(|error| error.code, |()| vk::Result::SUCCESS)
}

unsafe extern "C" fn create_allocator(
    info: &VmaAllocatorCreateInfo,
    config: &VmaxConfig,
    handle: &mut VmaAllocator,
) -> vk::Result {
    // SAFETY: A replay gives both pointers, and its callbacks outlive the allocator.
    let allocator = unsafe {
        let (functions, callbacks) = (&*info.pVulkanFunctions, &*info.pDeviceMemoryCallbacks);
        let given =
            Function::look_ups(functions.vkGetInstanceProcAddr, functions.vkGetDeviceProcAddr);
        let device = DeviceInfo {
            api_version: info.vulkanApiVersion,
            memory_callbacks: MemoryCallbacks {
                allocated: callbacks.pfnAllocate,
                freeing: callbacks.pfnFree,
                user_data: callbacks.pUserData,
            },
            ..DeviceInfo::new(info.instance, info.physicalDevice, info.device, &given)
        };
        let &VmaxEnvironment { pfnClock, pUserData, .. } = config.pNext;
        let environment = Environment::new(pfnClock, None, 0, pUserData);
        let settings = Settings { environment, ..Settings::default() };
        Allocator::new(&device, settings, Messages::standard_error(), Host::SYSTEM)
    };
    code_of(allocator.map(|allocator| *handle = allocator.as_raw().cast()))
}

unsafe extern "C" fn destroy_allocator(allocator: VmaAllocator) {
    // SAFETY: The caller gives up the allocator.
    unsafe { Allocator::destroy(allocator_of(allocator), CALL) }
}

unsafe extern "C" fn begin_frame(allocator: VmaAllocator, _: u32) {
    // SAFETY: The allocator is alive.
    unsafe { allocator_of(allocator) }.begin_frame();
}

unsafe extern "C" fn create<R: Resource>(
    allocator: VmaAllocator,
    info: *const R::Info,
    wanted: &VmaAllocationCreateInfo,
    resource: &mut R,
    allocation: &mut VmaAllocation,
    _: *mut c_void,
) -> vk::Result {
    let (flags, usage) =
        (AllocationFlags::from_bits_retain(wanted.flags), MemoryUsage(wanted.usage));
    let options = Options { flags, usage, ..Options::default() };
    // SAFETY: The allocator is alive, and the create info valid.
    let created = unsafe { allocator_of(allocator).create(CALL, &*info, options) };
    code_of(created.map(|(new, memory)| (*resource, *allocation) = (new, memory.as_raw().cast())))
}

unsafe extern "C" fn destroy<R: Resource>(
    allocator: VmaAllocator,
    resource: R,
    allocation: VmaAllocation,
) {
    // SAFETY: The caller gives up both. Only an allocation that is not alive would be refused.
    let _ = unsafe {
        allocator_of(allocator).destroy_resource(CALL, resource, Some(allocation_of(allocation)))
    };
}

unsafe extern "C" fn map(
    allocator: VmaAllocator,
    allocation: VmaAllocation,
    data: &mut *mut c_void,
) -> vk::Result {
    // SAFETY: The caller owns the allocation.
    let first = unsafe { allocator_of(allocator).map(CALL, allocation_of(allocation)) };
    code_of(first.map(|first| *data = first.cast()))
}

unsafe extern "C" fn unmap(allocator: VmaAllocator, allocation: VmaAllocation) {
    // SAFETY: The caller owns the allocation. Only one that is not mapped would be refused.
    let _ = unsafe { allocator_of(allocator).unmap(allocation_of(allocation)) };
}
