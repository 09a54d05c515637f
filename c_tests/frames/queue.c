// The entry points that queue.h adds, and the timeline of the running promise.
#include "queue.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_COPIES = 4096 };

typedef struct Copy {
    uint64_t step;
    VkBuffer from, to;
    VkBufferCopy region;
} Copy;

VmaxTimeline timeline;
HostMemory* host;
Queue queue;

static Copy copies[MOST_COPIES];
static size_t copies_recorded, copies_run;

static VkResult wait(bool done, uint64_t timeout) {
    ++queue.waits;
    queue.last_timeout = timeout;
    CHECK(done || queue.wait_error || timeout != UINT64_MAX);
    return queue.wait_error ? queue.wait_error : done ? VK_SUCCESS : VK_TIMEOUT;
}

static VkResult VKAPI_CALL wait_for_fences(VkDevice device, uint32_t count, const VkFence* fences,
                                           VkBool32 all, uint64_t timeout) {
    CHECK(device == sim_device(sim) && count == 1 && all);
    if (queue.wait_for_fence) {
        return queue.wait_for_fence(timeout) ? VK_SUCCESS : VK_TIMEOUT;
    }
    return wait(queue.signalled[(uintptr_t)*fences - 1], timeout);
}

static VkResult VKAPI_CALL wait_semaphores(VkDevice device, const VkSemaphoreWaitInfo* info,
                                           uint64_t timeout) {
    CHECK(device == sim_device(sim) && info->semaphoreCount == 1);
    CHECK_EQ(*info->pSemaphores, SEMAPHORE);
    return wait(queue.semaphore_value >= *info->pValues, timeout);
}

VkDeviceAddress address_of(VkBuffer buffer) {
    return ((VkDeviceAddress)(uintptr_t)buffer << 32) + sim_buffer_binding(sim, buffer).offset;
}

static VkDeviceAddress VKAPI_CALL get_address(VkDevice device,
                                              const VkBufferDeviceAddressInfo* info) {
    CHECK_EQ(device, sim_device(sim));
    return address_of(info->buffer);
}

static void VKAPI_CALL copy_buffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to,
                                   uint32_t count, const VkBufferCopy* region) {
    CHECK(commands == COMMANDS && copies_recorded - copies_run + count <= MOST_COPIES);
    const uint64_t step = vmaxGetOpenStep(timeline);
    for (const VkBufferCopy* const end = region + count; region < end; ++region) {
        copies[copies_recorded++ % MOST_COPIES] = (Copy){step, from, to, *region};
        queue.copied_bytes += region->size;
    }
    ++queue.commands;
}

static void note_image_copy(VkBuffer source, VkBufferImageCopy region) {
    if (queue.image_copy_count < MOST_IMAGE_COPIES) {
        queue.image_sources[queue.image_copy_count] = source;
        queue.image_copies[queue.image_copy_count++] = region;
    }
    ++queue.commands;
}

static void VKAPI_CALL copy_to_image(VkCommandBuffer commands, VkBuffer from, VkImage to,
                                     VkImageLayout layout, uint32_t count,
                                     const VkBufferImageCopy* regions) {
    (void)commands, (void)to, (void)layout;
    for (uint32_t i = 0; i < count; ++i) {
        note_image_copy(from, regions[i]);
    }
}

static void VKAPI_CALL copy_image(VkCommandBuffer commands, VkImage from, VkImageLayout source,
                                  VkImage to, VkImageLayout destination, uint32_t count,
                                  const VkImageCopy* regions) {
    (void)commands, (void)from, (void)source, (void)to, (void)destination;
    for (uint32_t i = 0; i < count; ++i) {
        note_image_copy(VK_NULL_HANDLE, (VkBufferImageCopy){.imageExtent = regions[i].extent});
    }
}

static void VKAPI_CALL get_families(VkPhysicalDevice physical, uint32_t* count,
                                    VkQueueFamilyProperties* families) {
    (void)physical;
    *count = 1;
    *families = (VkQueueFamilyProperties){VK_QUEUE_GRAPHICS_BIT, 1, 0, {1, 1, 1}};
}

static VkResult VKAPI_CALL get_image_limits(VkPhysicalDevice physical, VkFormat format,
                                            VkImageType type, VkImageTiling tiling,
                                            VkImageUsageFlags usage, VkImageCreateFlags flags,
                                            VkImageFormatProperties* limits) {
    (void)physical, (void)format, (void)type, (void)tiling, (void)usage, (void)flags;
    *limits = (VkImageFormatProperties){{4096, 4096, 4096}, 13, 256, VK_SAMPLE_COUNT_1_BIT, GIB};
    return VK_SUCCESS;
}

