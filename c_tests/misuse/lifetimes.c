// Freeing twice, destroying what is not empty, and calls out of order.
#include "resources.h"

TEST(an_immediate_second_free_does_no_harm) {
    enum { SHARED, DEDICATED, LINEAR, KIND_COUNT };
    // Each bit of `neighbours` keeps one: they decide which gaps the freed range merges with.
    for (unsigned variant = 0; variant < KIND_COUNT * 4; ++variant) {
        unsigned kind = variant / 4, neighbours = variant % 4;
        test_context("kind %u, neighbours %u", kind, neighbours);
        START(.heap_size = GIB, .strict = true);
        VmaPoolCreateInfo linear = {.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT};
        VmaAllocationCreateInfo create = {
            .flags = kind == DEDICATED ? VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT : 0,
            .pool = kind == LINEAR ? new_pool(linear) : NULL};
        Resource before = new_buffer(KIB, create), twice = new_buffer(KIB, create);
        Resource others[] = {before, new_buffer(KIB, create)};
        for (unsigned i = 0; i < 2; ++i) {
            if (!(neighbours >> i & 1)) {
                destroy(others[i]);
                others[i] = (Resource){0};
            }
        }
        destroy(twice);
        VmaStatistics expected = checked_statistics();
        uint64_t frees = sim_calls(sim, SIM_FREE_MEMORY);

        vmaFreeMemory(allocator, twice.allocation);
        CHECK_TOLD(MISUSE, "vmaFreeMemory", "freed");
        VmaStatistics found = checked_statistics();
        CHECK_EQ(memcmp(&found, &expected, sizeof found), 0);
        CHECK_EQ(sim_calls(sim, SIM_FREE_MEMORY), frees);

        // Had the record been listed as free twice, these would share it.
        Resource next[] = {new_buffer(KIB, create), new_buffer(KIB, create)};
        CHECK_NE(next[0].allocation, next[1].allocation);
        destroy_each(next, COUNT_OF(next));
        destroy_each(others, COUNT_OF(others));
        vmaDestroyPool(allocator, create.pool);
    }
}

TEST(a_pool_of_another_allocator_is_refused) {
    START(.heap_size = GIB, .strict = true);
    VmaAllocator other;
    CHECK_EQ(vmaCreateAllocator(&inputs.info, &other), VK_SUCCESS);
    VmaPool pool;
    CHECK_EQ(vmaCreatePool(other, &(VmaPoolCreateInfo){0}, &pool), VK_SUCCESS);
    VmaDefragmentationContext context;
    CHECK_EQ(vmaBeginDefragmentation(allocator, &(VmaDefragmentationInfo){.pool = pool}, &context),
             VK_ERROR_INITIALIZATION_FAILED);
    CHECK_TOLD(MISUSE, "vmaBeginDefragmentation", "another allocator");
    CHECK_EQ(vmaxTrim(allocator, pool), 0);
    CHECK_TOLD(MISUSE, "vmaxTrim", "another allocator");
    vmaDestroyPool(allocator, pool);
    CHECK_TOLD(MISUSE, "vmaDestroyPool", "another allocator");
    vmaDestroyPool(other, pool);
    vmaDestroyAllocator(other);
}

TEST(a_second_free_does_no_harm_after_the_block_has_gone) {
    START(.heap_size = GIB, .strict = true);
    Resource memory = new_memory(KIB, WITH(0));
    destroy(memory);
    vmaxTrim(allocator, NULL);
    CHECK_EQ(sim_usage(sim).memories, 0);
    destroy(memory);
    CHECK_TOLD(MISUSE, "vmaFreeMemory", "freed");
}

TEST(a_second_destroy_does_not_destroy_the_resource_again) {
    START(.heap_size = GIB, .strict = true);
    Resource buffer = new_buffer(KIB, WITH(0));
    destroy(buffer);
    destroy(buffer);
    CHECK_TOLD(MISUSE, "vmaDestroyBuffer", "freed");
    Resource image = new_image(KIB, WITH(0));
    destroy(image);
    destroy(image);
    CHECK_TOLD(MISUSE, "vmaDestroyImage", "freed");
}

TEST(a_page_listed_twice_is_freed_once) {
    START(.heap_size = GIB, .strict = true);
    VmaAllocation first = new_memory(KIB, WITH(0)).allocation;
    VmaAllocation pages[] = {first, new_memory(KIB, WITH(0)).allocation, first};
    vmaFreeMemoryPages(allocator, COUNT_OF(pages), pages);
    CHECK_TOLD(MISUSE, "vmaFreeMemoryPages", "freed");
}

