// Subjects that show the driver's own cost: the calls that any allocator must make for a
// resource, with every resource bound to the start of one piece of memory.
#pragma once

#include "harness/subjects.hpp"

namespace bench {

/// The driver's functions for buffers.
struct BufferCalls {
    using Handle = VkBuffer;

    const Gpu& gpu;
    PFN_vkCreateBuffer create = BENCH_VK(gpu, vkCreateBuffer);
    PFN_vkGetBufferMemoryRequirements query = BENCH_VK(gpu, vkGetBufferMemoryRequirements);
    PFN_vkBindBufferMemory bind = BENCH_VK(gpu, vkBindBufferMemory);
    PFN_vkDestroyBuffer destroy = BENCH_VK(gpu, vkDestroyBuffer);

    static VkBufferCreateInfo info(uint32_t size) { return bufferInfo(size); }
};

/// The driver's functions for images.
struct ImageCalls {
    using Handle = VkImage;

    const Gpu& gpu;
    PFN_vkCreateImage create = BENCH_VK(gpu, vkCreateImage);
    PFN_vkGetImageMemoryRequirements query = BENCH_VK(gpu, vkGetImageMemoryRequirements);
    PFN_vkBindImageMemory bind = BENCH_VK(gpu, vkBindImageMemory);
    PFN_vkDestroyImage destroy = BENCH_VK(gpu, vkDestroyImage);

    static VkImageCreateInfo info(VkExtent2D size) { return textureInfo(size.width, size.height); }
};

/// A buffer or image without memory.
template <class Calls, class Request>
typename Calls::Handle createUnbound(const Calls& calls, Request request) {
    const auto info = Calls::info(request);
    typename Calls::Handle resource;
    check(calls.create(calls.gpu.device, &info, nullptr, &resource));
    return resource;
}

template <class Requests, class Calls>
struct Bare : Requests {
    using Item = typename Calls::Handle;

    /// `memory` is dedicated, and fits the largest request.
    Bare(const Gpu& gpu, Requests requests, VmaAllocator allocator, VmaAllocation memory)
        : Requests(requests), calls{gpu} {
        vmaGetAllocationInfo(allocator, memory, &place);
    }

    Item make(typename Requests::Request request) {
        const Item resource = createUnbound(calls, request);
        VkMemoryRequirements needs;
        calls.query(calls.gpu.device, resource, &needs);
        expect(needs.size <= place.size, "the resource outgrew its memory");
        check(calls.bind(calls.gpu.device, resource, place.deviceMemory, 0));
        return resource;
    }
    void release(Item resource) { calls.destroy(calls.gpu.device, resource, nullptr); }

    Calls calls;
    VmaAllocationInfo place;
};

template <class Requests, class Calls, class Subject, class Body>
void withBare(const Gpu& gpu, Subject subject, typename Subject::Request largest, Body body) {
    subject.memory.flags |=
        VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT | VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT;
    const auto owner = subject.make(largest);
    body(Bare<Requests, Calls>(gpu, subject, subject.allocator, owner.allocation));
    subject.release(owner);
}

/// Calls `body` with the bare counterpart of a subject.
template <class Body>
void withDriverAlone(const Gpu& gpu, const Buffers& buffers, Body body) {
    withBare<Sizes, BufferCalls>(gpu, buffers, buffers.sizes.most, body);
}

template <class Body>
void withDriverAlone(const Gpu& gpu, const Images& images, Body body) {
    withBare<Extents, ImageCalls>(gpu, images, {images.sides.most, images.sides.most}, body);
}

} // namespace bench
