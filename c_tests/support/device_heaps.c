// Shows a real device with a small device-local heap beside a host heap. Each function here stands
// in for the Vulkan function of that purpose.
#include "device.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define COHERENT (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)

typedef struct Memory {
    struct Memory* next;
    VkDeviceMemory handle;
    VkDeviceSize size;
    uint32_t heap;
} Memory;

static VkPhysicalDeviceMemoryProperties shown;
static uint32_t real_types[VK_MAX_MEMORY_TYPES];
static _Atomic VkDeviceSize usage[VK_MAX_MEMORY_HEAPS];
static Memory* memories;
static atomic_flag memories_lock = ATOMIC_FLAG_INIT;

// The driver's own functions, under the names by which they were looked up.
static PFN_vkGetBufferMemoryRequirements2 real_buffer_needs2;
static PFN_vkGetImageMemoryRequirements2 real_image_needs2;
static PFN_vkGetDeviceBufferMemoryRequirements real_buffer_info_needs;
static PFN_vkGetDeviceImageMemoryRequirements real_image_info_needs;

static void VKAPI_CALL get_properties(VkPhysicalDevice physical,
                                      VkPhysicalDeviceMemoryProperties* out) {
    (void)physical;
    *out = shown;
}

static void VKAPI_CALL get_properties2(VkPhysicalDevice physical,
                                       VkPhysicalDeviceMemoryProperties2* out) {
    (void)physical;
    out->memoryProperties = shown;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT* const budget = out->pNext; // Nothing else may be.
    for (uint32_t heap = 0; budget && heap < VK_MAX_MEMORY_HEAPS; ++heap) {
        budget->heapBudget[heap] = shown.memoryHeaps[heap].size;
        budget->heapUsage[heap] = usage[heap];
    }
}

static void translate(VkMemoryRequirements* needs) {
    uint32_t bits = 0;
    for (uint32_t type = 0; type < shown.memoryTypeCount; ++type) {
        bits |= (needs->memoryTypeBits >> real_types[type] & 1) << type;
    }
    needs->memoryTypeBits = bits;
}

static void VKAPI_CALL buffer_needs(VkDevice device, VkBuffer buffer, VkMemoryRequirements* out) {
    vkGetBufferMemoryRequirements(device, buffer, out);
    translate(out);
}

static void VKAPI_CALL image_needs(VkDevice device, VkImage image, VkMemoryRequirements* out) {
    vkGetImageMemoryRequirements(device, image, out);
    translate(out);
}

#define NEEDS(name, Query)                                                                         \
    static void VKAPI_CALL name(VkDevice device, const Query* query, VkMemoryRequirements2* out) { \
        real_##name(device, query, out);                                                           \
        translate(&out->memoryRequirements);                                                       \
    }
NEEDS(buffer_needs2, VkBufferMemoryRequirementsInfo2)
NEEDS(image_needs2, VkImageMemoryRequirementsInfo2)
NEEDS(buffer_info_needs, VkDeviceBufferMemoryRequirements)
NEEDS(image_info_needs, VkDeviceImageMemoryRequirements)

static VkResult VKAPI_CALL allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                                    const VkAllocationCallbacks* callbacks, VkDeviceMemory* out) {
    const uint32_t heap = shown.memoryTypes[info->memoryTypeIndex].heapIndex;
    const VkDeviceSize size = info->allocationSize;
    VkMemoryAllocateInfo real = *info;
    real.memoryTypeIndex = real_types[info->memoryTypeIndex];
    Memory* const memory = malloc(sizeof *memory);
    const bool fits = (usage[heap] += size) <= shown.memoryHeaps[heap].size;
    const VkResult result = !memory ? VK_ERROR_OUT_OF_HOST_MEMORY
                            : fits  ? vkAllocateMemory(device, &real, callbacks, out)
                                    : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (result != VK_SUCCESS) {
        usage[heap] -= size;
        free(memory);
        return result;
    }
    while (atomic_flag_test_and_set(&memories_lock)) {
    }
    *memory = (Memory){memories, *out, size, heap};
    memories = memory;
    atomic_flag_clear(&memories_lock);
    return VK_SUCCESS;
}

