// Freeing twice, destroying what is not empty, and calls out of order.
#include "rig.h"

TEST(an_immediate_second_free_does_no_harm) {
    enum { SHARED, DEDICATED, LINEAR, KIND_COUNT };
    // Each bit of `neighbours` keeps one: they decide which gaps the freed range merges with.
    for (unsigned variant = 0; variant < KIND_COUNT * 4; ++variant) {
        unsigned kind = variant / 4, neighbours = variant % 4;
        test_context("kind %u, neighbours %u", kind, neighbours);
        Rig* rig = rig_open(rig_plain_gpu());
        VmaPoolCreateInfo linear = {.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT};
        VmaAllocationCreateInfo create = {
            .flags = kind == DEDICATED ? VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT : 0,
            .pool = kind == LINEAR ? rig_pool(rig, linear) : NULL};
        Resource before = rig_buffer(rig, KIB, create), twice = rig_buffer(rig, KIB, create);
        Resource others[] = {before, rig_buffer(rig, KIB, create)};
        for (unsigned i = 0; i < 2; ++i) {
            if (!(neighbours >> i & 1)) {
                rig_release(rig, others[i]);
                others[i] = (Resource){0};
            }
        }
        rig_release(rig, twice);
        VmaStatistics expected = rig_statistics(rig);
        uint64_t frees = sim_calls(rig->sim, SIM_FREE_MEMORY);

        vmaFreeMemory(rig->allocator, twice.allocation);
        CHECK_TOLD(rig, MISUSE, "vmaFreeMemory", "freed");
        VmaStatistics found = rig_statistics(rig);
        CHECK_EQ(memcmp(&found, &expected, sizeof found), 0);
        CHECK_EQ(sim_calls(rig->sim, SIM_FREE_MEMORY), frees);

        // Had the record been listed as free twice, these would share it.
        Resource next[] = {rig_buffer(rig, KIB, create), rig_buffer(rig, KIB, create)};
        CHECK_NE(next[0].allocation, next[1].allocation);
        rig_release_all(rig, next, COUNT_OF(next));
        rig_release_all(rig, others, COUNT_OF(others));
        vmaDestroyPool(rig->allocator, create.pool);
        rig_close(rig);
    }
}

TEST(a_second_free_does_no_harm_after_the_block_has_gone) {
    Rig* rig = rig_open(rig_plain_gpu());
    Resource memory = rig_memory(rig, KIB, WITH(0));
    rig_release(rig, memory);
    vmaxTrim(rig->allocator, NULL);
    CHECK_EQ(sim_usage(rig->sim).memories, 0);
    rig_release(rig, memory);
    CHECK_TOLD(rig, MISUSE, "vmaFreeMemory", "freed");
    rig_close(rig);
}

TEST(a_second_destroy_does_not_destroy_the_resource_again) {
    Rig* rig = rig_open(rig_plain_gpu());
    Resource buffer = rig_buffer(rig, KIB, WITH(0));
    rig_release(rig, buffer);
    rig_release(rig, buffer);
    CHECK_TOLD(rig, MISUSE, "vmaDestroyBuffer", "freed");
    Resource image = rig_image(rig, KIB, WITH(0));
    rig_release(rig, image);
    rig_release(rig, image);
    CHECK_TOLD(rig, MISUSE, "vmaDestroyImage", "freed");
    rig_close(rig);
}

TEST(a_page_listed_twice_is_freed_once) {
    Rig* rig = rig_open(rig_plain_gpu());
    VmaAllocation first = rig_memory(rig, KIB, WITH(0)).allocation;
    VmaAllocation pages[] = {first, rig_memory(rig, KIB, WITH(0)).allocation, first};
    vmaFreeMemoryPages(rig->allocator, COUNT_OF(pages), pages);
    CHECK_TOLD(rig, MISUSE, "vmaFreeMemoryPages", "freed");
    rig_close(rig);
}

TEST(using_an_allocation_just_freed_is_refused) {
    Rig* rig = rig_open(rig_plain_gpu());
    Resource memory = rig_memory(rig, KIB, WITH(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT));
    rig_release(rig, memory);
    void* bytes = STALE(void*);
    CHECK_NE(vmaMapMemory(rig->allocator, memory.allocation, &bytes), VK_SUCCESS);
    CHECK_EQ(bytes, NULL);
    CHECK_TOLD(rig, MISUSE, "vmaMapMemory", "freed");
    CHECK_EQ(rig_info(rig, memory.allocation).deviceMemory, VK_NULL_HANDLE);
    CHECK_TOLD(rig, MISUSE, "vmaGetAllocationInfo", "freed");
    vmaSetAllocationName(rig->allocator, memory.allocation, "too late");
    CHECK_TOLD(rig, MISUSE, "vmaSetAllocationName", "freed");
    rig_close(rig);
}

