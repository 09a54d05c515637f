// The timeline, and deferred destruction against the list of doomed resources that VMA's users
// keep.
#include "harness/workload.hpp"

#if BENCH_VMA_RS
#include "harness/services.hpp"
#endif

namespace bench {
namespace {

#if BENCH_VMA_RS

class Doomed {
public:
    explicit Doomed(VmaAllocator allocator) : timeline_(allocator) {}

    void add(Buffer it) { check(vmaxDestroyBufferLater(timeline_, it.handle, it.allocation)); }
    void add(Image it) { check(vmaxDestroyImageLater(timeline_, it.handle, it.allocation)); }
    void add(VmaAllocation it) { check(vmaxFreeMemoryLater(timeline_, it)); }
    void destroy() { timeline_.finishStep(); }

private:
    Timeline timeline_;
};

void timelineCalls(Run& run) {
    constexpr size_t kCalls = 100'000;
    const Allocator allocator(run.gpu);
    const Timeline timeline(allocator);
    run.timeCall("`vmaxCreateTimeline` and its destruction", kAlone, kCalls / 10,
                 [&] { Timeline{allocator}; });
    run.timeCall("`vmaxGetOpenStep`", kAlone, kShortCalls, [&] { vmaxGetOpenStep(timeline); });
    run.timeCall("`vmaxPollTimeline` with nothing in flight", kAlone, kCalls,
                 [&] { check(vmaxPollTimeline(timeline, nullptr)); });

    // The null driver calls every handle signalled.
    const VmaxSignal fence{VK_NULL_HANDLE, 0, reinterpret_cast<VkFence>(1)};
    const VmaxSignal semaphore{reinterpret_cast<VkSemaphore>(1), 1, VK_NULL_HANDLE};
    run.timeCall("`vmaxEndStep` with a fence", kAlone, kCalls,
                 [&] { check(vmaxEndStep(timeline, &fence, nullptr)); });
    run.timeCall("`vmaxEndStep` with a semaphore", kAlone, kCalls,
                 [&] { check(vmaxEndStep(timeline, &semaphore, nullptr)); });
    run.timeCall("`vmaxWaitTimeline` for a step that has completed", kAlone, kCalls,
                 [&] { check(vmaxWaitTimeline(timeline, 1, UINT64_MAX)); });

    for (const size_t count : {size_t(10), run.count(kCalls)}) {
        size_t left = 0;
        const size_t steps = run.repeats(1 + kCalls / count);
        const auto play = [&] {
            for (size_t step = 0; step < steps; ++step, timeline.finishStep()) {
                for (left = 0; left < count; ++left) {
                    check(vmaxDestroyLater(
                        timeline, [](void* it) { --*static_cast<size_t*>(it); }, &left));
                }
            }
            expect(left == 0, "a callback was not called");
        };
        play();
        run.reportTime("`vmaxDestroyLater` and its callback, " + countText(count) + " a step",
                       kAlone, run.time(steps * count, play));
    }
}

const Registration ours([] { add("timeline-calls", "extensions", Drivers::Null, timelineCalls); });

#else

class Doomed {
public:
    explicit Doomed(VmaAllocator allocator) : allocator_(allocator) {}

    void add(Buffer it) { buffers_.push_back(it); }
    void add(Image it) { images_.push_back(it); }
    void add(VmaAllocation it) { allocations_.push_back(it); }
    void destroy() {
        for (const Buffer& it : buffers_) {
            vmaDestroyBuffer(allocator_, it.handle, it.allocation);
        }
        for (const Image& it : images_) {
            vmaDestroyImage(allocator_, it.handle, it.allocation);
        }
        for (const VmaAllocation it : allocations_) {
            vmaFreeMemory(allocator_, it);
        }
        buffers_.clear();
        images_.clear();
        allocations_.clear();
    }

private:
    VmaAllocator allocator_;
    std::vector<Buffer> buffers_;
    std::vector<Image> images_;
    std::vector<VmaAllocation> allocations_;
};

#endif

/// Times handing over and destroying what `make` makes, in small steps and in large ones.
template <class Make>
void measureLater(Run& run, const Allocator& allocator, const std::string& call, Make make) {
    Doomed doomed(allocator);
    for (const size_t count : {size_t(30), run.count(10'000)}) {
        std::vector<decltype(make())> made(count);
        Samples steps;
        for (size_t step = 0; step < run.repeats(2 + 10'000 / count); ++step) {
            std::generate(made.begin(), made.end(), make);
            steps.time([&] {
                for (const auto& it : made) {
                    doomed.add(it);
                }
                doomed.destroy();
            });
        }
        allocator.expectLive(0);
        run.reportTime("`" + call + "`, against a list, " + countText(count) + " a step", kNoTarget,
                       steps.percentile(50) / double(count));
    }
}

void deferredDestruction(Run& run) {
    const Allocator allocator(run.gpu);
    const VmaAllocationCreateInfo memory = deviceLocal();
    const auto size = [&] { return run.random.logUniform({256, 64 * KiB}); };
    measureLater(run, allocator, "vmaxDestroyBufferLater", [&] {
        const VkBufferCreateInfo info = bufferInfo(size());
        Buffer it;
        check(vmaCreateBuffer(allocator, &info, &memory, &it.handle, &it.allocation, nullptr));
        return it;
    });
    measureLater(run, allocator, "vmaxDestroyImageLater", [&] {
        const VkImageCreateInfo info = textureInfo(size() / 64, 16);
        Image it;
        check(vmaCreateImage(allocator, &info, &memory, &it.handle, &it.allocation, nullptr));
        return it;
    });
    measureLater(run, allocator, "vmaxFreeMemoryLater", [&] {
        const VkMemoryRequirements needs{size(), 256, UINT32_MAX};
        VmaAllocation it;
        check(vmaAllocateMemory(allocator, &needs, &memory, &it, nullptr));
        return it;
    });
}

const Registration registration([] {
    add("deferred-destruction", "extensions", Drivers::Null, deferredDestruction).atMostRounds(3);
});

} // namespace
} // namespace bench
