// Lives that are hard on a pool's policy: scenes that shrink, heaps that are nearly full, programs
// that go idle. Their time is simulated, so their figures are the same in every run.
#include "harness/churn.hpp"

namespace bench {
namespace {

constexpr VkDeviceSize GiB = VkDeviceSize(1024) * MiB;
constexpr size_t kSecond = SimulatedClock::kFramesPerSecond;

/// An allocator with a simulated clock, and a set of allocations in its device heap.
class Scene {
public:
    Scene(Run& run, Range sizes, VkDeviceSize heapSize = VK_WHOLE_SIZE)
        : allocator(run.gpu, withLimit(heapSize), &clock), random_(run.random),
          subject_(allocator, sizes) {
        // No request may escape to another heap.
        subject_.memory.memoryTypeBits = 1 << Pool::info(allocator).memoryTypeIndex;
    }
    ~Scene() { shrinkTo(0); }

    size_t count() const { return members_.size(); }
    uint32_t drawSize() { return subject_.draw(random_).size; }

    bool tryAdd(uint32_t size) {
        VmaAllocation allocation;
        const VkResult result = subject_.attempt({size, 256}, &allocation);
        if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY) {
            return false;
        }
        check(result);
        members_.push_back({allocation, size});
        live_ += size;
        return true;
    }
    void addOne() { expect(tryAdd(drawSize()), "the scene does not fit"); }
    void removeOne() {
        std::swap(members_[random_.below(count())], members_.back());
        subject_.release(members_.back().allocation);
        live_ -= members_.back().size;
        members_.pop_back();
    }

    void growTo(VkDeviceSize bytes) {
        while (live_ < bytes) {
            addOne();
        }
    }
    void shrinkTo(VkDeviceSize bytes) {
        while (live_ > bytes) {
            removeOne();
        }
    }

    SimulatedClock clock;
    Allocator allocator;

private:
    struct Member {
        VmaAllocation allocation;
        uint32_t size;
    };

    static VmaAllocatorCreateInfo withLimit(VkDeviceSize heapSize) {
        static VkDeviceSize limits[VK_MAX_MEMORY_HEAPS];
        std::fill(std::begin(limits), std::end(limits), heapSize);
        VmaAllocatorCreateInfo info{};
        info.pHeapSizeLimit = limits;
        return info;
    }

    Random& random_;
    Allocations subject_;
    std::vector<Member> members_;
    VkDeviceSize live_ = 0;
};

void shrinkAndChurn(Run& run, Scene& scene, size_t seconds) {
    constexpr VkDeviceSize kLoaded = 7 * GiB / 2;
    scene.growTo(kLoaded);
    scene.shrinkTo(kLoaded / 10);
    scene.clock.runFrames(scene.allocator, run.repeats(seconds * kSecond), [&] {
        for (size_t i = 0; i < scene.count() / 100; ++i) {
            scene.removeOne();
            scene.addOne();
        }
    });
}

void shrinkingScene(Run& run, Range sizes) {
    const std::string what =
        "3.5 GiB of " + sizes.asBytes() + " in a 4 GiB heap, 90% freed, then 1% replaced a frame: ";
    Scene left(run, sizes, 4 * GiB);
    shrinkAndChurn(run, left, 60);
    run.report(what + "held after 60 s", Unit::Bytes, kLess, left.allocator.held());
    Scene asked(run, sizes, 4 * GiB);
    shrinkAndChurn(run, asked, 15);
    run.report(what + "failures of a 1 GiB request after 15 s", Unit::Count, atMost(0),
               asked.tryAdd(GiB) ? 0 : 1);
}

void fullHeap(Run& run) {
    constexpr VkDeviceSize kLive = VkDeviceSize(2900) * MiB;
    constexpr size_t kPerFrame = 10;
    Scene scene(run, {256, 200 * MiB}, 4 * GiB);
    const size_t frames = run.repeats(100'000 / kPerFrame);
    size_t failures = 0;
    scene.clock.runFrames(scene.allocator, frames, [&] {
        for (size_t i = 0; i < kPerFrame; ++i) {
            const uint32_t size = scene.drawSize();
            scene.shrinkTo(kLive - size);
            failures += !scene.tryAdd(size);
        }
    });
    run.report(countText(frames * kPerFrame) +
                   " replacements of 256 B–200 MiB with 2,900 MiB live in a 4 GiB heap: failures",
               Unit::Count, kLess, double(failures));
}

void idleAfterJobs(Run& run) {
    Scene scene(run, {64 * KiB, 16 * MiB});
    for (int job = 0; job < 2; ++job) {
        scene.growTo(4 * GiB);
        scene.clock.now += std::chrono::seconds(1);
        scene.shrinkTo(0);
    }
    scene.clock.now += std::chrono::hours(1);
    const std::string what = "Two jobs of 4 GiB, all freed, no frames: held ";
    run.report(what + "an hour later", Unit::Bytes, kNear, scene.allocator.held());
    expect(scene.tryAdd(KiB), "a small request failed");
    scene.removeOne();
    run.report(what + "after one more allocation and free", Unit::Bytes, kNoMore,
               scene.allocator.held());
}

void largeStagingBuffer(Run& run) {
    constexpr double kSmallBlock = 4 * MiB;
    SimulatedClock clock;
    Allocator allocator(run.gpu, {}, &clock);
    Buffers staging(allocator, {}, automatic(kStaging), VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    staging.release(staging.make(200 * MiB));
    clock.idle(allocator, 600 * kSecond);
    run.report("A 200 MiB staging buffer, destroyed: held after ten minutes of frames", Unit::Bytes,
               within(kSmallBlock), allocator.held());
}

void bursts(Run& run) {
    constexpr size_t kWarmUp = 10;
    constexpr size_t kBursts = 50;
    constexpr size_t kFramesLive = 3;
    // Every burst is the same: one that is larger than all before would need another block.
    Scene scene(run, {256 * KiB, 256 * KiB});
    double whenWarm = 0;
    for (size_t burst = 0; burst < kWarmUp + kBursts; ++burst) {
        if (burst == kWarmUp) {
            whenWarm = scene.allocator.driverAllocations();
        }
        scene.growTo(25 * MiB);
        scene.clock.idle(scene.allocator, kFramesLive);
        scene.shrinkTo(0);
        scene.clock.idle(scene.allocator, 5 * kSecond - kFramesLive);
    }
    run.report("A 25 MiB burst every 5 s: driver allocations in 50 bursts, after 10 to warm up",
               Unit::Count, atMost(0), scene.allocator.driverAllocations() - whenWarm);
}

void addLife(const std::string& name, std::function<void(Run&)> life) {
    add(name, kLives, Drivers::Null, std::move(life)).atMostRounds(1);
}

const Registration registration([] {
    addLife("shrink", [](Run& run) { shrinkingScene(run, {4 * KiB, MiB}); });
    addLife("shrink-one-size", [](Run& run) { shrinkingScene(run, {64 * KiB, 64 * KiB}); });
    addLife("full-heap", fullHeap);
    addLife("idle-after-jobs", idleAfterJobs);
    addLife("large-staging", largeStagingBuffer);
    addLife("bursts", bursts);
});

} // namespace
} // namespace bench