TEST(using_an_allocation_just_freed_is_refused) {
    START(.heap_size = GIB, .strict = true);
    Resource memory = new_memory(KIB, WITH(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT));
    destroy(memory);
    void* bytes = STALE(void*);
    CHECK_NE(vmaMapMemory(allocator, memory.allocation, &bytes), VK_SUCCESS);
    CHECK_EQ(bytes, NULL);
    CHECK_TOLD(MISUSE, "vmaMapMemory", "freed");
    CHECK_EQ(info_of(memory.allocation).deviceMemory, VK_NULL_HANDLE);
    CHECK_TOLD(MISUSE, "vmaGetAllocationInfo", "freed");
    vmaSetAllocationName(allocator, memory.allocation, "too late");
    CHECK_TOLD(MISUSE, "vmaSetAllocationName", "freed");
}

static VmaVirtualBlock open_virtual_block(VmaVirtualBlockCreateFlags flags) {
    VmaVirtualBlockCreateInfo info = {MIB, flags, host_memory_callbacks(host)};
    VmaVirtualBlock block;
    CHECK_VK(vmaxCreateVirtualBlock(&info, &inputs.config, &block));
    return block;
}

static VmaVirtualAllocation take(VmaVirtualBlock block, VkDeviceSize size) {
    VmaVirtualAllocation allocation;
    CHECK_VK(vmaVirtualAllocate(block, &(VmaVirtualAllocationCreateInfo){size}, &allocation, NULL));
    return allocation;
}

TEST(a_second_virtual_free_does_no_harm) {
    PREPARE(.heap_size = GIB, .strict = true);
    for (unsigned variant = 0; variant < 6; ++variant) {
        test_context("variant %u", variant);
        VmaVirtualBlock block = open_virtual_block(variant / 3);
        VmaVirtualAllocation three[] = {take(block, 100), take(block, 100), take(block, 100)};
        for (unsigned freed = 1; freed <= 3; ++freed) {
            vmaVirtualFree(block, three[(variant + freed) % 3]);
            vmaVirtualFree(block, three[(variant + freed) % 3]);
            CHECK_TOLD(MISUSE, "vmaVirtualFree", "freed");
            VmaStatistics statistics;
            vmaGetVirtualBlockStatistics(block, &statistics);
            CHECK_EQ(statistics.allocationBytes, (3 - freed) * 100);
        }
        VmaVirtualAllocation cleared = take(block, MIB);
        vmaClearVirtualBlock(block);
        vmaVirtualFree(block, cleared);
        CHECK_TOLD(MISUSE, "vmaVirtualFree", "freed");
        vmaDestroyVirtualBlock(block);
    }
}

// ---- Leaks. finish shows that the driver's and the host's memory all came back. ----

static void leak(VmaAllocationCreateInfo create, VkDeviceSize size, const char* name) {
    vmaSetAllocationName(allocator, new_memory(size, create).allocation, name);
}

// Checks that one of the leak reports has both the name and the size.
static void check_listed(const char* name, const char* size) {
    const char* text = messages_text(messages);
    CHECK_EQ(messages_count(messages), messages_count_of(messages, VMAX_MESSAGE_KIND_LEAK));
    CHECK_CONTAINS(text, name);
    const char* line = strstr(text, name);
    while (line > text && line[-1] != '\n') {
        --line;
    }
    CHECK_CONTAINS(line, size);
    CHECK_LT(strstr(line, size), strchr(line, '\n'));
}

TEST(destroying_an_allocator_lists_and_releases_what_is_left) {
    START(.heap_size = GIB, .strict = true);
    VmaPool pool = new_pool((VmaPoolCreateInfo){0});
    vmaSetPoolName(allocator, pool, "particles");
    leak(WITH(VMA_ALLOCATION_CREATE_MAPPED_BIT), 1111, "shadow map");
    leak(WITH(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT), 2222, "back buffer");
    leak(WITH(.pool = pool), 3333, "sparks");
    leak(WITH(0), 4444, NULL);
    vmaDestroyAllocator(allocator);
    allocator = NULL;
    check_listed("shadow map", "1111");
    check_listed("back buffer", "2222");
    check_listed("sparks", "3333");
    check_listed("4444", "vmaDestroyAllocator: ");
    messages_clear(messages);
}

TEST(destroying_a_pool_lists_and_releases_what_is_left) {
    const VmaPoolCreateFlags algorithms[] = {0, VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT};
    for (size_t i = 0; i < COUNT_OF(algorithms); ++i) {
        START(.heap_size = GIB, .strict = true);
        VmaPool pool = new_pool((VmaPoolCreateInfo){.flags = algorithms[i]});
        leak(WITH(VMA_ALLOCATION_CREATE_MAPPED_BIT, .pool = pool), 1111, "sparks");
        leak(WITH(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT, .pool = pool), 2222, "smoke");
        vmaDestroyPool(allocator, pool);
        check_listed("sparks", "1111");
        check_listed("smoke", "2222");
        CHECK_EQ(checked_statistics().blockCount, 0);
        messages_clear(messages);
    }
}

