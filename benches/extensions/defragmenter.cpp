// Automatic defragmentation, against one of the peer's passes a frame with the same byte limit and
// the buffers recreated by hand. Only host time counts, not submitting and waiting.
#include <utility>

#include "harness/commands.hpp"
#include "harness/workload.hpp"

#if BENCH_VMA_RS
#include "harness/services.hpp"
#endif

namespace bench {
namespace {

constexpr Range kSizes{4 * KiB, 384 * KiB};
constexpr VkDeviceSize kBytesPerFrame = 64 * MiB;

struct Mesh {
    Buffer buffer;
    VkBufferCreateInfo info;
};

void createMesh(Run& run, VmaAllocator allocator, Mesh& mesh, Range sizes = kSizes) {
    VmaAllocationCreateInfo memory = automatic();
    memory.pUserData = &mesh;
    mesh.info = bufferInfo(run.random.logUniform(run.sizes(sizes)),
                           kMeshUsage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    check(vmaCreateBuffer(allocator, &mesh.info, &memory, &mesh.buffer.handle,
                          &mesh.buffer.allocation, nullptr));
}

/// What is left of `count` meshes when 60% are freed.
std::vector<Mesh> fragment(Run& run, VmaAllocator allocator, size_t count, Range sizes = kSizes) {
    std::vector<Mesh> meshes(count);
    for (Mesh& mesh : meshes) {
        createMesh(run, allocator, mesh, sizes);
    }
    while (meshes.size() > count * 2 / 5) {
        std::swap(meshes[run.random.below(meshes.size())], meshes.back());
        vmaDestroyBuffer(allocator, meshes.back().buffer.handle, meshes.back().buffer.allocation);
        meshes.pop_back();
    }
    for (Mesh& mesh : meshes) {
        vmaSetAllocationUserData(allocator, mesh.buffer.allocation, &mesh);
    }
    return meshes;
}

double liveBytes(const std::vector<Mesh>& meshes) {
    double bytes = 0;
    for (const Mesh& mesh : meshes) {
        bytes += double(mesh.info.size);
    }
    return bytes;
}

void destroyAll(const Allocator& allocator, const std::vector<Mesh>& meshes) {
    allocator.expectLive(meshes.size());
    for (const Mesh& mesh : meshes) {
        vmaDestroyBuffer(allocator, mesh.buffer.handle, mesh.buffer.allocation);
    }
}

#if BENCH_VMA_RS

using Defragmenter = Service<VmaxDefragmenter, vmaxCreateDefragmenter, vmaxDestroyDefragmenter>;

VmaxDefragmenterCreateInfo defragmenterInfo(VmaxTimeline timeline) {
    auto info = extension<VmaxDefragmenterCreateInfo>(VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO);
    info.timeline = timeline;
    info.maxBytesPerCall = kBytesPerFrame;
    return info;
}

class Mover {
public:
    Mover(const Gpu&, VmaAllocator allocator, const std::vector<Mesh>& meshes)
        : timeline_(allocator), defragmenter_(allocator, defragmenterInfo(timeline_)) {
        for (const Mesh& mesh : meshes) {
            add(mesh);
        }
    }

    void add(const Mesh& mesh) {
        auto movable = extension<VmaxMovableInfo>(VMAX_STRUCTURE_TYPE_MOVABLE_INFO);
        movable.allocation = mesh.buffer.allocation;
        movable.buffer = mesh.buffer.handle;
        movable.pBufferInfo = &mesh.info;
        check(vmaxAddMovable(defragmenter_, &movable));
    }
    void remove(const Mesh& mesh) {
        check(vmaxRemoveMovable(defragmenter_, mesh.buffer.allocation));
    }
    void destroyLater(const Mesh& mesh) {
        check(vmaxDestroyMovableLater(defragmenter_, mesh.buffer.allocation));
    }

    /// Returns whether another frame is needed.
    bool record(VkCommandBuffer commands) {
        uint32_t count;
        const VmaxMove* moves;
        const VkResult result = vmaxDefragment(defragmenter_, commands, &count, &moves);
        expect(result >= VK_SUCCESS, "defragmentation failed");
        for (uint32_t i = 0; i < count; ++i) {
            static_cast<Mesh*>(moves[i].pUserData)->buffer.handle = moves[i].newBuffer;
        }
        return result == VK_INCOMPLETE;
    }
    void retire() { timeline_.finishStep(); }

private:
    Timeline timeline_;
    Defragmenter defragmenter_;
};

/// Replaces `perFrame` random meshes in every frame, from a fragmented heap on.
void measureStreaming(Run& run, size_t perFrame) {
    const Allocator allocator(run.gpu);
    std::vector<Mesh> meshes = fragment(run, allocator, run.count(15'000));
    Commands commands(run.gpu, run.gpu.queue);
    Mover mover(run.gpu, allocator, meshes);
    const size_t frames = run.repeats(600);
    double time = 0, held = 0, live = 0;
    for (size_t frame = 0; frame < 2 * frames; ++frame) {
        const VkCommandBuffer buffer = commands.begin();
        const double took = timeOnce([&] { mover.record(buffer); });
        for (size_t i = 0; i < perFrame; ++i) {
            Mesh& mesh = meshes[run.random.below(meshes.size())];
            mover.destroyLater(mesh);
            createMesh(run, allocator, mesh);
            mover.add(mesh);
        }
        commands.submitAndWait();
        mover.retire();
        if (frame >= frames) {
            time += took;
            held += allocator.held();
            live += liveBytes(meshes);
        }
    }
    const std::string what = "Automatic defragmentation while " + countText(perFrame) + " of " +
                             countText(meshes.size()) + " are replaced a frame: ";
    run.reportTime(what + "mean call", kAlone, time / double(frames));
    run.report(what + "held ÷ live", Unit::Quotient, kAlone, held / live);
    destroyAll(allocator, meshes);
}

void measureDefragmenterCalls(Run& run, size_t count, Range sizes, const char* kind) {
    constexpr size_t kCalls = 20'000;
    const Allocator allocator(run.gpu);
    std::vector<Mesh> meshes = fragment(run, allocator, count * 5 / 2, sizes);
    const std::string among = ", " + countText(meshes.size()) + " " + kind;
    run.timeCall("`vmaxCreateDefragmenter`, adding all and its destruction" + among, kAlone,
                 4 + kCalls / count, [&] { Mover(run.gpu, allocator, meshes); });
    {
        const Timeline timeline(allocator);
        run.timeCall("`vmaxCreateDefragmenter` and its destruction, beside " + among.substr(2),
                     kAlone, 100, [&] { Defragmenter(allocator, defragmenterInfo(timeline)); });
    }

    Commands commands(run.gpu, run.gpu.queue);
    const VkCommandBuffer buffer = commands.begin();
    Mover mover(run.gpu, allocator, meshes);
    Samples frames;
    for (bool underWay = true; underWay; mover.retire()) {
        frames.time([&] { underWay = mover.record(buffer); });
    }
    run.reportTime("`vmaxDefragment`, slowest call" + among, kAlone, frames.percentile(100));
    run.timeCall("`vmaxDefragment` with nothing to do" + among, kAlone, kCalls,
                 [&] { mover.record(buffer); });
    run.timeCall("`vmaxRemoveMovable` and `vmaxAddMovable`" + among, kAlone, kCalls, [&] {
        const Mesh& mesh = meshes[run.random.below(meshes.size())];
        mover.remove(mesh);
        mover.add(mesh);
    });
    const double time = timeOnce([&] {
        for (const Mesh& mesh : meshes) {
            mover.destroyLater(mesh);
        }
        mover.retire();
    });
    run.reportTime("`vmaxDestroyMovableLater`" + among, kAlone, time / double(meshes.size()));
}

const Registration ours([] {
    add("defragmenter-calls", "extensions", Drivers::Null, [](Run& run) {
        measureDefragmenterCalls(run, 50, kSizes, "resources");
        measureDefragmenterCalls(run, run.count(50'000), kSizes, "resources");
        // So small that a block holds tens of thousands.
        measureDefragmenterCalls(run, run.count(300'000), {256, KiB}, "small resources");
    }).atMostRounds(3);
    add("streaming-defragmentation", "services", Drivers::Null, [](Run& run) {
        measureStreaming(run, 3);
        measureStreaming(run, 60);
    }).atMostRounds(3);
});

#else

class Mover {
public:
    Mover(const Gpu& gpu, VmaAllocator allocator, const std::vector<Mesh>&)
        : gpu_(gpu), allocator_(allocator) {
        VmaDefragmentationInfo info{};
        info.maxBytesPerPass = kBytesPerFrame;
        check(vmaBeginDefragmentation(allocator, &info, &context_));
    }
    ~Mover() { vmaEndDefragmentation(allocator_, context_, nullptr); }

    bool record(VkCommandBuffer commands) {
        open_ = vmaBeginDefragmentationPass(allocator_, context_, &pass_) == VK_INCOMPLETE;
        for (uint32_t i = 0; open_ && i < pass_.moveCount; ++i) {
            VmaAllocationInfo source;
            vmaGetAllocationInfo(allocator_, pass_.pMoves[i].srcAllocation, &source);
            Mesh& mesh = *static_cast<Mesh*>(source.pUserData);
            old_.push_back(mesh.buffer.handle);
            check(vmaCreateAliasingBuffer(allocator_, pass_.pMoves[i].dstTmpAllocation, &mesh.info,
                                          &mesh.buffer.handle));
            const VkBufferCopy whole{0, 0, mesh.info.size};
            copy_(commands, old_.back(), mesh.buffer.handle, 1, &whole);
        }
        return open_;
    }
    void retire() {
        for (VkBuffer buffer : std::exchange(old_, {})) {
            vmaDestroyBuffer(allocator_, buffer, VK_NULL_HANDLE);
        }
        expect(!open_ || vmaEndDefragmentationPass(allocator_, context_, &pass_) >= VK_SUCCESS,
               "defragmentation failed");
    }

private:
    const Gpu& gpu_;
    VmaAllocator allocator_;
    VmaDefragmentationContext context_;
    VmaDefragmentationPassMoveInfo pass_{};
    bool open_ = false;
    std::vector<VkBuffer> old_;
    PFN_vkCmdCopyBuffer copy_ = BENCH_VK(gpu_, vkCmdCopyBuffer);
};

#endif

void automaticDefragmentation(Run& run) {
    const Allocator allocator(run.gpu);
    const size_t made = run.count(15'000);
    std::vector<Mesh> meshes = fragment(run, allocator, made);
    double total = 0, slowest = 0, frames = 0;
    {
        Commands commands(run.gpu, run.gpu.queue);
        Mover mover(run.gpu, allocator, meshes);
        for (bool underWay = true; underWay; ++frames) {
            const VkCommandBuffer buffer = commands.begin();
            double time = timeOnce([&] { underWay = mover.record(buffer); });
            commands.submitAndWait();
            time += timeOnce([&] { mover.retire(); });
            total += time;
            slowest = std::max(slowest, time);
        }
    }

    const double held = allocator.held(), live = liveBytes(meshes);
    destroyAll(allocator, meshes);
    const std::string what =
        "Automatic defragmentation after 60% of " + countText(made) + " were freed: ";
    run.reportTime(what + "mean frame", atMost(500'000), total / frames);
    run.reportTime(what + "slowest frame", kNoTarget, slowest);
    run.reportTime(what + "all frames", kNoTarget, total);
    run.report(what + "held ÷ live afterwards", Unit::Quotient, atMost(1.1), held / live);
}

const Registration registration([] {
    add("automatic-defragmentation", "services", Drivers::Both, automaticDefragmentation)
        .atMostRounds(3);
});

} // namespace
} // namespace bench
