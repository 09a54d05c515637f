// Uploads through a transfer context, against staging buffers made by hand and against the
// hardware's own bounds.
#include <cstring>

#include "harness/churn.hpp"
#include "harness/commands.hpp"

#if BENCH_VMA_RS
#include <vk_mem_alloc_ext.h>
#endif

namespace bench {
namespace {

constexpr VkBufferUsageFlags kSource = VK_BUFFER_USAGE_TRANSFER_SRC_BIT;

#if BENCH_VMA_RS

class Uploader {
public:
    Uploader(const Gpu& gpu, VmaAllocator allocator) {
        VmaxTransferContextCreateInfo info{};
        info.sType = VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO;
        info.queueFamilyIndex = gpu.transferQueue.family;
        info.queue = gpu.transferQueue.handle;
        check(vmaxCreateTransferContext(allocator, &info, &context_));
    }
    Uploader(const Uploader&) = delete;
    ~Uploader() { vmaxDestroyTransferContext(context_); }

    void upload(VkBuffer buffer, const char* data, uint32_t size) {
        VmaxBufferRegion region{};
        region.sType = VMAX_STRUCTURE_TYPE_BUFFER_REGION;
        region.buffer = buffer;
        region.size = region.bufferSize = size;
        check(vmaxUploadBuffer(context_, &region, data));
    }

    void finish() { check(vmaxFinishTransfers(context_)); }

private:
    VmaxTransferContext context_;
};

#else

/// One staging buffer for each upload, and one submission for all.
class Uploader {
public:
    Uploader(const Gpu& gpu, VmaAllocator allocator)
        : allocator_(allocator), staging_(allocator, {}, automatic(kStaging), kSource),
          commands_(gpu, gpu.transferQueue), copy_(BENCH_VK(gpu, vkCmdCopyBuffer)) {}

    void upload(VkBuffer buffer, const char* data, uint32_t size) {
        recording_ = sources_.empty() ? commands_.begin() : recording_;
        const Buffer source = sources_.emplace_back(staging_.make(size));
        check(vmaCopyMemoryToAllocation(allocator_, data, source.allocation, 0, size));
        const VkBufferCopy region{0, 0, size};
        copy_(recording_, source.handle, buffer, 1, &region);
    }

    void finish() {
        commands_.submitAndWait();
        for (const Buffer& source : sources_) {
            staging_.release(source);
        }
        sources_.clear();
    }

private:
    VmaAllocator allocator_;
    Buffers staging_;
    Commands commands_;
    PFN_vkCmdCopyBuffer copy_;
    VkCommandBuffer recording_ = VK_NULL_HANDLE;
    std::vector<Buffer> sources_;
};

#endif

/// Device-local buffers, and data of their own for each.
class Targets {
public:
    Targets(VmaAllocator allocator, const std::vector<uint32_t>& sizes) : buffers_(allocator, {}) {
        size_t total = 0;
        for (const uint32_t size : sizes) {
            targets_.push_back({buffers_.make(size), total, size});
            total += size;
        }
        data_.assign(total, 'v');
    }
    Targets(const Targets&) = delete;
    ~Targets() {
        for (const Target& target : targets_) {
            buffers_.release(target.buffer);
        }
    }

    template <class Visit>
    void forEach(Visit visit) const {
        for (const Target& target : targets_) {
            visit(target.buffer.handle, data_.data() + target.start, target.size);
        }
    }

private:
    struct Target {
        Buffer buffer;
        size_t start;
        uint32_t size;
    };

    Buffers buffers_;
    std::vector<Target> targets_;
    std::vector<char> data_;
};

/// The time of `body` once it has run before, as in a program that loads more than one level.
double timeAgain(const Run& run, size_t operations, const std::function<void()>& body) {
    body();
    return run.time(operations, body);
}

double timeUploads(Run& run, VmaAllocator allocator, const Targets& targets, size_t operations) {
    Uploader uploader(run.gpu, allocator);
    return timeAgain(run, operations, [&] {
        targets.forEach([&](VkBuffer buffer, const char* data, uint32_t size) {
            uploader.upload(buffer, data, size);
        });
        uploader.finish();
    });
}

void smallUploads(Run& run) {
    const Range range = run.sizes({KiB, 64 * KiB});
    std::vector<uint32_t> sizes(run.count(10'000));
    std::generate(sizes.begin(), sizes.end(), [&] { return run.random.logUniform(range); });
    Allocator allocator(run.gpu);
    const Targets targets(allocator, sizes);
    run.reportTime("One of " + numberText(double(sizes.size())) + " uploads of " + range.asBytes() +
                       ", against a staging buffer each",
                   faster(5), timeUploads(run, allocator, targets, sizes.size()));
}

#if !BENCH_VMA_RS
/// The longer of two times: that of `memcpy` into staging memory, and that of the GPU's copy.
double timeBound(Run& run, VmaAllocator allocator, const Targets& targets, uint32_t size) {
    Buffers staging(allocator, {}, automatic(kStaging), kSource);
    const Buffer source = staging.make(size);
    VmaAllocationInfo mapped;
    vmaGetAllocationInfo(allocator, source.allocation, &mapped);
    const double onHost = timeAgain(run, 1, [&] {
        targets.forEach([&](VkBuffer, const char* data, uint32_t bytes) {
            std::memcpy(mapped.pMappedData, data, bytes);
        });
    });

    Commands commands(run.gpu, run.gpu.transferQueue);
    const auto copy = BENCH_VK(run.gpu, vkCmdCopyBuffer);
    const double onGpu = timeAgain(run, 1, [&] {
        const VkCommandBuffer recording = commands.begin();
        targets.forEach([&](VkBuffer buffer, const char*, uint32_t bytes) {
            const VkBufferCopy region{0, 0, bytes};
            copy(recording, source.handle, buffer, 1, &region);
        });
        commands.submitAndWait();
    });
    staging.release(source);
    return std::max(onHost, onGpu);
}
#endif

void largeUploads(Run& run) {
    const uint32_t size = run.quick() ? MiB : 64 * MiB;
    const std::vector<uint32_t> sizes(16, size);
    Allocator allocator(run.gpu);
    const Targets targets(allocator, sizes);
    const double time = timeUploads(run, allocator, targets, 1);
#if BENCH_VMA_RS
    const double bound = time;
#else
    const double bound = timeBound(run, allocator, targets, size);
#endif
    const std::string label =
        bytesText(double(size) * double(sizes.size())) + " in uploads of " + bytesText(size);
    run.reportTime(label + ", against a staging buffer each", kNoTarget, time);
    run.reportTime(label + ", against the slower of `memcpy` and the bare GPU copy", faster(0.9),
                   bound);
}

const Registration registration([] {
    add("small-uploads", "services", Drivers::Real, smallUploads);
    add("large-uploads", "services", Drivers::Real, largeUploads).atMostRounds(3);
});

} // namespace
} // namespace bench
