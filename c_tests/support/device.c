// Opens a real Vulkan device under the validation layer.
#include "device.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vk_mem_alloc.h>

enum { MAX_DEVICES = 16, MAX_FAMILIES = 16, MAX_LAYERS = 64, MAX_ENABLED = 32 };

static const char* const VALIDATION_LAYER = "VK_LAYER_KHRONOS_validation";
static const uint32_t NEWEST_VERSION = VK_MAKE_API_VERSION(0, 1, 4, 0);
static const uint32_t NO_FAMILY = UINT32_MAX;

static atomic_uint validation_messages;

static void must_succeed(VkResult result, const char* call) {
    if (result != VK_SUCCESS) {
        fprintf(stderr, "%s failed with VkResult %d\n", call, result);
        exit(EXIT_FAILURE);
    }
}
#define MUST(call) must_succeed(call, #call)

static VkResult refuse(VkResult result, const char* reason) {
    fprintf(stderr, "Cannot open a Vulkan device: %s (VkResult %d)\n", reason, result);
    return result;
}

static uint32_t without_patch(uint32_t version) {
    return version - VK_API_VERSION_PATCH(version);
}

// ---- The instance ----

static void fail_at_exit(void) {
    fprintf(stderr, "The validation layer gave %u messages.\n", device_validation_messages());
    fflush(NULL);
    _Exit(EXIT_FAILURE);
}

static VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                 VkDebugUtilsMessageTypeFlagsEXT types,
                                                 const VkDebugUtilsMessengerCallbackDataEXT* data,
                                                 void* user_data) {
    (void)severity, (void)user_data;
    // Debian 12's layer advises against copying in the GENERAL layout, which is valid.
    if (types == VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT &&
        strstr(data->pMessage, "instead of GENERAL")) {
        return VK_FALSE;
    }
    fprintf(stderr, "Validation: %s\n", data->pMessage);
    if (atomic_fetch_add(&validation_messages, 1) == 0) {
        atexit(fail_at_exit);
    }
    return VK_FALSE;
}

static bool has_validation_layer(void) {
    VkLayerProperties layers[MAX_LAYERS];
    uint32_t count = MAX_LAYERS;
    if (vkEnumerateInstanceLayerProperties(&count, layers) < 0) {
        return false;
    }
    while (count > 0 && strcmp(layers[count - 1].layerName, VALIDATION_LAYER) != 0) {
        --count;
    }
    return count > 0;
}

static VkResult create_instance(Device* device, uint32_t api_version) {
    const char* wish = getenv("VMA_RS_VALIDATION");
    device->validated = !(wish && strcmp(wish, "off") == 0) && has_validation_layer();
    if (!device->validated && wish && strcmp(wish, "require") == 0) {
        return refuse(VK_ERROR_LAYER_NOT_PRESENT, "the validation layer is required but missing");
    }
    // General messages are left out: the loader uses them to talk about other installed drivers.
    VkDebugUtilsMessengerCreateInfoEXT messenger = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                       VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = on_message,
    };
    VkValidationFeaturesEXT validation = {
        .sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
        .pNext = &messenger,
        .enabledValidationFeatureCount = 1,
        .pEnabledValidationFeatures =
            &(VkValidationFeatureEnableEXT){
                VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT},
    };
    // The first gives Vulkan 1.0 its feature and budget queries; the others serve the layer.
    const char* extensions[] = {VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME,
                                VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pNext = device->validated ? &validation : NULL,
        .pApplicationInfo = &(VkApplicationInfo){.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                                 .apiVersion = api_version},
        .enabledLayerCount = device->validated,
        .ppEnabledLayerNames = &VALIDATION_LAYER,
        .enabledExtensionCount = device->validated ? 3 : 1,
        .ppEnabledExtensionNames = extensions,
    };
    VkResult result = vkCreateInstance(&info, NULL, &device->instance);
    if (result != VK_SUCCESS) {
        device->instance = VK_NULL_HANDLE;
        return refuse(result, "vkCreateInstance failed");
    }
    if (device->validated) {
        PFN_vkCreateDebugUtilsMessengerEXT create_messenger =
            (PFN_vkCreateDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
                device->instance, "vkCreateDebugUtilsMessengerEXT");
        MUST(create_messenger(device->instance, &messenger, NULL, &device->messenger));
    }
    return VK_SUCCESS;
}

