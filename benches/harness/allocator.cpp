// Creates allocators and pools, and meters device memory.
//
// The same objects are linked against both libraries, though the peer has VMA 3.3's layouts.
// That is sound because 3.4 only appended members, to two structs that libraries read one at a
// time: `VmaVulkanFunctions` and `VmaAllocationCreateInfo`. Workloads leave those members zero.
#include "harness/allocator.hpp"

#include "harness/services.hpp"

// Null beside VMA, which reads no clock.
#pragma weak vmaxCreateAllocator

namespace bench {

VmaAllocator createAllocator(const Gpu& gpu, VmaAllocatorCreateInfo info, SimulatedClock* clock,
                             decltype(&vmaCreateAllocator) create) {
    VmaVulkanFunctions functions{};
    functions.vkGetInstanceProcAddr = gpu.getInstanceProcAddr;
    functions.vkGetDeviceProcAddr = gpu.getDeviceProcAddr;
    info.pVulkanFunctions = &functions;
    info.instance = gpu.instance;
    info.physicalDevice = gpu.physicalDevice;
    info.device = gpu.device;
    info.vulkanApiVersion = Gpu::kApiVersion;
    VmaAllocator allocator;
    if (clock == nullptr || vmaxCreateAllocator == nullptr) {
        check(create(&info, &allocator));
        return allocator;
    }
    auto environment = extension<VmaxEnvironment>(VMAX_STRUCTURE_TYPE_ENVIRONMENT);
    environment.pUserData = clock;
    environment.pfnClock = [](void* self) {
        return uint64_t(static_cast<SimulatedClock*>(self)->now.count());
    };
    auto config = extension<VmaxConfig>(VMAX_STRUCTURE_TYPE_CONFIG);
    config.pNext = &environment;
    check(vmaxCreateAllocator(&info, &config, &allocator));
    return allocator;
}

Allocator::Allocator(const Gpu& gpu, VmaAllocatorCreateInfo info, SimulatedClock* clock) {
    VmaDeviceMemoryCallbacks meter{};
    meter.pUserData = this;
    meter.pfnAllocate = [](VmaAllocator, uint32_t, VkDeviceMemory, VkDeviceSize size, void* self) {
        Allocator& allocator = *static_cast<Allocator*>(self);
        ++allocator.driverAllocations_;
        const VkDeviceSize held = allocator.held_ += size;
        VkDeviceSize peak = allocator.peakHeld_;
        while (held > peak && !allocator.peakHeld_.compare_exchange_weak(peak, held)) {
        }
    };
    meter.pfnFree = [](VmaAllocator, uint32_t, VkDeviceMemory, VkDeviceSize size, void* self) {
        static_cast<Allocator*>(self)->held_ -= size;
    };
    info.pDeviceMemoryCallbacks = &meter;
    handle_ = createAllocator(gpu, info, clock);
}

Allocator::~Allocator() {
    expectLive(0);
    vmaDestroyAllocator(handle_);
    expect(held_ == 0, "device memory outlived its allocator");
}

void Allocator::expectLive(size_t count) const {
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS] = {};
    vmaGetHeapBudgets(handle_, budgets);
    size_t live = 0;
    for (const VmaBudget& budget : budgets) {
        live += budget.statistics.allocationCount;
    }
    expect(live == count, "the library and the workload disagree on the number of allocations");
}

VmaPoolCreateInfo Pool::info(VmaAllocator allocator) {
    const VkBufferCreateInfo buffer = bufferInfo(256);
    const VmaAllocationCreateInfo memory = automatic();
    VmaPoolCreateInfo pool{};
    check(vmaFindMemoryTypeIndexForBufferInfo(allocator, &buffer, &memory, &pool.memoryTypeIndex));
    return pool;
}

Pool::Pool(VmaAllocator allocator, VkDeviceSize blockSize, size_t blocks, VmaPoolCreateFlags flags)
    : allocator_(allocator) {
    VmaPoolCreateInfo pool = info(allocator);
    pool.flags = flags;
    pool.blockSize = blockSize;
    pool.minBlockCount = blocks;
    pool.maxBlockCount = blocks;
    check(vmaCreatePool(allocator, &pool, &handle_));
}

} // namespace bench
