// A frame graph's transient resources, made anew after a resize: by the aliasing planner, against
// one vmaCreateImage or vmaCreateBuffer for each, which is what most users of VMA settle for.
#include "harness/commands.hpp"
#include "harness/workload.hpp"

#if BENCH_VMA_RS
#include "harness/services.hpp"
#endif

namespace bench {
namespace {

constexpr uint32_t kResources = 200;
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
Graph drawGraph(Random& random, size_t resources) {
    const uint32_t passes = uint32_t(resources / 2);
    const uint32_t reaches[] = {2, 2, 2, 2, 2, 2, 8, 8, 8, passes};
    constexpr uint32_t kHalvings[] = {0, 0, 0, 1, 1, 2, 3};
    Graph graph(resources);
    for (Transient& it : graph) {
        const uint32_t halvings = kHalvings[random.below(std::size(kHalvings))];
        const uint32_t reach = reaches[random.below(std::size(reaches))];
        it.isBuffer = random.below(4) == 0;
        it.buffer = bufferInfo(random.logUniform({KiB, 8 * MiB}));
        it.image = textureInfo(1920 >> halvings, 1080 >> halvings);
        it.image.arrayLayers = random.powerOfTwo({1, 4});
        it.firstPass = random.below(passes);
        it.lastPass = std::min(passes, it.firstPass + 1 + random.below(reach));
    }
    return graph;
}

#if BENCH_VMA_RS
/// Buffers whose sizes all differ and whose lifetimes are long. No packing comes close to the peak,
/// so the planner searches for as long as it may.
Graph drawHardGraph(Random& random, size_t resources) {
    const uint32_t passes = uint32_t(resources);
    Graph graph(resources);
    for (Transient& it : graph) {
        it.isBuffer = true;
        it.buffer = bufferInfo(1 + random.below(4 * KiB));
        it.firstPass = random.below(passes);
        it.lastPass = it.firstPass + random.below(1 + passes / 4);
    }
    return graph;
}

using Planner = Service<VmaxAliasingPlanner, vmaxCreateAliasingPlanner, vmaxDestroyAliasingPlanner>;

VmaxAliasingPlannerCreateInfo plannerInfo(VmaxTimeline timeline) {
    return {VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO, nullptr, timeline};
}

class Transients {
public:
    explicit Transients(VmaAllocator allocator)
        : timeline(allocator), planner(allocator, plannerInfo(timeline)) {}

    void replace(const Graph& graph) {
        resources_.resize(graph.size());
        planned_.resize(graph.size());
        for (size_t i = 0; i < graph.size(); ++i) {
            resources_[i].pImageInfo = graph[i].isBuffer ? nullptr : &graph[i].image;
            resources_[i].pBufferInfo = graph[i].isBuffer ? &graph[i].buffer : nullptr;
            resources_[i].firstPass = graph[i].firstPass;
            resources_[i].lastPass = graph[i].lastPass;
            resources_[i].firstLayout = VK_IMAGE_LAYOUT_GENERAL;
        }
        const VmaxAliasingPlanInfo info{VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO, nullptr, 0,
                                        uint32_t(graph.size()), resources_.data()};
        check(vmaxPlanAliasing(planner, &info, planned_.data()));
        timeline.finishStep();
    }

    const Timeline timeline;
    const Planner planner;

private:
    std::vector<VmaxTransientResource> resources_;
    std::vector<VmaxPlannedResource> planned_;
};

void aliasingCalls(Run& run) {
    constexpr size_t kCalls = 100'000;
    const Allocator allocator(run.gpu);
    Transients transients(allocator);
    run.timeCall("`vmaxCreateAliasingPlanner` and its destruction", kAlone, kCalls / 10,
                 [&] { Planner(allocator, plannerInfo(transients.timeline)); });
    Commands commands(run.gpu, run.gpu.queue);
    const VkCommandBuffer buffer = commands.begin();
    for (const size_t count : {size_t(12), run.count(3000)}) {
        const Graph graph = drawGraph(run.random, count);
        const std::string of = ", " + countText(count) + " resources";
        run.timeCall("`vmaxPlanAliasing`" + of, kAlone, 4 + 12'000 / count,
                     [&] { transients.replace(graph); });
        uint32_t pass = 0;
        const auto nextPass = [&] { return pass = pass < count / 2 ? pass + 1 : 0; };
        run.timeCall("`vmaxRecordAliasingBarrier`" + of, kAlone, kCalls,
                     [&] { vmaxRecordAliasingBarrier(transients.planner, buffer, nextPass()); });
        VmaxAliasingBarrier barrier;
        run.timeCall("`vmaxGetAliasingBarrier`" + of, kAlone, kCalls,
                     [&] { vmaxGetAliasingBarrier(transients.planner, nextPass(), &barrier); });
    }
    const Graph hard = drawHardGraph(run.random, run.count(500));
    run.timeCall("`vmaxPlanAliasing`, " + countText(hard.size()) +
                     " resources that are hard to pack",
                 kAlone, 3, [&] { transients.replace(hard); });
    VmaxAliasingStatistics statistics;
    run.timeCall("`vmaxGetAliasingStatistics`", kAlone, kCalls,
                 [&] { vmaxGetAliasingStatistics(transients.planner, &statistics); });
}

const Registration ours([] {
    add("aliasing-calls", "extensions", Drivers::Null, aliasingCalls).atMostRounds(3);
});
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
    std::generate(graphs.begin(), graphs.end(), [&] { return drawGraph(run.random, kResources); });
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
