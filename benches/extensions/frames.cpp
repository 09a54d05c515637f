// Buffer ranges and per-frame ranges, against a buffer each and a linear pool in the peer.
#include "harness/churn.hpp"

#if BENCH_VMA_RS
#include "harness/services.hpp"
#endif

namespace bench {
namespace {

constexpr Range kMeshSizes{256, 64 * KiB};
constexpr Range kUniformSizes{64, KiB};
constexpr size_t kUniformsPerFrame = 2000;

#if BENCH_VMA_RS

struct Ranges : Sizes {
    using Item = VmaxRange;

    Item make(Request size) {
        VmaxBufferRange range;
        check(vmaxAllocateRange(pool, size, 0, &range));
        return range.handle;
    }
    void release(Item range) { vmaxFreeRange(pool, range); }

    VmaxBufferPool pool;
};

using BufferPool = Service<VmaxBufferPool, vmaxCreateBufferPool, vmaxDestroyBufferPool>;
using FrameMemory = Service<VmaxFrameMemory, vmaxCreateFrameMemory, vmaxDestroyFrameMemory>;

VmaxBufferPoolCreateInfo buffersInfo(VmaxStructureType type, VkBufferUsageFlags usage,
                                     VmaxTimeline timeline, const VmaAllocationCreateInfo* memory) {
    auto info = extension<VmaxBufferPoolCreateInfo>(type);
    info.timeline = timeline;
    info.usage = usage;
    info.pAllocationCreateInfo = memory;
    return info;
}

auto poolInfo(VmaxTimeline timeline, const VmaAllocationCreateInfo* memory = nullptr) {
    return buffersInfo(VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO, kMeshUsage, timeline, memory);
}

auto framesInfo(VmaxTimeline timeline, const VmaAllocationCreateInfo* memory = nullptr) {
    return buffersInfo(VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO,
                       VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, timeline, memory);
}

void measureRanges(Run& run, const ChurnRow& row, VmaAllocator allocator) {
    const BufferPool pool(allocator, poolInfo(VK_NULL_HANDLE));
    measureChurn(run, row, Ranges{{run.sizes(kMeshSizes)}, pool});
}

class Uniforms {
public:
    explicit Uniforms(VmaAllocator allocator)
        : timeline_(allocator), memory_(allocator, framesInfo(timeline_)) {}

