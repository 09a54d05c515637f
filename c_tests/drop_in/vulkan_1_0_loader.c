// A stand-in for the loader of an old Android: it exports Vulkan 1.0's functions and no later ones,
// and passes each call to the simulated driver. With VULKAN_1_1 it exports that version's too.

#include "sim.h"

#define VOID_FUNCTION(name, arguments, ...)                                                        \
    void VKAPI_CALL name(__VA_ARGS__) {                                                            \
        SIM_FN(name) arguments;                                                                    \
    }
#define FUNCTION(name, arguments, ...)                                                             \
    VkResult VKAPI_CALL name(__VA_ARGS__) {                                                        \
        return SIM_FN(name) arguments;                                                             \
    }

VOID_FUNCTION(vkGetPhysicalDeviceProperties, (a, b), VkPhysicalDevice a,
              VkPhysicalDeviceProperties* b)
VOID_FUNCTION(vkGetPhysicalDeviceMemoryProperties, (a, b), VkPhysicalDevice a,
              VkPhysicalDeviceMemoryProperties* b)
FUNCTION(vkAllocateMemory, (a, b, c, d), VkDevice a, const VkMemoryAllocateInfo* b,
         const VkAllocationCallbacks* c, VkDeviceMemory* d)
VOID_FUNCTION(vkFreeMemory, (a, b, c), VkDevice a, VkDeviceMemory b, const VkAllocationCallbacks* c)
FUNCTION(vkMapMemory, (a, b, c, d, e, f), VkDevice a, VkDeviceMemory b, VkDeviceSize c,
         VkDeviceSize d, VkMemoryMapFlags e, void** f)
VOID_FUNCTION(vkUnmapMemory, (a, b), VkDevice a, VkDeviceMemory b)
FUNCTION(vkFlushMappedMemoryRanges, (a, b, c), VkDevice a, uint32_t b, const VkMappedMemoryRange* c)
FUNCTION(vkInvalidateMappedMemoryRanges, (a, b, c), VkDevice a, uint32_t b,
         const VkMappedMemoryRange* c)
FUNCTION(vkBindBufferMemory, (a, b, c, d), VkDevice a, VkBuffer b, VkDeviceMemory c, VkDeviceSize d)
FUNCTION(vkBindImageMemory, (a, b, c, d), VkDevice a, VkImage b, VkDeviceMemory c, VkDeviceSize d)
VOID_FUNCTION(vkGetBufferMemoryRequirements, (a, b, c), VkDevice a, VkBuffer b,
              VkMemoryRequirements* c)
VOID_FUNCTION(vkGetImageMemoryRequirements, (a, b, c), VkDevice a, VkImage b,
              VkMemoryRequirements* c)
FUNCTION(vkCreateBuffer, (a, b, c, d), VkDevice a, const VkBufferCreateInfo* b,
         const VkAllocationCallbacks* c, VkBuffer* d)
VOID_FUNCTION(vkDestroyBuffer, (a, b, c), VkDevice a, VkBuffer b, const VkAllocationCallbacks* c)
FUNCTION(vkCreateImage, (a, b, c, d), VkDevice a, const VkImageCreateInfo* b,
         const VkAllocationCallbacks* c, VkImage* d)
VOID_FUNCTION(vkDestroyImage, (a, b, c), VkDevice a, VkImage b, const VkAllocationCallbacks* c)
VOID_FUNCTION(vkCmdCopyBuffer, (a, b, c, d, e), VkCommandBuffer a, VkBuffer b, VkBuffer c,
              uint32_t d, const VkBufferCopy* e)

#ifdef VULKAN_1_1
VOID_FUNCTION(vkGetPhysicalDeviceProperties2, (a, b), VkPhysicalDevice a,
              VkPhysicalDeviceProperties2* b)
VOID_FUNCTION(vkGetPhysicalDeviceMemoryProperties2, (a, b), VkPhysicalDevice a,
              VkPhysicalDeviceMemoryProperties2* b)
VOID_FUNCTION(vkGetBufferMemoryRequirements2, (a, b, c), VkDevice a,
              const VkBufferMemoryRequirementsInfo2* b, VkMemoryRequirements2* c)
VOID_FUNCTION(vkGetImageMemoryRequirements2, (a, b, c), VkDevice a,
              const VkImageMemoryRequirementsInfo2* b, VkMemoryRequirements2* c)
FUNCTION(vkBindBufferMemory2, (a, b, c), VkDevice a, uint32_t b, const VkBindBufferMemoryInfo* c)
FUNCTION(vkBindImageMemory2, (a, b, c), VkDevice a, uint32_t b, const VkBindImageMemoryInfo* c)
#endif

PFN_vkVoidFunction VKAPI_CALL vkGetInstanceProcAddr(VkInstance instance, const char* name) {
    return sim_get_instance_proc_addr(instance, name);
}

PFN_vkVoidFunction VKAPI_CALL vkGetDeviceProcAddr(VkDevice device, const char* name) {
    return sim_get_device_proc_addr(device, name);
}
