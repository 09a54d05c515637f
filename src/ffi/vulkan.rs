//! Vulkan's types under their C names.
//!
//! The header generator does not read this file and writes unknown names as it finds them, so an
//! alias here is all that a further Vulkan type needs. Function pointers are nullable, as in C.

#![allow(dead_code, non_camel_case_types, clippy::upper_case_acronyms)]

use ash::vk;

// Scalars.
pub type HANDLE = vk::HANDLE;
pub type VkBool32 = vk::Bool32;
pub type VkDeviceAddress = vk::DeviceAddress;
pub type VkDeviceSize = vk::DeviceSize;
pub type VkFlags = vk::Flags;

pub const VK_MAX_MEMORY_HEAPS: usize = vk::MAX_MEMORY_HEAPS;
pub const VK_MAX_MEMORY_TYPES: usize = vk::MAX_MEMORY_TYPES;

// Enums and flags. ash wraps each in a struct, so any integer from C is a valid value.
pub type VkBufferUsageFlags = vk::BufferUsageFlags;
pub type VkExternalMemoryHandleTypeFlagBits = vk::ExternalMemoryHandleTypeFlags;
pub type VkExternalMemoryHandleTypeFlagsKHR = vk::ExternalMemoryHandleTypeFlags;
pub type VkFormat = vk::Format;
pub type VkImageAspectFlags = vk::ImageAspectFlags;
pub type VkImageLayout = vk::ImageLayout;
pub type VkMemoryPropertyFlags = vk::MemoryPropertyFlags;
pub type VkPipelineStageFlags = vk::PipelineStageFlags;
pub type VkResult = vk::Result;

// Handles.
pub type VkBuffer = vk::Buffer;
pub type VkCommandBuffer = vk::CommandBuffer;
pub type VkDevice = vk::Device;
pub type VkDeviceMemory = vk::DeviceMemory;
pub type VkFence = vk::Fence;
pub type VkImage = vk::Image;
pub type VkInstance = vk::Instance;
pub type VkPhysicalDevice = vk::PhysicalDevice;
pub type VkQueue = vk::Queue;
pub type VkSemaphore = vk::Semaphore;

// Structs.
pub type VkAllocationCallbacks = vk::AllocationCallbacks<'static>;
pub type VkBufferCreateInfo = vk::BufferCreateInfo<'static>;
pub type VkExtent3D = vk::Extent3D;
pub type VkImageCreateInfo = vk::ImageCreateInfo<'static>;
pub type VkImageMemoryBarrier = vk::ImageMemoryBarrier<'static>;
pub type VkMemoryBarrier = vk::MemoryBarrier<'static>;
pub type VkImageSubresource = vk::ImageSubresource;
pub type VkMemoryRequirements = vk::MemoryRequirements;
pub type VkOffset3D = vk::Offset3D;
pub type VkPhysicalDeviceFeatures = vk::PhysicalDeviceFeatures;
pub type VkPhysicalDeviceMemoryProperties = vk::PhysicalDeviceMemoryProperties;
pub type VkPhysicalDeviceProperties = vk::PhysicalDeviceProperties;
pub type VkSubmitInfo = vk::SubmitInfo<'static>;

// Functions.
pub type PFN_vkAllocateMemory = Option<vk::PFN_vkAllocateMemory>;
pub type PFN_vkBindBufferMemory = Option<vk::PFN_vkBindBufferMemory>;
pub type PFN_vkBindBufferMemory2KHR = Option<vk::PFN_vkBindBufferMemory2>;
pub type PFN_vkBindImageMemory = Option<vk::PFN_vkBindImageMemory>;
pub type PFN_vkBindImageMemory2KHR = Option<vk::PFN_vkBindImageMemory2>;
pub type PFN_vkCmdCopyBuffer = Option<vk::PFN_vkCmdCopyBuffer>;
pub type PFN_vkCreateBuffer = Option<vk::PFN_vkCreateBuffer>;
pub type PFN_vkCreateImage = Option<vk::PFN_vkCreateImage>;
pub type PFN_vkDestroyBuffer = Option<vk::PFN_vkDestroyBuffer>;
pub type PFN_vkDestroyImage = Option<vk::PFN_vkDestroyImage>;
pub type PFN_vkFlushMappedMemoryRanges = Option<vk::PFN_vkFlushMappedMemoryRanges>;
pub type PFN_vkFreeMemory = Option<vk::PFN_vkFreeMemory>;
pub type PFN_vkGetBufferMemoryRequirements = Option<vk::PFN_vkGetBufferMemoryRequirements>;
pub type PFN_vkGetBufferMemoryRequirements2KHR = Option<vk::PFN_vkGetBufferMemoryRequirements2>;
pub type PFN_vkGetDeviceBufferMemoryRequirementsKHR =
    Option<vk::PFN_vkGetDeviceBufferMemoryRequirements>;
pub type PFN_vkGetDeviceImageMemoryRequirementsKHR =
    Option<vk::PFN_vkGetDeviceImageMemoryRequirements>;
pub type PFN_vkGetDeviceProcAddr = Option<vk::PFN_vkGetDeviceProcAddr>;
pub type PFN_vkGetImageMemoryRequirements = Option<vk::PFN_vkGetImageMemoryRequirements>;
pub type PFN_vkGetImageMemoryRequirements2KHR = Option<vk::PFN_vkGetImageMemoryRequirements2>;
pub type PFN_vkGetInstanceProcAddr = Option<vk::PFN_vkGetInstanceProcAddr>;
pub type PFN_vkGetMemoryWin32HandleKHR = Option<vk::PFN_vkGetMemoryWin32HandleKHR>;
pub type PFN_vkGetPhysicalDeviceMemoryProperties =
    Option<vk::PFN_vkGetPhysicalDeviceMemoryProperties>;
pub type PFN_vkGetPhysicalDeviceMemoryProperties2KHR =
    Option<vk::PFN_vkGetPhysicalDeviceMemoryProperties2>;
pub type PFN_vkGetPhysicalDeviceProperties = Option<vk::PFN_vkGetPhysicalDeviceProperties>;
pub type PFN_vkGetPhysicalDeviceProperties2KHR = Option<vk::PFN_vkGetPhysicalDeviceProperties2>;
pub type PFN_vkInvalidateMappedMemoryRanges = Option<vk::PFN_vkInvalidateMappedMemoryRanges>;
pub type PFN_vkMapMemory = Option<vk::PFN_vkMapMemory>;
pub type PFN_vkUnmapMemory = Option<vk::PFN_vkUnmapMemory>;