TEST(destroying_a_virtual_block_lists_and_releases_what_is_left) {
    PREPARE(.heap_size = GIB, .strict = true);
    for (VmaVirtualBlockCreateFlags linear = 0; linear <= 1; ++linear) {
        VmaVirtualBlock block = open_virtual_block(linear);
        take(block, 1111);
        take(block, 2222);
        vmaDestroyVirtualBlock(block);
        check_listed("1111", "vmaDestroyVirtualBlock: ");
        check_listed("2222", "vmaDestroyVirtualBlock: ");
        messages_clear(messages);
    }
}

TEST(a_default_pool_cannot_be_destroyed) {
    START(.heap_size = GIB, .strict = true);
    Resource buffer = new_buffer(KIB, WITH(0));
    VmaPool pool;
    CHECK_VK(vmaxGetDefaultPool(allocator, 0, &pool));
    vmaDestroyPool(allocator, pool);
    CHECK_TOLD(MISUSE, "vmaDestroyPool", "default");
    CHECK_EQ(checked_statistics().allocationCount, 1);
    destroy(buffer);
}

// ---- Defragmentation out of order ----

typedef struct OpenPass {
    VmaAllocation movable;
    VmaDefragmentationContext context;
    VmaDefragmentationPassMoveInfo pass;
} OpenPass;

// A pass that proposes to move the one allocation down into the gap before it.
static OpenPass open_pass(void) {
    START(.heap_size = GIB, .strict = true);
    OpenPass open = {0};
    Resource gap = new_memory(MIB, WITH(0));
    open.movable = new_memory(KIB, WITH(0)).allocation;
    destroy(gap);
    CHECK_VK(vmaBeginDefragmentation(allocator, &(VmaDefragmentationInfo){0}, &open.context));
    CHECK_EQ(vmaBeginDefragmentationPass(allocator, open.context, &open.pass), VK_INCOMPLETE);
    CHECK_EQ(open.pass.moveCount, 1);
    return open;
}

static void close_with_nothing_moved(OpenPass open) {
    CHECK_EQ(info_of(open.movable).offset, MIB);
    vmaFreeMemory(allocator, open.movable);
    finish();
}

TEST(ending_defragmentation_within_a_pass_cancels_its_moves) {
    OpenPass open = open_pass();
    vmaEndDefragmentation(allocator, open.context, NULL);
    CHECK_TOLD(WARNING, "vmaEndDefragmentation", "pass");
    close_with_nothing_moved(open);
}

TEST(beginning_a_pass_within_a_pass_lists_the_same_moves) {
    OpenPass open = open_pass();
    VmaDefragmentationPassMoveInfo second;
    CHECK_EQ(vmaBeginDefragmentationPass(allocator, open.context, &second), VK_INCOMPLETE);
    CHECK_TOLD(WARNING, "vmaBeginDefragmentationPass", "pass");
    CHECK_EQ(second.moveCount, 1);
    CHECK_EQ(second.pMoves, open.pass.pMoves);
    open.pass.pMoves[0].operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
    CHECK_VK(vmaEndDefragmentationPass(allocator, open.context, &open.pass));
    vmaEndDefragmentation(allocator, open.context, NULL);
    close_with_nothing_moved(open);
}

TEST(a_move_whose_operation_is_no_enumerator_is_ignored) {
    OpenPass open = open_pass();
    open.pass.pMoves[0].operation = (VmaDefragmentationMoveOperation)4242;
    vmaEndDefragmentationPass(allocator, open.context, &open.pass);
    CHECK_EQ(messages_count(messages), 1);
    CHECK_CONTAINS(messages_text(messages), "4242");
    messages_clear(messages);
    vmaEndDefragmentation(allocator, open.context, NULL);
    close_with_nothing_moved(open);
}

TEST(freeing_an_allocation_that_a_pass_lists_loses_nothing) {
    // The freed record must not pass for the move's when it is next needed: for the newcomer, or
    // for the head of the newcomer's block.
    const VkDeviceSize sizes[] = {2 * KIB, 32 * MIB};
    for (unsigned variant = 0; variant < 2 * COUNT_OF(sizes); ++variant) {
        test_context("variant %u", variant);
        const bool frees_source = variant % 2;
        OpenPass open = open_pass();
        vmaFreeMemory(allocator, frees_source ? open.movable : open.pass.pMoves->dstTmpAllocation);
        Resource newcomer = new_memory(sizes[variant / 2], WITH(0));
        CHECK(vmaEndDefragmentationPass(allocator, open.context, &open.pass) >= 0);
        CHECK_TOLD(WARNING, "vmaEndDefragmentationPass", "freed");
        vmaEndDefragmentation(allocator, open.context, NULL);
        CHECK_EQ(checked_statistics().allocationCount, frees_source ? 1 : 2);
        CHECK_EQ(info_of(newcomer.allocation).offset, newcomer.info.offset);
        destroy(newcomer);
        vmaFreeMemory(allocator, frees_source ? NULL : open.movable);
    }
}
