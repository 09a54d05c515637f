// Each function here stands in for the Vulkan function of its name.
#include "shim.h"

#include <stdlib.h>
#include <string.h>

#include "check.h"

#define LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define VISIBLE VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT

enum { MAX_MEMORIES = 256, MAX_RELEASES = 256 };

typedef struct Memory {
    VkDeviceMemory handle;
    VkDeviceSize size;
    char* real;
    char* cache; // What the library takes for the mapping.
} Memory;

// What a release and its acquisition must agree on.
typedef struct Release {
    VkBuffer buffer;
    VkDeviceSize offset, size;
    VkImage image;
    VkImageSubresourceRange range;
    VkImageLayout old_layout, new_layout;
    uint32_t from, to, padding;
} Release;

Shim shim;
static const Device* real;
static Memory memories[MAX_MEMORIES];
static Release releases[MAX_RELEASES];

void shim_reset(const Device* device) {
    shim = (Shim){0};
    real = device;
}

// ---- Failures ----

static bool fails(void) {
    return shim.fail_in != 0 && --shim.fail_in == 0;
}

static VkResult count_object(VkResult result) {
    shim.live_objects += result == VK_SUCCESS;
    return result;
}

#define FALLIBLE(name, parameters, call)                                                           \
    static VkResult VKAPI_CALL name parameters {                                                   \
        return fails() ? VK_ERROR_OUT_OF_DEVICE_MEMORY : (call);                                   \
    }

#define OBJECT(Kind, create)                                                                       \
    static VkResult VKAPI_CALL Create##Kind(VkDevice device, const Vk##Kind##CreateInfo* info,     \
                                            const VkAllocationCallbacks* host, Vk##Kind* made) {   \
        (void)host;                                                                                \
        return fails() ? VK_ERROR_OUT_OF_DEVICE_MEMORY                                             \
                       : count_object(create(device, info, NULL, made));                           \
    }                                                                                              \
    static void VKAPI_CALL Destroy##Kind(VkDevice device, Vk##Kind object,                         \
                                         const VkAllocationCallbacks* host) {                      \
        (void)host;                                                                                \
        shim.live_objects -= object != VK_NULL_HANDLE;                                             \
        vkDestroy##Kind(device, object, NULL);                                                     \
    }

static VkResult create_general_pool(VkDevice device, const VkCommandPoolCreateInfo* info,
                                    const VkAllocationCallbacks* host, VkCommandPool* pool) {
    VkCommandPoolCreateInfo general = *info;
    general.queueFamilyIndex = real->general.family;
    return vkCreateCommandPool(device, &general, host, pool);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
    ++shim.submissions;
    CHECK_LT(shim.pending_count, COUNT_OF(shim.pending));
    shim.pending[shim.pending_count++] = fence;
    return vkQueueSubmit(queue, count, infos, fence);
}

// clang-format off
OBJECT(Buffer, vkCreateBuffer)
OBJECT(Image, vkCreateImage)
OBJECT(Fence, vkCreateFence)
OBJECT(CommandPool, create_general_pool)
FALLIBLE(BindBufferMemory, (VkDevice d, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize at),
         vkBindBufferMemory(d, buffer, memory, at))
FALLIBLE(BindImageMemory, (VkDevice d, VkImage image, VkDeviceMemory memory, VkDeviceSize at),
         vkBindImageMemory(d, image, memory, at))
FALLIBLE(AllocateCommandBuffers,
         (VkDevice d, const VkCommandBufferAllocateInfo* info, VkCommandBuffer* commands),
         vkAllocateCommandBuffers(d, info, commands))
FALLIBLE(ResetCommandPool, (VkDevice d, VkCommandPool pool, VkCommandPoolResetFlags flags),
         vkResetCommandPool(d, pool, flags))
FALLIBLE(BeginCommandBuffer, (VkCommandBuffer commands, const VkCommandBufferBeginInfo* info),
         vkBeginCommandBuffer(commands, info))
FALLIBLE(EndCommandBuffer, (VkCommandBuffer commands), vkEndCommandBuffer(commands))
FALLIBLE(ResetFences, (VkDevice d, uint32_t count, const VkFence* fences),
         vkResetFences(d, count, fences))
