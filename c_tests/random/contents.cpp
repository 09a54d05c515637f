// Uses a live allocation: its bytes, its mapping, its labels and its aliases.
//
// Each allocation carries a stamp at both ends, where a neighbour's overrun, a margin or a flush
// of too wide a range would land. The host writes it where it may, and the device otherwise.
#include "world.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace {

constexpr VkDeviceSize STAMP_BYTES = 24;

struct End {
    VkDeviceSize offset;
    VkDeviceSize size;
    unsigned char bytes[STAMP_BYTES];
};

// A byte depends only on its position, so the ends of a tiny allocation may overlap.
std::array<End, 2> ends_of(const Allocation& allocation) {
    const VkDeviceSize size = std::min(STAMP_BYTES, allocation.shape.size);
    std::array<End, 2> ends{{{0, size, {}}, {allocation.shape.size - size, size, {}}}};
    for (End& end : ends) {
        for (VkDeviceSize at = 0; at < size; ++at) {
            Random random{allocation.stamp + end.offset + at};
            end.bytes[at] = static_cast<unsigned char>(random_next(&random));
        }
    }
    return ends;
}

unsigned char* device_bytes(World& world, const Allocation& allocation) {
    return sim_device_bytes(world.sim, allocation.memory) + allocation.offset;
}

void write_through_mapping(World& world, const Allocation& allocation, const End& end) {
    void* data;
    CHECK_VK(vmaMapMemory(world.allocator, allocation.handle, &data));
    std::memcpy(static_cast<char*>(data) + end.offset, end.bytes, end.size);
    CHECK_VK(vmaFlushAllocation(world.allocator, allocation.handle, end.offset, end.size));
    vmaUnmapMemory(world.allocator, allocation.handle);
}

void check_stamp_from_host(World& world, const Allocation& allocation) {
    VmaAllocationInfo info;
    vmaGetAllocationInfo(world.allocator, allocation.handle, &info);
    for (const End& end : ends_of(allocation)) {
        unsigned char copy[STAMP_BYTES];
        CHECK_VK(vmaCopyAllocationToMemory(world.allocator, allocation.handle, end.offset, copy,
                                           end.size));
        CHECK_EQ(std::memcmp(copy, end.bytes, end.size), 0);
        if (const char* mapped = static_cast<const char*>(info.pMappedData)) {
            CHECK_EQ(std::memcmp(mapped + end.offset, end.bytes, end.size), 0);
        }
    }
}

void map_or_unmap(World& world, Allocation& allocation, Dice dice) {
    if (allocation.map_count != 0 && dice.one_in(2)) {
        vmaUnmapMemory(world.allocator, allocation.handle);
        allocation.map_count -= 1;
    } else if (allocation.map_count < 100) {
        void* data;
        CHECK_VK(vmaMapMemory(world.allocator, allocation.handle, &data));
        allocation.map_count += 1;
        VmaAllocationInfo info;
        vmaGetAllocationInfo(world.allocator, allocation.handle, &info);
        CHECK_EQ(data, info.pMappedData);
    }
}

void relabel(World& world, Allocation& allocation, Dice dice) {
    if (dice.one_in(2)) {
        allocation.user_data = reinterpret_cast<void*>(dice.below(1000));
        vmaSetAllocationUserData(world.allocator, allocation.handle, allocation.user_data);
    } else if (dice.one_in(4)) {
        allocation.name.reset();
        vmaSetAllocationName(world.allocator, allocation.handle, nullptr);
    } else {
        allocation.name = std::string(1 + dice.below(80), '"');
        vmaSetAllocationName(world.allocator, allocation.handle, allocation.name->c_str());
    }
}

void alias(World& world, const Allocation& allocation, Dice dice) {
    // Dedicated memory may be tied to its one resource.
    if (!allocation.resource.buffer || allocation.dedicated) {
        return;
    }
    const VkDeviceSize offset =
        dice.below(allocation.shape.size) / allocation.shape.alignment * allocation.shape.alignment;
    Resource resource = choose_buffer(dice, allocation.shape.size - offset);
    CHECK_VK(vmaCreateAliasingBuffer2(world.allocator, allocation.handle, offset,
                                      &resource.buffer_info, &resource.buffer));
    check_binding(world, resource, allocation.memory, allocation.offset + offset);
    vmaDestroyBuffer(world.allocator, resource.buffer, nullptr);
}

} // namespace

void write_stamp(World& world, Allocation& allocation, Dice dice) {
    allocation.stamp = dice.below(256) ^ (allocation.offset << 8);
    const bool by_copy = dice.one_in(2);
    for (const End& end : ends_of(allocation)) {
        if (!allocation.mappable) {
            std::memcpy(device_bytes(world, allocation) + end.offset, end.bytes, end.size);
        } else if (by_copy) {
            CHECK_VK(vmaCopyMemoryToAllocation(world.allocator, end.bytes, allocation.handle,
                                               end.offset, end.size));
        } else {
            write_through_mapping(world, allocation, end);
        }
    }
}

void check_stamp(World& world, const Allocation& allocation) {
    for (const End& end : ends_of(allocation)) {
        CHECK_EQ(std::memcmp(device_bytes(world, allocation) + end.offset, end.bytes, end.size), 0);
    }
    if (allocation.mappable) {
        check_stamp_from_host(world, allocation);
    }
}

void copy_stamp(World& world, const Allocation& allocation, const VmaAllocationInfo& destination) {
    unsigned char* to = sim_device_bytes(world.sim, destination.deviceMemory) + destination.offset;
    for (const End& end : ends_of(allocation)) {
        std::memcpy(to + end.offset, device_bytes(world, allocation) + end.offset, end.size);
    }
}

void use_allocation(World& world, Allocation& allocation, Dice dice) {
    check_stamp(world, allocation);
    const uint64_t roll = dice.below(5);
    if (roll == 0) {
        write_stamp(world, allocation, dice);
    } else if (roll == 1) {
        relabel(world, allocation, dice);
    } else if (roll == 2) {
        alias(world, allocation, dice);
    } else if (allocation.mappable) {
        map_or_unmap(world, allocation, dice);
    }
    check_allocation(world, allocation);
}
