// A world that is larger than video memory: eviction and promotion, against VMA's fallback to
// system memory. On the null driver nothing is read, and only the host's work counts.
#include <array>
#include <numeric>
#include <optional>
#include <utility>

#include "device.h"
#include "extensions/buffer_reader.hpp"
#include "harness/workload.hpp"

#if BENCH_VMA_RS
#include "harness/services.hpp"
#endif

namespace bench {
namespace {

constexpr size_t kResources = 20'000;
/// They make a world of 7.6 GiB.
constexpr Range kSizes{64 * KiB, 1280 * KiB};
/// For `--quick`, and for a software driver.
constexpr Range kSmallSizes{4 * KiB, 80 * KiB};
constexpr size_t kSmallCount = 300;
constexpr double kShareInUse = 0.3;
/// The share of the resources in use that is replaced in each frame.
constexpr double kChangePerFrame = 0.0025;
/// A frame is at full speed if it takes at most this many times as long as without a limit.
constexpr double kFullSpeed = 1.5;
constexpr size_t kFramesInFlight = BufferReader::kFramesInFlight;

struct Resource {
    Buffer buffer;
    uint32_t size;
    /// What each of its words holds.
    uint32_t word;
    /// Its index in `World::order_`.
    size_t position;
};

/// Sums over some frames. Times are in nanoseconds.
struct Costs {
    double marking = 0, moving = 0, otherCalls = 0, movedBytes = 0;
};

#if BENCH_VMA_RS

class Residency {
public:
    explicit Residency(VmaAllocator allocator)
        : timeline_(allocator), defragmenter_(allocator, defragmenterInfo()) {}

    void add(const Resource& resource, const VkBufferCreateInfo& info) {
        auto movable = extension<VmaxMovableInfo>(VMAX_STRUCTURE_TYPE_MOVABLE_INFO);
        movable.flags = VMAX_MOVABLE_EVICTABLE_BIT | VMAX_MOVABLE_DEVICE_ADDRESS_BIT;
        movable.allocation = resource.buffer.allocation;
        movable.buffer = resource.buffer.handle;
        movable.pBufferInfo = &info;
        check(vmaxAddMovable(defragmenter_, &movable));
    }

    void use(const VmaAllocation* allocations, size_t count) {
        vmaxUseMovables(defragmenter_, uint32_t(count), allocations);
    }

    /// Adds the resources that have a new handle to `moved`.
    void move(VkCommandBuffer commands, std::vector<Resource*>& moved) {
        uint32_t count;
        const VmaxMove* moves;
        expect(vmaxDefragment(defragmenter_, commands, &count, &moves) >= VK_SUCCESS,
               "defragmentation failed");
        for (const VmaxMove* move = moves; move < moves + count; ++move) {
            moved.push_back(static_cast<Resource*>(move->pUserData));
            moved.back()->buffer.handle = move->newBuffer;
        }
    }

    void endStep(VkFence fence) {
        VmaxSignal signal{};
        signal.fence = fence;
        check(vmaxEndStep(timeline_, &signal, nullptr));
    }

    /// Must precede the reset of a step's fence.
    void poll() {
        uint64_t completed;
        check(vmaxPollTimeline(timeline_, &completed));
    }

    VmaxResidencyStatistics statistics() const {
        VmaxResidencyStatistics statistics;
        vmaxGetResidencyStatistics(defragmenter_, &statistics);
        return statistics;
    }
    size_t waiting() const { return statistics().waiting.count; }
    double evictedAndPromoted() const {
        return double(statistics().evicted.bytes + statistics().promoted.bytes);
    }

private:
    VmaxDefragmenterCreateInfo defragmenterInfo() const {
        auto info =
            extension<VmaxDefragmenterCreateInfo>(VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO);
        info.timeline = timeline_;
        return info;
    }