FALLIBLE(QueueSubmit, (VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence),
         shim.lost ? VK_ERROR_DEVICE_LOST : submit(queue, count, infos, fence))
// clang-format on

static VkResult VKAPI_CALL WaitForFences(VkDevice device, uint32_t count, const VkFence* fences,
                                         VkBool32 all, uint64_t timeout) {
    CHECK(!shim.stalled || shim.lost || timeout != UINT64_MAX);
    // Only the library's waits count among the fallible calls, since how often it polls varies.
    const bool is_early = shim.stalled || (shim.slow && timeout != UINT64_MAX);
    const VkResult result = shim.lost  ? VK_ERROR_DEVICE_LOST
                            : is_early ? VK_TIMEOUT
                            : timeout == UINT64_MAX && fails()
                                ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                : vkWaitForFences(device, count, fences, all, timeout);
    for (unsigned i = 0; i < shim.pending_count; ++i) {
        if (shim.pending[i] == *fences && (result == VK_SUCCESS || shim.lost)) {
            shim.pending[i] = shim.pending[--shim.pending_count];
        }
    }
    return result;
}

// ---- Memory ----

static uint32_t real_type(uint32_t type) {
    const VkFlags wanted =
        type == SHIM_TYPE_LOCAL ? LOCAL : VISIBLE | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    uint32_t index = 0;
    while ((real->memory.memoryTypes[index].propertyFlags & wanted) != wanted) {
        ++index;
    }
    return index;
}

static void disguise_types(VkMemoryRequirements* needs) {
    uint32_t bits = 0;
    for (uint32_t type = 0; type <= SHIM_TYPE_BAR; ++type) {
        bits |= (needs->memoryTypeBits >> real_type(type) & 1) << type;
    }
    needs->memoryTypeBits = bits;
}

static void VKAPI_CALL GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical,
                                                         VkPhysicalDeviceMemoryProperties* memory) {
    (void)physical;
    const VkFlags local = VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
    *memory = (VkPhysicalDeviceMemoryProperties){
        .memoryTypeCount = 3,
        .memoryTypes = {{LOCAL, 0},
                        {VISIBLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 1},
                        {LOCAL | VISIBLE, shim.resizable_bar ? 0 : 2}},
        .memoryHeapCount = shim.resizable_bar ? 2 : 3,
        .memoryHeaps = {{GIB, local}, {2 * GIB, 0}, {256 * MIB, local}},
    };
}

static void VKAPI_CALL GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer,
                                                   VkMemoryRequirements* needs) {
    vkGetBufferMemoryRequirements(device, buffer, needs);
    disguise_types(needs);
}

static void VKAPI_CALL GetImageMemoryRequirements(VkDevice device, VkImage image,
                                                  VkMemoryRequirements* needs) {
    vkGetImageMemoryRequirements(device, image, needs);
    disguise_types(needs);
}

static Memory* memory_of(VkDeviceMemory handle) {
    for (Memory* memory = memories; memory < memories + MAX_MEMORIES; ++memory) {
        if (memory->handle == handle) {
            return memory;
        }
    }
    FAIL("unknown memory, or too much");
}

static VkResult VKAPI_CALL AllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                                          const VkAllocationCallbacks* host, VkDeviceMemory* made) {
    (void)host;
    if (fails() || shim.full_types >> info->memoryTypeIndex & 1) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    // The library's only chain here says what may be exported, which no resource allows.
    const VkExportMemoryAllocateInfo* exported = info->pNext;
    CHECK(!exported || exported->handleTypes == 0);
    VkMemoryAllocateInfo translated = *info;
    translated.pNext = NULL;
    translated.memoryTypeIndex = real_type(info->memoryTypeIndex);
    CHECK_VK(count_object(vkAllocateMemory(device, &translated, NULL, made)));
    *memory_of(VK_NULL_HANDLE) = (Memory){*made, info->allocationSize};
    return VK_SUCCESS;
}

static void VKAPI_CALL FreeMemory(VkDevice device, VkDeviceMemory handle,
                                  const VkAllocationCallbacks* host) {
    (void)host;
    free(memory_of(handle)->cache);
    *memory_of(handle) = (Memory){0};
    --shim.live_objects;
    vkFreeMemory(device, handle, NULL);
}

