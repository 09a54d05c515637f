// Takes data to the GPU and back: through a transfer context, or as VMA's users do, with a buffer
// for each transfer and one submission for all.
#pragma once

#include <cstring>

#include "harness/churn.hpp"
#include "harness/commands.hpp"

#if BENCH_VMA_RS
#include "harness/services.hpp"
#endif

namespace bench {

constexpr VkImageLayout kReadOnly = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;

struct Bytes {
    VkBuffer buffer;
    VkDeviceSize offset;
    uint32_t size;
};

/// Of an image that is in `kReadOnly`.
struct Square {
    VkImage image;
    const VkImageCreateInfo* info;
    int32_t x, y;
    uint32_t side;
};

inline VkImageCreateInfo copyableTexture(uint32_t side) {
    VkImageCreateInfo info = textureInfo(side, side);
    info.usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    return info;
}

#if BENCH_VMA_RS

using TransferContext =
    Service<VmaxTransferContext, vmaxCreateTransferContext, vmaxDestroyTransferContext>;

inline VmaxTransferContextCreateInfo contextInfo(const Queue& queue) {
    auto info =
        extension<VmaxTransferContextCreateInfo>(VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO);
    info.queueFamilyIndex = queue.family;
    info.queue = queue.handle;
    return info;
}

inline VmaxBufferRegion regionOf(Bytes bytes) {
    auto region = extension<VmaxBufferRegion>(VMAX_STRUCTURE_TYPE_BUFFER_REGION);
    region.buffer = bytes.buffer;
    region.offset = bytes.offset;
    region.size = bytes.size;
    region.bufferSize = bytes.offset + bytes.size;
    return region;
}

inline VmaxImageRegion regionOf(const Square& square) {
    auto region = extension<VmaxImageRegion>(VMAX_STRUCTURE_TYPE_IMAGE_REGION);
    region.image = square.image;
    region.pImageInfo = square.info;
    region.offset = {square.x, square.y, 0};
    region.extent = {square.side, square.side, 1};
    region.oldLayout = kReadOnly;
    return region;
}

class Courier {
public:
    Courier(const Gpu&, const Queue& queue, VmaAllocator allocator)
        : context_(allocator, contextInfo(queue)) {}

    Buffer createBuffer(uint32_t size, const char* data) {
        const VkBufferCreateInfo info = bufferInfo(size);
        Buffer it;
        check(vmaxCreateBufferWithData(context_, &info, nullptr, data, &it.handle, &it.allocation));
        return it;
    }

    Image createImage(uint32_t side, const char* data) {
        const VkImageCreateInfo info = copyableTexture(side);
        auto contents = extension<VmaxImageContents>(VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS);
        contents.pixels = {data, textureBytes(side, side), 0, 0};
        Image it;
        check(vmaxCreateImageWithData(context_, &info, nullptr, &contents, &it.handle,
                                      &it.allocation));
        return it;
    }

    void upload(Bytes bytes, const char* data) {
        const VmaxBufferRegion region = regionOf(bytes);
        check(vmaxUploadBuffer(context_, &region, data));
    }

    void upload(const Square& square, const char* data) {
        const VmaxImageRegion region = regionOf(square);
        const VmaxPixels pixels{data, textureBytes(square.side, square.side), 0, 0};
        check(vmaxUploadImage(context_, &region, &pixels));
    }

    void read(Bytes bytes) {
        const VmaxBufferRegion region = regionOf(bytes);
        check(vmaxReadBuffer(context_, &region, &readbacks_.emplace_back()));
    }

    void read(const Square& square) {
        const VmaxImageRegion region = regionOf(square);
        check(vmaxReadImage(context_, &region, &readbacks_.emplace_back()));
    }

    /// Runs the transfers, gets a pointer to all that was read, and lets it go.
    void finish() {
        check(vmaxFinishTransfers(context_));
        for (const VmaxReadback readback : readbacks_) {
            const void* data;
            check(vmaxWaitReadback(readback, UINT64_MAX, &data, nullptr));
            vmaxDestroyReadback(readback);
        }
        readbacks_.clear();
    }

private:
    TransferContext context_;
    std::vector<VmaxReadback> readbacks_;
};

#else

class Courier {
public:
    Courier(const Gpu& gpu, const Queue& queue, VmaAllocator allocator)
        : gpu_(gpu), allocator_(allocator), commands_(gpu, queue) {}

    Buffer createBuffer(uint32_t size, const char* data) {
        const Buffer buffer = Buffers(allocator_, {}).make(size);
        upload({buffer.handle, 0, size}, data);
        return buffer;
    }

