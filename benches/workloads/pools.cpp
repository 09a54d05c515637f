// Custom pools, and requests that fail for want of room.
#include "harness/churn.hpp"

namespace bench {
namespace {

constexpr Range kSizes{256, 64 * KiB};
constexpr size_t kLive = 2000;

void fixedPool(Run& run, const ChurnRow& row, size_t blocks, VmaPoolCreateFlags flags) {
    const Range sizes = run.sizes(kSizes);
    Allocator allocator(run.gpu);
    const Pool pool(allocator, ampleRoom(run.count(row.live), sizes) / blocks, blocks, flags);
    measureChurn(run, row, Allocations(allocator, sizes, {256, 256}, inPool(pool)));
}

void growingPool(Run& run) {
    Allocator allocator(run.gpu);
    const Pool pool(allocator, 0, 0);
    measureChurn(run, {"Buffers in a growing pool", kTwice, 5000},
                 Buffers(allocator, run.sizes({256, MiB}), inPool(pool)), &allocator);
}

void linearStack(Run& run) {
    const Range sizes = run.sizes(kSizes);
    const size_t depth = run.count(kLive);
    Allocator allocator(run.gpu);
    const Pool pool(allocator, ampleRoom(depth, sizes), 1, VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT);
    Allocations subject(allocator, sizes, {256, 256}, inPool(pool));
    std::vector<Allocations::Request> requests(depth);
    for (auto& request : requests) {
        request = subject.draw(run.random);
    }
    std::vector<VmaAllocation> stack(depth);
    const size_t turns = run.repeats(100);
    const auto pushAndPop = [&] {
        for (size_t turn = 0; turn < turns; ++turn) {
            for (size_t i = 0; i < depth; ++i) {
                stack[i] = subject.make(requests[i]);
            }
            for (size_t i = depth; i > 0; --i) {
                subject.release(stack[i - 1]);
            }
        }
    };
    pushAndPop();
    run.reportTime("Linear pool used as a stack, " + countText(depth) + " of " + subject.text(),
                   kTwice, run.time(turns * depth, pushAndPop));
}

/// Fills a pool with pieces, frees every other one, and times a request that no gap can take.
void failAmongGaps(Run& run, const std::string& why, Allocations::Request request, size_t calls) {
    constexpr Allocations::Request kPiece{4 * KiB, 4 * KiB};
    const size_t gaps = run.count(1000);
    Allocator allocator(run.gpu);
    const Pool pool(allocator, 2 * gaps * kPiece.size, 1);
    Allocations subject(allocator, {}, {}, inPool(pool));
    std::vector<VmaAllocation> pieces(2 * gaps);
    for (VmaAllocation& piece : pieces) {
        piece = subject.make(kPiece);
    }
    for (VmaAllocation& piece : pieces) {
        VmaAllocationInfo place;
        vmaGetAllocationInfo(allocator, piece, &place);
        if (place.offset / kPiece.size % 2 == 1) {
            subject.release(std::exchange(piece, VK_NULL_HANDLE));
        }
    }
    run.timeCall("A request that fails among " + countText(gaps) + " gaps that are " + why, kNear,
                 calls, [&] {
                     VmaAllocation allocation;
                     expect(subject.attempt(request, &allocation) == VK_ERROR_OUT_OF_DEVICE_MEMORY,
                            "an impossible request did not fail");
                 });
    vmaFreeMemoryPages(allocator, pieces.size(), pieces.data());
}

void failAtHeapLimit(Run& run) {
    VkDeviceSize limits[VK_MAX_MEMORY_HEAPS];
    std::fill(std::begin(limits), std::end(limits), 64 * MiB);
    VmaAllocatorCreateInfo info{};
    info.pHeapSizeLimit = limits;
    Allocator allocator(run.gpu, info);
    Allocations subject(allocator, {});
    std::vector<VmaAllocation> live;
    VmaAllocation allocation;
    while (subject.attempt({MiB, 256}, &allocation) == VK_SUCCESS) {
        live.push_back(allocation);
    }
    run.timeCall("A request that fails at the heaps' size limits", kNear, 50'000, [&] {
        expect(subject.attempt({MiB, 256}, &allocation) == VK_ERROR_OUT_OF_DEVICE_MEMORY,
               "a request to full heaps did not fail");
    });
    vmaFreeMemoryPages(allocator, live.size(), live.data());
}

const Registration registration([] {
    add("linear-ring", kOwnCode, Drivers::Null, [](Run& run) {
        fixedPool(run, {"Linear pool used as a ring", kNoTarget, kLive, 400'000, Victim::Oldest}, 1,
                  VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT);
    });
    add("linear-stack", "variants", Drivers::Null, linearStack);
    add("fixed-pool", "variants", Drivers::Null, [](Run& run) {
        fixedPool(run, {"A pool of 4 fixed blocks", kTwice, kLive}, 4, 0);
    });
    add("growing-pool", "variants", Drivers::Null, growingPool);
    add("failure-small-gaps", "variants", Drivers::Null, [](Run& run) {
        failAmongGaps(run, "too small", {8 * KiB, 256}, 200'000);
    });
    add("failure-misaligned-gaps", "variants", Drivers::Null, [](Run& run) {
        failAmongGaps(run, "misaligned", {4 * KiB, 8 * KiB}, 2000);
    });
    add("failure-heap-limit", "variants", Drivers::Null, failAtHeapLimit);
});

} // namespace
} // namespace bench