static VkResult VKAPI_CALL MapMemory(VkDevice device, VkDeviceMemory handle, VkDeviceSize offset,
                                     VkDeviceSize size, VkMemoryMapFlags flags, void** data) {
    if (fails()) {
        return VK_ERROR_MEMORY_MAP_FAILED;
    }
    Memory* memory = memory_of(handle);
    CHECK_EQ(offset, 0);
    CHECK_VK(vkMapMemory(device, handle, 0, size, flags, (void**)&memory->real));
    // The cache outlives an unmap, as a real one would.
    *data = memory->cache = memory->cache ? memory->cache : calloc(1, memory->size);
    return VK_SUCCESS;
}

static VkResult cross(uint32_t count, const VkMappedMemoryRange* ranges, bool to_device) {
    for (const VkMappedMemoryRange* range = ranges; range < ranges + count; ++range) {
        const Memory* memory = memory_of(range->memory);
        char *device = memory->real + range->offset, *host = memory->cache + range->offset;
        const size_t size =
            range->size == VK_WHOLE_SIZE ? memory->size - range->offset : range->size;
        memcpy(to_device ? device : host, to_device ? host : device, size);
    }
    return VK_SUCCESS;
}

// clang-format off
FALLIBLE(FlushMappedMemoryRanges, (VkDevice d, uint32_t count, const VkMappedMemoryRange* ranges),
         ((void)d, cross(count, ranges, true)))
FALLIBLE(InvalidateMappedMemoryRanges,
         (VkDevice d, uint32_t count, const VkMappedMemoryRange* ranges),
         ((void)d, cross(count, ranges, false)))
// clang-format on

// ---- The family that only transfers. Its commands run on the general queue. ----

uint32_t shim_transfer_family(void) {
    return real->general.family + 1;
}

static void VKAPI_CALL GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physical,
                                                              uint32_t* count,
                                                              VkQueueFamilyProperties* families) {
    *count = shim_transfer_family();
    vkGetPhysicalDeviceQueueFamilyProperties(physical, count, families);
    families[(*count)++] = (VkQueueFamilyProperties){
        VK_QUEUE_TRANSFER_BIT, 1, 0, {SHIM_GRANULARITY, SHIM_GRANULARITY, SHIM_GRANULARITY}};
}

static void pair_up(Release barrier) {
    CHECK_EQ(barrier.from, shim_transfer_family());
    CHECK_EQ(barrier.to, real->general.family);
    if (shim.on_transfer_family) {
        CHECK_LT(shim.open_releases, MAX_RELEASES);
        releases[shim.open_releases++] = barrier;
        return;
    }
    for (unsigned i = 0; i < shim.open_releases; ++i) {
        if (memcmp(&releases[i], &barrier, sizeof barrier) == 0) {
            releases[i] = releases[--shim.open_releases];
            return;
        }
    }
    FAIL("an acquisition matches no release");
}

static void VKAPI_CALL CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags earlier,
                                          VkPipelineStageFlags later, VkDependencyFlags flags,
                                          uint32_t global_count, const VkMemoryBarrier* globals,
                                          uint32_t buffer_count,
                                          const VkBufferMemoryBarrier* buffers,
                                          uint32_t image_count,
                                          const VkImageMemoryBarrier* images) {
    ++shim.barrier_commands;
    for (const VkBufferMemoryBarrier* it = buffers; it < buffers + buffer_count; ++it) {
        pair_up((Release){it->buffer, it->offset, it->size, .from = it->srcQueueFamilyIndex,
                          .to = it->dstQueueFamilyIndex});
    }
    VkImageMemoryBarrier* plain = calloc(image_count + 1, sizeof *plain);
    for (uint32_t i = 0; i < image_count; ++i) {
        VkImageMemoryBarrier it = images[i];
        shim.preinitialized_barriers += it.oldLayout == VK_IMAGE_LAYOUT_PREINITIALIZED;
        if (it.srcQueueFamilyIndex != it.dstQueueFamilyIndex) {
            pair_up((Release){.image = it.image,
                              it.subresourceRange,
                              it.oldLayout,
                              it.newLayout,
                              it.srcQueueFamilyIndex,
                              it.dstQueueFamilyIndex});
            // The two barriers change the layout once between them.
            it.oldLayout = shim.on_transfer_family ? it.oldLayout : it.newLayout;
            it.srcQueueFamilyIndex = it.dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED;
        }
        plain[i] = it;
    }
    vkCmdPipelineBarrier(commands, earlier, later, flags, global_count, globals, 0, NULL,
                         image_count, plain);
    free(plain);
}

