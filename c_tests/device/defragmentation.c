// Data survives a defragmentation whose moves are copies on the device.
#include "on_device.h"

enum { COUNT = 120, MOVES_PER_PASS = 16 };

static Resource resources[COUNT];

// Each allocation's user data is its resource. About a third of them stay.
static void fragment(VmaAllocationCreateInfo info, bool with_images) {
    Random random = {1};
    for (size_t i = 0; i < COUNT; ++i) {
        const uint32_t side = 100 + (uint32_t)random_below(&random, 150);
        info.pUserData = &resources[i];
        resources[i] = create(with_images && i % 2 ? describe_image(side)
                                                   : describe_buffer(4 * side * side, 0),
                              info);
    }
    for (size_t i = 0; i < COUNT; ++i) {
        if (random_below(&random, 3) == 0) {
            upload(&resources[i], i);
        } else {
            destroy(resources[i]);
            resources[i].allocation = NULL;
        }
    }
}

static void carry_out(const VmaDefragmentationPassMoveInfo* pass) {
    Resource old[MOVES_PER_PASS];
    CHECK_LE(pass->moveCount, MOVES_PER_PASS);
    const VkCommandBuffer commands = device_begin(&device, &device.general);
    for (uint32_t i = 0; i < pass->moveCount; ++i) {
        const VmaDefragmentationMove* move = &pass->pMoves[i];
        Resource* resource = info_of(move->srcAllocation).pUserData;
        old[i] = *resource;
        old[i].allocation = NULL;
        *resource = create_unbound(*resource);
        resource->allocation = move->srcAllocation;
        CHECK_VK(resource->image
                     ? vmaBindImageMemory(allocator, move->dstTmpAllocation, resource->image)
                     : vmaBindBufferMemory(allocator, move->dstTmpAllocation, resource->buffer));
        record_copy(commands, &old[i], resource);
    }
    device_submit_and_wait(&device, &device.general, commands);
    for (uint32_t i = 0; i < pass->moveCount; ++i) {
        destroy(old[i]);
    }
}

static void defragment(VmaDefragmentationFlags algorithm, VmaPool pool) {
    const VmaDefragmentationInfo info = {algorithm, pool, .maxAllocationsPerPass = MOVES_PER_PASS};
    VmaDefragmentationContext context;
    VmaDefragmentationPassMoveInfo pass;
    CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
    while (vmaBeginDefragmentationPass(allocator, context, &pass) == VK_INCOMPLETE) {
        carry_out(&pass);
        CHECK_EQ(vmaEndDefragmentationPass(allocator, context, &pass), VK_INCOMPLETE);
    }
    VmaDefragmentationStats stats;
    vmaEndDefragmentation(allocator, context, &stats);
    CHECK_GT(stats.allocationsMoved, 0);
    CHECK(!pool || stats.deviceMemoryBlocksFreed > 0);
}

static void check_and_destroy_survivors(void) {
    for (size_t i = 0; i < COUNT; ++i) {
        const Resource* resource = &resources[i];
        if (!resource->allocation) {
            continue;
        }
        check_download(resource, i);
        if (info_of(resource->allocation).pMappedData) {
            CHECK_VK(vmaInvalidateAllocation(allocator, resource->allocation, 0, VK_WHOLE_SIZE));
            check_pattern(info_of(resource->allocation).pMappedData, resource->bytes, i);
        }
        destroy(*resource);
    }
}

#define FOR_EACH_ALGORITHM(name)                                                                   \
    for (VkFlags name = VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT;                               \
         name <= VMA_DEFRAGMENTATION_FLAG_ALGORITHM_EXTENSIVE_BIT; name <<= 1)

TEST(buffers_and_images_survive_every_algorithm_in_default_pools) {
    START_ON_DEVICE();
    FOR_EACH_ALGORITHM(algorithm) {
        test_context("algorithm %u", algorithm);
        fragment(AUTOMATIC(), true);
        defragment(algorithm, NULL);
        check_and_destroy_survivors();
    }
}

TEST(mapped_buffers_survive_every_algorithm_in_a_pool_that_shrinks) {
    START_ON_DEVICE();
    VmaAllocationCreateInfo wanted = AUTOMATIC(.flags = READ | MAPPED);
    const VmaPoolCreateInfo info = {type_for(describe_buffer(KIB, 0), wanted), .blockSize = MIB};
    CHECK_VK(vmaCreatePool(allocator, &info, &wanted.pool));
    FOR_EACH_ALGORITHM(algorithm) {
        test_context("algorithm %u", algorithm);
        fragment(wanted, false);
        defragment(algorithm, wanted.pool);
        check_and_destroy_survivors();
    }
    vmaDestroyPool(allocator, wanted.pool);
}
