// Creates, names and destroys custom pools, and tunes the default ones.
#include "world.hpp"

namespace {

constexpr size_t MOST_POOLS_PER_ACTOR = 3;

// One that every buffer and image accepts.
uint32_t choose_type(const World& world, Dice dice) {
    constexpr VkFlags SPECIAL =
        VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT | VK_MEMORY_PROPERTY_PROTECTED_BIT;
    std::vector<uint32_t> types;
    for (uint32_t type = 0; type < world.gpu.type_count; ++type) {
        if ((world.allowed_types >> type & 1) && !(world.properties(type) & SPECIAL)) {
            types.push_back(type);
        }
    }
    return types[dice.below(types.size())];
}

void rename_pool(World& world, Pool& pool, Dice dice) {
    pool.name = dice.one_in(4) ? std::nullopt : std::optional(std::string(1 + dice.below(40), 'p'));
    vmaSetPoolName(world.allocator, pool.handle, pool.name ? pool.name->c_str() : nullptr);
}

void check_margins(World& world, const Pool& pool) {
    constexpr VkFlags COHERENT =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    const bool checkable = (world.config.flags & VMAX_CONFIG_DETECT_CORRUPTION_BIT) &&
                           world.config.margin != 0 &&
                           (world.properties(pool.info.memoryTypeIndex) & COHERENT) == COHERENT;
    CHECK_EQ(vmaCheckPoolCorruption(world.allocator, pool.handle),
             checkable ? VK_SUCCESS : VK_ERROR_FEATURE_NOT_PRESENT);
}

void configure(World& world, VmaPool pool, Dice dice) {
    VmaxPoolSettings settings{};
    settings.sType = VMAX_STRUCTURE_TYPE_POOL_SETTINGS;
    settings.firstBlockSize = dice.among({0, 64 * KIB, 256 * KIB});
    settings.largestBlockSize = dice.among({0, 256 * KIB, 4 * MIB});
    settings.retention = VmaxRetention(dice.below(VMAX_RETENTION_FIXED + 1));
    if (settings.retention == VMAX_RETENTION_FIXED) {
        settings.retainedBytes = dice.among({0, MIB, 64 * MIB});
    }
    CHECK_VK(vmaxConfigurePool(world.allocator, pool, &settings));
}

void trim(World& world, VmaPool pool, uint32_t type) {
    const VkDeviceSize before = sim_usage(world.sim).bytes;
    const VkDeviceSize released = vmaxTrim(world.allocator, pool);
    if (!world.alone()) {
        return;
    }
    CHECK_EQ(released, before - sim_usage(world.sim).bytes);
    for (const auto& [memory, block] : world.blocks) {
        CHECK(block.pool || block.type != type || !block.layout.empty());
    }
}

} // namespace

std::unique_ptr<Pool> create_pool(World& world, const Actor* owner, Dice dice) {
    auto pool = std::make_unique<Pool>();
    pool->owner = owner;
    VmaPoolCreateInfo& info = pool->info;
    info.memoryTypeIndex = choose_type(world, dice);
    info.flags = dice.flag_one_in(3, VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT);
    info.flags |= dice.flag_one_in(6, VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT);
    info.blockSize = dice.among({256 * KIB, 20 * KIB, 1000 * 1000, 0});
    info.maxBlockCount = pool->linear() && !dice.one_in(3) ? 1 : dice.among({0, 1, 2, 5});
    info.minBlockCount = dice.below(info.maxBlockCount == 1 ? 2 : 3);
    info.minAllocationAlignment = dice.one_in(4) ? dice.power_of_two(10) : 0;
    info.priority = 0.5F;

    growing_pool = pool.get();
    const VkResult result = vmaCreatePool(world.allocator, &info, &pool->handle);
    if (result == VK_SUCCESS) {
        return pool;
    }
    CHECK_EQ(result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
    CHECK(world.heap_limit != VK_WHOLE_SIZE && info.minBlockCount != 0);
    destroy_pool(world, *pool);
    return nullptr;
}

void destroy_pool(World& world, const Pool& pool) {
    vmaDestroyPool(world.allocator, pool.handle);
    const std::lock_guard guard(world.lock);
    for (auto& [memory, block] : world.blocks) {
        if (block.pool == &pool) {
            CHECK(world.may_be_leaving(block));
            block.pool = nullptr;
        }
    }
}

void change_pools(Actor& actor, Dice dice) {
    World& world = *actor.world;
    const size_t index = dice.below(MOST_POOLS_PER_ACTOR);
    if (index >= actor.pools.size()) {
        if (auto pool = create_pool(world, &actor, dice)) {
            actor.pools.push_back(std::move(pool));
        }
        return;
    }
    Pool& pool = *actor.pools[index];
    check_margins(world, pool);
    if (dice.one_in(2)) {
        rename_pool(world, pool, dice);
    } else {
        free_all(actor, &pool);
        destroy_pool(world, pool);
        actor.pools.erase(actor.pools.begin() + index);
    }
}

void tune_default_pool(World& world, Dice dice) {
    const uint32_t type = choose_type(world, dice);
    VmaPool pool;
    CHECK_VK(vmaxGetDefaultPool(world.allocator, type, &pool));
    const uint64_t roll = dice.below(4);
    if (roll == 0) {
        configure(world, pool, dice);
    } else if (roll == 1) {
        growing_pool = nullptr;
        const VkResult result = vmaxReserveMemory(world.allocator, pool, dice.size(4 * MIB));
        CHECK(result == VK_SUCCESS ||
              (result == VK_ERROR_OUT_OF_DEVICE_MEMORY && world.heap_limit != VK_WHOLE_SIZE));
    } else {
        trim(world, roll == 2 ? pool : nullptr, type);
    }
}
