// Adding 64 MiB to a buffer of 2 GiB, until the GPU may use it: a growing buffer, against a larger
// buffer and a copy.
#include "harness/commands.hpp"
#include "harness/workload.hpp"

#if BENCH_VMA_RS
#include "harness/services.hpp"
#endif

namespace bench {
namespace {

constexpr size_t kGrowths = 8;
constexpr VkBufferUsageFlags kUsage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                      VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                      VK_BUFFER_USAGE_TRANSFER_DST_BIT;

#if BENCH_VMA_RS

class Growing {
public:
    Growing(const Gpu& gpu, VmaAllocator allocator, VkDeviceSize size, VkDeviceSize maxSize)
        : timeline_(allocator) {
        const VkBufferCreateInfo buffer = bufferInfo(size, kUsage);
        auto info =
            extension<VmaxGrowingBufferCreateInfo>(VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO);
        info.timeline = timeline_;
        info.pBufferInfo = &buffer;
        info.maxSize = maxSize;
        info.sparseQueue = gpu.queue.handle;
        check(vmaxCreateGrowingBuffer(allocator, &info, &handle_));
    }
    Growing(const Growing&) = delete;
    ~Growing() { check(vmaxDestroyGrowingBufferLater(handle_)); }

    VkBuffer buffer() const {
        VmaxGrowingBufferInfo info;
        vmaxGetGrowingBufferInfo(handle_, &info);
        return info.buffer;
    }

    /// Without a signal, the call waits for the fence of its bind.
    void grow(VkDeviceSize size) {
        VmaxGrowth growth;
        check(vmaxResizeGrowingBuffer(handle_, size, nullptr, &growth));
    }

private:
    Timeline timeline_;
    VmaxGrowingBuffer handle_;
};

#else

class Growing {
public:
    Growing(const Gpu& gpu, VmaAllocator allocator, VkDeviceSize size, VkDeviceSize)
        : allocator_(allocator), commands_(gpu, gpu.queue), copy_(BENCH_VK(gpu, vkCmdCopyBuffer)),
          size_(size), buffer_(create(size)) {}
    Growing(const Growing&) = delete;
    ~Growing() { vmaDestroyBuffer(allocator_, buffer_.handle, buffer_.allocation); }

    VkBuffer buffer() const { return buffer_.handle; }

    void grow(VkDeviceSize size) {
        const Buffer larger = create(size);
        const VkBufferCopy whole{0, 0, size_};
        copy_(commands_.begin(), buffer_.handle, larger.handle, 1, &whole);
        commands_.submitAndWait();
        vmaDestroyBuffer(allocator_, buffer_.handle, buffer_.allocation);
        buffer_ = larger;
        size_ = size;
    }

private:
    Buffer create(VkDeviceSize size) const {
        const VkBufferCreateInfo info = bufferInfo(size, kUsage);
        const VmaAllocationCreateInfo memory = automatic();
        Buffer made;
        check(vmaCreateBuffer(allocator_, &info, &memory, &made.handle, &made.allocation, nullptr));
        return made;
    }

    VmaAllocator allocator_;
    Commands commands_;
    PFN_vkCmdCopyBuffer copy_;
    VkDeviceSize size_;
    Buffer buffer_;
};

#endif

void growingBuffer(Run& run) {
    const Gpu& gpu = run.gpu;
    if (!gpu.features.sparseResidencyBuffer || !(gpu.queue.flags & VK_QUEUE_SPARSE_BINDING_BIT)) {
        return;
    }
    // A software driver has too few sparse addresses for the full size.
    VkPhysicalDeviceProperties properties;
    BENCH_VK_INSTANCE(gpu, vkGetPhysicalDeviceProperties)(gpu.physicalDevice, &properties);
    const VkDeviceSize step = run.quick() ? 2 * MiB : 64 * MiB;
    const VkDeviceSize first = 32 * step, last = first + kGrowths * step;
    if (last > properties.limits.sparseAddressSpaceSize) {
        return;
    }

    const Allocator allocator(gpu);
    Commands commands(gpu, gpu.queue);
    Growing growing(gpu, allocator, first, last);
    const auto fill = [&](VkDeviceSize offset, VkDeviceSize size) {
        BENCH_VK(gpu, vkCmdFillBuffer)(commands.begin(), growing.buffer(), offset, size, 1);
        commands.submitAndWait();
    };
    fill(0, first);
    Samples times(kGrowths);
    for (VkDeviceSize size = first; size < last; size += step) {
        times.time([&] { growing.grow(size + step); });
        fill(size, step);
    }

    run.reportTime("Add 64 MiB to a buffer of 2 GiB, until its fence", atMost(3e6),
                   times.trimmedMean());
    run.reportTime("The slowest of eight such additions", atMost(3e6), times.percentile(100));
    run.report("Peak memory while a buffer of 2 GiB grows, over its last size", Unit::Quotient,
               atMost(1.05), allocator.peakHeld() / double(last));
}

const Registration registration([] {
    add("growing-buffer", "services", Drivers::Real, growingBuffer).atMostRounds(3);
});

} // namespace
} // namespace bench
