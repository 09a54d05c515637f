// A pager on the fixture, and short ways to say what a batch holds.
#pragma once

#include "fixture.h"
#include "sim/sparse.hpp"

#include <set>

inline SparseState& driver() {
    return sim_sparse(sim);
}

constexpr VkFlags SPARSE = VK_IMAGE_CREATE_SPARSE_BINDING_BIT;
constexpr VkFlags RESIDENCY = SPARSE | VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT;
constexpr VkFlags ALIASED = RESIDENCY | VK_IMAGE_CREATE_SPARSE_ALIASED_BIT;
constexpr VkFlags IN_TILES = VMAX_SPARSE_REGION_IN_TILES_BIT;
constexpr VkFlags MIP_TAIL = VMAX_SPARSE_REGION_MIP_TAIL_BIT;
constexpr VkFlags PINNED = VMAX_SPARSE_REGION_PINNED_BIT;
constexpr uint32_t TO_EDGE = UINT32_MAX;

using Region = VmaxSparseRegion;
using Regions = std::vector<Region>;

struct Resource {
    VmaxSparseResource handle = nullptr;
    uint64_t id = 0; // Its VkBuffer or VkImage.

    Region texels(VkOffset3D offset, VkExtent3D extent, VkImageSubresource subresource = {}) const {
        return {handle, 0, subresource, offset, extent};
    }
    // Of level 0 of an image, or of a buffer, which has one row.
    Region tiles(uint32_t x, uint32_t y, uint32_t width = 1, uint32_t height = 1) const {
        return {handle, IN_TILES, {}, {int32_t(x), int32_t(y), 0}, {width, height}, x, width};
    }
    Region level(uint32_t level, uint32_t layer = 0) const {
        return texels({}, {TO_EDGE, TO_EDGE, TO_EDGE}, {0, level, layer});
    }
    Region tail(uint32_t layer = 0) const { return {handle, MIP_TAIL, {0, 0, layer}}; }
    Region bytes(VkDeviceSize offset, VkDeviceSize size) const {
        return {handle, 0, {}, {}, {}, offset, size};
    }
};

inline Region pinned(Region region) {
    region.flags |= PINNED;
    return region;
}

struct Batch {
    Regions releases, commits;
    std::vector<VmaxSparseShare> shares;

    VmaxSparseBatch info() const;
};

VkImageCreateInfo image_info(VkExtent3D extent, uint32_t levels = 1, uint32_t layers = 1,
                             VkFlags flags = RESIDENCY);
VkBufferCreateInfo buffer_info(VkDeviceSize size, VkFlags flags = RESIDENCY);

// When it ends, nothing may be left of the pager, and no message may have gone unchecked.
struct World {
    explicit World(VkDeviceSize limit = 0, VkDeviceSize heap_size = 64 * GIB);
    World(const World&) = delete;
    ~World();

    VmaxPagerCreateInfo pager_info() const;
    Resource create(const VkImageCreateInfo& info);
    Resource create(const VkBufferCreateInfo& info);
    void destroy(Resource resource);

    VkResult bind(const Batch& batch);
    void commit(Regions regions) { CHECK_VK(bind({{}, regions})); }
    void release(Regions regions) { CHECK_VK(bind({regions})); }

    // Ends the open step, and lets the GPU finish all but the latest `behind` of the ended ones.
    void end_step(uint64_t behind = 0);

    uint32_t resident(Region region);
    VmaxPagerStatistics statistics();

    VmaxPager pager = nullptr;
    std::set<VmaxSparseResource> live;
    VmaxSparseResult result{}; // Of the latest batch.
};
