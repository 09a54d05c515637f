// One call that allocates: how it is chosen and made.
#pragma once

#include "world.hpp"

enum class Call {
    CreateBuffer,
    CreateBufferWithAlignment,
    CreateImage,
    ForBuffer,
    ForImage,
    Raw,
    Pages,
    DedicatedBuffer,
    DedicatedImage,
    DedicatedRaw,
};

struct Request {
    Call call;
    const Pool* pool;
    VmaAllocationCreateInfo info;
    Resource resource;
    VkMemoryRequirements requirements;
    VkDeviceSize extra_alignment; // The argument of vmaCreateBufferWithAlignment.
    size_t count;

    bool has(VmaAllocationCreateFlags flag) const { return info.flags & flag; }
    bool automatic() const { return info.usage >= VMA_MEMORY_USAGE_AUTO; }
    bool demands_dedicated() const {
        return call >= Call::DedicatedBuffer || has(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT);
    }
};

// Always a valid one. For ForBuffer and ForImage, its resource exists.
Request choose_request(Actor& actor, Dice dice);
VkResult make_request(World& world, Request& request, VmaAllocation* handles,
                      VmaAllocationInfo* infos);