// ---- The physical device ----

static int rank(VkPhysicalDeviceType type) {
    return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 3
           : type == VK_PHYSICAL_DEVICE_TYPE_CPU        ? 1
                                                        : 2;
}

static VkResult choose_physical_device(Device* device, uint32_t least_version) {
    VkPhysicalDevice candidates[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    if (vkEnumeratePhysicalDevices(device->instance, &count, candidates) < 0) {
        count = 0;
    }
    const char* name = getenv("VMA_RS_DEVICE");
    int best = 0;
    for (uint32_t i = 0; i < count; ++i) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(candidates[i], &properties);
        if (properties.apiVersion >= least_version && rank(properties.deviceType) > best &&
            (!name || strstr(properties.deviceName, name))) {
            best = rank(properties.deviceType);
            device->physical_device = candidates[i];
            device->properties = properties;
        }
    }
    if (best == 0) {
        return refuse(VK_ERROR_INCOMPATIBLE_DRIVER, "no device has that version and name");
    }
    vkGetPhysicalDeviceMemoryProperties(device->physical_device, &device->memory);
    return VK_SUCCESS;
}

// ---- The logical device ----

// The extensions and feature structures that the device is created with.
typedef struct Enabled {
    uint32_t api_version;
    VkExtensionProperties* available;
    uint32_t available_count;
    const char* names[MAX_ENABLED];
    uint32_t name_count;
    VkPhysicalDeviceFeatures2 features;
} Enabled;

// Enables an extension if the device has it and the version is at least `least`, unless it is part
// of the version anyway, as it is from `core` on. Chains `features`, if any, to be queried.
static bool enable(Enabled* enabled, const char* name, uint32_t least, uint32_t core,
                   void* features) {
    bool present = enabled->api_version >= core;
    for (uint32_t i = 0; !present && enabled->api_version >= least && i < enabled->available_count;
         ++i) {
        if (strcmp(enabled->available[i].extensionName, name) == 0) {
            enabled->names[enabled->name_count++] = name;
            present = true;
        }
    }
    if (present && features) {
        memcpy((char*)features + offsetof(VkBaseOutStructure, pNext), &enabled->features.pNext,
               sizeof(void*));
        enabled->features.pNext = features;
    }
    return present;
}

static uint32_t find_family(const Device* device, VkQueueFlags wanted, VkQueueFlags unwanted) {
    VkQueueFamilyProperties families[MAX_FAMILIES];
    uint32_t count = MAX_FAMILIES;
    vkGetPhysicalDeviceQueueFamilyProperties(device->physical_device, &count, families);
    for (uint32_t i = 0; i < count; ++i) {
        if ((families[i].queueFlags & (wanted | unwanted)) == wanted) {
            return i;
        }
    }
    return NO_FAMILY;
}

static uint32_t choose_queues(Device* device, VkDeviceQueueCreateInfo* infos) {
    static const float PRIORITY = 1;
    const VkQueueFlags general = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;
    device->general.family = find_family(device, general, 0);
    device->transfer.family = find_family(device, VK_QUEUE_TRANSFER_BIT, general);
    device->sparse.family = find_family(device, VK_QUEUE_SPARSE_BINDING_BIT, 0);
    uint32_t count = 0;
    for (uint32_t family = 0; family < MAX_FAMILIES; ++family) {
        if (family == device->general.family || family == device->transfer.family ||
            family == device->sparse.family) {
            infos[count++] = (VkDeviceQueueCreateInfo){
                .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                .queueFamilyIndex = family,
                .queueCount = 1,
                .pQueuePriorities = &PRIORITY,
            };
        }
    }
    return count;
}

