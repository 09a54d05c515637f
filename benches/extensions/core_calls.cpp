// What the extension header adds to allocators, pools and virtual blocks. VMA has nothing like it.
#if BENCH_VMA_RS

#include "harness/services.hpp"
#include "harness/workload.hpp"

namespace bench {
namespace {

constexpr size_t kCalls = 20'000;

/// `count` allocations that stay for as long as it does.
class Ballast {
public:
    Ballast(VmaAllocator allocator, VmaPool pool, size_t count, VkDeviceSize size)
        : allocator_(allocator), allocations_(count) {
        const VkMemoryRequirements needs{size, 256, UINT32_MAX};
        const VmaAllocationCreateInfo memory = inPool(pool);
        check(vmaAllocateMemoryPages(allocator, &needs, &memory, count, allocations_.data(),
                                     nullptr));
    }
    ~Ballast() { vmaFreeMemoryPages(allocator_, allocations_.size(), allocations_.data()); }

private:
    VmaAllocator allocator_;
    std::vector<VmaAllocation> allocations_;
};

void measurePool(Run& run, VmaAllocator allocator, size_t blocks) {
    const Pool pool(allocator, MiB, 0);
    const std::string among = ", beside " + plural(blocks, "block") + " in use";
    const Ballast ballast(allocator, pool, 4 * blocks, MiB / 4);
    const auto settings = extension<VmaxPoolSettings>(VMAX_STRUCTURE_TYPE_POOL_SETTINGS);
    run.timeCall("`vmaxConfigurePool`" + among, kAlone, kCalls / 10,
                 [&] { check(vmaxConfigurePool(allocator, pool, &settings)); });
    run.timeCall("`vmaxTrim` of all pools with nothing to release" + among, kAlone, kCalls / 10,
                 [&] { vmaxTrim(allocator, VK_NULL_HANDLE); });
    run.timeCall("`vmaxReserveMemory` and `vmaxTrim` of as many" + among, kAlone,
                 std::max<size_t>(kCalls / 4 / blocks, 4), [&] {
                     check(vmaxReserveMemory(allocator, pool, blocks * MiB));
                     expect(vmaxTrim(allocator, pool) == blocks * MiB, "a reserve was not trimmed");
                 });
}

void measureBudgetCallback(Run& run, VmaAllocator allocator) {
    size_t events = 0;
    auto info = extension<VmaxBudgetCallbackInfo>(VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO);
    info.threshold = 1e-9f;
    info.pUserData = &events;
    info.pfnCallback = [](VmaAllocator, const VmaxBudgetEvent*, void* count) {
        ++*static_cast<size_t*>(count);
        return VK_FALSE;
    };
    check(vmaxSetBudgetCallback(allocator, &info));
    const VkMemoryRequirements needs{MiB, 256, UINT32_MAX};
    const VmaAllocationCreateInfo memory = deviceLocal(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT);
    run.timeCall("Dedicated memory that calls the budget callback", kAlone, kCalls, [&] {
        VmaAllocation allocation;
        check(vmaAllocateMemory(allocator, &needs, &memory, &allocation, nullptr));
        vmaFreeMemory(allocator, allocation);
    });
    expect(events > 0, "the budget callback was not called");
    check(vmaxSetBudgetCallback(allocator, nullptr));
}

void measureGrowth(Run& run, size_t live) {
    VkDeviceSize size = live * KiB;
    const VirtualBlock block(size);
    VmaVirtualAllocationCreateInfo info{};
    info.size = KiB;
    for (size_t i = 0; i < live; ++i) {
        VmaVirtualAllocation range;
        check(vmaVirtualAllocate(block, &info, &range, nullptr));
    }
    run.timeCall("`vmaxGrowVirtualBlock` with " + plural(live, "range"), kAlone, kCalls,
                 [&] { check(vmaxGrowVirtualBlock(block, size += KiB)); });
    vmaClearVirtualBlock(block);
}

void coreCalls(Run& run) {
    const Allocator allocator(run.gpu);
    measurePool(run, allocator, 2);
    measurePool(run, allocator, run.count(3000));
    measureBudgetCallback(run, allocator);
    measureGrowth(run, 10);
    measureGrowth(run, run.count(200'000));
}

const Registration registration([] { add("core-calls", "extensions", Drivers::Null, coreCalls); });

} // namespace
} // namespace bench

#endif