    Image createImage(uint32_t side, const char* data) {
        const Image image = Images(allocator_, {}).make({side, side});
        upload({image.handle, nullptr, 0, 0, side}, data, VK_IMAGE_LAYOUT_UNDEFINED);
        return image;
    }

    void upload(Bytes bytes, const char* data) {
        const VkBuffer source = stage(data, bytes.size);
        const VkBufferCopy region{0, bytes.offset, bytes.size};
        copy_(recording_, source, bytes.buffer, 1, &region);
    }

    void upload(const Square& square, const char* data, VkImageLayout before = kReadOnly) {
        const VkBuffer source = stage(data, textureBytes(square.side, square.side));
        visit(square, before, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, [&](auto layout, auto* region) {
            toImage_(recording_, source, square.image, layout, 1, region);
        });
    }

    void read(Bytes bytes) {
        const VkBuffer destination = add(readback_, destinations_, bytes.size).handle;
        const VkBufferCopy region{bytes.offset, 0, bytes.size};
        copy_(recording_, bytes.buffer, destination, 1, &region);
    }

    void read(const Square& square) {
        const VkBuffer destination =
            add(readback_, destinations_, textureBytes(square.side, square.side)).handle;
        visit(square, kReadOnly, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
              [&](auto layout, auto* region) {
                  fromImage_(recording_, square.image, layout, destination, 1, region);
              });
    }

    void finish() {
        commands_.submitAndWait();
        recording_ = VK_NULL_HANDLE;
        for (const Buffer& source : sources_) {
            staging_.release(source);
        }
        for (const Buffer& destination : destinations_) {
            VmaAllocationInfo mapped;
            check(vmaInvalidateAllocation(allocator_, destination.allocation, 0, VK_WHOLE_SIZE));
            vmaGetAllocationInfo(allocator_, destination.allocation, &mapped);
            readback_.release(destination);
        }
        sources_.clear();
        destinations_.clear();
    }

private:
    Buffer add(Buffers& kind, std::vector<Buffer>& list, VkDeviceSize size) {
        recording_ = recording_ != VK_NULL_HANDLE ? recording_ : commands_.begin();
        return list.emplace_back(kind.make(uint32_t(size)));
    }

    VkBuffer stage(const char* data, VkDeviceSize size) {
        const Buffer source = add(staging_, sources_, size);
        check(vmaCopyMemoryToAllocation(allocator_, data, source.allocation, 0, size));
        return source.handle;
    }

    template <class Copy>
    void visit(const Square& square, VkImageLayout before, VkImageLayout during, Copy copy) {
        const auto change = [&](VkImageLayout from, VkImageLayout to) {
            auto barrier = vulkan<VkImageMemoryBarrier>(VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER);
            barrier.oldLayout = from;
            barrier.newLayout = to;
            barrier.image = square.image;
            barrier.subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
            const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
            barrier_(recording_, all, all, 0, 0, nullptr, 0, nullptr, 1, &barrier);
        };
        const VkBufferImageCopy region{0,
                                       0,
                                       0,
                                       {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                       {square.x, square.y, 0},
                                       {square.side, square.side, 1}};
        change(before, during);
        copy(during, &region);
        change(during, kReadOnly);
    }

    const Gpu& gpu_;
    VmaAllocator allocator_;
    Commands commands_;
    VkCommandBuffer recording_ = VK_NULL_HANDLE;
    Buffers staging_{allocator_, {}, automatic(kStaging), VK_BUFFER_USAGE_TRANSFER_SRC_BIT};
    Buffers readback_{
        allocator_,
        {},
        automatic(VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT | VMA_ALLOCATION_CREATE_MAPPED_BIT),
        VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    std::vector<Buffer> sources_, destinations_;
    PFN_vkCmdCopyBuffer copy_ = BENCH_VK(gpu_, vkCmdCopyBuffer);
    PFN_vkCmdCopyBufferToImage toImage_ = BENCH_VK(gpu_, vkCmdCopyBufferToImage);
    PFN_vkCmdCopyImageToBuffer fromImage_ = BENCH_VK(gpu_, vkCmdCopyImageToBuffer);
    PFN_vkCmdPipelineBarrier barrier_ = BENCH_VK(gpu_, vkCmdPipelineBarrier);
};

#endif

/// The time of `body` once it has run before, as in a program that loads more than one level.
inline double timeAgain(const Run& run, size_t operations, const std::function<void()>& body) {
    body();
    return run.time(operations, body);
}

} // namespace bench