static VmaVirtualBlock open_virtual_block(Rig* rig, VmaVirtualBlockCreateFlags flags) {
    VmaVirtualBlockCreateInfo info = {MIB, flags, host_memory_callbacks(rig->host)};
    VmaVirtualBlock block;
    CHECK_VK(vmaxCreateVirtualBlock(&info, &rig->config, &block));
    return block;
}

static VmaVirtualAllocation take(VmaVirtualBlock block, VkDeviceSize size) {
    VmaVirtualAllocation allocation;
    CHECK_VK(vmaVirtualAllocate(block, &(VmaVirtualAllocationCreateInfo){size}, &allocation, NULL));
    return allocation;
}

TEST(a_second_virtual_free_does_no_harm) {
    Rig* rig = rig_prepare(rig_plain_gpu(), NULL);
    for (unsigned variant = 0; variant < 6; ++variant) {
        test_context("variant %u", variant);
        VmaVirtualBlock block = open_virtual_block(rig, variant / 3);
        VmaVirtualAllocation three[] = {take(block, 100), take(block, 100), take(block, 100)};
        for (unsigned freed = 1; freed <= 3; ++freed) {
            vmaVirtualFree(block, three[(variant + freed) % 3]);
            vmaVirtualFree(block, three[(variant + freed) % 3]);
            CHECK_TOLD(rig, MISUSE, "vmaVirtualFree", "freed");
            VmaStatistics statistics;
            vmaGetVirtualBlockStatistics(block, &statistics);
            CHECK_EQ(statistics.allocationBytes, (3 - freed) * 100);
        }
        VmaVirtualAllocation cleared = take(block, MIB);
        vmaClearVirtualBlock(block);
        vmaVirtualFree(block, cleared);
        CHECK_TOLD(rig, MISUSE, "vmaVirtualFree", "freed");
        vmaDestroyVirtualBlock(block);
    }
    rig_close(rig);
}

// ---- Leaks. rig_close shows that the driver's and the host's memory all came back. ----

static void leak(Rig* rig, VmaAllocationCreateInfo create, VkDeviceSize size, const char* name) {
    vmaSetAllocationName(rig->allocator, rig_memory(rig, size, create).allocation, name);
}

// Checks that one of the leak reports has both the name and the size.
static void check_listed(Rig* rig, const char* name, const char* size) {
    const char* text = messages_text(rig->messages);
    CHECK_EQ(messages_count(rig->messages),
             messages_count_of(rig->messages, VMAX_MESSAGE_KIND_LEAK));
    CHECK_CONTAINS(text, name);
    const char* line = strstr(text, name);
    while (line > text && line[-1] != '\n') {
        --line;
    }
    CHECK_CONTAINS(line, size);
    CHECK_LT(strstr(line, size), strchr(line, '\n'));
}

TEST(destroying_an_allocator_lists_and_releases_what_is_left) {
    Rig* rig = rig_open(rig_plain_gpu());
    VmaPool pool = rig_pool(rig, (VmaPoolCreateInfo){0});
    vmaSetPoolName(rig->allocator, pool, "particles");
    leak(rig, WITH(VMA_ALLOCATION_CREATE_MAPPED_BIT), 1111, "shadow map");
    leak(rig, WITH(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT), 2222, "back buffer");
    leak(rig, WITH(.pool = pool), 3333, "sparks");
    leak(rig, WITH(0), 4444, NULL);
    vmaDestroyAllocator(rig->allocator);
    rig->allocator = NULL;
    check_listed(rig, "shadow map", "1111");
    check_listed(rig, "back buffer", "2222");
    check_listed(rig, "sparks", "3333");
    check_listed(rig, "4444", "vmaDestroyAllocator: ");
    messages_clear(rig->messages);
    rig_close(rig);
}

TEST(destroying_a_pool_lists_and_releases_what_is_left) {
    const VmaPoolCreateFlags algorithms[] = {0, VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT};
    for (size_t i = 0; i < COUNT_OF(algorithms); ++i) {
        Rig* rig = rig_open(rig_plain_gpu());
        VmaPool pool = rig_pool(rig, (VmaPoolCreateInfo){.flags = algorithms[i]});
        leak(rig, WITH(VMA_ALLOCATION_CREATE_MAPPED_BIT, .pool = pool), 1111, "sparks");
        leak(rig, WITH(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT, .pool = pool), 2222, "smoke");
        vmaDestroyPool(rig->allocator, pool);
        check_listed(rig, "sparks", "1111");
        check_listed(rig, "smoke", "2222");
        CHECK_EQ(rig_statistics(rig).blockCount, 0);
        messages_clear(rig->messages);
        rig_close(rig);
    }
}

