// Seeded runs of the engine in world.hpp, in heaps that are too small for it and with failures.
//
// A failure names its seed. For a longer or another run, set VMA_RS_RUNS, VMA_RS_STEPS (of each
// actor in a round) or VMA_RS_SEED (the first). On one thread, a seed always repeats its run.
#include "world.hpp"

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <numeric>
#include <thread>

namespace {

constexpr int ROUNDS = 3;

bool fits_in_best_heap(VkDeviceSize size) {
    VmaAllocationCreateInfo where{};
    where.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE;
    const Resource buffer = try_buffer(buffer_info(size, COPYABLE), where);
    destroy(buffer);
    return went_well(buffer.result) && is_in_best_heap(buffer.info);
}

// A request that fails or falls back must do so again after everything has been trimmed by hand.
void check_that_idle_memory_serves(VkDeviceSize size) {
    sim_clear_faults(sim);
    host_memory_fail(host, 0, false);
    if (fits_in_best_heap(size)) {
        return;
    }
    vmaxTrimBufferPool(services.ranges);
    vmaxTrimPager(services.pager);
    vmaxTrim(allocator, nullptr);
    if (fits_in_best_heap(size)) {
        FAIL("%" PRIu64 " bytes found room only after a trim", size);
    }
}

VkDeviceSize size_of(const std::vector<VmaAllocationInfo>& allocations) {
    VkDeviceSize sum = 0;
    for (const VmaAllocationInfo& allocation : allocations) {
        sum += allocation.size;
    }
    return sum;
}

// The sum, over the memory types, of the largest block that holds one of these.
VkDeviceSize size_of_largest_blocks(const std::vector<VmaAllocationInfo>& allocations) {
    VkDeviceSize largest[VK_MAX_MEMORY_TYPES] = {};
    for (const VmaAllocationInfo& allocation : allocations) {
        const SimMemoryInfo block = sim_memory_info(sim, allocation.deviceMemory);
        largest[block.type] = std::max(largest[block.type], block.size);
    }
    return std::accumulate(std::begin(largest), std::end(largest), VkDeviceSize{0});
}

void check_residency_statistics(const std::vector<VmaAllocationInfo>& evictables) {
    std::vector<VmaAllocationInfo> in_video, in_system;
    for (const VmaAllocationInfo& allocation : evictables) {
        (is_in_best_heap(allocation) ? in_video : in_system).push_back(allocation);
    }
    const VmaxResidencyStatistics told = residency();
    CHECK_EQ(told.inVideoMemory.count, in_video.size());
    CHECK_EQ(told.inVideoMemory.bytes, size_of(in_video));
    CHECK_EQ(told.inSystemMemory.count, in_system.size());
    CHECK_EQ(told.inSystemMemory.bytes, size_of(in_system));
    CHECK(is_discrete || told.evicted.count + told.promoted.count == 0);
}

class Run {
public:
    explicit Run(uint64_t seed)
        : seed_(seed), dice_{{seed}}, renderer_(random_next(&dice_.random)) {
        say("at the start");
        open_world(dice_);
        while (loaders_.size() < 3) {
            loaders_.emplace_back(random_next(&dice_.random), false);
        }
    }

    void take_turns(uint64_t steps) {
        for (uint64_t step = 0; step < steps * (loaders_.size() + 1); ++step) {
            say("in turns", step);
            const size_t actor = dice_.below(loaders_.size() + 2);
            actor < loaders_.size() ? loaders_[actor].act() : renderer_.act();
            if (dice_.one_in(64)) {
                check_that_idle_memory_serves(dice_.size(HEAP_SIZE / 2));
            }
        }
    }

    // Nobody gets far ahead of the renderer, however few the cores. The counter is relaxed so that
    // it hides no race from ThreadSanitizer.
    void race(uint64_t steps) {
        std::atomic<uint64_t> loader_steps{0}, renderer_steps{0};
        const auto work = [&](auto& actor, auto& own, uint64_t count, auto is_ahead) {
            for (uint64_t step = 0; step < count; ++step) {
                say("on threads", step);
                while (is_ahead(step)) {
                    std::this_thread::yield();
                }
                actor.act();
                own.fetch_add(1, std::memory_order_relaxed);
            }
        };
        constexpr uint64_t LEAD = 16;
        std::vector<std::thread> threads;
        for (Loader& loader : loaders_) {
            threads.emplace_back([&] {
                work(loader, loader_steps, steps, [&](uint64_t step) {
                    return step > LEAD + renderer_steps.load(std::memory_order_relaxed) / 2;
                });
            });
        }
        work(renderer_, renderer_steps, 2 * steps, [&](uint64_t step) {
            return step / 2 > LEAD + loader_steps.load(std::memory_order_relaxed) / loaders_.size();
        });
        std::for_each(threads.begin(), threads.end(), [](std::thread& it) { it.join(); });
    }

