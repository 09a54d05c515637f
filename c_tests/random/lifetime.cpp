// Checks what the allocator says of a live allocation, and frees it in each of the ways there are.
#include "world.hpp"

void check_allocation(World& world, const Allocation& allocation) {
    VmaAllocationInfo2 fetched;
    vmaGetAllocationInfo2(world.allocator, allocation.handle, &fetched);
    const VmaAllocationInfo& info = fetched.allocationInfo;
    CHECK_EQ(info.memoryType, allocation.type);
    CHECK_EQ(info.deviceMemory, allocation.memory);
    CHECK_EQ(info.offset, allocation.offset);
    CHECK_EQ(info.size, allocation.shape.size);
    CHECK_EQ(info.pUserData, allocation.user_data);
    CHECK_EQ(info.pMappedData != nullptr,
             allocation.persistently_mapped || allocation.map_count != 0);
    CHECK(allocation.name ? info.pName && *allocation.name == info.pName : !info.pName);
    CHECK_EQ(fetched.dedicatedMemory, allocation.dedicated);
}

Allocation retire(Actor& actor, size_t index) {
    World& world = *actor.world;
    Allocation allocation = std::move(actor.allocations[index]);
    actor.allocations.erase(actor.allocations.begin() + index);
    check_allocation(world, allocation);
    check_stamp(world, allocation);
    for (; allocation.map_count != 0; --allocation.map_count) {
        vmaUnmapMemory(world.allocator, allocation.handle);
    }
    const std::lock_guard guard(world.lock);
    world.blocks.at(allocation.memory).layout.remove(allocation.offset);
    return allocation;
}

void free_allocation(Actor& actor, size_t index, Dice dice) {
    World& world = *actor.world;
    Allocation allocation = retire(actor, index);
    if (dice.one_in(4)) {
        vmaFreeMemory(world.allocator, allocation.handle);
        destroy_resource(world, allocation.resource);
    } else if (allocation.resource.image) {
        vmaDestroyImage(world.allocator, allocation.resource.image, allocation.handle);
    } else {
        vmaDestroyBuffer(world.allocator, allocation.resource.buffer, allocation.handle);
    }
    if (allocation.dedicated) {
        CHECK(!sim_memory_is_live(world.sim, allocation.memory));
    }
}

void free_pages(Actor& actor, Dice dice) {
    std::vector<VmaAllocation> handles{nullptr};
    for (uint64_t left = 1 + dice.below(6); left != 0 && !actor.allocations.empty(); --left) {
        Allocation allocation = retire(actor, dice.below(actor.allocations.size()));
        destroy_resource(*actor.world, allocation.resource);
        handles.push_back(allocation.handle);
    }
    vmaFreeMemoryPages(actor.world->allocator, handles.size(), handles.data());
}

void free_all(Actor& actor, const Pool* only) {
    for (size_t index = actor.allocations.size(); index-- != 0;) {
        if (!only || actor.allocations[index].pool == only) {
            Allocation allocation = retire(actor, index);
            destroy_resource(*actor.world, allocation.resource);
            vmaFreeMemory(actor.world->allocator, allocation.handle);
        }
    }
}
