// Uploads through a transfer context, against staging buffers made by hand and against the
// hardware's own bounds.
#include <condition_variable>
#include <mutex>
#include <thread>

#include "extensions/courier.hpp"

namespace bench {
namespace {

constexpr VkBufferUsageFlags kSource = VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
constexpr uint32_t kLargeUpload = 64 * MiB;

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

double timeUploads(Run& run, VmaAllocator allocator, const Targets& targets, size_t operations) {
    Courier courier(run.gpu, run.gpu.transferQueue, allocator);
    return timeAgain(run, operations, [&] {
        targets.forEach([&](VkBuffer buffer, const char* data, uint32_t size) {
            courier.upload({buffer, 0, size}, data);
        });
        courier.finish();
    });
}

/// What the hardware needs for the same bytes: the two halves of an upload, each by itself.
struct Bounds {
    double onHost;
    double onGpu;

    double slower() const { return std::max(onHost, onGpu); }
};

#if BENCH_VMA_RS

/// Our uploads are held against the bounds that the other side measures.
Bounds measureBounds(Run&, VmaAllocator, const Targets&, size_t, double uploads) {
    return {uploads, uploads};
}

#else

Bounds boundsThrough(VmaMemoryUsage usage, Run& run, VmaAllocator allocator, const Targets& targets,
                     size_t operations) {
    VmaAllocationCreateInfo memory = automatic(kStaging);
    memory.usage = usage;
    Buffers staging(allocator, {}, memory, kSource);
    const Buffer ring = staging.make(kLargeUpload);
    VmaAllocationInfo mapped;
    vmaGetAllocationInfo(allocator, ring.allocation, &mapped);
    size_t end = 0;
    const auto place = [&](uint32_t size) {
        const size_t start = end + size <= kLargeUpload ? end : 0;
        end = (start + size + 63) / 64 * 64;
        return start;
    };
    const double onHost = timeAgain(run, operations, [&] {
        targets.forEach([&](VkBuffer, const char* data, uint32_t size) {
            std::memcpy(static_cast<char*>(mapped.pMappedData) + place(size), data, size);
        });
    });

    Commands commands(run.gpu, run.gpu.transferQueue);
    const auto copy = BENCH_VK(run.gpu, vkCmdCopyBuffer);
    const double onGpu = timeAgain(run, operations, [&] {
        const VkCommandBuffer recording = commands.begin();
        targets.forEach([&](VkBuffer buffer, const char*, uint32_t size) {
            const VkBufferCopy region{place(size), 0, size};
            copy(recording, ring.handle, buffer, 1, &region);
        });
        commands.submitAndWait();
    });
    staging.release(ring);
    return {onHost, onGpu};
}

/// The ring may lie in the host's memory or in the GPU's, so it is held against the better.
Bounds measureBounds(Run& run, VmaAllocator allocator, const Targets& targets, size_t operations,
                     double) {
    const Bounds host =
        boundsThrough(VMA_MEMORY_USAGE_AUTO_PREFER_HOST, run, allocator, targets, operations);
    const Bounds device =
        boundsThrough(VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE, run, allocator, targets, operations);
    return host.slower() < device.slower() ? host : device;
}

#endif

/// Reports a row for each rival: staging by hand, and the two bounds.
void compare(Run& run, const std::string& label, const std::vector<uint32_t>& sizes,
             size_t operations, Target byHand, Target ofBound) {
    Allocator allocator(run.gpu);
    const Targets targets(allocator, sizes);
    const double time = timeUploads(run, allocator, targets, operations);
    const Bounds bounds = measureBounds(run, allocator, targets, operations, time);
    run.reportTime(label + ", against a staging buffer each", byHand, time);
    run.reportTime(label + ", against `memcpy` alone", kNoTarget, bounds.onHost);
    run.reportTime(label + ", against the GPU's copy alone", kNoTarget, bounds.onGpu);
    run.reportTime(label + ", against the slower of those two", ofBound, bounds.slower());
}

void smallUploads(Run& run) {
    const Range range = run.sizes({KiB, 64 * KiB});
    std::vector<uint32_t> sizes(run.count(10'000));
    std::generate(sizes.begin(), sizes.end(), [&] { return run.random.logUniform(range); });
    const std::string label =
        "One of " + numberText(double(sizes.size())) + " uploads of " + range.asBytes();
    compare(run, label, sizes, sizes.size(), faster(5), kNoTarget);
}

void largeUploads(Run& run) {
    const std::vector<uint32_t> sizes(16, run.quick() ? MiB : kLargeUpload);
    const std::string label = bytesText(double(sizes[0]) * double(sizes.size())) +
                              " in uploads of " + bytesText(sizes[0]);
    compare(run, label, sizes, 1, kNoTarget, faster(0.9));
}

#if BENCH_VMA_RS

/// Stands for an engine's job system: workers that sleep between jobs, and a caller that helps.
class Workers {
public:
    explicit Workers(size_t count) {
        std::generate_n(std::back_inserter(threads_), count - 1,
                        [this] { return std::thread([this] { serve(); }); });
    }
    ~Workers() {
        {
            const std::lock_guard<std::mutex> lock(mutex_);
            isOver_ = true;
        }
        hasWork_.notify_all();
        for (std::thread& thread : threads_) {
            thread.join();
        }
    }

    static void VKAPI_PTR runTasks(void* self, uint32_t count, PFN_vmaxTaskFunction task,
                                   void* data) {
        Workers& workers = *static_cast<Workers*>(self);
        std::unique_lock<std::mutex> lock(workers.mutex_);
        workers.task_ = task, workers.data_ = data,
        workers.unstarted_ = workers.unfinished_ = count;
        workers.hasWork_.notify_all();
        workers.work(lock);
        workers.isDone_.wait(lock, [&] { return workers.unfinished_ == 0; });
    }

private:
    void serve() {
        std::unique_lock<std::mutex> lock(mutex_);
        while (!isOver_) {
            work(lock);
            hasWork_.wait(lock, [this] { return isOver_ || unstarted_ > 0; });
        }
    }

    void work(std::unique_lock<std::mutex>& lock) {
        while (unstarted_ > 0) {
            const uint32_t index = --unstarted_;
            lock.unlock();
            task_(data_, index);
            lock.lock();
            if (--unfinished_ == 0) {
                isDone_.notify_one();
            }
        }
    }

    std::mutex mutex_;
    std::condition_variable hasWork_, isDone_;
    PFN_vmaxTaskFunction task_ = nullptr;
    void* data_ = nullptr;
    uint32_t unstarted_ = 0, unfinished_ = 0;
    bool isOver_ = false;
    std::vector<std::thread> threads_;
};

void threadedUpload(Run& run) {
    const uint32_t size = run.quick() ? 16 * MiB : 1024 * MiB;
    const Allocator allocator(run.gpu);
    const Targets targets(allocator, {size});
    for (const size_t threads : {1, 8}) {
        Workers workers(threads);
        auto settings = extension<VmaxTransferSettings>(VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS);
        settings.pfnRunTasks = Workers::runTasks;
        settings.pUserData = &workers;
        VmaxTransferContextCreateInfo info = contextInfo(run.gpu.transferQueue);
        info.pNext = &settings;
        const TransferContext context(allocator, info);
        const double time = timeAgain(run, 1, [&] {
            targets.forEach([&](VkBuffer buffer, const char* data, uint32_t bytes) {
                const VmaxBufferRegion region = regionOf({buffer, 0, bytes});
                check(vmaxUploadBuffer(context, &region, data));
            });
            check(vmaxFinishTransfers(context));
        });
        run.reportTime("One upload of " + bytesText(size) + ", copied by " + countText(threads) +
                           (threads == 1 ? " thread" : " threads"),
                       threads == 1 ? kAlone : aloneAtMost(45e6), time);
    }
}

const Registration ours([] {
    add("threaded-upload", "services", Drivers::Real, threadedUpload).atMostRounds(3);
});

#endif

const Registration registration([] {
    add("small-uploads", "services", Drivers::Real, smallUploads);
    add("large-uploads", "services", Drivers::Real, largeUploads).atMostRounds(3);
});

} // namespace
} // namespace bench