TEST(destroying_a_virtual_block_lists_and_releases_what_is_left) {
    Rig* rig = rig_prepare(rig_plain_gpu(), NULL);
    for (VmaVirtualBlockCreateFlags linear = 0; linear <= 1; ++linear) {
        VmaVirtualBlock block = open_virtual_block(rig, linear);
        take(block, 1111);
        take(block, 2222);
        vmaDestroyVirtualBlock(block);
        check_listed(rig, "1111", "vmaDestroyVirtualBlock: ");
        check_listed(rig, "2222", "vmaDestroyVirtualBlock: ");
        messages_clear(rig->messages);
    }
    rig_close(rig);
}

TEST(a_default_pool_cannot_be_destroyed) {
    Rig* rig = rig_open(rig_plain_gpu());
    Resource buffer = rig_buffer(rig, KIB, WITH(0));
    VmaPool pool;
    CHECK_VK(vmaxGetDefaultPool(rig->allocator, 0, &pool));
    vmaDestroyPool(rig->allocator, pool);
    CHECK_TOLD(rig, MISUSE, "vmaDestroyPool", "default");
    CHECK_EQ(rig_statistics(rig).allocationCount, 1);
    rig_release(rig, buffer);
    rig_close(rig);
}

// ---- Defragmentation out of order ----

typedef struct OpenPass {
    Rig* rig;
    VmaAllocation movable;
    VmaDefragmentationContext context;
    VmaDefragmentationPassMoveInfo pass;
} OpenPass;

// A pass that proposes to move the one allocation down into the gap before it.
static OpenPass open_pass(void) {
    OpenPass open = {rig_open(rig_plain_gpu())};
    Resource gap = rig_memory(open.rig, MIB, WITH(0));
    open.movable = rig_memory(open.rig, KIB, WITH(0)).allocation;
    rig_release(open.rig, gap);
    VmaAllocator allocator = open.rig->allocator;
    CHECK_VK(vmaBeginDefragmentation(allocator, &(VmaDefragmentationInfo){0}, &open.context));
    CHECK_EQ(vmaBeginDefragmentationPass(allocator, open.context, &open.pass), VK_INCOMPLETE);
    CHECK_EQ(open.pass.moveCount, 1);
    return open;
}

static void close_with_nothing_moved(OpenPass open) {
    CHECK_EQ(rig_info(open.rig, open.movable).offset, MIB);
    vmaFreeMemory(open.rig->allocator, open.movable);
    rig_close(open.rig);
}

TEST(ending_defragmentation_within_a_pass_cancels_its_moves) {
    OpenPass open = open_pass();
    vmaEndDefragmentation(open.rig->allocator, open.context, NULL);
    CHECK_TOLD(open.rig, WARNING, "vmaEndDefragmentation", "pass");
    close_with_nothing_moved(open);
}

TEST(beginning_a_pass_within_a_pass_lists_the_same_moves) {
    OpenPass open = open_pass();
    VmaDefragmentationPassMoveInfo second;
    CHECK_EQ(vmaBeginDefragmentationPass(open.rig->allocator, open.context, &second),
             VK_INCOMPLETE);
    CHECK_TOLD(open.rig, WARNING, "vmaBeginDefragmentationPass", "pass");
    CHECK_EQ(second.moveCount, 1);
    CHECK_EQ(second.pMoves, open.pass.pMoves);
    open.pass.pMoves[0].operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
    CHECK_VK(vmaEndDefragmentationPass(open.rig->allocator, open.context, &open.pass));
    vmaEndDefragmentation(open.rig->allocator, open.context, NULL);
    close_with_nothing_moved(open);
}

TEST(a_move_whose_operation_is_no_enumerator_is_ignored) {
    OpenPass open = open_pass();
    open.pass.pMoves[0].operation = (VmaDefragmentationMoveOperation)4242;
    vmaEndDefragmentationPass(open.rig->allocator, open.context, &open.pass);
    CHECK_EQ(messages_count(open.rig->messages), 1);
    CHECK_CONTAINS(messages_text(open.rig->messages), "4242");
    messages_clear(open.rig->messages);
    vmaEndDefragmentation(open.rig->allocator, open.context, NULL);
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
        VmaAllocator allocator = open.rig->allocator;
        vmaFreeMemory(allocator, frees_source ? open.movable : open.pass.pMoves->dstTmpAllocation);
        Resource newcomer = rig_memory(open.rig, sizes[variant / 2], WITH(0));
        CHECK(vmaEndDefragmentationPass(allocator, open.context, &open.pass) >= 0);
        CHECK_TOLD(open.rig, WARNING, "vmaEndDefragmentationPass", "freed");
        vmaEndDefragmentation(allocator, open.context, NULL);
        CHECK_EQ(rig_statistics(open.rig).allocationCount, frees_source ? 1 : 2);
        CHECK_EQ(rig_info(open.rig, newcomer.allocation).offset, newcomer.info.offset);
        rig_release(open.rig, newcomer);
        vmaFreeMemory(allocator, frees_source ? NULL : open.movable);
        rig_close(open.rig);
    }
}
