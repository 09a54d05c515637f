// Host memory, counted through `VkAllocationCallbacks`.
#include <cstring>
#include <unordered_map>

#include "harness/churn.hpp"

namespace bench {
namespace {

/// Counts the bytes asked for, on one thread.
class HostMeter {
public:
    HostMeter() = default;
    HostMeter(const HostMeter&) = delete;

    const VkAllocationCallbacks* callbacks() const { return &callbacks_; }
    double bytes() const { return double(bytes_); }

private:
    static void* allocate(void* self, size_t size, size_t alignment, VkSystemAllocationScope) {
        void* memory = nullptr;
        expect(posix_memalign(&memory, std::max(alignment, sizeof(void*)), size) == 0,
               "out of host memory");
        HostMeter& meter = *static_cast<HostMeter*>(self);
        meter.sizes_[memory] = size;
        meter.bytes_ += size;
        return memory;
    }

    static void* reallocate(void* self, void* old, size_t size, size_t alignment,
                            VkSystemAllocationScope scope) {
        void* memory = size == 0 ? nullptr : allocate(self, size, alignment, scope);
        if (memory != nullptr && old != nullptr) {
            std::memcpy(memory, old, std::min(size, static_cast<HostMeter*>(self)->sizes_.at(old)));
        }
        release(self, old);
        return memory;
    }

    static void release(void* self, void* memory) {
        if (memory != nullptr) {
            HostMeter& meter = *static_cast<HostMeter*>(self);
            meter.bytes_ -= meter.sizes_.at(memory);
            meter.sizes_.erase(memory);
            std::free(memory);
        }
    }

    VkAllocationCallbacks callbacks_{this, allocate, reallocate, release, nullptr, nullptr};
    std::unordered_map<void*, size_t> sizes_;
    size_t bytes_ = 0;
};

void hostBytes(Run& run) {
    HostMeter meter;
    VmaAllocatorCreateInfo info{};
    info.pAllocationCallbacks = meter.callbacks();
    Allocator allocator(run.gpu, info);
    run.report("Host bytes of an empty allocator", Unit::Bytes, kNoTarget, meter.bytes());

    const size_t live = run.count(100'000);
    Churn churn(Buffers(allocator, run.sizes({256, 64 * KiB})), run.random, live, 2 * live);
    const std::string what = "Host bytes per allocation, " + countText(live) + " live, no name set";
    run.report(what + ": as loaded", Unit::Bytes, atMost(128), meter.bytes() / double(live));
    churn.advance(2 * live);
    run.report(what + ": after churn", Unit::Bytes, atMost(128), meter.bytes() / double(live));
}

const Registration registration([] {
    add("host-bytes", "space", Drivers::Null, hostBytes).atMostRounds(1);
});

} // namespace
} // namespace bench
