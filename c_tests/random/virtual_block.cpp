// One operation on an actor's virtual block, whose every answer the model can predict or bound.
#include "world.hpp"

namespace {

void create(World& world, VirtualBlock& block, Dice dice) {
    VmaVirtualBlockCreateInfo info{};
    info.size = dice.among({10000, 64, 16 * MIB, (1ULL << 45) + 3, 1ULL << 62});
    info.flags = dice.flag_one_in(2, VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT);
    info.pAllocationCallbacks = world.callbacks();
    // With the world's debug aids, none of which may reach a virtual block.
    CHECK_VK(vmaxCreateVirtualBlock(&info, &world.config, &block.handle));
    block.linear = info.flags != 0;
    block.layout.size = info.size;
}

void take(VirtualBlock& block, Dice dice) {
    VmaVirtualAllocationCreateInfo info{};
    info.size = dice.size(block.layout.size / 3);
    if (dice.one_in(2)) {
        info.alignment = dice.power_of_two(62 - __builtin_clzll(block.layout.size));
    }
    info.flags = dice.strategy();
    info.pUserData = reinterpret_cast<void*>(dice.below(3));
    const bool exact = block.linear || info.flags == VMA_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT;
    const bool upper = block.linear && !block.layout.wrapped() && dice.one_in(16);
    if (upper) {
        info.flags |= VMA_VIRTUAL_ALLOCATION_CREATE_UPPER_ADDRESS_BIT;
    }

    const Shape shape{info.size, info.alignment ? info.alignment : 1, Tiling::Linear};
    std::optional<Place> expected;
    if (block.linear) {
        expected = block.layout.linear_fit(shape, upper);
    } else if (const auto lowest = block.layout.lowest_fit(shape)) {
        expected = Place{*lowest, Side::Lower};
    }

    VmaVirtualAllocation handle;
    VkDeviceSize offset;
    const VkResult result = vmaVirtualAllocate(block.handle, &info, &handle, &offset);
    CHECK_EQ(result, expected ? VK_SUCCESS : VK_ERROR_OUT_OF_DEVICE_MEMORY);
    CHECK_EQ(handle != VK_NULL_HANDLE, expected.has_value());
    if (!expected) {
        CHECK_EQ(offset, UINT64_MAX);
        return;
    }
    if (exact) {
        CHECK_EQ(offset, expected->offset);
    }
    block.layout.insert({offset, expected->side}, shape);
    block.allocations.push_back({handle, {offset, info.size, info.pUserData}});
}

void give_back(VirtualBlock& block, Dice dice) {
    const size_t count = block.allocations.size();
    const auto chosen = block.allocations.begin() + dice.among({0, count - 1, dice.below(count)});
    vmaVirtualFree(block.handle, chosen->first);
    block.layout.remove(chosen->second.offset);
    block.allocations.erase(chosen);
}

void relabel(VirtualBlock& block, Dice dice) {
    auto& [handle, info] = block.allocations[dice.below(block.allocations.size())];
    info.pUserData = reinterpret_cast<void*>(dice.below(3));
    vmaSetVirtualAllocationUserData(block.handle, handle, info.pUserData);
}

void clear(VirtualBlock& block) {
    vmaClearVirtualBlock(block.handle);
    block.layout.clear();
    block.allocations.clear();
}

void check(const VirtualBlock& block) {
    VmaDetailedStatistics expected = no_statistics();
    block.layout.add_to(expected);
    VmaDetailedStatistics detailed;
    vmaCalculateVirtualBlockStatistics(block.handle, &detailed);
    check_same(detailed, expected);
    VmaStatistics brief;
    vmaGetVirtualBlockStatistics(block.handle, &brief);
    check_same(brief, expected.statistics);
    CHECK_EQ(vmaIsVirtualBlockEmpty(block.handle), block.allocations.empty());
    for (const auto& [handle, known] : block.allocations) {
        VmaVirtualAllocationInfo info;
        vmaGetVirtualAllocationInfo(block.handle, handle, &info);
        CHECK_EQ(info.offset, known.offset);
        CHECK_EQ(info.size, known.size);
        CHECK_EQ(info.pUserData, known.pUserData);
    }
}

} // namespace

void destroy_virtual_block(VirtualBlock& block) {
    if (block.handle) {
        clear(block);
        vmaDestroyVirtualBlock(block.handle);
        block.handle = nullptr;
    }
}

void use_virtual_block(Actor& actor, Dice dice) {
    VirtualBlock& block = actor.virtual_block;
    // Virtual operations are cheap beside the checks of a step, so a step makes several.
    for (uint64_t left = 1 + dice.below(16); left != 0; --left) {
        const uint64_t roll = dice.below(500);
        if (!block.handle || roll == 499) {
            destroy_virtual_block(block);
            create(*actor.world, block, dice);
        } else if (roll == 498) {
            clear(block);
        } else if (roll < 280 || block.allocations.empty()) {
            take(block, dice);
        } else if (roll < 480) {
            give_back(block, dice);
        } else {
            relabel(block, dice);
        }
        check(block);
    }
}
