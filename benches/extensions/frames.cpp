// Buffer ranges and per-frame ranges, against a buffer each and a linear pool in the peer.
#include "harness/churn.hpp"

#if BENCH_VMA_RS
#include <vk_mem_alloc_ext.h>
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

void measureRanges(Run& run, const ChurnRow& row, VmaAllocator allocator) {
    VmaxBufferPoolCreateInfo info{};
    info.sType = VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO;
    info.usage = kMeshUsage;
    VmaxBufferPool pool;
    check(vmaxCreateBufferPool(allocator, &info, &pool));
    measureChurn(run, row, Ranges{{run.sizes(kMeshSizes)}, pool});
    vmaxDestroyBufferPool(pool);
}

class Uniforms {
public:
    explicit Uniforms(VmaAllocator allocator) {
        check(vmaxCreateTimeline(allocator, nullptr, &timeline_));
        VmaxFrameMemoryCreateInfo info{};
        info.sType = VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO;
        info.timeline = timeline_;
        info.usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
        check(vmaxCreateFrameMemory(allocator, &info, &memory_));
    }
    ~Uniforms() {
        vmaxDestroyFrameMemory(memory_);
        vmaxDestroyTimeline(timeline_);
    }

    void* take(uint32_t size) {
        VmaxBufferRange range;
        check(vmaxAllocateFrameRange(memory_, size, 0, &range));
        return range.pMappedData;
    }
    void endFrame() { check(vmaxEndStep(timeline_, nullptr, nullptr)); }

private:
    VmaxTimeline timeline_;
    VmaxFrameMemory memory_;
};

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
