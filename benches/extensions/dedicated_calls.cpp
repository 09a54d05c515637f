// The three calls that VMA 3.4 added, against the flag that does their work in the peer.
#include "harness/churn.hpp"

namespace bench {
namespace {

void dedicatedCalls(Run& run) {
    constexpr size_t kCalls = 100'000;
    Allocator allocator(run.gpu);
    const VmaAllocationCreateInfo memory = deviceLocal(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT);
    const VkMemoryRequirements needs{MiB, 256, UINT32_MAX};
    const VkBufferCreateInfo mesh = bufferInfo(MiB);
    const VkImageCreateInfo texture = textureInfo(512, 512);
    VmaAllocation allocation;

    run.timeCall("`vmaAllocateDedicatedMemory`", kTwice, kCalls, [&] {
#if BENCH_VMA_RS
        check(
            vmaAllocateDedicatedMemory(allocator, &needs, &memory, nullptr, &allocation, nullptr));
#else
        check(vmaAllocateMemory(allocator, &needs, &memory, &allocation, nullptr));
#endif
        vmaFreeMemory(allocator, allocation);
    });
    run.timeCall("`vmaCreateDedicatedBuffer`", kTwice, kCalls, [&] {
        VkBuffer buffer;
#if BENCH_VMA_RS
        check(vmaCreateDedicatedBuffer(allocator, &mesh, &memory, nullptr, &buffer, &allocation,
                                       nullptr));
#else
        check(vmaCreateBuffer(allocator, &mesh, &memory, &buffer, &allocation, nullptr));
#endif
        vmaDestroyBuffer(allocator, buffer, allocation);
    });
    run.timeCall("`vmaCreateDedicatedImage`", kTwice, kCalls, [&] {
        VkImage image;
#if BENCH_VMA_RS
        check(vmaCreateDedicatedImage(allocator, &texture, &memory, nullptr, &image, &allocation,
                                      nullptr));
#else
        check(vmaCreateImage(allocator, &texture, &memory, &image, &allocation, nullptr));
#endif
        vmaDestroyImage(allocator, image, allocation);
    });
}

const Registration registration([] {
    add("dedicated-calls", "calls", Drivers::Null, dedicatedCalls);
});

} // namespace
} // namespace bench
