// A virtual texture of 65,536² texels with 64 MiB resident: a pager, against
// vmaAllocateMemoryPages with one bind a page. The driver's own call does nothing.
#include <array>
#include <cstring>
#include <vector>

#if BENCH_VMA_RS
#include <vk_mem_alloc_ext.h>
#endif

#include "harness/workload.hpp"

namespace bench {
namespace {

constexpr uint32_t kTileTexels = 128;
constexpr uint32_t kSideTiles = 512;
constexpr VkDeviceSize kPageSize = 64 * KiB;
constexpr VkMemoryRequirements kPage{kPageSize, kPageSize, 0b10};
constexpr uint32_t kTilesPerFrame = 256;
/// How many frames a tile stays resident.
constexpr size_t kLifetime = 4;

/// In tiles.
struct Box {
    uint32_t x, y, width, height;
};
using Frame = std::vector<Box>;

// ---- What the null driver lacks ----

PFN_vkGetInstanceProcAddr nullLookUp;
size_t bindsSeen;

void sparseRequirements(VkDevice, VkImage, uint32_t* count, VkSparseImageMemoryRequirements* out) {
    *count = 1;
    if (out != nullptr) {
        *out = {{VK_IMAGE_ASPECT_COLOR_BIT, {kTileTexels, kTileTexels, 1}, 0}, 1, 0, 0, 0};
    }
}

VkResult countBinds(VkQueue, uint32_t, const VkBindSparseInfo* info, VkFence) {
    for (uint32_t i = 0; i < info->imageBindCount; ++i) {
        bindsSeen += info->pImageBinds[i].bindCount;
    }
    return VK_SUCCESS;
}

template <class Owner>
PFN_vkVoidFunction lookUp(Owner, const char* name) {
#define ENTRY(function, ...)                                                                       \
    if (std::strcmp(name, #function) == 0) {                                                       \
        return reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##function>(__VA_ARGS__));     \
    }
    ENTRY(vkGetPhysicalDeviceFeatures, [](VkPhysicalDevice, VkPhysicalDeviceFeatures* features) {
        features->sparseBinding = features->sparseResidencyImage2D = VK_TRUE;
    })
    ENTRY(vkGetPhysicalDeviceSparseImageFormatProperties,
          [](auto, auto, auto, auto, auto, auto, uint32_t* count, auto) { *count = 1; })
    ENTRY(vkGetImageMemoryRequirements2,
          [](auto, auto, VkMemoryRequirements2* out) { out->memoryRequirements = kPage; })
    ENTRY(vkGetImageSparseMemoryRequirements, sparseRequirements)
    ENTRY(vkQueueBindSparse, countBinds)
#undef ENTRY
    return nullLookUp(VK_NULL_HANDLE, name);
}

Gpu withSparseImages(Gpu gpu) {
    nullLookUp = gpu.getInstanceProcAddr;
    gpu.getInstanceProcAddr = lookUp;
    gpu.getDeviceProcAddr = lookUp;
    return gpu;
}

// ---- The two sides ----

#if BENCH_VMA_RS

class Texture {
public:
    Texture(const Gpu& gpu, VmaAllocator allocator) {
        check(vmaxCreateTimeline(allocator, nullptr, &timeline_));
        VmaxPagerCreateInfo pager{};
        pager.sType = VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO;
        pager.timeline = timeline_;
        pager.queue = gpu.queue.handle;
        check(vmaxCreatePager(allocator, &pager, &pager_));
        VkImageCreateInfo info = textureInfo(kSideTiles * kTileTexels, kSideTiles * kTileTexels);
        info.flags = VK_IMAGE_CREATE_SPARSE_BINDING_BIT | VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT;
        VkImage image;
        check(vmaxCreateSparseImage(pager_, &info, &image, &resource_));
    }
    ~Texture() {
        vmaxDestroySparseResourceLater(resource_);
        vmaxDestroyPager(pager_);
        vmaxDestroyTimeline(timeline_);
    }

    void update(const Frame& going, const Frame& coming) {
        VmaxSparseBatch batch{};
        batch.sType = VMAX_STRUCTURE_TYPE_SPARSE_BATCH;
        batch.releaseCount = uint32_t(going.size());
        batch.pReleases = describe(going, releases_);
        batch.commitCount = uint32_t(coming.size());
        batch.pCommits = describe(coming, commits_);
        check(vmaxBindSparse(pager_, &batch, nullptr));
        check(vmaxEndStep(timeline_, nullptr, nullptr));
    }

    size_t residentTiles() const {
        VmaxPagerStatistics statistics;
        vmaxGetPagerStatistics(pager_, &statistics);
        return statistics.residentBytes / kPageSize;
    }

private:
    using Regions = std::array<VmaxSparseRegion, kTilesPerFrame>;

    const VmaxSparseRegion* describe(const Frame& frame, Regions& regions) const {
        for (size_t i = 0; i < frame.size(); ++i) {
            regions[i].resource = resource_;
            regions[i].flags = VMAX_SPARSE_REGION_IN_TILES_BIT;
            regions[i].offset = {int32_t(frame[i].x), int32_t(frame[i].y), 0};
            regions[i].extent = {frame[i].width, frame[i].height, 1};
        }
        return regions.data();
    }

    VmaxTimeline timeline_;
    VmaxPager pager_;
    VmaxSparseResource resource_;
    Regions releases_{}, commits_{};
};

#else

/// The least that will do: a flat page table, no checks, no order of use, and no rollback.
class Texture {
public:
    Texture(const Gpu& gpu, VmaAllocator allocator)
        : allocator_(allocator), queue_(gpu.queue.handle), bind_(BENCH_VK(gpu, vkQueueBindSparse)) {
    }
    ~Texture() {
        vmaFreeMemoryPages(allocator_, retiring_.size(), retiring_.data());
        vmaFreeMemoryPages(allocator_, table_.size(), table_.data());
    }

    void update(const Frame& going, const Frame& coming) {
        vmaFreeMemoryPages(allocator_, retiring_.size(), retiring_.data());
        retiring_.clear();
        binds_.clear();
        forEachTile(going, [&](VmaAllocation& entry, VkSparseImageMemoryBind&) {
            retiring_.push_back(entry);
            entry = nullptr;
        });

        const VmaAllocationCreateInfo memory = deviceLocal();
        check(vmaAllocateMemoryPages(allocator_, &kPage, &memory, kTilesPerFrame, pages_.data(),
                                     places_.data()));
        size_t next = 0;
        forEachTile(coming, [&](VmaAllocation& entry, VkSparseImageMemoryBind& bind) {
            entry = pages_[next];
            bind.memory = places_[next].deviceMemory;
            bind.memoryOffset = places_[next++].offset;
        });

        const VkSparseImageMemoryBindInfo image{VK_NULL_HANDLE, uint32_t(binds_.size()),
                                                binds_.data()};
        auto batch = vulkan<VkBindSparseInfo>(VK_STRUCTURE_TYPE_BIND_SPARSE_INFO);
        batch.imageBindCount = 1;
        batch.pImageBinds = &image;
        check(bind_(queue_, 1, &batch, VK_NULL_HANDLE));
    }

    size_t residentTiles() const {
        return table_.size() - std::count(table_.begin(), table_.end(), nullptr);
    }

private:
    template <class Visit>
    void forEachTile(const Frame& frame, Visit visit) {
        for (const Box& box : frame) {
            for (uint32_t y = box.y; y < box.y + box.height; ++y) {
                for (uint32_t x = box.x; x < box.x + box.width; ++x) {
                    VkSparseImageMemoryBind& bind = binds_.emplace_back();
                    bind.subresource.aspectMask = VK_IMAGE_ASPECT_COLOR_BIT;
                    bind.offset = {int32_t(x * kTileTexels), int32_t(y * kTileTexels), 0};
                    bind.extent = {kTileTexels, kTileTexels, 1};
                    visit(table_[y * kSideTiles + x], bind);
                }
            }
        }
    }

    VmaAllocator allocator_;
    VkQueue queue_;
    PFN_vkQueueBindSparse bind_;
    std::vector<VmaAllocation> table_ = std::vector<VmaAllocation>(kSideTiles * kSideTiles);
    std::vector<VmaAllocation> retiring_;
    std::vector<VkSparseImageMemoryBind> binds_;
    std::array<VmaAllocation, kTilesPerFrame> pages_;
    std::array<VmaAllocationInfo, kTilesPerFrame> places_;
};

#endif

// ---- The workload ----

/// Squares of `side` tiles, in random places and order. No two overlap.
std::vector<Frame> drawFrames(Random& random, uint32_t side) {
    std::vector<Box> boxes;
    for (uint32_t y = 0; y < kSideTiles; y += side) {
        for (uint32_t x = 0; x < kSideTiles; x += side) {
            boxes.push_back({x, y, side, side});
            std::swap(boxes.back(), boxes[random.below(boxes.size())]);
        }
    }
    std::vector<Frame> frames;
    const size_t perFrame = kTilesPerFrame / (side * side);
    for (auto first = boxes.begin(); first != boxes.end(); first += perFrame) {
        frames.emplace_back(first, first + perFrame);
    }
    return frames;
}

void streamTiles(Run& run, const std::string& what, uint32_t side) {
    const Gpu gpu = withSparseImages(run.gpu);
    const std::vector<Frame> frames = drawFrames(run.random, side);
    Allocator allocator(gpu);
    Texture texture(gpu, allocator);
    size_t now = 0;
    for (; now < kLifetime; ++now) {
        texture.update({}, frames[now]);
    }
    const size_t count = run.repeats(2000);
    const auto stream = [&] {
        bindsSeen = 0;
        for (const size_t end = now + count; now < end; ++now) {
            texture.update(frames[(now - kLifetime) % frames.size()], frames[now % frames.size()]);
        }
    };
    stream();
    run.reportTime("Commit and release a sparse tile, " + what, faster(4),
                   run.time(count * kTilesPerFrame, stream));
    run.report("Binds for 512 sparse tiles, " + what, Unit::Count, kNoMore,
               double(bindsSeen) / count);
    expect(texture.residentTiles() == kLifetime * kTilesPerFrame, "tiles were lost");
}

void sparseTiles(Run& run) {
    streamTiles(run, "in regions of 16 × 16", 16);
    streamTiles(run, "in regions of 4 × 4", 4);
    streamTiles(run, "scattered", 1);
}

const Registration registration([] {
    add("sparse-tiles", "services", Drivers::Null, sparseTiles);
});

} // namespace
} // namespace bench