static void VKAPI_CALL never_called(void) {
    FAIL("no test on this driver generates mip levels or writes linear images");
}

static VkResult VKAPI_CALL create_buffer(VkDevice device, const VkBufferCreateInfo* info,
                                         const VkAllocationCallbacks* callbacks, VkBuffer* out) {
    if (info->sharingMode == VK_SHARING_MODE_CONCURRENT) {
        queue.sharing_families = info->queueFamilyIndexCount;
    }
    const VkBufferUsageFlags2CreateInfoKHR* const chained = info->pNext;
    if (chained && chained->sType == VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR) {
        queue.chained_usage = chained->usage;
    }
    return SIM_FN(vkCreateBuffer)(device, info, callbacks, out);
}

static VkResult VKAPI_CALL allocate_memory(VkDevice device, const VkMemoryAllocateInfo* info,
                                           const VkAllocationCallbacks* callbacks,
                                           VkDeviceMemory* out) {
    return queue.largest_memory && info->allocationSize > queue.largest_memory
               ? queue.refusal
               : SIM_FN(vkAllocateMemory)(device, info, callbacks, out);
}

static void VKAPI_CALL get_properties2(VkPhysicalDevice physical,
                                       VkPhysicalDeviceProperties2* all) {
    // The start of VkPhysicalDeviceDescriptorHeapPropertiesEXT, which older headers lack.
    struct {
        VkBaseOutStructure header;
        VkDeviceSize sampler_alignment, resource_alignment;
    }* const heaps = all->pNext;
    if (heaps && heaps->header.sType == 1000135008) {
        heaps->sampler_alignment = SAMPLER_HEAP_ALIGNMENT;
        heaps->resource_alignment = RESOURCE_HEAP_ALIGNMENT;
    } else {
        SIM_FN(vkGetPhysicalDeviceProperties2)(physical, all);
    }
}

// Barriers and what image copies do are checked on a real device, by the validation layer.
static void VKAPI_CALL count_command(void) {
    ++queue.commands;
}

static PFN_vkVoidFunction added_function(const char* name) {
    static const struct {
        const char* name;
        PFN_vkVoidFunction function;
    } added[] = {
        {"vkWaitForFences", (PFN_vkVoidFunction)wait_for_fences},
        {"vkWaitSemaphoresKHR", (PFN_vkVoidFunction)wait_semaphores},
        {"vkGetBufferDeviceAddress", (PFN_vkVoidFunction)get_address},
        {"vkCreateBuffer", (PFN_vkVoidFunction)create_buffer},
        {"vkAllocateMemory", (PFN_vkVoidFunction)allocate_memory},
        {"vkCmdCopyBuffer", (PFN_vkVoidFunction)copy_buffer},
        {"vkCmdCopyBufferToImage", (PFN_vkVoidFunction)copy_to_image},
        {"vkCmdCopyImage", (PFN_vkVoidFunction)copy_image},
        {"vkCmdCopyImageToBuffer", count_command},
        {"vkCmdBlitImage", never_called},
        {"vkGetImageSubresourceLayout", never_called},
        {"vkGetPhysicalDeviceFormatProperties", never_called},
        {"vkGetPhysicalDeviceImageFormatProperties", (PFN_vkVoidFunction)get_image_limits},
        {"vkGetPhysicalDeviceProperties2", (PFN_vkVoidFunction)get_properties2},
        {"vkGetPhysicalDeviceProperties2KHR", (PFN_vkVoidFunction)get_properties2},
        {"vkGetPhysicalDeviceQueueFamilyProperties", (PFN_vkVoidFunction)get_families},
        {"vkCmdPipelineBarrier", count_command},
    };
    for (size_t i = 0; i < COUNT_OF(added); ++i) {
        if (strcmp(name, added[i].name) == 0) {
            return added[i].function;
        }
    }
    return NULL;
}

static PFN_vkVoidFunction VKAPI_CALL look_up(VkDevice device, const char* name) {
    if (queue.unknown && strncmp(name, queue.unknown, strlen(queue.unknown)) == 0) {
        return NULL;
    }
    return added_function(name) ? added_function(name) : sim_get_device_proc_addr(device, name);
}

