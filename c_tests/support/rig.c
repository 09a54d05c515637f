// The rig and its shorthands.
#include "rig.h"

#include <stdarg.h>
#include <stdlib.h>

enum { STAMP_BYTES = 64, UNTOUCHED_TYPE = 0x57A1E };

Rig* rig_prepare(SimGpu gpu, const SimOptions* options) {
    Rig* rig = calloc(1, sizeof *rig);
    CHECK(rig);
    rig->sim = sim_create(&gpu, options ? options : &(SimOptions){.forbid_aliasing = true});
    rig->host = host_memory_create();
    rig->messages = messages_create();
    rig->functions = sim_lookup_functions();
    rig->info = sim_allocator_info(rig->sim, &rig->functions);
    rig->info.pAllocationCallbacks = host_memory_callbacks(rig->host);
    rig->config = (VmaxConfig){.sType = VMAX_STRUCTURE_TYPE_CONFIG,
                               .pfnMessage = messages_receive,
                               .pMessageUserData = rig->messages};
    return rig;
}

VkResult rig_start(Rig* rig) {
    rig->allocator = STALE(VmaAllocator);
    VkResult result = vmaxCreateAllocator(&rig->info, &rig->config, &rig->allocator);
    CHECK_EQ(rig->allocator != NULL, result == VK_SUCCESS);
    return result;
}

Rig* rig_open(SimGpu gpu) {
    Rig* rig = rig_prepare(gpu, NULL);
    CHECK_VK(rig_start(rig));
    return rig;
}

void rig_close(Rig* rig) {
    if (rig->allocator) {
        CHECK_EQ(rig_statistics(rig).allocationCount, 0);
        vmaDestroyAllocator(rig->allocator);
    }
    if (messages_count(rig->messages) !=
        messages_count_of(rig->messages, VMAX_MESSAGE_KIND_FAILURE)) {
        FAIL("unexpected messages:\n%s", messages_text(rig->messages));
    }
    messages_destroy(rig->messages);
    host_memory_destroy(rig->host);
    sim_destroy(rig->sim);
    free(rig);
}

