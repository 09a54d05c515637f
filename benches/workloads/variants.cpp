// Allocation with other flags, devices and kinds of request than the usual ones.
#include "harness/churn.hpp"

namespace bench {
namespace {

constexpr Range kSizes{256, 256 * KiB};
constexpr size_t kLive = 5000;
constexpr size_t kSteps = 100'000;

struct NamedBuffers : Buffers {
    using Buffers::Buffers;

    Item make(Request size) {
        const Item buffer = Buffers::make(size);
        vmaSetAllocationName(allocator, buffer.allocation, "levels/harbour/crane.vertices");
        return buffer;
    }
};

struct AlignedBuffers : Buffers {
    using Buffers::Buffers;

    Item make(Request size) {
        info.size = size;
        Item buffer;
        check(vmaCreateBufferWithAlignment(allocator, &info, &memory, 4 * KiB, &buffer.handle,
                                           &buffer.allocation, nullptr));
        return buffer;
    }
};

template <class Subject = Buffers>
void addBuffers(const std::string& name, Drivers drivers, const std::string& what,
                VmaAllocationCreateFlags flags = 0, VmaAllocatorCreateFlags allocatorFlags = 0,
                size_t steps = kSteps) {
    add(name, "variants", drivers, [=](Run& run) {
        if ((allocatorFlags & VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT) &&
            !run.gpu.hasMemoryBudget) {
            return;
        }
        VmaAllocatorCreateInfo info{};
        info.flags = allocatorFlags;
        Allocator allocator(run.gpu, info);
        measureChurn(run, {what, kTwice, kLive, run.real() ? steps / 10 : steps},
                     Subject(allocator, run.sizes(kSizes), automatic(flags)), &allocator);
    });
}

void mixed(Run& run, const std::string& what) {
    Allocator allocator(run.gpu);
    const Mixed subject{{allocator, run.sizes(kSizes)}, {allocator, run.sizes({16, 512})}};
    measureChurn(run, {what, run.twiceUnlessDriverBound(), kLive, kSteps / 5}, subject, &allocator);
}

void addAllocations(const std::string& name, const std::string& what, Range sizes, Range aligned,
                    size_t steps = kSteps) {
    add(name, "variants", Drivers::Null, [=](Run& run) {
        Allocator allocator(run.gpu);
        measureChurn(run, {what, kTwice, kLive, steps}, Allocations(allocator, sizes, aligned),
                     &allocator);
    });
}

void dedicated(Run& run) {
    Allocator allocator(run.gpu);
    const Buffers subject(allocator, run.sizes(kSizes),
                          automatic(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT));
    measureChurn(run, {"Dedicated buffers", kLevel, 200, run.real() ? 300 : kSteps}, subject);
}

void loneBuffer(Run& run) {
    Allocator allocator(run.gpu);
    measureChurn(run, {"`vmaCreateBuffer` in an empty allocator", kTwice, 1, kSteps},
                 Buffers(allocator, run.sizes(kSizes)));
}

const Registration registration([] {
    addBuffers("min-memory", Drivers::Null, "Strategy `MIN_MEMORY`",
               VMA_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT);
    addBuffers("min-offset", Drivers::Null, "Strategy `MIN_OFFSET`",
               VMA_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT, 0, 5000);
    addBuffers<NamedBuffers>("named", Drivers::Both, "Named buffers");
    addBuffers<AlignedBuffers>("with-alignment", Drivers::Null,
                               "`vmaCreateBufferWithAlignment` to 4 KiB", 0, 0, 20'000);
    addBuffers("mapped", Drivers::Both, "Mapped buffers", kStaging);
    addBuffers("within-budget", Drivers::Both, "`WITHIN_BUDGET` with `VK_EXT_memory_budget`",
               VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT, VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    for (const VkDeviceSize granularity : {1, 65'536}) {
        add("granularity-" + std::to_string(granularity), "variants", Drivers::Null, [=](Run& run) {
            nullDriver.granularity = granularity;
            mixed(run, "Buffers and images at granularity " + countText(granularity));
        });
    }
    add("mixed", "variants", Drivers::Real, [](Run& run) { mixed(run, "Buffers and images"); });
    addAllocations("over-aligned", "Alignments above the size", {256, 4 * KiB}, {8 * KiB, 64 * KiB},
                   10'000);
    addAllocations("same-size-odd", "One size", {65 * KiB, 65 * KiB}, {256, 256});
    addAllocations("same-size-aligned", "One size", {MiB, MiB}, {64 * KiB, 64 * KiB});
    add("dedicated", "variants", Drivers::Both, dedicated);
    add("lone-buffer", "variants", Drivers::Both, loneBuffer);
});

} // namespace
} // namespace bench
