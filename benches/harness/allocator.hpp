// Owners of an allocator, a pool and a virtual block, and a meter of the device memory held.
#pragma once

#include <atomic>
#include <chrono>

#include "harness/gpu.hpp"
#include "harness/resources.hpp"

namespace bench {

/// What the library takes for the time, so that a workload can let minutes pass without sleeping.
struct SimulatedClock {
    std::chrono::nanoseconds now{0};
    uint32_t frame = 0;

    /// Lets frames begin, sixty a second, and calls `work` in each.
    template <class Work>
    void runFrames(VmaAllocator allocator, size_t count, Work work) {
        for (size_t i = 0; i < count; ++i) {
            now += std::chrono::nanoseconds(1'000'000'000 / kFramesPerSecond);
            vmaSetCurrentFrameIndex(allocator, ++frame);
            work();
        }
    }
    void idle(VmaAllocator allocator, size_t frames) {
        runFrames(allocator, frames, [] {});
    }

    static constexpr size_t kFramesPerSecond = 60;
};

/// Fills in the device and its functions, and leaves the rest of `info` as it is.
VmaAllocator createAllocator(const Gpu& gpu, VmaAllocatorCreateInfo info = {},
                             SimulatedClock* clock = nullptr,
                             decltype(&vmaCreateAllocator) create = vmaCreateAllocator);

class Allocator {
public:
    explicit Allocator(const Gpu& gpu, VmaAllocatorCreateInfo info = {},
                       SimulatedClock* clock = nullptr);
    Allocator(const Allocator&) = delete;
    /// Fails if an allocation or any device memory is left.
    ~Allocator();

    operator VmaAllocator() const { return handle_; }

    /// Bytes of `VkDeviceMemory`, counted as they are allocated and freed.
    double held() const { return double(held_); }
    double peakHeld() const { return double(peakHeld_); }
    double driverAllocations() const { return double(driverAllocations_); }

    /// Fails unless the library counts this many allocations.
    void expectLive(size_t count) const;

private:
    VmaAllocator handle_;
    std::atomic<VkDeviceSize> held_{0};
    std::atomic<VkDeviceSize> peakHeld_{0};
    std::atomic<uint64_t> driverAllocations_{0};
};

/// A custom pool of device-local memory that suits `bufferInfo`.
class Pool {
public:
    /// A `blockSize` of 0 lets the library choose; `blocks` other than 0 fixes their number.
    Pool(VmaAllocator allocator, VkDeviceSize blockSize, size_t blocks,
         VmaPoolCreateFlags flags = 0);
    Pool(const Pool&) = delete;
    ~Pool() { vmaDestroyPool(allocator_, handle_); }

    operator VmaPool() const { return handle_; }

    static VmaPoolCreateInfo info(VmaAllocator allocator);

private:
    VmaAllocator allocator_;
    VmaPool handle_;
};

class VirtualBlock {
public:
    explicit VirtualBlock(VkDeviceSize size, VmaVirtualBlockCreateFlags flags = 0) {
        const VmaVirtualBlockCreateInfo info{size, flags, nullptr};
        check(vmaCreateVirtualBlock(&info, &handle_));
    }
    VirtualBlock(const VirtualBlock&) = delete;
    ~VirtualBlock() {
        expect(vmaIsVirtualBlockEmpty(handle_), "a virtual block was not emptied");
        vmaDestroyVirtualBlock(handle_);
    }

    operator VmaVirtualBlock() const { return handle_; }

private:
    VmaVirtualBlock handle_;
};

} // namespace bench