static VkResult create_device(Device* device) {
    const uint32_t v1_0 = VK_API_VERSION_1_0, v1_1 = VK_API_VERSION_1_1, v1_2 = VK_API_VERSION_1_2,
                   v1_3 = VK_API_VERSION_1_3, v1_4 = NEWEST_VERSION, never = UINT32_MAX;
    VkPhysicalDevice physical = device->physical_device;
    Enabled on = {.api_version = device->api_version,
                  .features.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    MUST(vkEnumerateDeviceExtensionProperties(physical, NULL, &on.available_count, NULL));
    on.available = calloc(on.available_count + 1, sizeof *on.available);
    MUST(on.available ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY);
    MUST(vkEnumerateDeviceExtensionProperties(physical, NULL, &on.available_count, on.available));

    VkPhysicalDeviceMemoryPriorityFeaturesEXT priority = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PRIORITY_FEATURES_EXT};
    VkPhysicalDeviceBufferDeviceAddressFeatures address = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES};
    VkPhysicalDeviceTimelineSemaphoreFeatures timeline = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES};
    VkPhysicalDeviceSynchronization2Features synchronization2 = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SYNCHRONIZATION_2_FEATURES};
    VkPhysicalDeviceHostImageCopyFeaturesEXT host_copy = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_IMAGE_COPY_FEATURES_EXT};
    VkPhysicalDeviceSeparateDepthStencilLayoutsFeatures layouts = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SEPARATE_DEPTH_STENCIL_LAYOUTS_FEATURES};
    VkPhysicalDeviceMaintenance4Features maintenance4 = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES};
    VkPhysicalDeviceMaintenance5FeaturesKHR maintenance5 = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_5_FEATURES_KHR};
    // Each least version is the first whose core has all that the extension depends on.
    bool budget = enable(&on, "VK_EXT_memory_budget", v1_0, never, NULL);
    bool fd = enable(&on, "VK_KHR_external_memory_fd", v1_1, never, NULL);
    bool host_pointers = enable(&on, "VK_EXT_external_memory_host", v1_1, never, NULL);
    enable(&on, "VK_EXT_memory_priority", v1_0, never, &priority);
    enable(&on, "VK_KHR_buffer_device_address", v1_1, v1_2, &address);
    enable(&on, "VK_KHR_timeline_semaphore", v1_0, v1_2, &timeline);
    enable(&on, "VK_KHR_synchronization2", v1_0, v1_3, &synchronization2);
    enable(&on, "VK_KHR_separate_depth_stencil_layouts", v1_2, v1_2, &layouts);
    enable(&on, "VK_KHR_maintenance4", v1_1, v1_3, &maintenance4);
    enable(&on, "VK_KHR_maintenance5", v1_3, v1_4, &maintenance5);
    enable(&on, "VK_EXT_host_image_copy", v1_3, v1_4, &host_copy);
    free(on.available);

    // The query leaves exactly the supported features set, ready to be enabled.
    ((PFN_vkGetPhysicalDeviceFeatures2KHR)vkGetInstanceProcAddr(
        device->instance, "vkGetPhysicalDeviceFeatures2KHR"))(physical, &on.features);
    on.features.features.robustBufferAccess = VK_FALSE; // It would hide overruns.
    address.bufferDeviceAddressCaptureReplay = address.bufferDeviceAddressMultiDevice = VK_FALSE;
    device->features = (DeviceFeatures){
        .memory_budget = budget,
        .memory_priority = priority.memoryPriority,
        .buffer_device_address = address.bufferDeviceAddress,
        .timeline_semaphore = timeline.timelineSemaphore,
        .synchronization2 = synchronization2.synchronization2,
        .host_image_copy = host_copy.hostImageCopy,
        .separate_depth_stencil_layouts = layouts.separateDepthStencilLayouts,
        .maintenance4 = maintenance4.maintenance4,
        .maintenance5 = maintenance5.maintenance5,
        .external_memory_fd = fd,
        .external_memory_host = host_pointers,
        .core = on.features.features,
    };

    VkDeviceQueueCreateInfo queues[3];
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = &on.features,
        .queueCreateInfoCount = choose_queues(device, queues),
        .pQueueCreateInfos = queues,
        .enabledExtensionCount = on.name_count,
        .ppEnabledExtensionNames = on.names,
    };
    if (device->general.family == NO_FAMILY) {
        return refuse(VK_ERROR_INCOMPATIBLE_DRIVER, "the device has no general queue");
    }
    VkResult result = vkCreateDevice(physical, &info, NULL, &device->device);
    if (result != VK_SUCCESS) {
        device->device = VK_NULL_HANDLE;
        return refuse(result, "vkCreateDevice failed");
    }
    return VK_SUCCESS;
}

