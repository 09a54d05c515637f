// The rule that ranks memory types, written as a plain table.
#include "world.hpp"

#include <algorithm>

namespace {

constexpr VkFlags LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkFlags VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkFlags CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkFlags UNCACHED_AMD = VK_MEMORY_PROPERTY_DEVICE_UNCACHED_BIT_AMD;
// Buffers and images use the same two bits.
constexpr VkFlags TRANSFER = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

struct Wishes {
    VkFlags required;
    VkFlags preferred;
    VkFlags avoided;
};

Wishes automatic_wishes(const VmaAllocationCreateInfo& info, bool integrated, bool gpu_use) {
    const bool prefer_host = info.usage == VMA_MEMORY_USAGE_AUTO_PREFER_HOST;
    const bool instead = info.flags & VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT;
    const bool staged = instead && gpu_use && !integrated && !prefer_host;
    const VkFlags required = instead ? 0 : VISIBLE;
    const VkFlags preferred = instead ? VISIBLE : 0;

    if (info.flags & VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT) {
        return staged ? Wishes{0, CACHED | LOCAL, 0} : Wishes{required, preferred | CACHED, 0};
    }
    if (info.flags & VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT) {
        const bool local =
            info.usage == VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE || (gpu_use && !prefer_host);
        return local ? Wishes{required, preferred | LOCAL, CACHED}
                     : Wishes{required, preferred, CACHED | LOCAL};
    }
    return prefer_host ? Wishes{0, 0, LOCAL} : Wishes{0, LOCAL, 0};
}

Wishes usage_wishes(const VmaAllocationCreateInfo& info, bool integrated, bool gpu_use) {
    const VkFlags local = integrated && (info.preferredFlags & VISIBLE) ? 0 : LOCAL;
    switch (info.usage) {
    case VMA_MEMORY_USAGE_UNKNOWN:
        return {0, 0, 0};
    case VMA_MEMORY_USAGE_GPU_ONLY:
        return {0, local, 0};
    case VMA_MEMORY_USAGE_CPU_ONLY:
        return {VISIBLE | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, 0, 0};
    case VMA_MEMORY_USAGE_CPU_TO_GPU:
        return {VISIBLE, local, 0};
    case VMA_MEMORY_USAGE_GPU_TO_CPU:
        return {VISIBLE, CACHED, 0};
    case VMA_MEMORY_USAGE_CPU_COPY:
        return {0, 0, LOCAL};
    case VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED:
        return {VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT, 0, 0};
    default:
        return automatic_wishes(info, integrated, gpu_use);
    }
}

} // namespace

std::vector<uint32_t> ranked_types(const World& world, uint32_t resource_types,
                                   const VmaAllocationCreateInfo& info, VkFlags resource_usage) {
    Wishes wishes = usage_wishes(info, world.gpu.type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                                 resource_usage & ~TRANSFER);
    wishes.required |= info.requiredFlags;
    wishes.preferred |= info.preferredFlags;
    if (!((info.requiredFlags | info.preferredFlags) &
          (UNCACHED_AMD | VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD))) {
        wishes.avoided |= UNCACHED_AMD;
    }

    const uint32_t allowed =
        resource_types & world.allowed_types & (info.memoryTypeBits ? info.memoryTypeBits : ~0U);
    std::vector<uint32_t> types;
    for (uint32_t type = 0; type < world.gpu.type_count; ++type) {
        if ((allowed >> type & 1) && !(wishes.required & ~world.properties(type))) {
            types.push_back(type);
        }
    }
    const auto cost = [&](uint32_t type) {
        return __builtin_popcount(wishes.preferred & ~world.properties(type)) +
               __builtin_popcount(wishes.avoided & world.properties(type));
    };
    std::stable_sort(types.begin(), types.end(),
                     [&](uint32_t one, uint32_t other) { return cost(one) < cost(other); });
    return types;
}
