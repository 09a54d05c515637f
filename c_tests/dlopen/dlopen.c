// Uses the library as a plug-in or a language binding does: loaded at run time, given no Vulkan
// functions, and unloaded while the threads that used it live on.

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <vk_mem_alloc.h>

#include "check.h"

enum { ROUNDS = 5, THREADS = 4, BUFFERS = 64, BUFFER_BYTES = 4096 };

#define FIND(module, name) ((PFN_##name)find(module, #name))
#define VMA(library, name) ((__typeof__(&name))find(library, #name))

static void* load(const char* path) {
    void* module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!module) {
        FAIL("%s", dlerror());
    }
    return module;
}

static void* find(void* module, const char* name) {
    void* symbol = dlsym(module, name);
    if (!symbol) {
        FAIL("%s", dlerror());
    }
    return symbol;
}

static bool is_loaded(const char* path) {
    void* module = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    if (module) {
        dlclose(module);
    }
    return module != NULL;
}

// Fills in the handles of `info`. Returns false if the machine has no Vulkan device.
static bool open_device(void* loader, VmaAllocatorCreateInfo* info) {
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .apiVersion = info->vulkanApiVersion};
    const VkInstanceCreateInfo instance = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                           .pApplicationInfo = &application};
    if (FIND(loader, vkCreateInstance)(&instance, NULL, &info->instance) != VK_SUCCESS) {
        return false;
    }
    uint32_t count = 1;
    if (FIND(loader, vkEnumeratePhysicalDevices)(info->instance, &count, &info->physicalDevice) <
            0 ||
        count == 0) {
        return false;
    }
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
    const VkDeviceCreateInfo device = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                       .queueCreateInfoCount = 1,
                                       .pQueueCreateInfos = &queue};
    CHECK_VK(FIND(loader, vkCreateDevice)(info->physicalDevice, &device, NULL, &info->device));
    return true;
}

// The main thread changes these only while the workers wait at the barrier.
static void* library;
static VmaAllocator allocator;
static pthread_barrier_t barrier;

static void fill_and_verify_buffers(unsigned char seed) {
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .size = BUFFER_BYTES,
                                     .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT};
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO,
                                            .flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT};
    VkBuffer buffers[BUFFERS];
    VmaAllocation allocations[BUFFERS];
    unsigned char written[BUFFER_BYTES], read[BUFFER_BYTES];

    for (int i = 0; i < BUFFERS; ++i) {
        memset(written, seed + i, sizeof written);
        CHECK_VK(VMA(library, vmaCreateBuffer)(allocator, &info, &memory, &buffers[i],
                                               &allocations[i], NULL));
        CHECK_VK(VMA(library, vmaCopyMemoryToAllocation)(allocator, written, allocations[i], 0,
                                                         sizeof written));
    }
    for (int i = 0; i < BUFFERS; ++i) {
        memset(written, seed + i, sizeof written);
        CHECK_VK(VMA(library, vmaCopyAllocationToMemory)(allocator, allocations[i], 0, read,
                                                         sizeof read));
        CHECK_EQ(memcmp(read, written, sizeof read), 0);
        VMA(library, vmaDestroyBuffer)(allocator, buffers[i], allocations[i]);
    }
}

static void* work(void* index) {
    for (int round = 0; round < ROUNDS; ++round) {
        pthread_barrier_wait(&barrier);
        fill_and_verify_buffers((unsigned char)((uintptr_t)index * BUFFERS));
        pthread_barrier_wait(&barrier);
    }
    // Exit only after the last unload, when a destructor left behind by the library would crash.
    pthread_barrier_wait(&barrier);
    return NULL;
}

// First, since a loader may stay in the process once it has been used.
TEST(the_library_never_loads_vulkan_itself) {
    library = load(LIBRARY_PATH);
    int handle;
    const VmaAllocatorCreateInfo info = {.instance = (VkInstance)&handle,
                                         .physicalDevice = (VkPhysicalDevice)&handle,
                                         .device = (VkDevice)&handle};
    CHECK_EQ(VMA(library, vmaCreateAllocator)(&info, &allocator), VK_ERROR_INITIALIZATION_FAILED);
    CHECK(!is_loaded("libvulkan.so.1"));
    CHECK_EQ(dlclose(library), 0);
}

TEST(threads_outlive_repeated_loading_and_unloading) {
    void* loader = load(LOADER_PATH);
    VmaAllocatorCreateInfo info = {.vulkanApiVersion = VK_API_VERSION_1_1};
    if (!open_device(loader, &info)) {
        SKIP("no Vulkan device");
    }

    pthread_t threads[THREADS];
    CHECK_EQ(pthread_barrier_init(&barrier, NULL, THREADS + 1), 0);
    for (uintptr_t i = 0; i < THREADS; ++i) {
        CHECK_EQ(pthread_create(&threads[i], NULL, work, (void*)i), 0);
    }
    for (int round = 0; round < ROUNDS; ++round) {
        library = load(LIBRARY_PATH);
        CHECK_VK(VMA(library, vmaCreateAllocator)(&info, &allocator));
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);

        VmaTotalStatistics statistics;
        VMA(library, vmaCalculateStatistics)(allocator, &statistics);
        CHECK_EQ(statistics.total.statistics.allocationCount, 0);
        VMA(library, vmaDestroyAllocator)(allocator);
        CHECK_EQ(dlclose(library), 0);
        CHECK(!is_loaded(LIBRARY_PATH));
    }
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; ++i) {
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    }

    FIND(loader, vkDestroyDevice)(info.device, NULL);
    FIND(loader, vkDestroyInstance)(info.instance, NULL);
    CHECK_EQ(dlclose(loader), 0);
    // The library gave back every reference that it took.
    CHECK(!is_loaded(LOADER_PATH));
}
