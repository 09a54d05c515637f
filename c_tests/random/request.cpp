// Chooses a valid request among all the functions that allocate, and makes it.
#include "request.hpp"

namespace {

bool creates_resource(Call call) {
    return call <= Call::CreateImage || call == Call::DedicatedBuffer ||
           call == Call::DedicatedImage;
}

const Pool* choose_pool(const Actor& actor, Dice dice) {
    const uint64_t roll = dice.below(4);
    const auto& pools = roll == 3 ? actor.world->shared_pools : actor.pools;
    return roll == 0 || pools.empty() ? nullptr : pools[dice.below(pools.size())].get();
}

Call choose_call(bool may_be_dedicated, Dice dice) {
    if (may_be_dedicated && dice.one_in(30)) {
        return Call(int(Call::DedicatedBuffer) + dice.below(3));
    }
    return Call(dice.one_in(2) ? dice.below(int(Call::Pages) + 1) : dice.below(3));
}

void choose_memory(Request& request, Dice dice) {
    VmaAllocationCreateInfo& info = request.info;
    if (creates_resource(request.call) && !dice.one_in(3)) {
        info.usage = VmaMemoryUsage(VMA_MEMORY_USAGE_AUTO + dice.below(3));
        info.flags |= dice.among({0, VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
                                  VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT});
        if (info.flags != 0) {
            info.flags |=
                dice.flag_one_in(3, VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT);
            info.flags |= dice.flag_one_in(3, VMA_ALLOCATION_CREATE_MAPPED_BIT);
        }
    } else {
        info.usage = VmaMemoryUsage(dice.below(VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED));
        info.flags |= dice.flag_one_in(4, VMA_ALLOCATION_CREATE_MAPPED_BIT);
    }
    if (dice.one_in(8)) {
        info.requiredFlags = dice.below(16);
    }
    if (dice.one_in(8)) {
        info.preferredFlags = dice.below(256);
    }
    if (dice.one_in(16)) {
        info.memoryTypeBits = dice.below(1 << 16);
    }
}

void choose_placement(const World& world, Request& request, bool may_be_dedicated, Dice dice) {
    VmaAllocationCreateInfo& info = request.info;
    info.flags |= dice.strategy();
    if (may_be_dedicated) {
        info.flags |= dice.flag_one_in(30, VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT);
    }
    if (!request.demands_dedicated()) {
        info.flags |= dice.flag_one_in(12, VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT);
    }
    if (world.heap_limit != VK_WHOLE_SIZE) {
        info.flags |= dice.flag_one_in(4, VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT);
    }
    // An upper request is misuse while a ring is wrapped, which only a sole user can know.
    const Pool* pool = request.pool;
    if (pool && pool->owner && pool->linear() && pool->fixed() && pool->info.maxBlockCount == 1) {
        info.flags |= dice.flag_one_in(12, VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT);
    }
    if (creates_resource(request.call)) {
        info.flags |= dice.flag_one_in(8, VMA_ALLOCATION_CREATE_DONT_BIND_BIT);
    }
    info.flags |= dice.flag_one_in(8, VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT);
    if (dice.one_in(8)) {
        info.minAlignment = dice.power_of_two(14);
    }
    if (request.call == Call::CreateBufferWithAlignment) {
        request.extra_alignment = dice.power_of_two(14);
    }
}

void choose_resource(World& world, Request& request, Dice dice) {
    const bool fixed = request.pool && request.pool->fixed();
    const VkDeviceSize largest = fixed ? request.pool->info.blockSize / 2 : 512 * KIB;
    VkDeviceSize size = dice.size(dice.one_in(16) ? 4 * largest : largest);
    if (world.config.flags & VMAX_CONFIG_DETECT_CORRUPTION_BIT) {
        size = (size + 3) / 4 * 4; // Margins are written as words.
    }
    switch (request.call) {
    case Call::Raw:
    case Call::Pages:
    case Call::DedicatedRaw:
        request.requirements = {size, dice.power_of_two(12), (1U << world.gpu.type_count) - 1};
        return;
    case Call::CreateImage:
    case Call::ForImage:
    case Call::DedicatedImage:
        request.resource = choose_image(dice, size);
        break;
    default:
        request.resource = choose_buffer(dice, size);
    }
    request.requirements = create_resource(world, request.resource);
    if (creates_resource(request.call)) {
        destroy_resource(world, request.resource);
    }
}

} // namespace

Request choose_request(Actor& actor, Dice dice) {
    Request request{};
    request.pool = choose_pool(actor, dice);
    const bool may_be_dedicated = !request.pool || !request.pool->fixed();
    request.call = choose_call(may_be_dedicated, dice);
    request.count = request.call == Call::Pages ? 1 + dice.below(5) : 1;
    choose_memory(request, dice);
    choose_placement(*actor.world, request, may_be_dedicated, dice);
    choose_resource(*actor.world, request, dice);
    request.info.pool = request.pool ? request.pool->handle : nullptr;
    request.info.pUserData = reinterpret_cast<void*>(dice.below(4));
    request.info.priority = 0.25F * dice.below(5);
    return request;
}

VkResult make_request(World& world, Request& request, VmaAllocation* handles,
                      VmaAllocationInfo* infos) {
    const VmaAllocator allocator = world.allocator;
    const VmaAllocationCreateInfo* info = &request.info;
    const VkMemoryRequirements* requirements = &request.requirements;
    auto& [buffer_info, image_info, buffer, image] = request.resource;
    growing_pool = request.pool;
    switch (request.call) {
    case Call::CreateBuffer:
        return vmaCreateBuffer(allocator, &buffer_info, info, &buffer, handles, infos);
    case Call::CreateBufferWithAlignment:
        return vmaCreateBufferWithAlignment(allocator, &buffer_info, info, request.extra_alignment,
                                            &buffer, handles, infos);
    case Call::CreateImage:
        return vmaCreateImage(allocator, &image_info, info, &image, handles, infos);
    case Call::ForBuffer:
        return vmaAllocateMemoryForBuffer(allocator, buffer, info, handles, infos);
    case Call::ForImage:
        return vmaAllocateMemoryForImage(allocator, image, info, handles, infos);
    case Call::Raw:
        return vmaAllocateMemory(allocator, requirements, info, handles, infos);
    case Call::Pages:
        return vmaAllocateMemoryPages(allocator, requirements, info, request.count, handles, infos);
    case Call::DedicatedBuffer:
        return vmaCreateDedicatedBuffer(allocator, &buffer_info, info, nullptr, &buffer, handles,
                                        infos);
    case Call::DedicatedImage:
        return vmaCreateDedicatedImage(allocator, &image_info, info, nullptr, &image, handles,
                                       infos);
    case Call::DedicatedRaw:
        return vmaAllocateDedicatedMemory(allocator, requirements, info, nullptr, handles, infos);
    }
    FAIL("no such call");
}
