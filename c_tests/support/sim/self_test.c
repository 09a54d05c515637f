// The simulated driver catches what it claims to: otherwise its silence would prove nothing.
#include "../check.h"
#include "../host_memory.h"
#include "../sim.h"

#include <pthread.h>

// The types of the Mali-G76, whose granularity is 4,096 and whose atom is 64.
enum { COHERENT, NON_COHERENT, NOT_VISIBLE };

static Sim* sim;
static VkDevice device;

static void open_driver(void) {
    SimGpu gpu = sim_gpu("mali-g76");
    gpu.max_allocation_count = 3;
    sim = sim_create(&gpu, &(SimOptions){.forbid_aliasing = true, .tolerate_violations = true});
    device = sim_device(sim);
}

#define CHECK_VIOLATION(call, words)                                                               \
    do {                                                                                           \
        call;                                                                                      \
        CHECK_CONTAINS(sim_take_violation(sim), words);                                            \
    } while (0)

static VkResult try_allocate(uint32_t type, VkDeviceSize size, const void* next,
                             VkDeviceMemory* memory) {
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, next, size, type};
    return SIM_FN(vkAllocateMemory)(device, &info, NULL, memory);
}

static VkDeviceMemory allocate(uint32_t type, VkDeviceSize size) {
    VkDeviceMemory memory;
    CHECK_VK(try_allocate(type, size, NULL, &memory));
    return memory;
}

static void release(VkDeviceMemory memory) {
    SIM_FN(vkFreeMemory)(device, memory, NULL);
}

static unsigned char* map(VkDeviceMemory memory) {
    void* bytes;
    SIM_FN(vkMapMemory)(device, memory, 0, VK_WHOLE_SIZE, 0, &bytes);
    return bytes;
}

static void flush(VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size) {
    VkMappedMemoryRange range = {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, NULL, memory, offset, size};
    SIM_FN(vkFlushMappedMemoryRanges)(device, 1, &range);
}

static VkBuffer create_buffer(VkDeviceSize size) {
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = 1};
    VkBuffer buffer;
    CHECK_VK(SIM_FN(vkCreateBuffer)(device, &info, NULL, &buffer));
    return buffer;
}

TEST(bad_binds_are_violations) {
    open_driver();
    PFN_vkBindBufferMemory bind = SIM_FN(vkBindBufferMemory);
    VkDeviceMemory memory = allocate(COHERENT, 8192), lazy = allocate(NOT_VISIBLE, 8192);
    VkBuffer first = create_buffer(256), second = create_buffer(256);
    CHECK_VIOLATION(bind(device, first, memory, 8), "not aligned");
    CHECK_VIOLATION(bind(device, first, memory, 8000), "past the end");
    CHECK_VIOLATION(bind(device, first, lazy, 0), "does not allow type 2");
    CHECK_VK(bind(device, first, memory, 0));
    CHECK_VIOLATION(bind(device, first, memory, 0), "already bound");
    CHECK_VIOLATION(bind(device, second, memory, 240), "overlap");

    VkImageCreateInfo info = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, .extent = {8, 8, 1},
                              .mipLevels = 1, .arrayLayers = 1, .usage = 1};
    VkImage image;
    CHECK_VK(SIM_FN(vkCreateImage)(device, &info, NULL, &image));
    CHECK_VIOLATION(SIM_FN(vkBindImageMemory)(device, image, memory, 3840), "granularity page");

    SIM_FN(vkDestroyImage)(device, image, NULL);
    SIM_FN(vkDestroyBuffer)(device, first, NULL);
    SIM_FN(vkDestroyBuffer)(device, second, NULL);
    CHECK_VIOLATION(SIM_FN(vkDestroyBuffer)(device, second, NULL), "not a live buffer");
    release(memory);
    release(lazy);
    sim_destroy(sim);
}

TEST(dedicated_memory_serves_only_its_resource) {
    open_driver();
    sim_set_resource_rules(sim, &(SimResourceRules){.requires_dedicated = true});
    VkBuffer owner = create_buffer(256), other = create_buffer(256);
    VkMemoryDedicatedAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                          .buffer = owner};
    VkDeviceMemory shared = allocate(COHERENT, 256), dedicated;
    CHECK_VK(try_allocate(COHERENT, 256, &info, &dedicated));
    CHECK_EQ(sim_memory_info(sim, dedicated).dedicated_buffer, owner);
    CHECK_VIOLATION(SIM_FN(vkBindBufferMemory)(device, owner, shared, 0), "requires dedicated");
    CHECK_VIOLATION(SIM_FN(vkBindBufferMemory)(device, other, dedicated, 0), "another resource");
    SIM_FN(vkDestroyBuffer)(device, owner, NULL);
    SIM_FN(vkDestroyBuffer)(device, other, NULL);
    release(shared);
    release(dedicated);
    sim_destroy(sim);
}