    Timeline timeline_;
    Service<VmaxDefragmenter, vmaxCreateDefragmenter, vmaxDestroyDefragmenter> defragmenter_;
};

#else

/// With VMA, a resource stays wherever it was created.
struct Residency {
    explicit Residency(VmaAllocator) {}
    void add(const Resource&, const VkBufferCreateInfo&) {}
    void use(const VmaAllocation*, size_t) {}
    void move(VkCommandBuffer, std::vector<Resource*>&) {}
    void endStep(VkFence) {}
    void poll() {}
    size_t waiting() const { return 0; }
    double evictedAndPromoted() const { return 0; }
};

#endif

using HeapSizes = std::array<VkDeviceSize, VK_MAX_MEMORY_HEAPS>;

/// The device and the resources' sizes, which are the same in each world of a run.
struct Setup {
    Gpu gpu;
    bool isReal;
    std::vector<uint32_t> sizes;
    size_t inUse;
    /// Half of the sizes' sum.
    VkDeviceSize limit;
    uint32_t videoType, videoHeap;
    HeapSizes heapSizes;
};

VmaAllocatorCreateInfo allocatorInfo(const VkDeviceSize* heapLimits) {
    VmaAllocatorCreateInfo info{};
    info.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT;
    info.pHeapSizeLimit = heapLimits;
    return info;
}

/// The other heaps are limited to their sizes, to which the null driver would not keep by itself.
HeapSizes heapLimits(const Setup& setup, VkDeviceSize limit) {
    HeapSizes limits = setup.heapSizes;
    limits[setup.videoHeap] = limit;
    return limits;
}

/// Resources, and a frame loop that reads some of them.
class World {
public:
    World(const Setup& setup, VkDeviceSize limit, Random random)
        : setup_(setup), random_(random),
          allocator_(gpu_, allocatorInfo(heapLimits(setup, limit).data())),
          residency_(std::in_place, allocator_) {
        if (setup.isReal) {
            reader_.emplace(gpu_, allocator_, setup.inUse);
        }
    }
    World(const World&) = delete;
    ~World() {
        for (Commands& commands : commands_) {
            commands.wait();
        }
        residency_.reset();
        reader_.reset();
        for (const Resource& resource : resources_) {
            vmaDestroyBuffer(allocator_, resource.buffer.handle, resource.buffer.allocation);
        }
    }

    const Allocator& allocator() const { return allocator_; }
    Residency& residency() { return *residency_; }
    const std::vector<VmaAllocation>& allocationsInUse() const { return inUse_; }
    Costs takeCosts() { return std::exchange(costs_, {}); }

    /// Creates the first `count` resources, and chooses which are in use.
    void load(size_t count) {
        resources_.resize(count);
        const auto fill = reader_ ? BENCH_VK(gpu_, vkCmdFillBuffer) : nullptr;
        const VkCommandBuffer commands = commands_[0].begin();
        for (uint32_t i = 0; i < count; ++i) {
            Resource& resource = resources_[i] = {{}, setup_.sizes[i], i + 1, i};
            const VkBufferCreateInfo info = bufferInfo(resource.size, BufferReader::kUsage);
            VmaAllocationCreateInfo memory = automatic();
            memory.pUserData = &resource;
            check(vmaCreateBuffer(allocator_, &info, &memory, &resource.buffer.handle,
                                  &resource.buffer.allocation, nullptr));
            if (fill) {
                fill(commands, resource.buffer.handle, 0, VK_WHOLE_SIZE, resource.word);
            }
            residency_->add(resource, info);
            order_.push_back(&resource);
        }
        commands_[0].submitAndWait();
        inUse_.resize(setup_.inUse);
        for (size_t i = 0; i < inUse_.size(); ++i) {
            exchange(i, i + random_.below(count - i));
        }
    }

    void runFrame() {
        Commands& commands = commands_[frame_++ % kFramesInFlight];
        commands.wait();
        costs_.otherCalls += timeOnce([&] {
            residency_->poll();
            vmaSetCurrentFrameIndex(allocator_, frame_);
        });
        changeWhatIsInUse();
        const VkCommandBuffer buffer = commands.begin();
        costs_.marking += timeOnce([&] { residency_->use(inUse_.data(), inUse_.size()); });
        moved_.clear();
        costs_.moving += timeOnce([&] { residency_->move(buffer, moved_); });
        for (const Resource* resource : moved_) {
            costs_.movedBytes += resource->size;
            publish(*resource);
        }
        if (reader_) {
            reader_->record(buffer);
        }
        const VkFence fence = commands.submit();
        costs_.otherCalls += timeOnce([&] { residency_->endStep(fence); });
    }

