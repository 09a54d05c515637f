// Mapping, flushing and copying host-visible memory.
#include <array>

#include "harness/churn.hpp"

namespace bench {
namespace {

/// A mappable buffer.
class HostBuffer {
public:
    HostBuffer(VmaAllocator allocator, uint32_t size, VmaAllocationCreateInfo memory)
        : subject_(allocator, {}, memory, VK_BUFFER_USAGE_TRANSFER_SRC_BIT),
          buffer_(subject_.make(size)) {}
    HostBuffer(const HostBuffer&) = delete;
    ~HostBuffer() { subject_.release(buffer_); }

    operator VmaAllocation() const { return buffer_.allocation; }

private:
    Buffers subject_;
    Buffer buffer_;
};

constexpr VmaAllocationCreateFlags kRandomAccess = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT;

void mapAndUnmap(Run& run, const std::string& label, Target target, VmaAllocationCreateFlags flags,
                 size_t calls) {
    Allocator allocator(run.gpu);
    const HostBuffer buffer(allocator, 64 * KiB, automatic(kRandomAccess | flags));
    run.timeCall(label, target, calls, [&] {
        void* data;
        check(vmaMapMemory(allocator, buffer, &data));
        expect(data != nullptr, "mapped to null");
        vmaUnmapMemory(allocator, buffer);
    });
}

/// The host-visible types that are coherent, or those that are not.
uint32_t hostTypes(VmaAllocator allocator, bool coherent) {
    const VkPhysicalDeviceMemoryProperties* memory;
    vmaGetMemoryProperties(allocator, &memory);
    uint32_t types = 0;
    for (uint32_t type = 0; type < memory->memoryTypeCount; ++type) {
        const VkMemoryPropertyFlags flags = memory->memoryTypes[type].propertyFlags;
        if ((flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) &&
            bool(flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) == coherent) {
            types |= 1u << type;
        }
    }
    return types;
}

void flushes(Run& run, bool coherent) {
    Allocator allocator(run.gpu);
    VmaAllocationCreateInfo memory = automatic(kRandomAccess | VMA_ALLOCATION_CREATE_MAPPED_BIT);
    memory.memoryTypeBits = hostTypes(allocator, coherent);
    if (memory.memoryTypeBits == 0) {
        return;
    }
    Buffers subject(allocator, {}, memory, VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    constexpr uint32_t kBatch = 16;
    Buffer buffers[kBatch];
    VmaAllocation batch[kBatch];
    for (uint32_t i = 0; i < kBatch; ++i) {
        buffers[i] = subject.make(4 * KiB);
        batch[i] = buffers[i].allocation;
    }
    const std::string kind = coherent ? ", coherent" : ", not coherent";
    const Target target = coherent ? kTwice : run.twiceUnlessDriverBound();
    run.timeCall("`vmaFlushAllocation`" + kind, target, kShortCalls,
                 [&] { check(vmaFlushAllocation(allocator, batch[1], 100, 1000)); });
    run.timeCall("`vmaInvalidateAllocation`" + kind, target, kShortCalls,
                 [&] { check(vmaInvalidateAllocation(allocator, batch[1], 100, 1000)); });
    run.timeCall("`vmaFlushAllocations` of 16" + kind, target, kShortCalls / kBatch,
                 [&] { check(vmaFlushAllocations(allocator, kBatch, batch, nullptr, nullptr)); });
    run.timeCall("`vmaInvalidateAllocations` of 16" + kind, target, kShortCalls / kBatch, [&] {
        check(vmaInvalidateAllocations(allocator, kBatch, batch, nullptr, nullptr));
    });
    for (const Buffer& buffer : buffers) {
        subject.release(buffer);
    }
}

void copies(Run& run, uint32_t size, Target target, size_t calls) {
    nullDriver.backedMemory = true;
    Allocator allocator(run.gpu);
    const HostBuffer buffer(allocator, size, automatic(kRandomAccess));
    // A buffer that straddled two pages on one side would cost more than the whole call.
    struct alignas(64) Line : std::array<uint64_t, 8> {};
    std::vector<Line> written(size / sizeof(Line)), read(written.size());
    for (Line& line : written) {
        std::generate(line.begin(), line.end(), [&] { return run.random.next(); });
    }
    run.timeCall("`vmaCopyMemoryToAllocation` of " + bytesText(size), target, calls, [&] {
        check(vmaCopyMemoryToAllocation(allocator, written.data(), buffer, 0, size));
    });
    run.timeCall("`vmaCopyAllocationToMemory` of " + bytesText(size), target, calls, [&] {
        check(vmaCopyAllocationToMemory(allocator, buffer, 0, read.data(), size));
    });
    expect(read == written, "the copies changed the data");
}

const Registration registration([] {
    add("map", kOwnCode, Drivers::Null,
        [](Run& run) { mapAndUnmap(run, "Map and unmap", kNoTarget, 0, 4 * kShortCalls); });
    add("map", "calls", Drivers::Real,
        [](Run& run) { mapAndUnmap(run, "Map and unmap", kTwice, 0, kShortCalls); });
    add("map-dedicated", "calls", Drivers::Both, [](Run& run) {
        mapAndUnmap(run, "Map and unmap dedicated memory", run.twiceUnlessDriverBound(),
                    VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT, run.real() ? 200 : kShortCalls);
    });
    add("flush-coherent", "calls", Drivers::Both, [](Run& run) { flushes(run, true); });
    add("flush", "calls", Drivers::Both, [](Run& run) { flushes(run, false); });
    add("copy-small", "calls", Drivers::Both,
        [](Run& run) { copies(run, 64, kTwice, kShortCalls); });
    // One size fits a core's cache and one does not. At its edge, the time is decided by which
    // physical pages the driver happened to pick.
    add("copy-medium", "calls", Drivers::Both,
        [](Run& run) { copies(run, 256 * KiB, kLevel, 800); });
    add("copy-large", "calls", Drivers::Both, [](Run& run) { copies(run, 8 * MiB, kLevel, 30); });
});

} // namespace
} // namespace bench