static void VKAPI_CALL free_memory(VkDevice device, VkDeviceMemory handle,
                                   const VkAllocationCallbacks* callbacks) {
    while (atomic_flag_test_and_set(&memories_lock)) {
    }
    for (Memory** link = &memories; *link; link = &(*link)->next) {
        Memory* const memory = *link;
        if (memory->handle == handle) {
            usage[memory->heap] -= memory->size;
            *link = memory->next;
            free(memory);
            break;
        }
    }
    atomic_flag_clear(&memories_lock);
    vkFreeMemory(device, handle, callbacks);
}

static PFN_vkVoidFunction stand_in(const char* name, PFN_vkVoidFunction real) {
#define IS(core) (real && (strcmp(name, #core) == 0 || strcmp(name, #core "KHR") == 0))
#define REPLACE(core, function)                                                                    \
    if (IS(core)) {                                                                                \
        return (PFN_vkVoidFunction)(PFN_##core){function};                                         \
    }
#define WRAP(core, function)                                                                       \
    if (IS(core)) {                                                                                \
        real_##function = (PFN_##core)real;                                                        \
    }                                                                                              \
    REPLACE(core, function)
    REPLACE(vkGetPhysicalDeviceMemoryProperties, get_properties)
    REPLACE(vkGetPhysicalDeviceMemoryProperties2, get_properties2)
    REPLACE(vkGetBufferMemoryRequirements, buffer_needs)
    REPLACE(vkGetImageMemoryRequirements, image_needs)
    REPLACE(vkAllocateMemory, allocate)
    REPLACE(vkFreeMemory, free_memory)
    WRAP(vkGetBufferMemoryRequirements2, buffer_needs2)
    WRAP(vkGetImageMemoryRequirements2, image_needs2)
    WRAP(vkGetDeviceBufferMemoryRequirements, buffer_info_needs)
    WRAP(vkGetDeviceImageMemoryRequirements, image_info_needs)
    return real;
}

static PFN_vkVoidFunction VKAPI_CALL instance_function(VkInstance instance, const char* name) {
    return stand_in(name, vkGetInstanceProcAddr(instance, name));
}

static PFN_vkVoidFunction VKAPI_CALL device_function(VkDevice device, const char* name) {
    return stand_in(name, vkGetDeviceProcAddr(device, name));
}

// Vulkan promises a type for each of the two sets of flags that are asked for here.
static uint32_t first_type_with(VkMemoryPropertyFlags flags) {
    uint32_t type = 0;
    while ((shown.memoryTypes[type].propertyFlags & flags) != flags) {
        ++type;
    }
    return type;
}

void device_show_two_heaps(Device* device, VkDeviceSize local_size) {
    vkGetPhysicalDeviceMemoryProperties(device->physical_device, &shown);
    const uint32_t local_type = first_type_with(LOCAL), host_type = first_type_with(COHERENT);
    const VkMemoryType host = shown.memoryTypes[host_type];
    if (host.propertyFlags & LOCAL) {
        shown = (VkPhysicalDeviceMemoryProperties){
            .memoryTypeCount = 2,
            .memoryTypes = {{LOCAL, 0}, {host.propertyFlags & ~LOCAL, 1}},
            .memoryHeapCount = 2,
            .memoryHeaps = {{local_size, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
                            {shown.memoryHeaps[host.heapIndex].size, 0}},
        };
        real_types[0] = local_type;
        real_types[1] = host_type;
    } else {
        // The GPU has a host heap of its own. It keeps its types, but for those that are both
        // device-local and host-visible.
        uint32_t count = 0;
        shown.memoryHeaps[shown.memoryTypes[local_type].heapIndex].size = local_size;
        for (uint32_t type = 0; type < shown.memoryTypeCount; ++type) {
            const VkMemoryPropertyFlags flags = shown.memoryTypes[type].propertyFlags;
            if (!(flags & LOCAL) || !(flags & COHERENT)) {
                real_types[count] = type;
                shown.memoryTypes[count++] = shown.memoryTypes[type];
            }
        }
        shown.memoryTypeCount = count;
    }
    device->memory = shown;
    device->get_instance_proc_addr = instance_function;
    device->get_device_proc_addr = device_function;
}
