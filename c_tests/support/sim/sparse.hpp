// Sparse binding for the simulated driver. It keeps its own record of which tile has which page,
// and fails the test for a bind that breaks Vulkan's rules or takes a page that may still be bound.
#pragma once

#include "../check.h"
#include "../sim.h"

#include <array>
#include <map>
#include <tuple>
#include <vector>

constexpr VkDeviceSize PAGE = 64 * KIB;
constexpr uint32_t TAIL = UINT32_MAX; // The level of a mip tail's pages, and of metadata's.
constexpr VkSampleCountFlags SAMPLE_COUNTS = 1 | 2 | 4 | 8 | 16;
constexpr uint32_t TAIL_PAGES = 3;
constexpr uint32_t METADATA_PAGES = 2;

using Triple = std::array<uint32_t, 3>;

// What is bound by byte offset counts its pages along x.
struct Tile {
    uint64_t resource = 0;
    VkImageAspectFlags aspects = 0;
    uint32_t level = 0;
    uint32_t layer = 0;
    Triple at{};

    auto key() const { return std::tie(resource, aspects, level, layer, at); }
    bool operator<(const Tile& other) const { return key() < other.key(); }
    bool operator==(const Tile& other) const { return key() == other.key(); }
};

using Page = std::pair<VkDeviceMemory, VkDeviceSize>;

// How the driver lays out the images that are created from now on.
struct ImageTraits {
    bool single_tail = false;
    bool metadata = false;
    bool separate_stencil = false; // With tiles twice as wide and high as depth's.
};

struct DriverResource {
    bool is_image = false;
    VkFlags flags = 0;
    VkDeviceSize size = 0;
    VkImageCreateInfo image{};
    std::vector<VkSparseImageMemoryRequirements> parts;
    uint64_t last_step = 0; // Of its latest bind.

    Triple level_extent(uint32_t level, VkImageAspectFlags aspects = 0) const;
};

struct SparseState {
    ImageTraits traits;
    bool pages_may_move = false; // From the tiles that a batch unbinds to one that it binds.
    bool knows_format = true;
    VkDeviceSize buffer_padding = 0; // What a buffer needs beyond its size.

    // Submissions are numbered from 1. A bind belongs to the next, which is `open_step`.
    uint64_t open_step = 1;
    uint64_t done_step = 0;
    std::vector<SimSignal> signals; // Of the binds since the latest submission.

    std::map<uint64_t, DriverResource> resources;
    std::map<Tile, Page> bound;
    struct PageUse {
        size_t tiles = 0;
        uint64_t unbound_in = 0;
    };
    std::map<Page, PageUse> pages;

    // For each semaphore that the driver created, whether it has a signal that nothing waits for
    // yet.
    std::map<uint64_t, bool> semaphores;
    uint64_t submissions = 0;
    struct Submission {
        size_t binds = 0;
        std::vector<std::pair<VkSemaphore, uint64_t>> waits, signals; // The user's, with values.
        bool has_values = false;
        VkFence fence = VK_NULL_HANDLE;
    } latest;
};

// A test may use it while no other thread is in the driver.
SparseState& sim_sparse(Sim* sim);

inline Triple sides(VkExtent3D extent) {
    return {extent.width, extent.height, extent.depth};
}

// Calls `visit` with every position from `first` up to `end`, x fastest.
template <typename Visit>
void for_each_in_box(Triple first, Triple end, Visit visit) {
    for (uint32_t z = first[2]; z < end[2]; ++z) {
        for (uint32_t y = first[1]; y < end[1]; ++y) {
            for (uint32_t x = first[0]; x < end[0]; ++x) {
                visit(Triple{x, y, z});
            }
        }
    }
}
