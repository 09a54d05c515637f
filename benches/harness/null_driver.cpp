// The null driver. A buffer's or image's handle holds its size, so resources need no state at all.
// Submitted work does nothing and is complete at once.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "harness/gpu.hpp"

namespace bench {

NullDriverSettings nullDriver;

namespace {

constexpr VkDeviceSize GiB = VkDeviceSize(1) << 30;
constexpr VkDeviceSize kBufferAlignment = 256;
constexpr VkDeviceSize kImageAlignment = 1024;
constexpr VkDeviceSize kBytesPerTexel = 4;
constexpr VkDeviceSize kDedicatedBufferSize = 32 << 20;
constexpr VkDeviceSize kLargestMemory = 64 * GiB;

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags kCoherent = kVisible | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = kVisible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

/// A discrete GPU's types, and last one that is not coherent, so that flushes have work to do.
constexpr VkPhysicalDeviceMemoryProperties kMemory = {
    6,
    {{0, 1},
     {kLocal, 0},
     {kCoherent, 1},
     {kCoherent | kCached, 1},
     {kLocal | kCoherent, 2},
     {kCached, 1}},
    3,
    {{256 * GiB, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
     {128 * GiB, 0},
     {GiB / 4, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}},
};
constexpr uint32_t kBufferTypes = 0b111111;
constexpr uint32_t kImageTypes = 0b010011;
/// The low bits of a resource's handle are its size, and the others a serial number.
constexpr int kSizeBits = 40;

template <class Handle>
Handle handleOf(uint64_t value) {
    return reinterpret_cast<Handle>(value);
}

template <class Struct>
Struct* chained(void* chain, VkStructureType type) {
    auto* link = static_cast<VkBaseOutStructure*>(chain);
    while (link != nullptr && link->sType != type) {
        link = link->pNext;
    }
    return reinterpret_cast<Struct*>(link);
}

void getProperties(VkPhysicalDevice, VkPhysicalDeviceProperties* properties) {
    *properties = {};
    properties->apiVersion = Gpu::kApiVersion;
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    std::strcpy(properties->deviceName, "Null driver");
    VkPhysicalDeviceLimits& limits = properties->limits;
    limits.maxMemoryAllocationCount = UINT32_MAX;
    limits.bufferImageGranularity = nullDriver.granularity;
    limits.nonCoherentAtomSize = 64;
    limits.minMemoryMapAlignment = 64;
    limits.minUniformBufferOffsetAlignment = 64;
    limits.minStorageBufferOffsetAlignment = 16;
    limits.minTexelBufferOffsetAlignment = 16;
    limits.optimalBufferCopyOffsetAlignment = 1;
    limits.optimalBufferCopyRowPitchAlignment = 1;
}

void getProperties2(VkPhysicalDevice gpu, VkPhysicalDeviceProperties2* properties) {
    getProperties(gpu, &properties->properties);
    if (auto* limits = chained<VkPhysicalDeviceMaintenance3Properties>(
            properties->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)) {
        limits->maxMemoryAllocationSize = kLargestMemory;
    }
}

void getMemoryProperties(VkPhysicalDevice, VkPhysicalDeviceMemoryProperties* properties) {
    *properties = kMemory;
}

void getMemoryProperties2(VkPhysicalDevice, VkPhysicalDeviceMemoryProperties2* properties) {
    properties->memoryProperties = kMemory;
    if (auto* budget = chained<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(
            properties->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)) {
        for (uint32_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; ++heap) {
            budget->heapBudget[heap] = kMemory.memoryHeaps[heap].size;
            budget->heapUsage[heap] = 0;
        }
    }
}

struct Memory {
    VkDeviceSize size;
    uint32_t type;
    char* backing;
};

/// In microseconds. They are those of tools/vma-trace/src/costs.rs.
struct Price {
    double perCall;
    double perMiB;
};

void spendTime(const Memory& memory, Price onDevice, Price onHost) {
    if (nullDriver.inMemoryCall) {
        nullDriver.inMemoryCall();
    }
    if (nullDriver.chargesCosts) {
        const Price price =
            kMemory.memoryTypes[memory.type].propertyFlags & kLocal ? onDevice : onHost;
        nullDriver.charged +=
            1e3 * (price.perCall + price.perMiB * double(memory.size) / (1 << 20));
    }
}

char* reserve(VkDeviceSize size, int protection) {
    void* pages =
        mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    expect(pages != MAP_FAILED, "the null driver ran out of address space");
    return static_cast<char*>(pages);
}

/// Where all memory without backing is mapped. A touch faults, and so cannot go unnoticed.
char* untouchable = nullptr;

VkResult allocateMemory(VkDevice, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks*,
                        VkDeviceMemory* memory) {
    const Memory made{info->allocationSize, info->memoryTypeIndex, nullptr};
    spendTime(made, {120, 19}, {250, 400});
    if (nullDriver.ownsImports) {
        if (const auto* imported = chained<VkImportMemoryFdInfoKHR>(
                const_cast<void*>(info->pNext), VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR)) {
            close(imported->fd);
        }
    }
    *memory = reinterpret_cast<VkDeviceMemory>(new Memory(made));
    return VK_SUCCESS;
}

void freeMemory(VkDevice, VkDeviceMemory handle, const VkAllocationCallbacks*) {
    const auto* memory = reinterpret_cast<Memory*>(handle);
    if (memory == nullptr) {
        return;
    }
    spendTime(*memory, {80, 15}, {500, 72});
    if (memory->backing != nullptr) {
        munmap(memory->backing, memory->size);
    }
    delete memory;
}

VkResult mapMemory(VkDevice, VkDeviceMemory handle, VkDeviceSize offset, VkDeviceSize,
                   VkMemoryMapFlags, void** data) {
    auto* memory = reinterpret_cast<Memory*>(handle);
    if (nullDriver.backedMemory && memory->backing == nullptr) {
        memory->backing = reserve(memory->size, PROT_READ | PROT_WRITE);
    }
    *data = (nullDriver.backedMemory ? memory->backing : untouchable) + offset;
    return VK_SUCCESS;
}

/// A resource and the one that it is moved to must differ, as they do on any driver.
template <class Resource>
Resource resourceOfSize(VkDeviceSize size) {
    thread_local uint64_t serial = 0;
    return handleOf<Resource>(++serial << kSizeBits | size);
}

VkBuffer resourceFor(const VkBufferCreateInfo& info) {
    return resourceOfSize<VkBuffer>(info.size);
}

VkImage resourceFor(const VkImageCreateInfo& info) {
    const VkDeviceSize bytes = kBytesPerTexel * info.extent.width * info.extent.height *
                               info.extent.depth * info.arrayLayers;
    return resourceOfSize<VkImage>(info.mipLevels > 1 ? bytes + bytes / 3 : bytes);
}

VkMemoryRequirements rounded(const void* resource, VkDeviceSize alignment, uint32_t types) {
    const auto size = reinterpret_cast<VkDeviceSize>(resource) % (uint64_t(1) << kSizeBits);
    return {(size + alignment - 1) & ~(alignment - 1), alignment, types};
}

VkMemoryRequirements needsOf(VkBuffer buffer) {
    return rounded(buffer, kBufferAlignment, kBufferTypes);
}
VkMemoryRequirements needsOf(VkImage image) {
    return rounded(image, kImageAlignment, kImageTypes);
}
VkMemoryRequirements needsOf(const VkBufferMemoryRequirementsInfo2* info) {
    return needsOf(info->buffer);
}
VkMemoryRequirements needsOf(const VkImageMemoryRequirementsInfo2* info) {
    return needsOf(info->image);
}
template <class DeviceRequirements>
VkMemoryRequirements needsOf(const DeviceRequirements* info) {
    return needsOf(resourceFor(*info->pCreateInfo));
}

template <class Info, class Resource>
VkResult createResource(VkDevice, const Info* info, const VkAllocationCallbacks*, Resource* out) {
    *out = resourceFor(*info);
    return VK_SUCCESS;
}

template <class Resource>
void getRequirements(VkDevice, Resource resource, VkMemoryRequirements* out) {
    *out = needsOf(resource);
}

template <class Info>
void getRequirements2(VkDevice, const Info* info, VkMemoryRequirements2* out) {
    out->memoryRequirements = needsOf(info);
    if (auto* dedicated = chained<VkMemoryDedicatedRequirements>(
            out->pNext, VK_STRUCTURE_TYPE_MEMORY_DEDICATED_REQUIREMENTS)) {
        dedicated->prefersDedicatedAllocation =
            nullDriver.prefersDedicatedBuffers &&
            out->memoryRequirements.memoryTypeBits == kBufferTypes &&
            out->memoryRequirements.size >= kDedicatedBufferSize;
        dedicated->requiresDedicatedAllocation = VK_FALSE;
    }
}

template <class Info, class Object>
VkResult createObject(VkDevice, const Info*, const VkAllocationCallbacks*, Object* out) {
    *out = handleOf<Object>(1);
    return VK_SUCCESS;
}

VkResult allocateCommandBuffers(VkDevice, const VkCommandBufferAllocateInfo* info,
                                VkCommandBuffer* out) {
    std::fill_n(out, info->commandBufferCount, handleOf<VkCommandBuffer>(1));
    return VK_SUCCESS;
}

VkResult getSemaphoreValue(VkDevice, VkSemaphore, uint64_t* value) {
    *value = UINT64_MAX;
    return VK_SUCCESS;
}

/// Every resource can be shared in every way, in any memory type.
constexpr VkExternalMemoryFeatureFlags kShareable =
    VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT | VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT;

void getBufferSharing(VkPhysicalDevice, const VkPhysicalDeviceExternalBufferInfo*,
                      VkExternalBufferProperties* out) {
    out->externalMemoryProperties.externalMemoryFeatures = kShareable;
}

constexpr VkImageFormatProperties kImageLimits = {
    {65536, 65536, 2048}, 17, 2048, VK_SAMPLE_COUNT_1_BIT, GiB};

VkResult getImageLimits(VkPhysicalDevice, VkFormat, VkImageType, VkImageTiling, VkImageUsageFlags,
                        VkImageCreateFlags, VkImageFormatProperties* out) {
    *out = kImageLimits;
    return VK_SUCCESS;
}

VkResult getImageLimits2(VkPhysicalDevice, const VkPhysicalDeviceImageFormatInfo2*,
                         VkImageFormatProperties2* out) {
    out->imageFormatProperties = kImageLimits;
    if (auto* external = chained<VkExternalImageFormatProperties>(
            out->pNext, VK_STRUCTURE_TYPE_EXTERNAL_IMAGE_FORMAT_PROPERTIES)) {
        external->externalMemoryProperties.externalMemoryFeatures = kShareable;
    }
    return VK_SUCCESS;
}

template <class Source, class Properties>
VkResult getImportTypes(VkDevice, VkExternalMemoryHandleTypeFlagBits, Source, Properties* out) {
    out->memoryTypeBits = kBufferTypes;
    return VK_SUCCESS;
}

void getFormatFeatures(VkPhysicalDevice, VkFormat, VkFormatProperties* out) {
    *out = {0, ~VkFormatFeatureFlags(0), 0};
}

/// Two that can do everything.
void getFamilies(VkPhysicalDevice, uint32_t* count, VkQueueFamilyProperties* out) {
    *count = 2;
    if (out != nullptr) {
        std::fill_n(out, *count, VkQueueFamilyProperties{~VkQueueFlags(0), 1, 0, {1, 1, 1}});
    }
}

/// Takes any signature, and returns `VK_SUCCESS` or nothing.
template <class Result, class... Arguments>
Result doNothing(Arguments...) {
    return Result();
}

template <class Owner>
PFN_vkVoidFunction lookUp(Owner, const char* wanted) {
#define ENTRY(name, function)                                                                      \
    { #name, reinterpret_cast < PFN_vkVoidFunction>(static_cast <PFN_##name>(function)) }
    static const std::pair<const char*, PFN_vkVoidFunction> entries[] = {
        ENTRY(vkGetInstanceProcAddr, lookUp),
        ENTRY(vkGetDeviceProcAddr, lookUp),
        ENTRY(vkGetPhysicalDeviceProperties, getProperties),
        ENTRY(vkGetPhysicalDeviceProperties2, getProperties2),
        ENTRY(vkGetPhysicalDeviceMemoryProperties, getMemoryProperties),
        ENTRY(vkGetPhysicalDeviceMemoryProperties2, getMemoryProperties2),
        ENTRY(vkGetPhysicalDeviceExternalBufferProperties, getBufferSharing),
        ENTRY(vkGetPhysicalDeviceImageFormatProperties, getImageLimits),
        ENTRY(vkGetPhysicalDeviceImageFormatProperties2, getImageLimits2),
        ENTRY(vkGetPhysicalDeviceFormatProperties, getFormatFeatures),
        ENTRY(vkGetPhysicalDeviceQueueFamilyProperties, getFamilies),
        ENTRY(vkGetMemoryFdKHR, doNothing),
        ENTRY(vkGetMemoryFdPropertiesKHR, getImportTypes),
        ENTRY(vkGetMemoryHostPointerPropertiesEXT, getImportTypes),
        ENTRY(vkAllocateMemory, allocateMemory),
        ENTRY(vkFreeMemory, freeMemory),
        ENTRY(vkMapMemory, mapMemory),
        ENTRY(vkUnmapMemory, doNothing),
        ENTRY(vkFlushMappedMemoryRanges, doNothing),
        ENTRY(vkInvalidateMappedMemoryRanges, doNothing),
        ENTRY(vkCreateBuffer, createResource),
        ENTRY(vkCreateImage, createResource),
        ENTRY(vkDestroyBuffer, doNothing),
        ENTRY(vkDestroyImage, doNothing),
        ENTRY(vkGetBufferMemoryRequirements, getRequirements),
        ENTRY(vkGetImageMemoryRequirements, getRequirements),
        ENTRY(vkGetBufferMemoryRequirements2, getRequirements2),
        ENTRY(vkGetImageMemoryRequirements2, getRequirements2),
        ENTRY(vkGetDeviceBufferMemoryRequirements, getRequirements2),
        ENTRY(vkGetDeviceImageMemoryRequirements, getRequirements2),
        ENTRY(vkGetImageSubresourceLayout, doNothing),
        ENTRY(vkBindBufferMemory, doNothing),
        ENTRY(vkBindImageMemory, doNothing),
        ENTRY(vkBindBufferMemory2, doNothing),
        ENTRY(vkBindImageMemory2, doNothing),
        ENTRY(vkCreateCommandPool, createObject),
        ENTRY(vkResetCommandPool, doNothing),
        ENTRY(vkDestroyCommandPool, doNothing),
        ENTRY(vkAllocateCommandBuffers, allocateCommandBuffers),
        ENTRY(vkFreeCommandBuffers, doNothing),
        ENTRY(vkBeginCommandBuffer, doNothing),
        ENTRY(vkEndCommandBuffer, doNothing),
        ENTRY(vkResetCommandBuffer, doNothing),
        ENTRY(vkCmdCopyBuffer, doNothing),
        ENTRY(vkCmdCopyImage, doNothing),
        ENTRY(vkCmdCopyBufferToImage, doNothing),
        ENTRY(vkCmdCopyImageToBuffer, doNothing),
        ENTRY(vkCmdBlitImage, doNothing),
        ENTRY(vkCmdPipelineBarrier, doNothing),
        ENTRY(vkCreateFence, createObject),
        ENTRY(vkGetFenceStatus, doNothing),
        ENTRY(vkWaitForFences, doNothing),
        ENTRY(vkResetFences, doNothing),
        ENTRY(vkDestroyFence, doNothing),
        ENTRY(vkCreateSemaphore, createObject),
        ENTRY(vkGetSemaphoreCounterValue, getSemaphoreValue),
        ENTRY(vkWaitSemaphores, doNothing),
        ENTRY(vkDestroySemaphore, doNothing),
        ENTRY(vkQueueSubmit, doNothing),
        ENTRY(vkQueueBindSparse, doNothing),
        ENTRY(vkQueueWaitIdle, doNothing),
    };
#undef ENTRY
    for (const auto& [name, function] : entries) {
        if (std::strcmp(name, wanted) == 0) {
            return function;
        }
    }
    return nullptr;
}

} // namespace

Gpu openNullGpu() {
    untouchable = reserve(kLargestMemory, PROT_NONE);
    Gpu gpu;
    gpu.getInstanceProcAddr = lookUp;
    gpu.getDeviceProcAddr = lookUp;
    gpu.instance = handleOf<VkInstance>(1);
    gpu.physicalDevice = handleOf<VkPhysicalDevice>(1);
    gpu.device = handleOf<VkDevice>(1);
    gpu.description = "Null driver";
    gpu.hasMemoryBudget = true;
    gpu.queue = {handleOf<VkQueue>(1), 0, VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT};
    gpu.transferQueue = gpu.queue;
    return gpu;
}

} // namespace bench
