// Compares every statistic and budget with the sums of the model's blocks, and with the driver.
#include "world.hpp"

#include <algorithm>

namespace {

template <typename Predicate>
VmaDetailedStatistics sum_where(const World& world, Predicate wanted) {
    VmaDetailedStatistics sum = no_statistics();
    for (const auto& [memory, block] : world.blocks) {
        if (wanted(block)) {
            block.layout.add_to(sum);
        }
    }
    return sum;
}

void check_pool_statistics(const World& world, VmaPool pool,
                           const VmaDetailedStatistics& expected) {
    VmaDetailedStatistics detailed;
    vmaCalculatePoolStatistics(world.allocator, pool, &detailed);
    check_same(detailed, expected);
    VmaStatistics brief;
    vmaGetPoolStatistics(world.allocator, pool, &brief);
    check_same(brief, expected.statistics);
}

void check_pool(const World& world, const Pool& pool) {
    check_pool_statistics(world, pool.handle,
                          sum_where(world, [&](const Block& one) { return one.pool == &pool; }));
    size_t shared_blocks = 0;
    size_t empty_blocks = 0;
    for (const auto& [memory, block] : world.blocks) {
        if (block.pool == &pool && !block.dedicated) {
            shared_blocks += 1;
            empty_blocks += block.layout.empty();
            CHECK_EQ(block.type, pool.info.memoryTypeIndex);
            CHECK(!pool.fixed() || block.layout.size == pool.info.blockSize);
        }
    }
    CHECK_GE(shared_blocks, pool.info.minBlockCount);
    CHECK(pool.info.maxBlockCount == 0 || shared_blocks <= pool.info.maxBlockCount);
    if (world.alone() && !pool.linear() && shared_blocks > pool.info.minBlockCount) {
        CHECK_LE(empty_blocks, std::max<size_t>(pool.info.minBlockCount, 1));
    }

    const char* name;
    vmaGetPoolName(world.allocator, pool.handle, &name);
    CHECK(pool.name ? name && *pool.name == name : !name);
}

void check_heaps(const World& world, const VmaTotalStatistics& total) {
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaGetHeapBudgets(world.allocator, budgets);
    const SimUsage driver = sim_usage(world.sim);
    for (uint32_t heap = 0; heap < world.gpu.heap_count; ++heap) {
        const VmaDetailedStatistics expected = sum_where(
            world, [&](const Block& one) { return world.gpu.types[one.type].heapIndex == heap; });
        const VkDeviceSize size = std::min(world.gpu.heaps[heap].size, world.heap_limit);
        check_same(total.memoryHeap[heap], expected);
        check_same(budgets[heap].statistics, expected.statistics);
        CHECK_EQ(driver.heap_memories[heap], expected.statistics.blockCount);
        CHECK_EQ(driver.heap_bytes[heap], expected.statistics.blockBytes);
        CHECK_LE(expected.statistics.blockBytes, size);
        if (world.flags & VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT) {
            CHECK_EQ(budgets[heap].budget, size);
        } else {
            CHECK_EQ(budgets[heap].budget, size * 8 / 10);
        }
        // The driver's usage may be fetched while a neighbour's block is on its way in or out.
        if (world.alone()) {
            CHECK_EQ(budgets[heap].usage, expected.statistics.blockBytes);
        }
    }
}

} // namespace

void world_check(World* world) {
    VmaTotalStatistics total;
    vmaCalculateStatistics(world->allocator, &total);
    check_same(total.total, sum_where(*world, [](const Block&) { return true; }));
    for (uint32_t type = 0; type < world->gpu.type_count; ++type) {
        check_same(total.memoryType[type],
                   sum_where(*world, [&](const Block& one) { return one.type == type; }));
    }
    check_heaps(*world, total);
    for (const auto& pool : world->shared_pools) {
        check_pool(*world, *pool);
    }
    for (const Actor& actor : world->actors) {
        for (const auto& pool : actor.pools) {
            check_pool(*world, *pool);
        }
        for (const Allocation& allocation : actor.allocations) {
            check_allocation(*world, allocation);
        }
    }
}
