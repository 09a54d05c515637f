// What churn makes and releases. A subject has:
//
//     Request draw(Random&)   a request, drawn before the clock starts
//     Item make(Request)      timed
//     void release(Item)      timed
//     double bytes(Request)   what the request asks for, whatever a library rounds it to
//
// Subjects are small values, so each thread works on a copy of its own.
#pragma once

#include <string>

#include "harness/gpu.hpp"
#include "harness/random.hpp"
#include "harness/resources.hpp"

namespace bench {

/// Requests for a number of bytes.
struct Sizes {
    using Request = uint32_t;

    Range sizes;

    Request draw(Random& random) const { return random.logUniform(sizes); }
    static double bytes(Request size) { return size; }
    std::string text() const { return sizes.asBytes(); }
};

/// Requests for a number of bytes with an alignment.
struct AlignedSizes {
    struct Request {
        uint32_t size;
        uint32_t alignment;
    };

    Range sizes;
    Range alignments;

    Request draw(Random& random) const {
        return {random.logUniform(sizes), random.powerOfTwo(alignments)};
    }
    static double bytes(Request request) { return request.size; }
    std::string text() const {
        return sizes.asBytes() +
               (alignments.most > 1 ? ", aligned to " + alignments.asBytes() : "");
    }
};

/// Requests for a texture.
struct Extents {
    using Request = VkExtent2D;

    Range sides;

    Request draw(Random& random) const {
        return {random.logUniform(sides), random.logUniform(sides)};
    }
    static double bytes(Request extent) {
        return double(textureBytes(extent.width, extent.height));
    }
    std::string text() const { return sides.asNumbers() + " pixels a side"; }
};

/// `vmaCreateBuffer` and `vmaDestroyBuffer`.
struct Buffers : Sizes {
    using Item = Buffer;

    Buffers(VmaAllocator owner, Range range, VmaAllocationCreateInfo where = automatic(),
            VkBufferUsageFlags usage = kMeshUsage)
        : Sizes{range}, allocator(owner), memory(where), info(bufferInfo(0, usage)) {}

    Item make(Request size) {
        info.size = size;
        Item buffer;
        check(vmaCreateBuffer(allocator, &info, &memory, &buffer.handle, &buffer.allocation,
                              nullptr));
        return buffer;
    }
    void release(Item buffer) { vmaDestroyBuffer(allocator, buffer.handle, buffer.allocation); }

    VmaAllocator allocator;
    VmaAllocationCreateInfo memory;
    VkBufferCreateInfo info;
};

/// `vmaCreateImage` and `vmaDestroyImage`.
struct Images : Extents {
    using Item = Image;

    Images(VmaAllocator owner, Range range, VmaAllocationCreateInfo where = automatic())
        : Extents{range}, allocator(owner), memory(where) {}

    Item make(Request extent) {
        info.extent = {extent.width, extent.height, 1};
        Item image;
        check(vmaCreateImage(allocator, &info, &memory, &image.handle, &image.allocation, nullptr));
        return image;
    }
    void release(Item image) { vmaDestroyImage(allocator, image.handle, image.allocation); }

    VmaAllocator allocator;
    VmaAllocationCreateInfo memory;
    VkImageCreateInfo info = textureInfo(1, 1);
};

/// Buffers and images side by side, so that `bufferImageGranularity` separates neighbours.
struct Mixed {
    struct Request {
        uint32_t size;
        uint32_t height; ///< 0 for a buffer; otherwise `size` is a width.
    };
    struct Item {
        Buffer buffer;
        Image image;
    };

    Request draw(Random& random) const {
        if (random.below(2) == 0) {
            return {buffers.draw(random), 0};
        }
        const VkExtent2D extent = images.draw(random);
        return {extent.width, extent.height};
    }
    Item make(Request request) {
        return request.height == 0 ? Item{buffers.make(request.size), {}}
                                   : Item{{}, images.make({request.size, request.height})};
    }
    void release(const Item& item) {
        if (item.buffer.handle != VK_NULL_HANDLE) {
            buffers.release(item.buffer);
        } else {
            images.release(item.image);
        }
    }
    static double bytes(Request request) {
        return request.height == 0 ? request.size : Images::bytes({request.size, request.height});
    }
    std::string text() const { return buffers.text() + " or " + images.text(); }

    Buffers buffers;
    Images images;
};

/// `vmaAllocateMemory` and `vmaFreeMemory`.
struct Allocations : AlignedSizes {
    using Item = VmaAllocation;

    Allocations(VmaAllocator owner, Range range, Range aligned = {256, 256},
                VmaAllocationCreateInfo where = deviceLocal())
        : AlignedSizes{range, aligned}, allocator(owner), memory(where) {}

    VkResult attempt(Request request, Item* allocation) {
        const VkMemoryRequirements needs{request.size, request.alignment, UINT32_MAX};
        return vmaAllocateMemory(allocator, &needs, &memory, allocation, nullptr);
    }
    Item make(Request request) {
        Item allocation;
        check(attempt(request, &allocation));
        return allocation;
    }
    void release(Item allocation) { vmaFreeMemory(allocator, allocation); }

    VmaAllocator allocator;
    VmaAllocationCreateInfo memory;
};

/// `vmaVirtualAllocate` and `vmaVirtualFree`.
struct VirtualAllocations : AlignedSizes {
    using Item = VmaVirtualAllocation;

    VirtualAllocations(VmaVirtualBlock owner, Range range, Range aligned = {1, 1},
                       VmaVirtualAllocationCreateFlags strategy = 0)
        : AlignedSizes{range, aligned}, block(owner), flags(strategy) {}

    Item make(Request request) {
        const VmaVirtualAllocationCreateInfo info{request.size, request.alignment, flags, nullptr};
        Item allocation;
        VkDeviceSize offset;
        check(vmaVirtualAllocate(block, &info, &allocation, &offset));
        return allocation;
    }
    void release(Item allocation) { vmaVirtualFree(block, allocation); }

    VmaVirtualBlock block;
    VmaVirtualAllocationCreateFlags flags;
};

} // namespace bench
