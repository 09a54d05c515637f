// The Vulkan device that workloads run on, null or real.
#pragma once

#include <vulkan/vulkan_core.h>

#include <functional>
#include <string>

#include "harness/check.hpp"

/// A device function by name: `const auto copy = BENCH_VK(gpu, vkCmdCopyBuffer);`.
/// It is a look-up, so keep it out of timed code.
#define BENCH_VK(gpu, name) reinterpret_cast<PFN_##name>((gpu).deviceFunction(#name))
#define BENCH_VK_INSTANCE(gpu, name) reinterpret_cast<PFN_##name>((gpu).instanceFunction(#name))

namespace bench {

struct Queue {
    VkQueue handle = VK_NULL_HANDLE;
    uint32_t family = 0;
    VkQueueFlags flags = 0;
};

/// A Vulkan 1.3 device with timeline semaphores, synchronization2, buffer device addresses and
/// maintenance4 enabled. It lives as long as the process.
struct Gpu {
    static constexpr uint32_t kApiVersion = VK_API_VERSION_1_3;

    PFN_vkGetInstanceProcAddr getInstanceProcAddr = nullptr;
    PFN_vkGetDeviceProcAddr getDeviceProcAddr = nullptr;
    VkInstance instance = VK_NULL_HANDLE;
    VkPhysicalDevice physicalDevice = VK_NULL_HANDLE;
    VkDevice device = VK_NULL_HANDLE;
    std::string description;
    /// Enabled: all that the device has, sparse ones included, but for robust buffer access.
    VkPhysicalDeviceFeatures features{};
    bool hasMemoryBudget = false;
    /// The first family that can compute and transfer; see `flags` for sparse binding.
    Queue queue;
    /// From a family that only transfers, or else the same as `queue`.
    Queue transferQueue;

    PFN_vkVoidFunction instanceFunction(const char* name) const {
        return found(getInstanceProcAddr(instance, name), name);
    }
    PFN_vkVoidFunction deviceFunction(const char* name) const {
        return found(getDeviceProcAddr(device, name), name);
    }

private:
    static PFN_vkVoidFunction found(PFN_vkVoidFunction function, const std::string& name) {
        expect(function != nullptr, ("the driver lacks " + name).c_str());
        return function;
    }
};

/// The best device of the system's Vulkan loader: discrete, else integrated, else any.
Gpu openRealGpu();

/// A discrete GPU whose calls do next to nothing and share no state between threads.
Gpu openNullGpu();

/// A workload sets these before it creates its allocator. They are reset before every run.
struct NullDriverSettings {
    VkDeviceSize granularity = 1024;
    /// Whether mapped memory can be touched. It then costs a system call, and page faults.
    bool backedMemory = false;
    /// Whether `vkAllocateMemory` looks for an imported file descriptor, to close it.
    bool ownsImports = false;
    /// Whether buffers of 32 MiB or more prefer dedicated memory, as on NVIDIA's driver.
    bool prefersDedicatedBuffers = false;
    /// Whether memory calls add to `charged` the nanoseconds that they would take on an H100, as
    /// they do in `vma-tool replay`. It is for workloads with one thread.
    bool chargesCosts = false;
    double charged = 0;
    /// Runs inside each `vkAllocateMemory` and `vkFreeMemory`, to make them slow.
    std::function<void()> inMemoryCall;
};
extern NullDriverSettings nullDriver;

} // namespace bench
