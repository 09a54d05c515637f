// The main calls that allocate and free, on one thread with default settings.
#include "harness/churn.hpp"
#include "harness/driver_alone.hpp"

namespace bench {
namespace {

/// `vmaAllocateMemoryForBuffer` or `…ForImage`, for resources made before the clock starts.
/// They are never destroyed, which only the null driver allows.
template <class Requests, class Calls, auto allocate>
struct MemoryFor {
    using Request = typename Calls::Handle;
    using Item = VmaAllocation;

    Request draw(Random& random) const { return createUnbound(calls, requests.draw(random)); }
    Item make(Request resource) {
        Item allocation;
        check(allocate(allocator, resource, &memory, &allocation, nullptr));
        return allocation;
    }
    void release(Item allocation) { vmaFreeMemory(allocator, allocation); }
    double bytes(Request resource) const {
        VkMemoryRequirements needs;
        calls.query(calls.gpu.device, resource, &needs);
        return double(needs.size);
    }
    std::string text() const { return requests.text(); }

    Calls calls;
    VmaAllocator allocator;
    Requests requests;
    VmaAllocationCreateInfo memory = deviceLocal();
};

void memoryForBuffers(Run& run, size_t live, Range sizes) {
    Allocator allocator(run.gpu);
    const MemoryFor<Sizes, BufferCalls, vmaAllocateMemoryForBuffer> subject{
        {run.gpu}, allocator, {run.sizes(sizes)}};
    measureChurn(run, {"`vmaAllocateMemoryForBuffer`", kNoTarget, live, 400'000}, subject,
                 &allocator);
}

void memoryForImages(Run& run) {
    Allocator allocator(run.gpu);
    const MemoryFor<Extents, ImageCalls, vmaAllocateMemoryForImage> subject{
        {run.gpu}, allocator, {run.sizes({16, 1024})}};
    measureChurn(run, {"`vmaAllocateMemoryForImage`", kTwice, 2000}, subject);
}

void mixedAlignments(Run& run) {
    Allocator allocator(run.gpu);
    measureChurn(run, {"`vmaAllocateMemory`", kNoTarget, 10'000},
                 Allocations(allocator, run.sizes({256, 8 * MiB}), {KiB, 64 * KiB}), &allocator);
}

template <class Subject>
void resources(Run& run, const ChurnRow& row, Range sizes) {
    Allocator allocator(run.gpu);
    const Subject subject(allocator, run.sizes(sizes));
    if (run.driverAlone) {
        withDriverAlone(run.gpu, subject, [&](const auto& bare) { measureChurn(run, row, bare); });
    } else {
        measureChurn(run, row, subject, &allocator);
    }
}

void buffers(Run& run) {
    resources<Buffers>(run, {"`vmaCreateBuffer`", run.real() ? faster(3) : kNoTarget, 5000},
                       {256, MiB});
}

void images(Run& run) {
    resources<Images>(
        run, {"`vmaCreateImage`", run.real() ? faster(1.7) : kNoTarget, 2000, 100'000}, {16, 1024});
}

void pages(Run& run) {
    constexpr size_t kPagesPerCall = 128;
    constexpr VkMemoryRequirements kPage{64 * KiB, 64 * KiB, UINT32_MAX};
    Allocator allocator(run.gpu);
    const VmaAllocationCreateInfo memory = deviceLocal();
    std::vector<VmaAllocation> pages(run.count(64) * kPagesPerCall);
    const auto allocate = [&](size_t first) {
        check(vmaAllocateMemoryPages(allocator, &kPage, &memory, kPagesPerCall, &pages[first],
                                     nullptr));
    };
    for (size_t first = 0; first < pages.size(); first += kPagesPerCall) {
        allocate(first);
    }
    std::vector<size_t> victims(run.repeats(2000));
    for (size_t& first : victims) {
        first = run.random.below(pages.size() / kPagesPerCall) * kPagesPerCall;
    }
    const auto churn = [&] {
        for (const size_t first : victims) {
            vmaFreeMemoryPages(allocator, kPagesPerCall, &pages[first]);
            allocate(first);
        }
    };
    churn();
    const std::string label = countText(pages.size()) + " pages of 64 KiB, 128 a call";
    run.reportTime(label + "; per page", kNoTarget,
                   run.time(victims.size() * kPagesPerCall, churn));
    allocator.expectLive(pages.size());
    run.report(label + ": held ÷ live", Unit::Quotient, kLevel,
               allocator.held() / double(pages.size() * kPage.size));
    vmaFreeMemoryPages(allocator, pages.size(), pages.data());
}

const Registration registration([] {
    add("memory-for-buffers", kOwnCode, Drivers::Null, [](Run& run) {
        memoryForBuffers(run, 2000, {256, 64 * KiB});
    });
    add("memory-for-many-buffers", kOwnCode, Drivers::Null, [](Run& run) {
        memoryForBuffers(run, 500'000, {256, 32 * KiB});
    });
    add("mixed-alignments", kOwnCode, Drivers::Null, mixedAlignments);
    add("buffers", kOwnCode, Drivers::Both, buffers).withDriverAlone();
    add("images", kOwnCode, Drivers::Both, images).withDriverAlone();
    add("pages", kOwnCode, Drivers::Null, pages);
    add("memory-for-images", "variants", Drivers::Null, memoryForImages);
});

} // namespace
} // namespace bench