static PFN_vkVoidFunction VKAPI_CALL look_up_in_instance(VkInstance instance, const char* name) {
    const PFN_vkVoidFunction added = strstr(name, "PhysicalDevice") ? added_function(name) : NULL;
    return added ? added : sim_get_instance_proc_addr(instance, name);
}

void open_timeline(Setup setup) {
    static const VmaVulkanFunctions lookups = {look_up_in_instance, look_up};
    close_timeline();
    queue = (Queue){0};
    copies_recorded = copies_run = 0;
    host = host_memory_create();
    setup.info.pVulkanFunctions = &lookups;
    setup.info.pAllocationCallbacks = host_memory_callbacks(host);
    setup.driver.forbid_aliasing = true;
    start(setup);
    CHECK_VK(vmaxCreateTimeline(allocator, NULL, &timeline));
}

void close_timeline(void) {
    if (host) {
        vmaxDestroyTimeline(timeline);
        finish();
        host_memory_destroy(host);
        host = NULL;
    }
}

uint64_t submit(void) {
    const VmaxSignal signal = {.semaphore = SEMAPHORE, .value = vmaxGetOpenStep(timeline)};
    uint64_t step;
    CHECK_VK(vmaxEndStep(timeline, &signal, &step));
    CHECK_EQ(step, signal.value);
    return step;
}

unsigned char* device_bytes(VkBuffer buffer) {
    const SimBinding binding = sim_buffer_binding(sim, buffer);
    return sim_device_bytes(sim, binding.memory) + binding.offset;
}

void complete(uint64_t step) {
    for (; copies_run < copies_recorded; ++copies_run) {
        const Copy copy = copies[copies_run % MOST_COPIES];
        if (copy.step > step) {
            break;
        }
        memcpy(device_bytes(copy.to) + copy.region.dstOffset,
               device_bytes(copy.from) + copy.region.srcOffset, copy.region.size);
    }
    queue.semaphore_value = step;
    CHECK_VK(vmaxPollTimeline(timeline, NULL));
}

void with_each_host_failure(VkResult (*attempt)(void)) {
    for (uint64_t nth = 1;; ++nth) {
        test_context("host request %u refused", (unsigned)nth);
        const uint64_t refusals = host_memory_counts(host).refusals;
        host_memory_fail(host, nth, false);
        const VkResult result = attempt();
        host_memory_fail(host, 0, false);
        if (host_memory_counts(host).refusals == refusals) {
            CHECK_VK(result);
            CHECK_GT(nth, 1);
            return;
        }
        CHECK(result == VK_SUCCESS || result == VK_ERROR_OUT_OF_HOST_MEMORY);
    }
}

void with_each_driver_failure(VkResult (*attempt)(void)) {
    const SimCall calls[] = {SIM_ALLOCATE_MEMORY, SIM_MAP_MEMORY, SIM_CREATE_BUFFER, SIM_BIND};
    for (size_t i = 0; i < COUNT_OF(calls); ++i) {
        bool struck = true;
        for (uint64_t nth = 1; struck; ++nth) {
            test_context("call %d fails from number %u on", (int)calls[i], (unsigned)nth);
            vmaxTrim(allocator, NULL);
            const uint64_t failures = sim_injected_failures(sim);
            sim_inject(sim, (SimFault){calls[i], nth, true});
            const VkResult result = attempt();
            sim_clear_faults(sim);
            struck = sim_injected_failures(sim) != failures;
            CHECK(struck ? result == VK_SUCCESS || result == OUT_OF_MEMORY ||
                               result == VK_ERROR_MEMORY_MAP_FAILED
                         : result == VK_SUCCESS && nth > 1);
        }
    }
}

void with_each_refusal(VkDeviceSize largest, void (*work)(VmaPool pool)) {
    const VkResult refusals[] = {OUT_OF_MEMORY, VK_ERROR_OUT_OF_HOST_MEMORY,
                                 VK_ERROR_MEMORY_MAP_FAILED, VK_ERROR_UNKNOWN};
    for (size_t i = 0; i < COUNT_OF(refusals); ++i) {
        OPEN();
        test_context("refused with %d", refusals[i]);
        queue.largest_memory = largest, queue.refusal = refusals[i];
        work(POOL());
    }
}

void on_threads(unsigned count, void* (*work)(void*), void* argument) {
    pthread_t* const threads = calloc(count, sizeof *threads);
    for (unsigned i = 0; i < count; ++i) {
        CHECK_EQ(pthread_create(&threads[i], NULL, work, argument), 0);
    }
    for (unsigned i = 0; i < count; ++i) {
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    }
    free(threads);
}