static void VKAPI_CALL CmdCopyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to,
                                     uint32_t count, const VkBufferCopy* regions) {
    ++shim.copy_commands;
    vkCmdCopyBuffer(commands, from, to, count, regions);
}

static void VKAPI_CALL CmdCopyBufferToImage(VkCommandBuffer commands, VkBuffer from, VkImage to,
                                            VkImageLayout layout, uint32_t count,
                                            const VkBufferImageCopy* regions) {
    ++shim.copy_commands;
    for (uint32_t i = 0; shim.on_transfer_family && i < count; ++i) {
        const VkOffset3D at = regions[i].imageOffset;
        CHECK_EQ((at.x | at.y | at.z) % SHIM_GRANULARITY, 0);
        CHECK_EQ(regions[i].bufferOffset % 4, 0);
    }
    vkCmdCopyBufferToImage(commands, from, to, layout, count, regions);
}

static void VKAPI_CALL CmdBlitImage(VkCommandBuffer commands, VkImage from, VkImageLayout source,
                                    VkImage to, VkImageLayout destination, uint32_t count,
                                    const VkImageBlit* regions, VkFilter filter) {
    CHECK(!shim.on_transfer_family);
    vkCmdBlitImage(commands, from, source, to, destination, count, regions, filter);
}

// ---- Look-up ----

static PFN_vkVoidFunction stand_in(const char* name) {
#define ENTRY(function)                                                                            \
    { "vk" #function, (PFN_vkVoidFunction)function }
    static const struct {
        const char* name;
        PFN_vkVoidFunction function;
    } entries[] = {
        // clang-format off
        ENTRY(CreateBuffer), ENTRY(DestroyBuffer), ENTRY(BindBufferMemory),
        ENTRY(CreateImage), ENTRY(DestroyImage), ENTRY(BindImageMemory),
        ENTRY(CreateFence), ENTRY(DestroyFence), ENTRY(ResetFences), ENTRY(WaitForFences),
        ENTRY(CreateCommandPool), ENTRY(DestroyCommandPool), ENTRY(ResetCommandPool),
        ENTRY(AllocateCommandBuffers), ENTRY(BeginCommandBuffer), ENTRY(EndCommandBuffer),
        ENTRY(QueueSubmit), ENTRY(GetPhysicalDeviceQueueFamilyProperties),
        ENTRY(GetPhysicalDeviceMemoryProperties),
        ENTRY(GetBufferMemoryRequirements), ENTRY(GetImageMemoryRequirements),
        ENTRY(AllocateMemory), ENTRY(FreeMemory), ENTRY(MapMemory),
        ENTRY(FlushMappedMemoryRanges), ENTRY(InvalidateMappedMemoryRanges),
        ENTRY(CmdPipelineBarrier), ENTRY(CmdCopyBuffer), ENTRY(CmdCopyBufferToImage),
        ENTRY(CmdBlitImage),
        // clang-format on
    };
    for (size_t i = 0; i < COUNT_OF(entries); ++i) {
        if (strcmp(entries[i].name, name) == 0) {
            return entries[i].function;
        }
    }
    return NULL;
}

PFN_vkVoidFunction VKAPI_CALL shim_instance_function(VkInstance instance, const char* name) {
    return stand_in(name) ? stand_in(name) : vkGetInstanceProcAddr(instance, name);
}

PFN_vkVoidFunction VKAPI_CALL shim_device_function(VkDevice device, const char* name) {
    return stand_in(name) ? stand_in(name) : vkGetDeviceProcAddr(device, name);
}