    /// Of the first `count` resources in an order that starts with those in use.
    double bytesInSystemMemory(size_t count) const {
        const VkPhysicalDeviceMemoryProperties* memory;
        vmaGetMemoryProperties(allocator_, &memory);
        double bytes = 0;
        for (size_t i = 0; i < count; ++i) {
            VmaAllocationInfo info;
            vmaGetAllocationInfo(allocator_, order_[i]->buffer.allocation, &info);
            if (memory->memoryTypes[info.memoryType].heapIndex != setup_.videoHeap) {
                bytes += order_[i]->size;
            }
        }
        return bytes;
    }

    VmaStatistics videoMemory() const {
        VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
        vmaGetHeapBudgets(allocator_, budgets);
        return budgets[setup_.videoHeap].statistics;
    }

private:
    void changeWhatIsInUse() {
        const size_t used = inUse_.size(), unused = order_.size() - used;
        for (changesDue_ += kChangePerFrame * double(used); unused > 0 && changesDue_ >= 1;
             --changesDue_) {
            const size_t leaving = random_.below(used);
            exchange(leaving, used + random_.below(unused));
        }
    }

    void exchange(size_t first, size_t second) {
        std::swap(order_[first], order_[second]);
        for (const size_t position : {first, second}) {
            order_[position]->position = position;
            publish(*order_[position]);
        }
    }

    /// Brings the lists of what is in use up to date.
    void publish(const Resource& resource) {
        if (resource.position < inUse_.size()) {
            inUse_[resource.position] = resource.buffer.allocation;
            if (reader_) {
                reader_->set(resource.position, resource.buffer.handle, resource.size,
                             resource.word);
            }
        }
    }

    const Setup& setup_;
    const Gpu& gpu_ = setup_.gpu;
    Random random_;
    Allocator allocator_;
    Commands commands_[kFramesInFlight] = {{gpu_, gpu_.queue}, {gpu_, gpu_.queue}};
    std::optional<Residency> residency_;
    std::optional<BufferReader> reader_;
    std::vector<Resource> resources_;
    /// All resources, those in use first.
    std::vector<Resource*> order_;
    std::vector<VmaAllocation> inUse_;
    std::vector<Resource*> moved_;
    double changesDue_ = 0;
    uint32_t frame_ = 0;
    Costs costs_;
};

/// Empty for an integrated GPU, whose memory is all equally fast.
std::optional<Setup> setUp(Run& run) {
    Setup setup{};
    setup.gpu = run.gpu;
    setup.isReal = run.real();
    VkPhysicalDeviceProperties properties;
    BENCH_VK_INSTANCE(run.gpu, vkGetPhysicalDeviceProperties)(run.gpu.physicalDevice, &properties);
    if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) {
        return std::nullopt;
    }
    const bool isSoftware = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    if (isSoftware) {
        Device device{};
        device.physical_device = run.gpu.physicalDevice;
        device_show_two_heaps(&device, 1024 * MiB);
        setup.gpu.getInstanceProcAddr = device.get_instance_proc_addr;
        setup.gpu.getDeviceProcAddr = device.get_device_proc_addr;
    }

    const bool isSmall = isSoftware || run.quick();
    setup.sizes.resize(isSmall ? kSmallCount : run.count(kResources));
    for (uint32_t& size : setup.sizes) {
        size = run.random.logUniform(isSmall ? kSmallSizes : kSizes);
        size -= size % BufferReader::kVectorSize;
    }
    setup.inUse = size_t(kShareInUse * double(setup.sizes.size()));
    setup.limit = std::accumulate(setup.sizes.begin(), setup.sizes.end(), VkDeviceSize(0)) / 2;

