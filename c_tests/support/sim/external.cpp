// Simulated memory that is shared as a file descriptor, or imported from a host pointer.
#include "driver.hpp"

#include <unistd.h>

namespace sim {
namespace {

VKAPI_ATTR VkResult VKAPI_CALL get_fd(VkDevice device, const VkMemoryGetFdInfoKHR* info, int* fd) {
    CHECK(sim_memory_info(&Sim::of(device), info->memory).export_types & info->handleType);
    *fd = dup(STDERR_FILENO);
    return VK_SUCCESS;
}

VKAPI_ATTR VkResult VKAPI_CALL get_fd_types(VkDevice device,
                                            VkExternalMemoryHandleTypeFlagBits type, int,
                                            VkMemoryFdPropertiesKHR* out) {
    CHECK_EQ(type, VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT);
    out->memoryTypeBits = Sim::of(device).controls.importable_types;
    return VK_SUCCESS;
}

VKAPI_ATTR VkResult VKAPI_CALL get_pointer_types(VkDevice device,
                                                 VkExternalMemoryHandleTypeFlagBits,
                                                 const void* pointer,
                                                 VkMemoryHostPointerPropertiesEXT* out) {
    CHECK_EQ(uintptr_t(pointer) % SIM_HOST_POINTER_ALIGNMENT, 0);
    out->memoryTypeBits = Sim::of(device).controls.importable_types;
    return VK_SUCCESS;
}

VKAPI_ATTR void VKAPI_CALL get_buffer_features(VkPhysicalDevice device,
                                               const VkPhysicalDeviceExternalBufferInfo*,
                                               VkExternalBufferProperties* out) {
    out->externalMemoryProperties = {Sim::of(device).controls.external_features};
}

// Only linear images can be shared, and only small and plain ones.
VKAPI_ATTR VkResult VKAPI_CALL get_image_features(VkPhysicalDevice device,
                                                  const VkPhysicalDeviceImageFormatInfo2* info,
                                                  VkImageFormatProperties2* out) {
    auto* external = find_in_chain<VkExternalImageFormatProperties>(
        out->pNext, VK_STRUCTURE_TYPE_EXTERNAL_IMAGE_FORMAT_PROPERTIES);
    if (!external) {
        out->imageFormatProperties = IMAGE_LIMITS;
        return VK_SUCCESS;
    }
    external->externalMemoryProperties = {Sim::of(device).controls.external_features};
    out->imageFormatProperties = {{64, 64, 1}, 1, 1, VK_SAMPLE_COUNT_1_BIT};
    return info->tiling == VK_IMAGE_TILING_LINEAR ? VK_SUCCESS : VK_ERROR_FORMAT_NOT_SUPPORTED;
}

} // namespace

void consume_imported_fd(const Sim& sim, const void* chain) {
    auto* imported = find_in_chain<const VkImportMemoryFdInfoKHR>(
        chain, VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR);
    if (imported && sim.controls.external_features) {
        CHECK_EQ(close(imported->fd), 0);
    }
}

extern const EntryPoint EXTERNAL_ENTRY_POINTS[] = {
    SIM_ENTRY(vkGetMemoryFdKHR, get_fd, 0),
    SIM_ENTRY(vkGetMemoryFdPropertiesKHR, get_fd_types, 0),
    SIM_ENTRY(vkGetMemoryHostPointerPropertiesEXT, get_pointer_types, 0),
    SIM_ENTRY(vkGetPhysicalDeviceExternalBufferProperties, get_buffer_features, 0),
    SIM_ENTRY(vkGetPhysicalDeviceImageFormatProperties2, get_image_features, 0),
    {},
};

} // namespace sim
