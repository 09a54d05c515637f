// Owns the allocator of the running case, and what it is made from.
#include "fixture.h"

#include <stdarg.h>
#include <stdatomic.h>

Sim* sim;
HostMemory* host;
Messages* messages;
Inputs inputs;
VmaAllocator allocator;
VmaxTimeline timeline;

static bool wants_timeline;
static CleanUps clean_ups, last_clean_ups;
static _Atomic uint64_t now;

static uint64_t VKAPI_PTR read_clock(void* unused) {
    (void)unused;
    // Relaxed, so that the clock hides no race from ThreadSanitizer.
    return atomic_load_explicit(&now, memory_order_relaxed);
}

void advance_clock(uint64_t nanoseconds) {
    atomic_fetch_add_explicit(&now, nanoseconds, memory_order_relaxed);
}

const SimGpu* one_type(VkMemoryPropertyFlags flags) {
    static SimGpu gpu;
    gpu = sim_gpu_with_one_type(8 * GIB, flags);
    return &gpu;
}

void prepare_inputs(const Setup* setup, VmaAllocatorCreateInfo driver) {
    static const VmaxEnvironment environment = {VMAX_STRUCTURE_TYPE_ENVIRONMENT,
                                                .pfnClock = read_clock};
    test_at_end(finish);
    now = SECOND;
    wants_timeline = setup->timeline;
    messages = messages_create();
    inputs = (Inputs){*driver.pVulkanFunctions, setup->info, setup->config};

    VmaAllocatorCreateInfo* const info = &inputs.info;
    info->flags |= driver.flags;
    info->instance = driver.instance;
    info->physicalDevice = driver.physicalDevice;
    info->device = driver.device;
    if (!info->vulkanApiVersion) {
        info->vulkanApiVersion = driver.vulkanApiVersion;
    }
    if (!info->pVulkanFunctions) {
        info->pVulkanFunctions = &inputs.functions;
    }
    if (setup->strict) {
        host = host_memory_create();
        info->pAllocationCallbacks = host_memory_callbacks(host);
    }
    inputs.config.sType = VMAX_STRUCTURE_TYPE_CONFIG;
    inputs.config.pNext = setup->config.pNext ? setup->config.pNext : &environment;
    inputs.config.pfnMessage = messages_receive;
    inputs.config.pMessageUserData = messages;
}

void prepare(Setup setup) {
    finish();
    SimGpu gpu = setup.gpu          ? sim_gpu(setup.gpu)
                 : setup.custom_gpu ? *setup.custom_gpu
                                    : *one_type(PLAIN_MEMORY);
    gpu.heaps[0].size = setup.heap_size ? setup.heap_size : gpu.heaps[0].size;
    gpu.granularity = setup.granularity ? setup.granularity : gpu.granularity;
    gpu.atom_size = setup.atom_size ? setup.atom_size : gpu.atom_size;
    if (setup.max_allocation_count) {
        gpu.max_allocation_count = setup.max_allocation_count;
    }
    setup.driver.forbid_aliasing |= setup.strict && !setup.may_alias;
    sim = sim_create(&gpu, &setup.driver);
    const VmaVulkanFunctions functions = sim_lookup_functions();
    prepare_inputs(&setup, sim_allocator_info(sim, &functions));
    test_gpu = gpu.id;
}

VkResult create_allocator(void) {
    allocator = STALE(VmaAllocator);
    const VkResult result = vmaxCreateAllocator(&inputs.info, &inputs.config, &allocator);
    CHECK_EQ(allocator != NULL, result == VK_SUCCESS);
    if (allocator && wants_timeline) {
        CHECK_VK(vmaxCreateTimeline(allocator, NULL, &timeline));
    }
    return result;
}

void start(Setup setup) {
    prepare(setup);
    CHECK_VK(create_allocator());
}

void at_finish(void (*clean_up)(void)) {
    clean_ups_add(&clean_ups, clean_up);
}

void at_finish_last(void (*clean_up)(void)) {
    clean_ups_add(&last_clean_ups, clean_up);
}

static size_t complaints(void) {
    return messages_count(messages) - messages_count_of(messages, VMAX_MESSAGE_KIND_FAILURE);
}

void finish(void) {
    if (!messages) {
        return;
    }
    clean_ups_run(&clean_ups);
    clean_ups_run(&last_clean_ups);
    vmaxDestroyTimeline(timeline);
    if (allocator && sim && host) {
        CHECK_EQ(checked_statistics().allocationCount, 0);
    }
    vmaDestroyAllocator(allocator);
    if (complaints() != 0) {
        FAIL("unexpected messages:\n%s", messages_text(messages));
    }
    messages_destroy(messages);
    if (host) {
        host_memory_destroy(host);
    }
    if (sim) {
        sim_destroy(sim);
    }
    sim = NULL, host = NULL, messages = NULL, allocator = NULL, timeline = NULL, test_gpu = NULL;
}

void expect_complaint(void) {
    CHECK_GT(complaints(), 0);
    messages_clear(messages);
}

void expect_message(const char* part) {
    CHECK_CONTAINS(messages_text(messages), part);
    CHECK_EQ(messages_count(messages), 1);
    messages_clear(messages);
}

VmaStatistics checked_statistics(void) {
    const VkPhysicalDeviceMemoryProperties* memory;
    vmaGetMemoryProperties(allocator, &memory);
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaGetHeapBudgets(allocator, budgets);
    VmaTotalStatistics calculated;
    vmaCalculateStatistics(allocator, &calculated);
    SimUsage driver = sim_usage(sim);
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

void check_told(const char* file, int line, VmaxMessageKind kind, const char* function, ...) {
    const char* text = messages_text(messages);
    size_t length = strlen(function);
    if (messages_count(messages) != 1 || messages_count_of(messages, kind) != 1 ||
        strncmp(text, function, length) != 0 || text[length] != ':') {
        test_fail(file, line, "expected one message of kind %d from %s; %d of that kind in:\n%s",
                  kind, function, (int)messages_count_of(messages, kind), text);
    }
    va_list parts;
    va_start(parts, function);
    for (const char* part; (part = va_arg(parts, const char*));) {
        test_contains(file, line, text, part);
    }
    va_end(parts);
    messages_clear(messages);
}
