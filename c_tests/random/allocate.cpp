// Makes one request and judges the answer: the type, the place, or the right to fail.
#include "request.hpp"

#include <algorithm>

namespace {

constexpr VmaAllocationCreateFlags HOST_ACCESS =
    VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT |
    VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT;

bool for_existing_resource(const Request& request) {
    return request.call == Call::ForBuffer || request.call == Call::ForImage;
}

Tiling tiling_of(const Request& request) {
    if (request.resource.buffer_info.sType) {
        return Tiling::Linear;
    }
    if (!request.resource.image_info.sType || request.call == Call::ForImage) {
        return Tiling::Unknown;
    }
    return request.resource.image_info.tiling == VK_IMAGE_TILING_OPTIMAL ? Tiling::Optimal
                                                                         : Tiling::Linear;
}

Shape shape_in(const World& world, const Request& request, uint32_t type) {
    const bool needs_flushes = (world.properties(type) & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) &&
                               !(world.properties(type) & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    const VkDeviceSize alignment = std::max({
        request.requirements.alignment,
        request.info.minAlignment,
        request.extra_alignment,
        world.config.minAlignment,
        request.pool ? request.pool->info.minAllocationAlignment : 1,
        needs_flushes ? world.gpu.atom_size : 1,
    });
    return {request.requirements.size, alignment, tiling_of(request)};
}

// Whether no other actor can change the blocks that the request may use.
bool undisturbed(const World& world, const Request& request) {
    return world.alone() || (request.pool && request.pool->owner);
}

// Margins leave the allocator some freedom, in which page they fall and how they are aligned.
bool predictable(const World& world, const Request& request) {
    return undisturbed(world, request) && world.config.margin == 0;
}

bool single_linear_block(const Pool* pool) {
    return pool && pool->linear() && pool->info.maxBlockCount == 1;
}

bool has_room(const World& world, const Request& request, const Block& block) {
    const Shape shape = shape_in(world, request, block.type);
    if (!request.pool || !request.pool->linear()) {
        return block.layout.lowest_fit(shape).has_value();
    }
    return single_linear_block(request.pool) && predictable(world, request) &&
           block.layout.linear_fit(shape, request.has(VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT));
}

// Whether the allocator was free to ask the driver for memory that would have served.
bool could_grow(const World& world, const Request& request, uint32_t type) {
    if (request.has(VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT |
                    VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT)) {
        return false;
    }
    VkDeviceSize needed = request.requirements.size;
    if (const Pool* pool = request.pool; pool && pool->fixed()) {
        const size_t blocks =
            std::count_if(world.blocks.begin(), world.blocks.end(),
                          [&](const auto& entry) { return entry.second.pool == pool; });
        const bool limited = pool->info.maxBlockCount != 0;
        if (needed + world.config.margin > pool->info.blockSize ||
            (limited && (blocks == pool->info.maxBlockCount || request.count > 1 ||
                         !undisturbed(world, request)))) {
            return false;
        }
        needed = pool->info.blockSize;
    }
    if (world.heap_limit == VK_WHOLE_SIZE) {
        return true;
    }
    const VkDeviceSize used = sim_usage(world.sim).heap_bytes[world.gpu.types[type].heapIndex];
    return world.alone() && request.count == 1 && used + needed <= world.heap_limit;
}

void check_type_was_full(World& world, const Request& request, uint32_t type) {
    const std::lock_guard guard(world.lock);
    CHECK(!could_grow(world, request, type));
    if (!undisturbed(world, request) || request.count > 1 || request.demands_dedicated()) {
        return;
    }
    // Only a request that may take a new block waits for one that is leaving.
    const bool waits = !request.has(VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT);
    for (const auto& [memory, block] : world.blocks) {
        if (block.pool == request.pool && block.type == type && !block.dedicated &&
            (waits || !world.may_be_leaving(block))) {
            CHECK(!has_room(world, request, block));
        }
    }
}

void enter_block(World& world, const Request& request, const Allocation& allocation,
                 VkDeviceSize reported_block_size) {
    const std::lock_guard guard(world.lock);
    Block& block = world.blocks.at(allocation.memory);
    CHECK_EQ(block.pool, request.pool);
    CHECK_EQ(block.type, allocation.type);
    CHECK_EQ(block.layout.size, reported_block_size);

    Place place{allocation.offset, Side::Lower};
    if (allocation.dedicated) {
        CHECK_EQ(block.layout.size, allocation.shape.size);
        block.dedicated = true;
        block.layout.margin = 0;
    } else if (!predictable(world, request)) {
        // Any valid place will do.
    } else if (single_linear_block(request.pool)) {
        const auto expected = block.layout.linear_fit(
            allocation.shape, request.has(VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT));
        CHECK(expected.has_value());
        CHECK_EQ(allocation.offset, expected->offset);
        place = *expected;
    } else if (request.has(VMA_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT) &&
               !(request.pool && request.pool->linear())) {
        CHECK_EQ(allocation.offset, block.layout.lowest_fit(allocation.shape).value_or(~0ULL));
    }
    block.layout.insert(place, allocation.shape);
}

Allocation adopt(World& world, const Request& request, VmaAllocation handle,
                 const VmaAllocationInfo& reported) {
    VmaAllocationInfo2 fetched;
    vmaGetAllocationInfo2(world.allocator, handle, &fetched);
    CHECK_EQ(reported.size, request.requirements.size);
    CHECK_EQ(reported.pMappedData, fetched.allocationInfo.pMappedData);
    CHECK_EQ(reported.pUserData, request.info.pUserData);

    Allocation allocation;
    allocation.handle = handle;
    allocation.pool = request.pool;
    allocation.resource = request.resource;
    allocation.shape = shape_in(world, request, reported.memoryType);
    allocation.type = reported.memoryType;
    allocation.memory = reported.deviceMemory;
    allocation.offset = reported.offset;
    allocation.dedicated = fetched.dedicatedMemory;
    allocation.mappable =
        (world.properties(allocation.type) & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) &&
        (!request.automatic() || request.has(HOST_ACCESS));
    allocation.persistently_mapped =
        allocation.mappable && request.has(VMA_ALLOCATION_CREATE_MAPPED_BIT);
    allocation.user_data = request.info.pUserData;

    if (request.demands_dedicated()) {
        CHECK(allocation.dedicated);
    }
    if (request.has(VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT) ||
        (request.pool && request.pool->fixed())) {
        CHECK(!allocation.dedicated);
    }
    enter_block(world, request, allocation, fetched.blockSize);

    if (for_existing_resource(request) || request.has(VMA_ALLOCATION_CREATE_DONT_BIND_BIT)) {
        bind_resource(world, allocation.resource, handle);
    }
    if (allocation.resource.buffer || allocation.resource.image) {
        check_binding(world, allocation.resource, allocation.memory, allocation.offset);
    }
    check_allocation(world, allocation);
    return allocation;
}

// A failure may cost spare blocks, so only growth is of interest.
void check_growth(World& world, const Request& request, const SimUsage& before) {
    const SimUsage after = sim_usage(world.sim);
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaGetHeapBudgets(world.allocator, budgets);
    for (uint32_t heap = 0; heap < world.gpu.heap_count; ++heap) {
        if (after.heap_bytes[heap] > before.heap_bytes[heap]) {
            CHECK(!request.has(VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT));
            if (request.has(VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT)) {
                CHECK_LE(budgets[heap].usage, budgets[heap].budget);
            }
        }
    }
}

// Keeps an upper request from a block whose ring may be wrapped, where it would be misuse.
void drop_doubtful_upper_address(World& world, Request& request) {
    if (!request.has(VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT)) {
        return;
    }
    const std::lock_guard guard(world.lock);
    for (const auto& [memory, block] : world.blocks) {
        if (block.pool == request.pool && (block.layout.wrapped() || block.layout.margin != 0)) {
            request.info.flags &= ~VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT;
        }
    }
}

} // namespace

void allocate(Actor& actor, Dice dice) {
    World& world = *actor.world;
    Request request = choose_request(actor, dice);
    drop_doubtful_upper_address(world, request);
    const std::vector<uint32_t> types =
        request.pool
            ? std::vector{request.pool->info.memoryTypeIndex}
            : ranked_types(world, request.requirements.memoryTypeBits, request.info,
                           request.resource.buffer_info.usage | request.resource.image_info.usage);

    std::vector<VmaAllocation> handles(request.count, reinterpret_cast<VmaAllocation>(&request));
    std::vector<VmaAllocationInfo> infos(request.count);
    const SimUsage before = sim_usage(world.sim);
    const VkResult result = make_request(world, request, handles.data(), infos.data());
    if (world.alone()) {
        check_growth(world, request, before);
    }

    // Every type that ranks above the chosen one must have been unable to serve.
    const auto chosen = result == VK_SUCCESS
                            ? std::find(types.begin(), types.end(), infos[0].memoryType)
                            : types.end();
    std::for_each(types.begin(), chosen,
                  [&](uint32_t type) { check_type_was_full(world, request, type); });

    if (result != VK_SUCCESS) {
        CHECK_EQ(result,
                 types.empty() ? VK_ERROR_FEATURE_NOT_PRESENT : VK_ERROR_OUT_OF_DEVICE_MEMORY);
        CHECK_EQ(std::count(handles.begin(), handles.end(), nullptr), handles.size());
        CHECK(for_existing_resource(request) ||
              (!request.resource.buffer && !request.resource.image));
        destroy_resource(world, request.resource);
        return;
    }
    CHECK(chosen != types.end());
    for (size_t page = 0; page < request.count; ++page) {
        CHECK_EQ(infos[page].memoryType, *chosen);
        actor.allocations.push_back(adopt(world, request, handles[page], infos[page]));
        write_stamp(world, actor.allocations.back(), dice);
    }
}
