// The model's state, and the operations that its files offer one another.
#pragma once

#include "host_memory.h"
#include "layout.hpp"
#include "model.h"

#include <initializer_list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>
#include <vk_mem_alloc_ext.h>

// Choices in the forms that the operations want. The first option is always the plainest.
struct Dice {
    Choices choices;

    uint64_t below(uint64_t bound) const { return choices.below(choices.state, bound); }
    bool one_in(uint64_t count) const { return below(count) == count - 1; }
    uint32_t flag_one_in(uint64_t count, uint32_t flag) const { return one_in(count) ? flag : 0; }
    uint64_t among(std::initializer_list<uint64_t> options) const {
        return options.begin()[below(options.size())];
    }
    uint64_t power_of_two(unsigned largest_exponent) const {
        return 1ULL << below(largest_exponent + 1);
    }
    // In [1, largest], with small sizes as likely as large ones, and round ones common.
    uint64_t size(uint64_t largest) const;
    uint32_t strategy() const;
};

struct Pool {
    VmaPool handle = nullptr;
    VmaPoolCreateInfo info{};
    const Actor* owner = nullptr; // Null: every actor uses it.
    std::optional<std::string> name;

    bool fixed() const { return info.blockSize != 0; }
    bool linear() const { return info.flags & VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT; }
};

struct Block {
    uint32_t type;
    const Pool* pool; // Null: the type's default pool.
    bool dedicated;
    Layout layout;
};

// A buffer, an image or neither, with what is needed to create it again.
struct Resource {
    VkBufferCreateInfo buffer_info{};
    VkImageCreateInfo image_info{};
    VkBuffer buffer = VK_NULL_HANDLE;
    VkImage image = VK_NULL_HANDLE;
};

struct Allocation {
    VmaAllocation handle = nullptr;
    const Pool* pool = nullptr;
    Resource resource;
    Shape shape{};
    uint32_t type = 0;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    VkDeviceSize offset = 0;
    bool dedicated = false;
    bool mappable = false;
    bool persistently_mapped = false;
    unsigned map_count = 0;
    void* user_data = nullptr;
    std::optional<std::string> name;
    uint64_t stamp = 0; // Seeds the bytes at both of its ends.
};

struct VirtualBlock {
    VmaVirtualBlock handle = nullptr;
    bool linear = false;
    Layout layout;
    std::vector<std::pair<VmaVirtualAllocation, VmaVirtualAllocationInfo>> allocations;
};

struct Actor {
    World* world;
    std::vector<Allocation> allocations;
    std::vector<std::unique_ptr<Pool>> pools;
    VirtualBlock virtual_block;
    bool growing = true; // Whether allocating is likelier than freeing for now.
};

struct World {
    SimGpu gpu;
    Sim* sim;
    HostMemory* host;
    VmaAllocator allocator;
    VmaAllocatorCreateFlags flags;
    VmaxConfig config;
    VkDeviceSize heap_limit; // Of every heap, or VK_WHOLE_SIZE.
    uint32_t allowed_types;  // Those that the allocator's flags do not exclude.
    std::vector<std::unique_ptr<Pool>> shared_pools;
    std::vector<Actor> actors;

    // Guards `blocks`, and is never held across a call to the allocator. An allocation enters its
    // layout after it is made and leaves before it is freed, so an overlap there is a real one.
    std::mutex lock;
    std::map<VkDeviceMemory, Block> blocks;

    bool alone() const { return actors.size() == 1; }
    // Another actor's trim may have taken an empty block from its pool, and not yet freed it.
    bool may_be_leaving(const Block& block) const { return !alone() && block.layout.empty(); }
    VkMemoryPropertyFlags properties(uint32_t type) const { return gpu.types[type].propertyFlags; }
    const VkAllocationCallbacks* callbacks() const { return host_memory_callbacks(host); }
};

// world.cpp

// Blocks that the driver hands out on this thread belong to this pool, or if null to a default one.
extern thread_local const Pool* growing_pool;
void check_if_alone(World& world);

// type_choice.cpp

// The types that may serve a request, the best first.
std::vector<uint32_t> ranked_types(const World& world, uint32_t resource_types,
                                   const VmaAllocationCreateInfo& info, VkFlags resource_usage);

// resources.cpp

Resource choose_buffer(Dice dice, VkDeviceSize size);
Resource choose_image(Dice dice, VkDeviceSize size);
VkMemoryRequirements create_resource(World& world, Resource& resource);
void bind_resource(World& world, const Resource& resource, VmaAllocation allocation);
void check_binding(World& world, const Resource& resource, VkDeviceMemory memory,
                   VkDeviceSize offset);
void destroy_resource(World& world, Resource& resource);

// allocate.cpp

void allocate(Actor& actor, Dice dice);

// lifetime.cpp

void check_allocation(World& world, const Allocation& allocation);
// Takes an allocation that is about to be freed out of the model, checked and unmapped.
Allocation retire(Actor& actor, size_t index);
void free_allocation(Actor& actor, size_t index, Dice dice);
void free_pages(Actor& actor, Dice dice);
void free_all(Actor& actor, const Pool* only /* nullable */);

// contents.cpp

void write_stamp(World& world, Allocation& allocation, Dice dice);
void check_stamp(World& world, const Allocation& allocation);
void copy_stamp(World& world, const Allocation& allocation, const VmaAllocationInfo& destination);
void use_allocation(World& world, Allocation& allocation, Dice dice);

// pools.cpp

// Null if the heap's limit leaves no room for its first blocks.
std::unique_ptr<Pool> create_pool(World& world, const Actor* owner, Dice dice);
void destroy_pool(World& world, const Pool& pool);
void change_pools(Actor& actor, Dice dice);
void tune_default_pool(World& world, Dice dice);

// defragment.cpp

void defragment(Actor& actor, Dice dice);

// virtual_block.cpp

void use_virtual_block(Actor& actor, Dice dice);
void destroy_virtual_block(VirtualBlock& block);
