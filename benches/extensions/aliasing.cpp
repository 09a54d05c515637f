// A frame graph's transient resources, made anew after a resize: by the aliasing planner, against
// one vmaCreateImage or vmaCreateBuffer for each, which is what most users of VMA settle for.
#include "harness/workload.hpp"

#if BENCH_VMA_RS
#include <vk_mem_alloc_ext.h>
#endif

namespace bench {
namespace {

constexpr uint32_t kResources = 200;
constexpr uint32_t kPasses = 100;
constexpr size_t kGraphs = 50;

struct Transient {
    bool isBuffer;
    VkBufferCreateInfo buffer;
    VkImageCreateInfo image;
    uint32_t firstPass;
    uint32_t lastPass;
};

using Graph = std::vector<Transient>;

/// Render targets of 1920 x 1080 or a fraction of it, and a buffer for every three. Most are read
/// within two passes, and a few much later.
Graph drawGraph(Random& random) {
    constexpr uint32_t kReaches[] = {2, 2, 2, 2, 2, 2, 8, 8, 8, kPasses};
    constexpr uint32_t kHalvings[] = {0, 0, 0, 1, 1, 2, 3};
    Graph graph(kResources);
    for (Transient& it : graph) {
        const uint32_t halvings = kHalvings[random.below(std::size(kHalvings))];
        const uint32_t reach = kReaches[random.below(std::size(kReaches))];
        it.isBuffer = random.below(4) == 0;
        it.buffer = bufferInfo(random.logUniform({KiB, 8 * MiB}));
        it.image = textureInfo(1920 >> halvings, 1080 >> halvings);
        it.image.arrayLayers = random.powerOfTwo({1, 4});
        it.firstPass = random.below(kPasses);
        it.lastPass = std::min(kPasses, it.firstPass + 1 + random.below(reach));
    }
    return graph;
}

#if BENCH_VMA_RS
class Transients {
public:
    explicit Transients(VmaAllocator allocator) {
        check(vmaxCreateTimeline(allocator, nullptr, &timeline_));
        const VmaxAliasingPlannerCreateInfo info{VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO,
                                                 nullptr, timeline_};
        check(vmaxCreateAliasingPlanner(allocator, &info, &planner_));
    }
    ~Transients() {
        vmaxDestroyAliasingPlanner(planner_);
        vmaxDestroyTimeline(timeline_);
    }

    void replace(const Graph& graph) {
        VmaxTransientResource resources[kResources]{};
        VmaxPlannedResource planned[kResources];
        for (uint32_t i = 0; i < kResources; ++i) {
            resources[i].pImageInfo = graph[i].isBuffer ? nullptr : &graph[i].image;
            resources[i].pBufferInfo = graph[i].isBuffer ? &graph[i].buffer : nullptr;
            resources[i].firstPass = graph[i].firstPass;
            resources[i].lastPass = graph[i].lastPass;
            resources[i].firstLayout = VK_IMAGE_LAYOUT_GENERAL;
        }
        const VmaxAliasingPlanInfo info{VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO, nullptr, 0,
                                        kResources, resources};
        check(vmaxPlanAliasing(planner_, &info, planned));
        check(vmaxEndStep(timeline_, nullptr, nullptr));
    }

private:
    VmaxTimeline timeline_;
    VmaxAliasingPlanner planner_;
};
#else
class Transients {
public:
    explicit Transients(VmaAllocator allocator) : allocator_(allocator) {}
    ~Transients() { replace({}); }

    void replace(const Graph& graph) {
        for (const Buffer& it : buffers_) {
            vmaDestroyBuffer(allocator_, it.handle, it.allocation);
        }
        for (const Image& it : images_) {
            vmaDestroyImage(allocator_, it.handle, it.allocation);
        }
        buffers_.clear();
        images_.clear();
        const VmaAllocationCreateInfo memory = automatic();
        for (const Transient& it : graph) {
            if (it.isBuffer) {
                Buffer& made = buffers_.emplace_back();
                check(vmaCreateBuffer(allocator_, &it.buffer, &memory, &made.handle,
                                      &made.allocation, nullptr));
            } else {
                Image& made = images_.emplace_back();
                check(vmaCreateImage(allocator_, &it.image, &memory, &made.handle, &made.allocation,
                                     nullptr));
            }
        }
    }

private:
    VmaAllocator allocator_;
    std::vector<Buffer> buffers_;
    std::vector<Image> images_;
};
#endif

void aliasing(Run& run) {
    std::vector<Graph> graphs(kGraphs);
    std::generate(graphs.begin(), graphs.end(), [&] { return drawGraph(run.random); });
    Allocator allocator(run.gpu);
    Transients transients(allocator);

    transients.replace(graphs[0]);
    run.report("200 transient resources: memory held", Unit::Bytes, kNoMore, allocator.held());
    size_t next = 0;
    run.timeCall("200 transient resources: planned and created", atMost(1e6), 4 * kGraphs,
                 [&] { transients.replace(graphs[++next % kGraphs]); });
}

const Registration registration([] { add("aliasing", "services", Drivers::Null, aliasing); });

} // namespace
} // namespace bench