static void open_queue(const Device* device, DeviceQueue* queue) {
    if (queue->family != NO_FAMILY) {
        vkGetDeviceQueue(device->device, queue->family, 0, &queue->queue);
        VkCommandPoolCreateInfo info = {
            .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
            .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
            .queueFamilyIndex = queue->family,
        };
        MUST(vkCreateCommandPool(device->device, &info, NULL, &queue->command_pool));
    }
}

VkResult device_open(Device* device, uint32_t api_version) {
    *device = (Device){.api_version = api_version ? api_version : NEWEST_VERSION,
                       .get_instance_proc_addr = vkGetInstanceProcAddr,
                       .get_device_proc_addr = vkGetDeviceProcAddr};
    VkResult result = create_instance(device, device->api_version);
    if (result == VK_SUCCESS) {
        result = choose_physical_device(device, api_version);
    }
    if (result == VK_SUCCESS) {
        if (device->properties.apiVersion < device->api_version) {
            device->api_version = without_patch(device->properties.apiVersion);
        }
        result = create_device(device);
    }
    if (result != VK_SUCCESS) {
        device_close(device);
        return result;
    }
    open_queue(device, &device->general);
    open_queue(device, &device->transfer);
    open_queue(device, &device->sparse);
    return VK_SUCCESS;
}

bool device_close(Device* device) {
    if (device->device) {
        MUST(vkDeviceWaitIdle(device->device));
        vkDestroyCommandPool(device->device, device->general.command_pool, NULL);
        vkDestroyCommandPool(device->device, device->transfer.command_pool, NULL);
        vkDestroyCommandPool(device->device, device->sparse.command_pool, NULL);
        vkDestroyDevice(device->device, NULL);
    }
    if (device->messenger) {
        ((PFN_vkDestroyDebugUtilsMessengerEXT)vkGetInstanceProcAddr(
            device->instance, "vkDestroyDebugUtilsMessengerEXT"))(device->instance,
                                                                  device->messenger, NULL);
    }
    vkDestroyInstance(device->instance, NULL);
    *device = (Device){0};
    return device_validation_messages() == 0;
}

unsigned device_validation_messages(void) {
    return atomic_load(&validation_messages);
}

VkFlags device_allocator_flags(const Device* device) {
    const DeviceFeatures* has = &device->features;
    return (has->memory_budget ? VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT : 0) |
           (has->memory_priority ? VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT : 0) |
           (has->buffer_device_address ? VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT : 0) |
           (has->maintenance4 ? VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT : 0) |
           (has->maintenance5 ? VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE5_BIT : 0);
}

// ---- Commands ----

VkCommandBuffer device_begin(const Device* device, const DeviceQueue* queue) {
    VkCommandBufferAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = queue->command_pool,
        .commandBufferCount = 1,
    };
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VkCommandBuffer commands;
    MUST(vkAllocateCommandBuffers(device->device, &info, &commands));
    MUST(vkBeginCommandBuffer(commands, &begin));
    return commands;
}

void device_submit_and_wait(const Device* device, const DeviceQueue* queue,
                            VkCommandBuffer commands) {
    VkMemoryBarrier to_host = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_HOST_BIT,
                         0, 1, &to_host, 0, NULL, 0, NULL);
    MUST(vkEndCommandBuffer(commands));
    VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &commands};
    MUST(vkQueueSubmit(queue->queue, 1, &submit, VK_NULL_HANDLE));
    MUST(vkQueueWaitIdle(queue->queue));
    vkFreeCommandBuffers(device->device, queue->command_pool, 1, &commands);
}