    const Allocator allocator(setup.gpu);
    const VkPhysicalDeviceMemoryProperties* memory;
    vmaGetMemoryProperties(allocator, &memory);
    setup.videoType = Pool::info(allocator).memoryTypeIndex;
    setup.videoHeap = memory->memoryTypes[setup.videoType].heapIndex;
    for (uint32_t heap = 0; heap < memory->memoryHeapCount; ++heap) {
        setup.heapSizes[heap] = memory->memoryHeaps[heap].size;
    }
    const bool fits = 3 * setup.limit <= setup.heapSizes[setup.videoHeap];
    return fits ? std::optional(setup) : std::nullopt;
}

double secondsSince(Clock::time_point start) {
    return nanoseconds(Clock::now() - start) / 1e9;
}

/// Runs frames until few resources wait to be promoted, or for 8 s, and returns the nanoseconds.
double settle(const Setup& setup, World& world) {
    const Clock::time_point start = Clock::now();
    do {
        world.runFrame();
    } while (world.residency().waiting() > setup.inUse / 200 && secondsSince(start) < 8);
    return nanoseconds(Clock::now() - start);
}

/// The times of 1,000 frames, or of as many as take 1.5 s.
std::vector<double> timeFrames(const Run& run, World& world) {
    std::vector<double> times;
    const Clock::time_point start = Clock::now();
    while (times.size() < run.repeats(1000) && secondsSince(start) < 1.5) {
        times.push_back(timeOnce([&] { world.runFrame(); }));
    }
    return times;
}

/// So that the frames in flight are full, and the first uses are over.
void warmUp(World& world) {
    for (int frame = 0; frame < 24; ++frame) {
        world.runFrame();
    }
}

double mean(const std::vector<double>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
}

double frameWithoutLimit(Run& run, const Setup& setup) {
    World world(setup, VK_WHOLE_SIZE, run.random);
    world.load(setup.sizes.size());
    warmUp(world);
    return mean(timeFrames(run, world));
}

/// `unlimited` is the time of a frame without a limit, on a real driver.
void measureLargeWorld(Run& run, const Setup& setup, std::optional<double> unlimited) {
    World world(setup, setup.limit, run.random);
    world.load(setup.sizes.size());
    const double settling = settle(setup, world);
    // In the first frames the pools still grow to what the exchange needs.
    const std::vector<double> firstTimes = timeFrames(run, world);
    world.takeCosts();
    nullDriver.chargesCosts = true;
    const double blocksBefore = world.allocator().driverAllocations();
    const double exchangedBefore = world.residency().evictedAndPromoted();
    const std::vector<double> times = timeFrames(run, world);
    const double frames = double(times.size());
    const Costs costs = world.takeCosts();

    const std::string what = countText(setup.sizes.size()) + " buffers, twice the limit of " +
                             bytesText(double(setup.limit)) + ", 30% in use: ";
    const auto reportBytes = [&](const char* label, Target target, double bytes) {
        run.report(what + label, Unit::Bytes, target, bytes);
    };
    if (unlimited) {
        run.reportTime(what + "mean frame", faster(5), mean(times));
        run.reportTime(what + "mean frame just after settling", kNoTarget, mean(firstTimes));
        run.reportTime(what + "median frame", kNoTarget, Samples(times).percentile(50));
        run.reportTime(what + "slowest frame", kNoTarget, Samples(times).percentile(100));
        run.reportTime(what + "mean frame without the limit", kNoTarget, *unlimited);
        run.report(what + "mean frame ÷ that without the limit", Unit::Quotient, atMost(kFullSpeed),
                   mean(times) / *unlimited);
    }
    run.reportTime(what + "the library's calls in a frame", atMost(200'000),
                   (costs.marking + costs.moving + costs.otherCalls) / frames);
    reportBytes("in use but in system memory", kNoTarget, world.bytesInSystemMemory(setup.inUse));
    reportBytes("all in system memory", kNoTarget, world.bytesInSystemMemory(setup.sizes.size()));
    reportBytes("all in video memory", kNoTarget, double(world.videoMemory().allocationBytes));
    reportBytes("blocks of video memory", kNoTarget, double(world.videoMemory().blockBytes));
    if (BENCH_VMA_RS) {
        run.reportTime(what + "`vmaxUseMovables` in a frame", kAlone, costs.marking / frames);
        run.reportTime(what + "`vmaxDefragment` in a frame", kAlone, costs.moving / frames);
        run.reportTime(what + "from loading until settled", kAlone, settling);
        reportBytes("moved in a frame", kAlone, costs.movedBytes / frames);
        reportBytes("evicted and promoted in a frame", kAlone,
                    (world.residency().evictedAndPromoted() - exchangedBefore) / frames);
        run.report(what + "new blocks in 1,000 frames", Unit::Count, kAlone,
                   1000 * (world.allocator().driverAllocations() - blocksBefore) / frames);
    }
    if (BENCH_VMA_RS && !run.real()) {
        run.reportTime(what + "what blocks would cost an H100 in a frame", kAlone,
                       nullDriver.charged / frames);
    }
}

/// Takes all of video memory that the limit leaves.
std::vector<VmaAllocation> fillVideoMemory(const Setup& setup, VmaAllocator allocator) {
    const VkMemoryRequirements needs{setup.limit / 64, 1, 1u << setup.videoType};
    const VmaAllocationCreateInfo memory = deviceLocal(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT);
    std::vector<VmaAllocation> pieces;
    for (VmaAllocation piece;
         vmaAllocateMemory(allocator, &needs, &memory, &piece, nullptr) == VK_SUCCESS;) {
        pieces.push_back(piece);
    }
    return pieces;
}

/// What is in use is loaded while something else holds all of video memory, which is then freed.
void measureShortage(Run& run, const Setup& setup, double unlimited) {
    // Full speed is judged over this many frames, since those in flight blur the time of one.
    constexpr size_t kWindow = 16;
    const double secondsAllowed = run.quick() ? 0.1 : 4;
    World world(setup, setup.limit, run.random);
    const std::vector<VmaAllocation> others = fillVideoMemory(setup, world.allocator());
    world.load(setup.inUse);
    for (size_t frame = 0; frame < 2 * kFramesInFlight; ++frame) {
        world.runFrame();
    }
    const double spilled = world.bytesInSystemMemory(setup.inUse);
    vmaFreeMemoryPages(world.allocator(), others.size(), others.data());

    const Clock::time_point start = Clock::now();
    std::vector<double> ends{0};
    double recovery = secondsAllowed * 1e9, frame = 0;
    while (ends.size() <= kWindow || ends.back() < secondsAllowed * 1e9) {
        world.runFrame();
        ends.push_back(nanoseconds(Clock::now() - start));
        if (ends.size() > kWindow) {
            const double windowStart = ends[ends.size() - 1 - kWindow];
            frame = (ends.back() - windowStart) / kWindow;
            if (frame <= kFullSpeed * unlimited) {
                recovery = windowStart;
                break;
            }
        }
    }
    const std::string what = "After a shortage that left " + countText(setup.inUse) +
                             " buffers in use to system memory: ";
    run.reportTime(what + "time until full speed, or 4 s for never", atMost(2e9), recovery);
    run.reportTime(what + "mean frame by then", kNoTarget, frame);
    run.report(what + "frames until then", Unit::Count, kNoTarget,
               double(ends.size() - 1 - kWindow));
    run.report(what + "in system memory at first", Unit::Bytes, kNoTarget, spilled);
    run.report(what + "in system memory by then", Unit::Bytes, kNoTarget,
               world.bytesInSystemMemory(setup.inUse));
}

/// Between two rounds of uses a frame passes, so that some of them are the first since a sweep.
void measureUses(Run& run, const Setup& setup) {
    World world(setup, VK_WHOLE_SIZE, run.random);
    world.load(setup.sizes.size());
    warmUp(world);
    const std::vector<VmaAllocation>& inUse = world.allocationsInUse();
    const size_t frames = run.repeats(400);
    double singly = 0;
    world.takeCosts();
    for (size_t frame = 0; frame < frames; ++frame) {
        world.runFrame();
    }
    const double together = world.takeCosts().marking;
    for (size_t frame = 0; frame < frames; ++frame) {
        singly += timeOnce([&] {
            for (const VmaAllocation& allocation : inUse) {
                world.residency().use(&allocation, 1);
            }
        });
        world.runFrame();
    }
    const double uses = double(frames * inUse.size());
    const std::string what = "`vmaxUseMovables`, for each of " + countText(inUse.size());
    run.reportTime(what + " in one call", aloneAtMost(10), together / uses);
    run.reportTime(what + " in a call of its own", aloneAtMost(10), singly / uses);
}

void residency(Run& run) {
    const std::optional<Setup> setup = setUp(run);
    if (setup && run.real()) {
        const double unlimited = frameWithoutLimit(run, *setup);
        measureLargeWorld(run, *setup, unlimited);
        measureShortage(run, *setup, unlimited);
    } else if (setup) {
        measureLargeWorld(run, *setup, std::nullopt);
        if (BENCH_VMA_RS) {
            measureUses(run, *setup);
        }
    }
}

const Registration registration([] {
    add("residency", "services", Drivers::Both, residency).atMostRounds(2);
});

} // namespace
} // namespace bench
