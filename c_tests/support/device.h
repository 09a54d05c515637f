// Opens a real Vulkan device for tests and examples: a GPU if there is one, else a software driver.
//
// The Khronos validation layer runs, with synchronisation validation, whenever it is installed.
// VMA_RS_VALIDATION=require makes its absence an error, and VMA_RS_VALIDATION=off leaves it out.
// VMA_RS_DEVICE=TEXT picks the device whose name contains TEXT.
#pragma once

#include <stdbool.h>
#include <vulkan/vulkan.h>

#include "newer_vulkan.h"

#ifdef __cplusplus
extern "C" {
#endif

// The exit status of a program that found no device to run on.
#define DEVICE_EXIT_SKIPPED 77

typedef struct DeviceQueue {
    VkQueue queue; // Null if the device has no such queue.
    uint32_t family;
    VkCommandPool command_pool;
} DeviceQueue;

// What was available, and is therefore enabled.
typedef struct DeviceFeatures {
    bool memory_budget;
    bool memory_priority;
    bool buffer_device_address;
    bool timeline_semaphore;
    bool synchronization2;
    bool host_image_copy;
    bool separate_depth_stencil_layouts;
    bool maintenance4;
    bool maintenance5;
    bool external_memory_fd;
    bool external_memory_host;
    // Every supported core feature but robustBufferAccess: sparseBinding, sparseResidency...
    VkPhysicalDeviceFeatures core;
} DeviceFeatures;

typedef struct Device {
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    uint32_t api_version; // The version in use, for VmaAllocatorCreateInfo::vulkanApiVersion.
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    DeviceFeatures features;
    DeviceQueue general;  // Graphics, compute and transfer.
    DeviceQueue transfer; // Of another family than `general`.
    DeviceQueue sparse;   // May be the same VkQueue as `general`.
    bool validated;       // Whether the validation layer is watching.
    VkDebugUtilsMessengerEXT messenger;
    // The lookups to give an allocator: the loader's, until device_show_two_heaps.
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    PFN_vkGetDeviceProcAddr get_device_proc_addr;
} Device;

// Opens a device at exactly `api_version`, or with 0 at the newest that it has, up to 1.4. Prints
// the reason for a failure. VK_ERROR_INCOMPATIBLE_DRIVER means that there is no such device.
VkResult device_open(Device* device, uint32_t api_version);

// From now on, the device's lookups and `memory` show a device-local heap of `local_size` bytes
// that the host cannot map and that refuses more, beside a host heap. A device with one kind of
// memory, such as lavapipe, gets types 0 and 1 in heaps 0 and 1. For one device at a time, before
// its allocator is created. The memory types of imports are not translated.
void device_show_two_heaps(Device* device, VkDeviceSize local_size);

// Closes the device. Returns false if the validation layer has said anything in this process.
// A program that has drawn a message fails at exit even if it ignores this result.
bool device_close(Device* device);

// How many warnings and errors the validation layer has printed in this process.
unsigned device_validation_messages(void);

// The VmaAllocatorCreateFlags that announce the device's enabled features.
VkFlags device_allocator_flags(const Device* device);

// Starts a one-time command buffer for `queue`. Ends the program if the driver fails.
VkCommandBuffer device_begin(const Device* device, const DeviceQueue* queue);

// Submits `commands`, waits until their writes are available to the host, and frees them.
// Ends the program if the driver fails.
void device_submit_and_wait(const Device* device, const DeviceQueue* queue,
                            VkCommandBuffer commands);

#ifdef __cplusplus
}
#endif