    void* take(uint32_t size) {
        VmaxBufferRange range;
        check(vmaxAllocateFrameRange(memory_, size, 0, &range));
        return range.pMappedData;
    }
    void endFrame() { timeline_.finishStep(); }

private:
    Timeline timeline_;
    FrameMemory memory_;
};

constexpr size_t kCalls = 20'000;

/// The null driver's type whose flushes have work to do.
VmaAllocationCreateInfo notCoherent() {
    VmaAllocationCreateInfo memory = automatic(VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT);
    memory.memoryTypeBits = 1 << 5;
    return memory;
}

void measurePoolCalls(Run& run, VmaAllocator allocator, size_t live) {
    const Timeline timeline(allocator);
    const VmaAllocationCreateInfo memory = notCoherent();
    const BufferPool pool(allocator, poolInfo(timeline, &memory));
    Ranges ranges{{run.sizes(kMeshSizes)}, pool};
    std::vector<uint32_t> sizes(live);
    std::generate(sizes.begin(), sizes.end(), [&] { return ranges.draw(run.random); });
    std::vector<VmaxRange> held(live);
    const auto replaceAll = [&] {
        for (size_t i = 0; i < live; ++i) {
            check(vmaxFreeRangeLater(pool, std::exchange(held[i], ranges.make(sizes[i]))));
        }
        timeline.finishStep();
    };
    replaceAll();
    replaceAll();

    const std::string among = ", " + countText(live) + " ranges";
    const size_t steps = run.repeats(1 + 5 * kCalls / live);
    run.reportTime("`vmaxFreeRangeLater` and a new range" + among + " a step", kAlone,
                   run.time(steps * live, [&] {
                       for (size_t step = 0; step < steps; ++step) {
                           replaceAll();
                       }
                   }));
    run.timeCall("`vmaxFlushRange` and `vmaxInvalidateRange`" + among, kAlone, kCalls, [&] {
        check(vmaxFlushRange(pool, held[0]));
        check(vmaxInvalidateRange(pool, held[0]));
    });
    VmaStatistics statistics;
    run.timeCall("`vmaxGetBufferPoolStatistics`" + among, kAlone, kCalls,
                 [&] { vmaxGetBufferPoolStatistics(pool, &statistics); });
    run.timeCall("`vmaxTrimBufferPool`" + among, kAlone, kCalls, [&] { vmaxTrimBufferPool(pool); });
    for (const VmaxRange range : held) {
        ranges.release(range);
    }
}

void measureFrameCalls(Run& run, VmaAllocator allocator, size_t count) {
    const Timeline timeline(allocator);
    const VmaAllocationCreateInfo memory = notCoherent();
    const FrameMemory coherent(allocator, framesInfo(timeline));
    const FrameMemory flushed(allocator, framesInfo(timeline, &memory));
    for (size_t i = 0; i < count; ++i) {
        VmaxBufferRange range;
        const uint32_t size = run.random.logUniform(kUniformSizes);
        check(vmaxAllocateFrameRange(coherent, size, 0, &range));
        check(vmaxAllocateFrameRange(flushed, size, 0, &range));
    }
    const std::string among = ", " + countText(count) + " ranges";
    run.timeCall("`vmaxFlushFrameMemory`, coherent" + among, kAlone, kCalls / 20,
                 [&] { check(vmaxFlushFrameMemory(coherent)); });
    run.timeCall("`vmaxFlushFrameMemory`, not coherent" + among, kAlone, kCalls / 20,
                 [&] { check(vmaxFlushFrameMemory(flushed)); });
    VmaStatistics statistics;
    run.timeCall("`vmaxGetFrameMemoryStatistics`" + among, kAlone, kCalls,
                 [&] { vmaxGetFrameMemoryStatistics(coherent, &statistics); });
    run.timeCall("`vmaxTrimFrameMemory`" + among, kAlone, kCalls,
                 [&] { vmaxTrimFrameMemory(coherent); });
}

void rangeCalls(Run& run) {
    const Allocator allocator(run.gpu);
    const Timeline timeline(allocator);
    run.timeCall("`vmaxCreateBufferPool` and its destruction", kAlone, kCalls / 10,
                 [&] { BufferPool(allocator, poolInfo(timeline)); });
    run.timeCall("`vmaxCreateFrameMemory` and its destruction", kAlone, kCalls / 10,
                 [&] { FrameMemory(allocator, framesInfo(timeline)); });
    for (const size_t count : {size_t(20), run.count(100'000)}) {
        measurePoolCalls(run, allocator, count);
        measureFrameCalls(run, allocator, count);
    }
}

const Registration ours([] { add("range-calls", "extensions", Drivers::Null, rangeCalls); });

#else

void measureRanges(Run& run, const ChurnRow& row, VmaAllocator allocator) {
    measureChurn(run, row, Buffers(allocator, run.sizes(kMeshSizes)));
}

/// Bare mapped allocations from a ring, with no buffer each: the cheapest use of a linear pool.
class Uniforms {
public:
    explicit Uniforms(VmaAllocator allocator) : allocator_(allocator) {
        const VkBufferCreateInfo buffer = bufferInfo(KiB, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT);
        VmaPoolCreateInfo pool{};
        check(vmaFindMemoryTypeIndexForBufferInfo(allocator, &buffer, &memory_,
                                                  &pool.memoryTypeIndex));
        pool.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT |
                     VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT;
        pool.blockSize = 64 * MiB;
        pool.minBlockCount = pool.maxBlockCount = 1;
        check(vmaCreatePool(allocator, &pool, &memory_.pool));
    }
    ~Uniforms() { vmaDestroyPool(allocator_, memory_.pool); }

    void* take(uint32_t size) {
        const VkMemoryRequirements needs{size, 64, UINT32_MAX};
        VmaAllocationInfo place;
        check(vmaAllocateMemory(allocator_, &needs, &memory_, &frame_.emplace_back(), &place));
        return place.pMappedData;
    }
    void endFrame() {
        for (VmaAllocation allocation : frame_) {
            vmaFreeMemory(allocator_, allocation);
        }
        frame_.clear();
    }

private:
    VmaAllocator allocator_;
    VmaAllocationCreateInfo memory_ = automatic(kStaging);
    std::vector<VmaAllocation> frame_;
};

#endif

void bufferRanges(Run& run) {
    const Allocator allocator(run.gpu);
    measureRanges(run, {"A buffer range, against `vmaCreateBuffer`", faster(10), 10'000},
                  allocator);
}

void frameRanges(Run& run) {
    const Allocator allocator(run.gpu);
    Uniforms uniforms(allocator);
    const Range range = run.sizes(kUniformSizes);
    std::vector<uint32_t> sizes(run.count(kUniformsPerFrame));
    for (uint32_t& size : sizes) {
        size = run.random.logUniform(range);
    }
    const size_t frames = run.repeats(500);
    const auto play = [&] {
        for (size_t frame = 0; frame < frames; ++frame) {
            for (const uint32_t size : sizes) {
                expect(uniforms.take(size) != nullptr, "a range is not mapped");
            }
            uniforms.endFrame();
        }
    };
    play();
    run.reportTime("A per-frame range, against a linear pool, " + countText(sizes.size()) + " of " +
                       range.asBytes() + " a frame",
                   faster(10), run.time(frames * sizes.size(), play));
}

const Registration registration([] {
    add("buffer-ranges", "services", Drivers::Both, bufferRanges);
    add("frame-ranges", "services", Drivers::Both, frameRanges);
});

} // namespace
} // namespace bench