    void check_every_byte() {
        say("after a round");
        renderer_.drain();
        renderer_.check_every_byte();
        for (Loader& loader : loaders_) {
            loader.check_every_byte();
            loader.change_routes();
        }
        check_residency_statistics(allocations(EVICTABLE));
        check_that_idle_memory_serves(dice_.size(HEAP_SIZE / 2));
    }

    // Time and the defragmenter have to bring the memory back.
    void check_that_held_memory_follows() {
        unload_most(5);
        say("after unloading four fifths");
        let_time_pass();
        const VkDeviceSize live = size_of(allocations());
        VmaStatistics per_frame;
        vmaxGetFrameMemoryStatistics(services.frame_memory, &per_frame);
        CHECK_LE(per_frame.blockBytes, BLOCK_SIZE);
        CHECK_EQ(checked_statistics().allocationBytes, live + per_frame.blockBytes);
        // So this takes only empty blocks, of which the allocator may keep more than such a heap
        // holds.
        vmaxTrim(allocator, nullptr);
        // One block of each memory type may be nearly empty.
        CHECK_LE(sim_usage(sim).bytes - per_frame.blockBytes,
                 live + live / 4 + size_of_largest_blocks(allocations()));
        check_every_byte();
        unload_most(0);
    }

    // All that the services still hold is idle, but for the first buffer of per-frame memory.
    void check_that_the_heap_can_be_had() {
        unload_most(0);
        say("after unloading all");
        CHECK(fits_in_best_heap(HEAP_SIZE - BLOCK_SIZE));
    }

    // With only evictable resources left, and no more of them than fit in either heap.
    void check_that_the_budget_is_followed() {
        for (uint64_t keep = 1; keep == 1 || size_of(allocations()) > HEAP_SIZE / 2; ++keep) {
            unload_most(keep, EVICTABLE);
        }
        say("after the budget has shrunk");
        set_budget(HEAP_SIZE / 4);
        let_time_pass();
        CHECK_LE(residency().inVideoMemory.bytes, HEAP_SIZE / 4);
        // A block may be half of this budget, and more than eviction is allowed to make room for.
        CHECK_LE(sim_usage(sim).heap_bytes[0], HEAP_SIZE / 4 + BLOCK_SIZE);
        say("after the budget has grown");
        set_budget(HEAP_SIZE);
        let_time_pass();
        CHECK_EQ(residency().inSystemMemory.count, 0);
        check_every_byte();
        unload_most(0);
    }

    uint64_t moves() const { return renderer_.moves; }

private:
    void say(const char* where, uint64_t step = 0) const {
        test_context("seed %" PRIu64 ", %s, step %" PRIu64, seed_, where, step);
    }

    // Enough for idle memory to expire, and for the defragmenter to try again twice.
    void let_time_pass() {
        for (int frame = 0; frame < 600; ++frame) {
            advance_clock(SECOND / 4);
            renderer_.run_quiet_frame();
        }
    }

    std::vector<VmaAllocationInfo> allocations(VmaxMovableFlags flags = 0) const {
        std::vector<VmaAllocationInfo> all;
        renderer_.cache.list(all, flags);
        for (const Loader& loader : loaders_) {
            loader.list(all, flags);
        }
        return all;
    }

    // It also ends any shortage of budget.
    void unload_most(uint64_t keep, VmaxMovableFlags flags = 0) {
        set_budget(HEAP_SIZE);
        set_residency(0, false);
        for (Loader& loader : loaders_) {
            loader.unload_most(keep, flags);
        }
        renderer_.unload();
        renderer_.drain();
    }

    uint64_t seed_;
    Dice dice_;
    Renderer renderer_;
    std::vector<Loader> loaders_;
};

void run_seeds(void (Run::*round)(uint64_t)) {
    const uint64_t first_seed = test_setting("VMA_RS_SEED", 1);
    const uint64_t runs = test_setting("VMA_RS_RUNS", 12);
    uint64_t moves = 0, failures = 0, evictions = 0, promotions = 0, drops = 0;
    for (uint64_t seed = first_seed; seed < first_seed + runs; ++seed) {
        Run run(seed);
        for (int i = 0; i < ROUNDS; ++i) {
            (run.*round)(test_setting("VMA_RS_STEPS", 150));
            run.check_every_byte();
        }
        moves += run.moves();
        failures += sim_injected_failures(sim);
        evictions += residency().evicted.count;
        promotions += residency().promoted.count;
        drops += residency().dropped.count;
        if (seed % 3 == 0 && is_discrete) {
            run.check_that_the_budget_is_followed();
        } else if (seed % 2) {
            run.check_that_held_memory_follows();
        } else {
            run.check_that_the_heap_can_be_had();
        }
        close_world();
    }
    // Runs in which nothing moved or failed would prove little.
    CHECK(runs < 12 || std::min({moves, failures, evictions, promotions, drops}) > 0);
}

} // namespace

TEST(the_services_agree_with_the_model_when_the_actors_take_turns) {
    run_seeds(&Run::take_turns);
}

TEST(the_services_agree_with_the_model_when_the_actors_are_threads) {
    run_seeds(&Run::race);
}
