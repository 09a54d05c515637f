// The remaining calls: allocations' details, budgets, and the making of allocators and pools.
#include "harness/churn.hpp"

namespace bench {
namespace {

constexpr const char* kName = "levels/harbour/crane.vertices";

void allocationCalls(Run& run) {
    constexpr uint32_t kSize = 64 * KiB;
    Allocator allocator(run.gpu);
    Allocations subject(allocator, {});
    const VmaAllocation allocation = subject.make({kSize, 256});
    run.timeCall("`vmaGetAllocationInfo`", kTwice, kShortCalls, [&] {
        VmaAllocationInfo info;
        vmaGetAllocationInfo(allocator, allocation, &info);
        expect(info.size == kSize, "wrong size");
    });
    run.timeCall("`vmaSetAllocationName`", kTwice, kShortCalls,
                 [&] { vmaSetAllocationName(allocator, allocation, kName); });
    VmaAllocationInfo info;
    vmaGetAllocationInfo(allocator, allocation, &info);
    expect(info.pName == std::string(kName), "the name was not set");
    subject.release(allocation);
}

void poolCreation(Run& run) {
    Allocator allocator(run.gpu);
    VmaPoolCreateInfo info = Pool::info(allocator);
    for (info.minBlockCount = 0; info.minBlockCount <= 1; ++info.minBlockCount) {
        run.timeCall("`vmaCreatePool` of " + plural(info.minBlockCount, "block") +
                         " and its destruction",
                     kNear, 20'000, [&] {
                         VmaPool another;
                         check(vmaCreatePool(allocator, &info, &another));
                         vmaDestroyPool(allocator, another);
                     });
    }
}

void findMemoryType(Run& run) {
    Allocator allocator(run.gpu);
    const VmaAllocationCreateInfo local = deviceLocal();
    const VmaAllocationCreateInfo staging = automatic(kStaging);
    const VmaAllocationCreateInfo sampled = automatic();
    const VkBufferCreateInfo buffer = bufferInfo(64 * KiB, VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    const VkImageCreateInfo image = textureInfo(256, 256);
    const size_t calls = run.real() ? 20'000 : kShortCalls;
    uint32_t type;
    run.timeCall("`vmaFindMemoryTypeIndex`", kTwice, kShortCalls,
                 [&] { check(vmaFindMemoryTypeIndex(allocator, UINT32_MAX, &local, &type)); });
    run.timeCall("`vmaFindMemoryTypeIndexForBufferInfo`", run.twiceUnlessDriverBound(), calls, [&] {
        check(vmaFindMemoryTypeIndexForBufferInfo(allocator, &buffer, &staging, &type));
    });
    run.timeCall("`vmaFindMemoryTypeIndexForImageInfo`", run.twiceUnlessDriverBound(), calls, [&] {
        check(vmaFindMemoryTypeIndexForImageInfo(allocator, &image, &sampled, &type));
    });
}

void budgets(Run& run, bool fromDriver) {
    if (fromDriver && !run.gpu.hasMemoryBudget) {
        return;
    }
    VmaAllocatorCreateInfo info{};
    info.flags = fromDriver ? VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT : 0;
    Allocator allocator(run.gpu, info);
    Churn churn(Buffers(allocator, run.sizes({256, 64 * KiB})), run.random, run.count(2000),
                10'000);
    const std::string with = fromDriver ? " with `VK_EXT_memory_budget`" : "";
    const bool asksRealDriver = fromDriver && run.real();
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    const auto change = [&] { churn.advance(1); };
    const auto ask = [&] { vmaGetHeapBudgets(allocator, budgets); };
    if (asksRealDriver) {
        // Both libraries fetch the driver's figures every 30 changes: VMA in a free, we in the
        // getter.
        run.timeCall("A free, an allocation and `vmaGetHeapBudgets`" + with, kLevel, 3000, [&] {
            change();
            ask();
        });
    }
    run.timeCallAfter("`vmaGetHeapBudgets`" + with, asksRealDriver ? kNoTarget : kTwice,
                      asksRealDriver ? 500 : 50'000, change, ask);
    expect(budgets[0].budget > 0, "no budget");
    uint32_t frame = 0;
    // Even the null driver takes half of this call's time to give its figures.
    run.timeCall("`vmaSetCurrentFrameIndex`" + with, fromDriver ? kLevel : kTwice,
                 asksRealDriver ? 200 : kShortCalls,
                 [&] { vmaSetCurrentFrameIndex(allocator, ++frame); });
}

void allocatorCreation(Run& run) {
    run.timeCall("`vmaCreateAllocator` and its destruction", kNear, run.real() ? 200 : 2000,
                 [&] { vmaDestroyAllocator(createAllocator(run.gpu)); });
}

const Registration registration([] {
    add("allocation-calls", "calls", Drivers::Null, allocationCalls);
    add("create-pool", "calls", Drivers::Null, poolCreation);
    add("find-memory-type", "calls", Drivers::Both, findMemoryType);
    add("budgets", "calls", Drivers::Null, [](Run& run) { budgets(run, false); });
    add("budgets-from-driver", "calls", Drivers::Both, [](Run& run) { budgets(run, true); });
    add("create-allocator", "calls", Drivers::Both, allocatorCreation);
});

} // namespace
} // namespace bench