TEST(bad_maps_and_flushes_are_violations) {
    open_driver();
    VkDeviceMemory memory = allocate(NON_COHERENT, 1000), hidden = allocate(NOT_VISIBLE, 1000);
    CHECK_VIOLATION(map(hidden), "not host-visible");
    CHECK_VIOLATION(flush(memory, 0, 64), "not mapped");
    CHECK_VIOLATION(SIM_FN(vkUnmapMemory)(device, memory), "not mapped");
    map(memory);
    CHECK_VIOLATION(map(memory), "already mapped");
    CHECK_VIOLATION(flush(memory, 32, 32), "splits an atom");
    CHECK_VIOLATION(flush(memory, 0, 65), "splits an atom");
    CHECK_VIOLATION(flush(memory, 960, 64), "outside the mapping");
    flush(memory, 960, 40);
    release(memory);
    release(hidden);
    sim_destroy(sim);
}

TEST(non_coherent_memory_loses_unflushed_writes) {
    open_driver();
    VkDeviceMemory memory = allocate(NON_COHERENT, GIB);
    unsigned char* bytes = map(memory);
    bytes[0] = bytes[64] = 7;
    flush(memory, 0, 64);
    CHECK_EQ(sim_device_bytes(sim, memory)[0], 7);
    CHECK_EQ(sim_device_bytes(sim, memory)[64], 0);
    sim_device_bytes(sim, memory)[128] = 9;
    SIM_FN(vkUnmapMemory)(device, memory);
    bytes = map(memory);
    CHECK(bytes[0] == 7 && bytes[64] == 0 && bytes[128] == 0);
    VkMappedMemoryRange range = {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, NULL, memory, 128, 64};
    CHECK_VK(SIM_FN(vkInvalidateMappedMemoryRanges)(device, 1, &range));
    CHECK_EQ(bytes[128], 9);
    release(memory);
    sim_destroy(sim);
}

TEST(limits_and_callbacks_are_enforced) {
    open_driver();
    VkDeviceMemory memories[] = {allocate(COHERENT, 5 * GIB), allocate(COHERENT, 1), 0, 0};
    CHECK_EQ(try_allocate(COHERENT, GIB, NULL, &memories[2]), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    CHECK_VIOLATION(try_allocate(COHERENT, 6 * GIB, NULL, &memories[2]), "exceeds the heap");
    memories[2] = allocate(COHERENT, 1);
    CHECK_VIOLATION(memories[3] = allocate(COHERENT, 1), "maxMemoryAllocationCount");
    HostMemory* host = host_memory_create();
    CHECK_VIOLATION(SIM_FN(vkFreeMemory)(device, memories[0], host_memory_callbacks(host)),
                    "callbacks");
    host_memory_destroy(host);
    CHECK_VIOLATION(release(memories[0]), "not live");
    for (int i = 1; i < 4; ++i) {
        release(memories[i]);
    }
    sim_destroy(sim);
}

TEST(an_injected_fault_hits_the_nth_call_and_leaves_garbage) {
    open_driver();
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, .nth = 2});
    release(allocate(COHERENT, 1));
    VkDeviceMemory memory = VK_NULL_HANDLE;
    CHECK_EQ(try_allocate(COHERENT, 1, NULL, &memory), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    CHECK(memory && !sim_memory_is_live(sim, memory));
    release(allocate(COHERENT, 1));
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, 1, true, VK_ERROR_DEVICE_LOST});
    for (int i = 0; i < 2; ++i) {
        CHECK_EQ(try_allocate(COHERENT, 1, NULL, &memory), VK_ERROR_DEVICE_LOST);
    }
    CHECK_EQ(sim_injected_failures(sim), 3);
    sim_destroy(sim);
}

static void* map_on_thread(void* memory) {
    return map(*(VkDeviceMemory*)memory);
}

TEST(a_bind_during_a_map_is_a_violation) {
    open_driver();
    VkDeviceMemory memory = allocate(COHERENT, 256);
    VkBuffer buffer = create_buffer(256);
    sim_hold_next(sim, SIM_MAP_MEMORY);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, map_on_thread, &memory), 0);
    sim_wait_until_held(sim);
    CHECK_VIOLATION(SIM_FN(vkBindBufferMemory)(device, buffer, memory, 0), "another thread");
    sim_release(sim);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    SIM_FN(vkDestroyBuffer)(device, buffer, NULL);
    release(memory);
    sim_destroy(sim);
}

TEST(lookups_follow_the_version_and_hide_on_request) {
    sim = sim_create(&SIM_GPUS[0], &(SimOptions){.api_version = VK_API_VERSION_1_0});
    CHECK(!sim_get_device_proc_addr(sim_device(sim), "vkBindBufferMemory2"));
    CHECK(sim_get_device_proc_addr(sim_device(sim), "vkBindBufferMemory2KHR"));
    sim_hide_function(sim, "vkBindBufferMemory2KHR");
    CHECK(!sim_get_device_proc_addr(sim_device(sim), "vkBindBufferMemory2KHR"));
    sim_destroy(sim);
}
