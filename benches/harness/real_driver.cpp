// Opens a real device. The loader is found at run time, so the null driver needs none.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "harness/gpu.hpp"
#include "harness/resources.hpp"

namespace bench {
namespace {

constexpr const char* kNoDevice = "no device has Vulkan 1.3";

void createInstance(Gpu& gpu) {
    void* loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    expect(loader != nullptr, dlerror());
    gpu.getInstanceProcAddr =
        reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
    expect(gpu.getInstanceProcAddr != nullptr, "libvulkan.so.1 is not a Vulkan loader");

    auto application = vulkan<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
    application.apiVersion = Gpu::kApiVersion;
    auto info = vulkan<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
    info.pApplicationInfo = &application;
    const VkResult result = BENCH_VK_INSTANCE(gpu, vkCreateInstance)(&info, nullptr, &gpu.instance);
    expect(result != VK_ERROR_INCOMPATIBLE_DRIVER, kNoDevice);
    check(result);
    gpu.getDeviceProcAddr = BENCH_VK_INSTANCE(gpu, vkGetDeviceProcAddr);
}

void choosePhysicalDevice(Gpu& gpu) {
    const auto enumerate = BENCH_VK_INSTANCE(gpu, vkEnumeratePhysicalDevices);
    uint32_t count = 0;
    check(enumerate(gpu.instance, &count, nullptr));
    std::vector<VkPhysicalDevice> candidates(count);
    check(enumerate(gpu.instance, &count, candidates.data()));

    int bestRank = 0;
    for (VkPhysicalDevice candidate : candidates) {
        VkPhysicalDeviceProperties basics;
        BENCH_VK_INSTANCE(gpu, vkGetPhysicalDeviceProperties)(candidate, &basics);
        const int rank = basics.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU     ? 3
                         : basics.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? 2
                                                                                       : 1;
        if (basics.apiVersion >= Gpu::kApiVersion && rank > bestRank) {
            bestRank = rank;
            gpu.physicalDevice = candidate;
        }
    }
    expect(bestRank > 0, kNoDevice);
}

std::string describe(const Gpu& gpu) {
    auto driver = vulkan<VkPhysicalDeviceDriverProperties>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
    auto all = vulkan<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
    all.pNext = &driver;
    BENCH_VK_INSTANCE(gpu, vkGetPhysicalDeviceProperties2)(gpu.physicalDevice, &all);
    return std::string(all.properties.deviceName) + ", driver " + driver.driverInfo;
}

void chooseQueueFamilies(Gpu& gpu) {
    const auto enumerate = BENCH_VK_INSTANCE(gpu, vkGetPhysicalDeviceQueueFamilyProperties);
    uint32_t count = 0;
    enumerate(gpu.physicalDevice, &count, nullptr);
    std::vector<VkQueueFamilyProperties> families(count);
    enumerate(gpu.physicalDevice, &count, families.data());

    for (uint32_t family = 0; family < count; ++family) {
        const VkQueueFlags flags = families[family].queueFlags;
        if (gpu.queue.flags == 0 && (flags & VK_QUEUE_COMPUTE_BIT)) {
            gpu.queue = {VK_NULL_HANDLE, family, flags};
        }
        if (gpu.transferQueue.flags == 0 &&
            (flags & ~VK_QUEUE_SPARSE_BINDING_BIT) == VK_QUEUE_TRANSFER_BIT) {
            gpu.transferQueue = {VK_NULL_HANDLE, family, flags};
        }
    }
    expect(gpu.queue.flags != 0, "the device has no compute queue");
    if (gpu.transferQueue.flags == 0) {
        gpu.transferQueue = gpu.queue;
    }
}

bool hasExtension(const Gpu& gpu, const char* name) {
    const auto enumerate = BENCH_VK_INSTANCE(gpu, vkEnumerateDeviceExtensionProperties);
    uint32_t count = 0;
    check(enumerate(gpu.physicalDevice, nullptr, &count, nullptr));
    std::vector<VkExtensionProperties> extensions(count);
    check(enumerate(gpu.physicalDevice, nullptr, &count, extensions.data()));
    return std::any_of(extensions.begin(), extensions.end(), [&](const auto& extension) {
        return std::strcmp(extension.extensionName, name) == 0;
    });
}

void createDevice(Gpu& gpu) {
    BENCH_VK_INSTANCE(gpu, vkGetPhysicalDeviceFeatures)(gpu.physicalDevice, &gpu.features);
    gpu.features.robustBufferAccess = VK_FALSE;
    auto features13 = vulkan<VkPhysicalDeviceVulkan13Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
    features13.synchronization2 = VK_TRUE;
    features13.maintenance4 = VK_TRUE;
    auto features12 = vulkan<VkPhysicalDeviceVulkan12Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    features12.pNext = &features13;
    features12.timelineSemaphore = VK_TRUE;
    features12.bufferDeviceAddress = VK_TRUE;

    const float priority = 1;
    const auto queueOf = [&](const Queue& queue) {
        return VkDeviceQueueCreateInfo{
            VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, queue.family, 1, &priority};
    };
    const VkDeviceQueueCreateInfo queues[] = {queueOf(gpu.queue), queueOf(gpu.transferQueue)};
    const char* budget = VK_EXT_MEMORY_BUDGET_EXTENSION_NAME;
    gpu.hasMemoryBudget = hasExtension(gpu, budget);

    auto info = vulkan<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
    info.pNext = &features12;
    info.queueCreateInfoCount = gpu.queue.family == gpu.transferQueue.family ? 1 : 2;
    info.pQueueCreateInfos = queues;
    info.enabledExtensionCount = gpu.hasMemoryBudget ? 1 : 0;
    info.ppEnabledExtensionNames = &budget;
    info.pEnabledFeatures = &gpu.features;
    check(BENCH_VK_INSTANCE(gpu, vkCreateDevice)(gpu.physicalDevice, &info, nullptr, &gpu.device));
    for (Queue* queue : {&gpu.queue, &gpu.transferQueue}) {
        BENCH_VK(gpu, vkGetDeviceQueue)(gpu.device, queue->family, 0, &queue->handle);
    }
}

} // namespace

Gpu openRealGpu() {
    Gpu gpu;
    createInstance(gpu);
    choosePhysicalDevice(gpu);
    gpu.description = describe(gpu);
    chooseQueueFamilies(gpu);
    createDevice(gpu);
    return gpu;
}

} // namespace bench
