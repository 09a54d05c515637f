// Creates and destroys a world, tracks its blocks, and picks each step's operation.
#include "world.hpp"

#include "sim_vma.h"

#include <algorithm>

thread_local const Pool* growing_pool;

namespace {

constexpr size_t MOST_ALLOCATIONS_PER_ACTOR = 200;

void VKAPI_PTR block_allocated(VmaAllocator, uint32_t type, VkDeviceMemory memory,
                               VkDeviceSize size, void* user_data) {
    World& world = *static_cast<World*>(user_data);
    Block block{type, growing_pool, false, {}};
    block.layout.size = size;
    block.layout.margin = world.config.margin;
    if (!block.pool ||
        !(block.pool->info.flags & VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT)) {
        block.layout.granularity =
            std::max(world.gpu.granularity, world.config.minBufferImageGranularity);
    }
    const std::lock_guard guard(world.lock);
    CHECK(world.blocks.emplace(memory, block).second);
}

void VKAPI_PTR block_freed(VmaAllocator, uint32_t type, VkDeviceMemory memory, VkDeviceSize size,
                           void* user_data) {
    World& world = *static_cast<World*>(user_data);
    const std::lock_guard guard(world.lock);
    const Block& block = world.blocks.at(memory);
    CHECK_EQ(type, block.type);
    CHECK_EQ(size, block.layout.size);
    CHECK(block.layout.empty());
    world.blocks.erase(memory);
}

void VKAPI_PTR refuse_blame(VmaxMessageKind kind, const char* line, void*) {
    if (kind != VMAX_MESSAGE_KIND_FAILURE) {
        FAIL("every call is valid, yet the allocator says: %s", line);
    }
}

VmaxConfig choose_config(Dice dice) {
    VmaxConfig config{};
    config.sType = VMAX_STRUCTURE_TYPE_CONFIG;
    config.pfnMessage = refuse_blame;
    if (dice.one_in(4)) {
        config.margin = dice.among({0, 4, 16, 100});
        config.minAlignment = dice.among({0, 8, 512});
        config.minBufferImageGranularity = dice.among({0, 128, 8192});
        config.flags |= dice.flag_one_in(2, VMAX_CONFIG_DETECT_CORRUPTION_BIT);
        config.flags |= dice.flag_one_in(2, VMAX_CONFIG_NO_MAPPING_HYSTERESIS_BIT);
        config.flags |= dice.flag_one_in(4, VMAX_CONFIG_INITIALIZE_ALLOCATIONS_BIT);
    }
    return config;
}

void create_driver(World& world, Dice dice) {
    SimOptions options{};
    options.api_version = VK_MAKE_API_VERSION(0, 1, 4 - dice.below(5), 0);
    options.resources.buffer_alignment = dice.among({16, 4, 256});
    options.resources.image_alignment = dice.among({256, 16, 4096});
    options.resources.prefers_dedicated = dice.one_in(16);
    world.sim = sim_create(&world.gpu, &options);
}

void create_allocator(World& world, Dice dice) {
    world.flags = dice.flag_one_in(2, VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    world.flags |= dice.flag_one_in(2, VMA_ALLOCATOR_CREATE_AMD_DEVICE_COHERENT_MEMORY_BIT);
    world.flags |= dice.flag_one_in(2, VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT);
    if (world.alone()) {
        world.flags |= dice.flag_one_in(4, VMA_ALLOCATOR_CREATE_EXTERNALLY_SYNCHRONIZED_BIT);
    }
    for (uint32_t type = 0; type < world.gpu.type_count; ++type) {
        if (!(world.properties(type) & VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD) ||
            (world.flags & VMA_ALLOCATOR_CREATE_AMD_DEVICE_COHERENT_MEMORY_BIT)) {
            world.allowed_types |= 1U << type;
        }
    }
    world.config = choose_config(dice);
    world.heap_limit = dice.one_in(4) ? dice.among({24 * MIB, 5 * MIB}) : VK_WHOLE_SIZE;

    const std::vector<VkDeviceSize> limits(world.gpu.heap_count, world.heap_limit);
    const VmaDeviceMemoryCallbacks tracking{block_allocated, block_freed, &world};
    const VmaVulkanFunctions functions = sim_lookup_functions();
    VmaAllocatorCreateInfo info = sim_allocator_info(world.sim, &functions);
    info.flags = world.flags;
    info.preferredLargeHeapBlockSize = dice.among({2 * MIB, 512 * KIB, 16 * MIB});
    info.pAllocationCallbacks = world.callbacks();
    info.pDeviceMemoryCallbacks = &tracking;
    info.pHeapSizeLimit = limits.data();
    CHECK_VK(vmaxCreateAllocator(&info, &world.config, &world.allocator));
}

void allocate_or_free(Actor& actor, Dice dice) {
    const size_t count = actor.allocations.size();
    if (count == 0 || count >= MOST_ALLOCATIONS_PER_ACTOR) {
        actor.growing = count == 0;
    } else if (dice.one_in(200)) {
        actor.growing = !actor.growing;
    }
    if (count == 0 || actor.growing != dice.one_in(4)) {
        allocate(actor, dice);
    } else if (dice.one_in(16)) {
        free_pages(actor, dice);
    } else {
        // The oldest and the newest are what rings and stacks free.
        free_allocation(actor, dice.among({0, count - 1, dice.below(count)}), dice);
    }
}

void dump(World& world, Dice dice) {
    char* text = nullptr;
    vmaBuildStatsString(world.allocator, &text, dice.one_in(2));
    CHECK(text != nullptr);
    CHECK_CONTAINS(text, "\"MemoryInfo\"");
    vmaFreeStatsString(world.allocator, text);
}

} // namespace

uint64_t Dice::size(uint64_t largest) const {
    const uint64_t bound = std::max<uint64_t>(largest >> below(12), 1);
    const uint64_t any = 1 + below(bound);
    return one_in(3) ? 1ULL << (63 - __builtin_clzll(any)) : any;
}

uint32_t Dice::strategy() const {
    return among({0, VMA_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT,
                  VMA_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT,
                  VMA_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT});
}

Choices choices_from_random(Random* random) {
    const auto below = [](void* state, uint64_t bound) {
        return random_below(static_cast<Random*>(state), bound);
    };
    return {below, random};
}

World* world_create(const SimGpu* gpu, size_t actor_count, Choices choices) {
    const Dice dice{choices};
    World* world = new World{};
    world->gpu = *gpu;
    world->host = host_memory_create();
    world->actors.resize(actor_count);
    for (Actor& actor : world->actors) {
        actor.world = world;
    }
    create_driver(*world, dice);
    create_allocator(*world, dice);
    for (int count = 0; count < 2; ++count) {
        if (auto pool = create_pool(*world, nullptr, dice)) {
            world->shared_pools.push_back(std::move(pool));
        }
    }
    return world;
}

Actor* world_actor(World* world, size_t index) {
    return &world->actors.at(index);
}

void check_if_alone(World& world) {
    if (world.alone()) {
        world_check(&world);
    }
}

void actor_step(Actor* actor, Choices choices) {
    const Dice dice{choices};
    World& world = *actor->world;
    const uint64_t roll = dice.below(200);
    if (roll < 130 || actor->allocations.empty()) {
        allocate_or_free(*actor, dice);
    } else if (roll < 160) {
        use_allocation(world, actor->allocations[dice.below(actor->allocations.size())], dice);
    } else if (roll < 192) {
        use_virtual_block(*actor, dice);
    } else if (roll < 194) {
        change_pools(*actor, dice);
    } else if (roll < 196) {
        tune_default_pool(world, dice);
    } else if (roll < 198) {
        defragment(*actor, dice);
    } else if (roll < 199) {
        vmaSetCurrentFrameIndex(world.allocator, dice.below(1000));
    } else {
        dump(world, dice);
    }
    check_if_alone(world);
}

void world_rotate_allocations(World* world) {
    std::vector<std::vector<Allocation>> leaving;
    for (Actor& actor : world->actors) {
        auto& own = actor.allocations;
        const auto shared = std::stable_partition(
            own.begin(), own.end(), [](const auto& one) { return one.pool && one.pool->owner; });
        leaving.emplace_back(shared, own.end());
        own.erase(shared, own.end());
    }
    for (size_t from = 0; from < leaving.size(); ++from) {
        auto& next = world->actors[(from + 1) % leaving.size()].allocations;
        next.insert(next.end(), leaving[from].begin(), leaving[from].end());
    }
}

void world_destroy(World* world) {
    for (Actor& actor : world->actors) {
        free_all(actor, nullptr);
        destroy_virtual_block(actor.virtual_block);
    }
    world_check(world);
    for (Actor& actor : world->actors) {
        for (const auto& pool : actor.pools) {
            destroy_pool(*world, *pool);
        }
    }
    for (const auto& pool : world->shared_pools) {
        destroy_pool(*world, *pool);
    }
    vmaDestroyAllocator(world->allocator);
    CHECK_EQ(world->blocks.size(), 0);
    sim_destroy(world->sim);
    host_memory_destroy(world->host);
    delete world;
}
