// A virtual texture of 65,536² texels with 64 MiB resident: a pager, against
// vmaAllocateMemoryPages with one bind a page. The driver's own call does nothing. And the
// pager's other calls, alone.
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "harness/workload.hpp"

#if BENCH_VMA_RS
#include "harness/services.hpp"
#endif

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
        features->sparseResidencyBuffer = features->sparseResidencyAliased = VK_TRUE;
    })
    ENTRY(vkGetPhysicalDeviceSparseImageFormatProperties,
          [](auto, auto, auto, auto, auto, auto, uint32_t* count, auto) { *count = 1; })
    ENTRY(vkGetImageMemoryRequirements2,
          [](auto, auto, VkMemoryRequirements2* out) { out->memoryRequirements = kPage; })
    ENTRY(vkGetBufferMemoryRequirements2,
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

struct Pager : Service<VmaxPager, vmaxCreatePager, vmaxDestroyPager> {
    Pager(const Gpu& gpu, VmaAllocator allocator, VmaxTimeline timeline)
        : Service(allocator, VmaxPagerCreateInfo{VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO, nullptr,
                                                 timeline, gpu.queue.handle, 0, nullptr, nullptr}) {
    }

    VmaxSparseResource createImage(uint32_t sideTiles, uint32_t layers = 1) const {
        VkImageCreateInfo info = textureInfo(sideTiles * kTileTexels, sideTiles * kTileTexels);
        info.flags = VK_IMAGE_CREATE_SPARSE_BINDING_BIT | VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT |
                     VK_IMAGE_CREATE_SPARSE_ALIASED_BIT;
        info.arrayLayers = layers;
        VkImage image;
        VmaxSparseResource resource;
        check(vmaxCreateSparseImage(*this, &info, &image, &resource));
        return resource;
    }

    size_t residentTiles() const {
        VmaxPagerStatistics statistics;
        vmaxGetPagerStatistics(*this, &statistics);
        return statistics.residentBytes / kPageSize;
    }
};

class Texture {
public:
    Texture(const Gpu& gpu, VmaAllocator allocator)
        : timeline_(allocator), pager_(gpu, allocator, timeline_) {}
    ~Texture() { vmaxDestroySparseResourceLater(resource_); }

    void update(const Frame& going, const Frame& coming) {
        VmaxSparseBatch batch{};
        batch.sType = VMAX_STRUCTURE_TYPE_SPARSE_BATCH;
        batch.releaseCount = uint32_t(going.size());
        batch.pReleases = describe(going, releases_);
        batch.commitCount = uint32_t(coming.size());
        batch.pCommits = describe(coming, commits_);
        check(vmaxBindSparse(pager_, &batch, nullptr));
        timeline_.finishStep();
    }

    size_t residentTiles() const { return pager_.residentTiles(); }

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

    Timeline timeline_;
    Pager pager_;
    VmaxSparseResource resource_ = pager_.createImage(kSideTiles);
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
    run.reportTime("Commit and release a sparse tile, " + what, side > 1 ? faster(4) : kNoTarget,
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

#if BENCH_VMA_RS

// ---- The other calls ----

class PagerCalls {
public:
    explicit PagerCalls(Run& run) : run_(run) {}

    void timeSmallCalls() {
        time("`vmaxCreatePager` and its destruction", 1000,
             [&] { Pager(gpu_, allocator_, timeline_); });
        for (const uint32_t side : {1u, kSideTiles}) {
            time("`vmaxCreateSparseImage` of " + plural(side * side * side, "tile") +
                     " and its destruction",
                 kCalls, [&] { destroy(pager_.createImage(side, side)); });
            VkBufferCreateInfo info = bufferInfo(side * side * kPageSize);
            info.flags =
                VK_BUFFER_CREATE_SPARSE_BINDING_BIT | VK_BUFFER_CREATE_SPARSE_RESIDENCY_BIT;
            time("`vmaxCreateSparseBuffer` of " + plural(side * side, "tile") +
                     " and its destruction",
                 kCalls, [&] {
                     VkBuffer buffer;
                     VmaxSparseResource resource;
                     check(vmaxCreateSparseBuffer(pager_, &info, &buffer, &resource));
                     destroy(resource);
                 });
        }
        image_ = pager_.createImage(kSideTiles);
        VmaxSparseLayout layout;
        time("`vmaxGetSparseLayout`", kShortCalls,
             [&] { check(vmaxGetSparseLayout(image_, 0, &layout)); });
        time("`vmaxSetResidentLimit`", kShortCalls, [&] { vmaxSetResidentLimit(pager_, 0); });
        time("`vmaxGetPagerStatistics`", kShortCalls, [&] { pager_.residentTiles(); });
        time("`vmaxTrimPager` with nothing to give back", kShortCalls,
             [&] { vmaxTrimPager(pager_); });
        time("`vmaxBindSparse` of an empty batch", kCalls, [&] { bind([](auto&) {}); });
        destroy(std::exchange(image_, nullptr));
    }

    /// With so many rows of the texture resident.
    void timeWith(uint32_t rows) {
        const std::string among = ", with " + countText(rows * kSideTiles) + " resident";
        const VmaxSparseRegion resident = renew(rows), one = tiles({0, 0, 1, 1});
        const VmaxSparseRegion all = tiles({0, 0, kSideTiles, kSideTiles});
        VmaxResidency found;
        std::vector<uint8_t> map(kSideTiles * kSideTiles);
        time("`vmaxGetResidency` of one tile" + among, kCalls,
             [&] { check(vmaxGetResidency(pager_, &one, &found, 0, nullptr)); });
        time("`vmaxGetResidency` of 262,144 tiles with a map" + among, 8,
             [&] { check(vmaxGetResidency(pager_, &all, &found, map.size(), map.data())); });
        expect(found.residentCount == rows * kSideTiles, "tiles were lost");

        const VmaxSparseRegion square = tiles({0, 0, 128, 2});
        time("`vmaxBindSparse` that uses 256 tiles again" + among, kBatches,
             [&] { commit(square); });
        const VmaxSparseShare share{one, tiles({0, kSideTiles - 2, 128, 2})};
        time("`vmaxBindSparse` that releases and shares 256 tiles" + among, kBatches, [&] {
            bind([&](VmaxSparseBatch& batch) { batch.shareCount = 1, batch.pShares = &share; });
            release(share.destination);
        });
        vmaxSetResidentLimit(pager_, rows * kSideTiles * kPageSize);
        uint32_t next = 2 * rows;
        time("`vmaxBindSparse` that evicts 256 tiles" + among, kBatches, [&] {
            commit(tiles({next % 2 * 256, next / 2 % kSideTiles, 256, 1}));
            expect(result_.evictedCount != 0, "nothing was evicted");
            ++next;
        });
        vmaxSetResidentLimit(pager_, 0);
        run_.timeCallAfter(
            "`vmaxBindSparse` that releases the whole level" + among, kAlone, 4,
            [&] { commit(resident); }, [&] { release(all); });
        run_.timeCallAfter(
            "`vmaxDestroySparseResourceLater` and `vmaxTrimPager`" + among, kAlone, 4,
            [&] { renew(rows); }, [&] { destroy(std::exchange(image_, nullptr)); });
    }

    /// With so many old tiles on one page that stays, as when empty space shares a tile of zeros.
    void timeWithSharers(uint32_t rows) {
        image_ = pager_.createImage(kSideTiles);
        VmaxSparseShare share{tiles({0, 0, 1, 1}), tiles({0, 2, 500, rows})};
        share.source.flags |= VMAX_SPARSE_REGION_PINNED_BIT;
        commit(share.source);
        bind([&](VmaxSparseBatch& batch) { batch.shareCount = 1, batch.pShares = &share; });
        uint32_t next = 0;
        const auto commitNext = [&] { commit(tiles({next++ % kSideTiles, 1, 1, 1})); };
        vmaxSetResidentLimit(pager_, 2 * kPageSize);
        commitNext();
        commitNext();
        time("`vmaxBindSparse` that evicts one tile, with " + countText(500 * rows) +
                 " on a shared page",
             kBatches, [&] {
                 commitNext();
                 expect(result_.evictedCount == 1, "not one tile was evicted");
             });
        vmaxSetResidentLimit(pager_, 0);
        destroy(std::exchange(image_, nullptr));
    }

private:
    static constexpr size_t kCalls = 10'000, kBatches = 1000;

    template <class Call>
    void time(const std::string& label, size_t calls, Call call) {
        run_.timeCall(label, kAlone, calls, call);
    }

    VmaxSparseRegion tiles(Box box) const {
        return {image_,
                VMAX_SPARSE_REGION_IN_TILES_BIT,
                {},
                {int32_t(box.x), int32_t(box.y), 0},
                {box.width, box.height, 1},
                0,
                0};
    }

    /// Replaces the image by one with `rows` resident, and returns those.
    VmaxSparseRegion renew(uint32_t rows) {
        destroy(image_);
        image_ = pager_.createImage(kSideTiles);
        const VmaxSparseRegion resident = tiles({0, 0, kSideTiles, rows});
        commit(resident);
        return resident;
    }

    template <class Fill>
    void bind(Fill fill) {
        auto batch = extension<VmaxSparseBatch>(VMAX_STRUCTURE_TYPE_SPARSE_BATCH);
        fill(batch);
        check(vmaxBindSparse(pager_, &batch, &result_));
        timeline_.finishStep();
    }
    void commit(const VmaxSparseRegion& region) {
        bind([&](VmaxSparseBatch& batch) { batch.commitCount = 1, batch.pCommits = &region; });
    }
    void release(const VmaxSparseRegion& region) {
        bind([&](VmaxSparseBatch& batch) { batch.releaseCount = 1, batch.pReleases = &region; });
    }
    void destroy(VmaxSparseResource resource) {
        vmaxDestroySparseResourceLater(resource);
        timeline_.finishStep();
        vmaxTrimPager(pager_);
    }

    Run& run_;
    const Gpu gpu_ = withSparseImages(run_.gpu);
    const Allocator allocator_{gpu_};
    const Timeline timeline_{allocator_};
    const Pager pager_{gpu_, allocator_, timeline_};
    VmaxSparseResource image_ = nullptr;
    VmaxSparseResult result_;
};

const Registration ours([] {
    add("pager-calls", "extensions", Drivers::Null, [](Run& run) {
        PagerCalls calls(run);
        calls.timeSmallCalls();
        calls.timeWith(2);
        calls.timeWith(run.quick() ? 4 : 256);
        calls.timeWithSharers(1);
        calls.timeWithSharers(100);
    }).atMostRounds(3);
});

#endif

const Registration registration([] {
    add("sparse-tiles", "services", Drivers::Null, sparseTiles);
});

} // namespace
} // namespace bench
