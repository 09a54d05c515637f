// Automatic defragmentation, against one of the peer's passes a frame with the same byte limit and
// the buffers recreated by hand. Only host time counts, not submitting and waiting.
#include <utility>

#include "harness/commands.hpp"
#include "harness/workload.hpp"

#if BENCH_VMA_RS
#include <vk_mem_alloc_ext.h>
#endif

namespace bench {
namespace {

constexpr Range kSizes{4 * KiB, 384 * KiB};
constexpr VkDeviceSize kBytesPerFrame = 64 * MiB;

struct Mesh {
    Buffer buffer;
    VkBufferCreateInfo info;
};

#if BENCH_VMA_RS

class Mover {
public:
    Mover(const Gpu&, VmaAllocator allocator, const std::vector<Mesh>& meshes) {
        check(vmaxCreateTimeline(allocator, nullptr, &timeline_));
        VmaxDefragmenterCreateInfo info{};
        info.sType = VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO;
        info.timeline = timeline_;
        info.maxBytesPerCall = kBytesPerFrame;
        check(vmaxCreateDefragmenter(allocator, &info, &defragmenter_));
        for (const Mesh& mesh : meshes) {
            VmaxMovableInfo movable{};
            movable.sType = VMAX_STRUCTURE_TYPE_MOVABLE_INFO;
            movable.allocation = mesh.buffer.allocation;
            movable.buffer = mesh.buffer.handle;
            movable.pBufferCreateInfo = &mesh.info;
            check(vmaxAddMovable(defragmenter_, &movable));
        }
    }
    ~Mover() {
        vmaxDestroyDefragmenter(defragmenter_);
        vmaxDestroyTimeline(timeline_);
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
    void retire() { check(vmaxEndStep(timeline_, nullptr, nullptr)); }

private:
    VmaxTimeline timeline_;
    VmaxDefragmenter defragmenter_;
};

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

std::vector<Mesh> fragment(Run& run, VmaAllocator allocator, size_t count) {
    std::vector<Mesh> meshes(count);
    const VmaAllocationCreateInfo memory = automatic();
    for (Mesh& mesh : meshes) {
        mesh.info = bufferInfo(run.random.logUniform(run.sizes(kSizes)),
                               kMeshUsage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
        check(vmaCreateBuffer(allocator, &mesh.info, &memory, &mesh.buffer.handle,
                              &mesh.buffer.allocation, nullptr));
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

    allocator.expectLive(meshes.size());
    const double held = allocator.held();
    double live = 0;
    for (const Mesh& mesh : meshes) {
        live += double(mesh.info.size);
        vmaDestroyBuffer(allocator, mesh.buffer.handle, mesh.buffer.allocation);
    }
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
