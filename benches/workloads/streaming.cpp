// A game's life: a small start, a world that streams in bursts, and the unloading of a level.
#include <numeric>

#include "harness/churn.hpp"

namespace bench {
namespace {

constexpr size_t kFrames = 300;
constexpr size_t kTexturesPerFrame = 2;
constexpr size_t kMeshesPerFrame = 12;
constexpr size_t kBurstPeriod = 15;
constexpr size_t kBurstFactor = 30;
constexpr size_t kStagingFrames = 3;
constexpr uint32_t kHugeSide = 4096;

/// Staging buffers that live for `kStagingFrames`, and the count of all bytes in use.
class Uploads {
public:
    explicit Uploads(VmaAllocator allocator)
        : subject_(allocator, {}, automatic(kStaging), VK_BUFFER_USAGE_TRANSFER_SRC_BIT) {}
    Uploads(const Uploads&) = delete;
    ~Uploads() {
        for (size_t frame = 0; frame < kStagingFrames; ++frame) {
            startFrame();
        }
    }

    /// The first load is not staged: all of it would be in flight at once.
    void startFrame() {
        streaming_ = true;
        current_ = (current_ + 1) % kStagingFrames;
        for (const auto& [buffer, size] : frames_[current_]) {
            subject_.release(buffer);
            live_ -= size;
        }
        frames_[current_].clear();
    }

    void resourceMade(double bytes) {
        live_ += bytes;
        if (streaming_) {
            frames_[current_].emplace_back(subject_.make(uint32_t(bytes)), bytes);
            live_ += bytes;
        }
        peakLive_ = std::max(peakLive_, live_);
    }
    void resourceReleased(double bytes) { live_ -= bytes; }

    double peakLive() const { return peakLive_; }

private:
    Buffers subject_;
    std::vector<std::pair<Buffer, double>> frames_[kStagingFrames];
    size_t current_ = 0;
    bool streaming_ = false;
    double live_ = 0;
    double peakLive_ = 0;
};

/// A subject whose every item arrives through a staging buffer.
template <class Subject>
struct Staged : Subject {
    struct Item {
        typename Subject::Item resource;
        double bytes;
    };

    Item make(typename Subject::Request request) {
        const Item item{Subject::make(request), Subject::bytes(request)};
        uploads->resourceMade(item.bytes);
        return item;
    }
    void release(const Item& item) {
        Subject::release(item.resource);
        uploads->resourceReleased(item.bytes);
    }

    Uploads* uploads;
};

struct SquareImages : Images {
    Request draw(Random& random) const {
        const bool huge = hugeOneIn > 0 && random.below(hugeOneIn) == 0;
        const uint32_t side = huge ? kHugeSide : random.powerOfTwo(sides);
        return {side, side};
    }

    uint32_t hugeOneIn;
};

class World {
public:
    /// One texture in `hugeOneIn` is huge; none if it is 0.
    World(Run& run, VmaAllocator allocator, uint32_t hugeOneIn = 0)
        : allocator_(allocator), frames_(run.quick() ? kBurstPeriod : kFrames), uploads_(allocator),
          textures_({{{allocator, {128, run.quick() ? 256u : 2048u}}, run.quick() ? 0 : hugeOneIn},
                     &uploads_},
                    run.random, run.count(500), replacements(kTexturesPerFrame)),
          meshes_({{allocator, {KiB, 500 * KiB}}, &uploads_}, run.random, run.count(4000),
                  replacements(kMeshesPerFrame)) {}

    /// Returns the time of each frame, with what the null driver has charged in it.
    std::vector<double> stream(SimulatedClock& clock) {
        std::vector<double> times(frames_);
        for (size_t frame = 0; frame < frames_; ++frame) {
            const size_t factor = (frame + 1) % kBurstPeriod == 0 ? kBurstFactor : 1;
            const double chargedBefore = nullDriver.charged;
            times[frame] = timeOnce([&] {
                clock.runFrames(allocator_, 1, [&] {
                    uploads_.startFrame();
                    textures_.advance(factor * kTexturesPerFrame);
                    meshes_.advance(factor * kMeshesPerFrame);
                });
            });
            times[frame] += nullDriver.charged - chargedBefore;
        }
        return times;
    }

    double peakLive() const { return uploads_.peakLive(); }

private:
    size_t replacements(size_t perFrame) const {
        return perFrame * (frames_ + frames_ / kBurstPeriod * (kBurstFactor - 1));
    }

    VmaAllocator allocator_;
    size_t frames_;
    Uploads uploads_;
    Churn<Staged<SquareImages>> textures_;
    Churn<Staged<Buffers>> meshes_;
};

void hugeTextures(Run& run) {
    nullDriver.prefersDedicatedBuffers = true;
    nullDriver.chargesCosts = true;
    SimulatedClock clock;
    Allocator allocator(run.gpu, {}, &clock);
    World world(run, allocator, 40);
    const std::vector<double> times = world.stream(clock);
    const std::vector<double> warm(times.begin() + long(times.size() / 3), times.end());
    const std::string what = "Streaming with one texture in forty of 4,096²: ";
    run.reportTime(what + "in all", faster(8), std::accumulate(times.begin(), times.end(), 0.0));
    run.reportTime(what + "98th percentile of warm frames", faster(50),
                   Samples(warm).percentile(98));
    run.report(what + "peak held", Unit::Bytes, kNoTarget, allocator.peakHeld());
}

void unloadLevel(Run& run) {
    constexpr size_t kIdleSeconds = 60;
    SimulatedClock clock;
    Allocator allocator(run.gpu, {}, &clock);
    {
        World world(run, allocator);
        world.stream(clock);
        run.report("Streaming: peak held ÷ peak live", Unit::Quotient, kLevel,
                   allocator.peakHeld() / world.peakLive());
    }
    run.report("Held just after a streamed level is unloaded", Unit::Bytes, kNoTarget,
               allocator.held());
    clock.idle(allocator, kIdleSeconds * SimulatedClock::kFramesPerSecond);
    run.report("Held " + std::to_string(kIdleSeconds) + " s of idle frames later", Unit::Bytes,
               kLevel, allocator.held());
}

void smallProgram(Run& run) {
    const Clock::time_point start = Clock::now();
    Allocator allocator(run.gpu);
    Buffers mapped(allocator, {}, automatic(kStaging), VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    Buffers meshes(allocator, {});
    Images textures(allocator, {});
    Buffer buffers[20];
    Image images[5];
    for (size_t i = 0; i < std::size(buffers); ++i) {
        buffers[i] = (i % 2 == 0 ? meshes : mapped).make(16 * KiB);
    }
    for (Image& image : images) {
        image = textures.make({256, 256});
    }
    if (run.real()) {
        run.reportTime("A small program's start: 20 buffers of 16 KiB, 5 small textures", faster(4),
                       nanoseconds(Clock::now() - start));
    }
    run.report("Device memory that a small program holds", Unit::Bytes, atMost(8 * MiB),
               allocator.held());
    for (const Buffer& buffer : buffers) {
        meshes.release(buffer);
    }
    for (const Image& image : images) {
        textures.release(image);
    }
}

const Registration registration([] {
    add("streaming", kLives, Drivers::Both, hugeTextures).atMostRounds(3);
    add("small-program", "variants", Drivers::Real, smallProgram);
    add("small-program", "space", Drivers::Null, smallProgram).atMostRounds(1);
    add("unload-level", "space", Drivers::Null, unloadLevel).atMostRounds(1);
});

} // namespace
} // namespace bench