SimGpu rig_plain_gpu(void) {
    return sim_gpu_with_one_type(GIB, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                                          VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                          VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
}

VmaStatistics rig_statistics(Rig* rig) {
    const VkPhysicalDeviceMemoryProperties* memory;
    vmaGetMemoryProperties(rig->allocator, &memory);
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaGetHeapBudgets(rig->allocator, budgets);
    VmaTotalStatistics calculated;
    vmaCalculateStatistics(rig->allocator, &calculated);
    SimUsage driver = sim_usage(rig->sim);
    for (uint32_t heap = 0; heap < memory->memoryHeapCount; ++heap) {
        VmaStatistics counted = budgets[heap].statistics;
        VmaStatistics walked = calculated.memoryHeap[heap].statistics;
        CHECK_EQ(counted.allocationCount, walked.allocationCount);
        CHECK_EQ(counted.allocationBytes, walked.allocationBytes);
        CHECK_EQ(counted.blockCount, walked.blockCount);
        CHECK_EQ(counted.blockBytes, walked.blockBytes);
        CHECK_EQ(counted.blockCount, driver.heap_memories[heap]);
        CHECK_EQ(counted.blockBytes, driver.heap_bytes[heap]);
    }
    CHECK_EQ(calculated.total.statistics.blockBytes, driver.bytes);
    return calculated.total.statistics;
}

void rig_check_told(const char* file, int line, Rig* rig, VmaxMessageKind kind,
                    const char* function, ...) {
    const char* text = messages_text(rig->messages);
    size_t length = strlen(function);
    if (messages_count(rig->messages) != 1 || messages_count_of(rig->messages, kind) != 1 ||
        strncmp(text, function, length) != 0 || text[length] != ':') {
        test_fail(file, line, "expected one message of kind %d from %s; %d of that kind in:\n%s",
                  kind, function, (int)messages_count_of(rig->messages, kind), text);
    }
    va_list parts;
    va_start(parts, function);
    for (const char* part; (part = va_arg(parts, const char*));) {
        test_contains(file, line, text, part);
    }
    va_end(parts);
    messages_clear(rig->messages);
}

VkBufferCreateInfo rig_buffer_info(VkDeviceSize size) {
    return (VkBufferCreateInfo){.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = size,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
}

VkImageCreateInfo rig_image_info(VkDeviceSize size) {
    return (VkImageCreateInfo){.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                               .imageType = VK_IMAGE_TYPE_2D,
                               .format = VK_FORMAT_R8G8B8A8_UNORM,
                               .extent = {64, (uint32_t)(size / 256), 1},
                               .mipLevels = 1,
                               .arrayLayers = 1,
                               .samples = VK_SAMPLE_COUNT_1_BIT,
                               .tiling = VK_IMAGE_TILING_OPTIMAL,
                               .usage = VK_IMAGE_USAGE_SAMPLED_BIT};
}

static Resource stale_resource(void) {
    return (Resource){.allocation = STALE(VmaAllocation), .info.memoryType = UNTOUCHED_TYPE};
}

static Resource checked(Resource made) {
    if (made.result == VK_SUCCESS) {
        CHECK(made.allocation && made.allocation != STALE(VmaAllocation));
        CHECK(made.info.deviceMemory);
    } else {
        CHECK(!made.allocation && !made.buffer && !made.image);
        CHECK_EQ(made.info.memoryType, UNTOUCHED_TYPE);
    }
    return made;
}

Resource rig_try_buffer(Rig* rig, VkBufferCreateInfo info, VmaAllocationCreateInfo create) {
    Resource made = stale_resource();
    made.buffer = STALE(VkBuffer);
    made.result =
        vmaCreateBuffer(rig->allocator, &info, &create, &made.buffer, &made.allocation, &made.info);
    return checked(made);
}

Resource rig_try_image(Rig* rig, VkImageCreateInfo info, VmaAllocationCreateInfo create) {
    Resource made = stale_resource();
    made.image = STALE(VkImage);
    made.result =
        vmaCreateImage(rig->allocator, &info, &create, &made.image, &made.allocation, &made.info);
    return checked(made);
}

Resource rig_try_memory(Rig* rig, VkDeviceSize size, VkDeviceSize alignment,
                        VmaAllocationCreateInfo create) {
    VkMemoryRequirements needs = {size, alignment, UINT32_MAX};
    Resource made = stale_resource();
    made.result = vmaAllocateMemory(rig->allocator, &needs, &create, &made.allocation, &made.info);
    return checked(made);
}

static Resource succeeded(Rig* rig, Resource made) {
    if (made.result != VK_SUCCESS) {
        FAIL("VkResult %d, after these messages:\n%s", made.result, messages_text(rig->messages));
    }
    return made;
}

Resource rig_buffer(Rig* rig, VkDeviceSize size, VmaAllocationCreateInfo create) {
    return succeeded(rig, rig_try_buffer(rig, rig_buffer_info(size), create));
}

Resource rig_image(Rig* rig, VkDeviceSize size, VmaAllocationCreateInfo create) {
    return succeeded(rig, rig_try_image(rig, rig_image_info(size), create));
}

Resource rig_memory(Rig* rig, VkDeviceSize size, VmaAllocationCreateInfo create) {
    return succeeded(rig, rig_try_memory(rig, size, 1, create));
}

VmaPool rig_pool(Rig* rig, VmaPoolCreateInfo info) {
    VmaPool pool;
    CHECK_VK(vmaCreatePool(rig->allocator, &info, &pool));
    return pool;
}

void rig_release(Rig* rig, Resource resource) {
    if (resource.buffer) {
        vmaDestroyBuffer(rig->allocator, resource.buffer, resource.allocation);
    } else if (resource.image) {
        vmaDestroyImage(rig->allocator, resource.image, resource.allocation);
    } else {
        vmaFreeMemory(rig->allocator, resource.allocation);
    }
}

void rig_release_all(Rig* rig, const Resource* resources, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        rig_release(rig, resources[i]);
    }
}

VmaAllocationInfo rig_info(Rig* rig, VmaAllocation allocation) {
    VmaAllocationInfo info;
    vmaGetAllocationInfo(rig->allocator, allocation, &info);
    return info;
}

unsigned char* rig_device_bytes(Rig* rig, VmaAllocation allocation) {
    VmaAllocationInfo info = rig_info(rig, allocation);
    CHECK_LE(info.offset + info.size, sim_memory_info(rig->sim, info.deviceMemory).size);
    return sim_device_bytes(rig->sim, info.deviceMemory) + info.offset;
}

static size_t stamp_length(VkDeviceSize size) {
    return size < STAMP_BYTES ? (size_t)size : STAMP_BYTES;
}

void rig_stamp(Rig* rig, VmaAllocation allocation, unsigned char tag) {
    VkDeviceSize size = rig_info(rig, allocation).size;
    unsigned char* bytes = rig_device_bytes(rig, allocation);
    memset(bytes, tag, stamp_length(size));
    memset(bytes + size - stamp_length(size), tag, stamp_length(size));
}

void rig_check_stamp(Rig* rig, VmaAllocation allocation, unsigned char tag) {
    VkDeviceSize size = rig_info(rig, allocation).size;
    const unsigned char* bytes = rig_device_bytes(rig, allocation);
    for (size_t i = 0; i < stamp_length(size); ++i) {
        if (bytes[i] != tag || bytes[size - 1 - i] != tag) {
            FAIL("the stamp %d was overwritten, %d bytes from an end", tag, (int)i);
        }
    }
}

void rig_copy_move(Rig* rig, const VmaDefragmentationMove* move) {
    VkDeviceSize size = rig_info(rig, move->srcAllocation).size;
    CHECK_EQ(rig_info(rig, move->dstTmpAllocation).size, size);
    unsigned char* from = rig_device_bytes(rig, move->srcAllocation);
    unsigned char* to = rig_device_bytes(rig, move->dstTmpAllocation);
    CHECK((uintptr_t)to + size <= (uintptr_t)from || (uintptr_t)from + size <= (uintptr_t)to);
    memcpy(to, from, size);
}
