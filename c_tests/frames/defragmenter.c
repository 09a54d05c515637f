// Automatic defragmentation of buffers, whose copies run only when their step completes.
#include "steps.h"

#include <sched.h>
#include <stdatomic.h>

#define INFO(...)                                                                                  \
    (&(VmaxDefragmenterCreateInfo){VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO, NULL, timeline,   \
                                   __VA_ARGS__})
#define COPYABLE (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)
#define HOST_WRITES VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
#define OPAQUE_FD VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
#define POPULATE(...) populate((Scene){__VA_ARGS__})

enum { ITEMS = 500, LATENCY = 2, BLOCK = 128 * KIB, LARGEST = 16 * KIB };

typedef struct Item {
    VkBuffer buffer;
    VmaAllocation allocation;
    VkDeviceSize size;
    unsigned char mark;
} Item;

typedef struct Scene {
    VkBufferUsageFlags usage;
    bool exported;
    VmaAllocationCreateFlags flags;
    bool unknown_usage; // Instead of AUTO.
    VmaxMovableFlags consent;
    VkDeviceSize max_bytes;
    uint32_t max_microseconds;
    VkDeviceSize block_size;
    bool default_pool; // Whose blocks then grow to block_size.
    int kept_of_5;     // By default 2.
} Scene;

static VmaxDefragmenter defragmenter;
static VmaPool pool;
static Item items[ITEMS];
static Random dice;
static uint32_t moved;

static void destroy_item(Item* item) {
    if (item->allocation) {
        CHECK_VK(vmaxDestroyMovableLater(defragmenter, item->allocation));
        item->allocation = NULL;
    }
}

static void create_item(Item* item, Scene scene) {
    *item = (Item){.size = 256 + random_below(&dice, LARGEST - 256)};
    item->mark = (unsigned char)(1 + random_below(&dice, 255));
    VkBufferCreateInfo info = buffer_info(item->size, COPYABLE | scene.usage);
    static const VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, OPAQUE_FD};
    info.pNext = scene.exported ? &external : NULL;
    const VmaMemoryUsage usage =
        scene.unknown_usage ? VMA_MEMORY_USAGE_UNKNOWN : VMA_MEMORY_USAGE_AUTO;
    const VmaAllocationCreateInfo where = {scene.flags, usage, .pool = pool, .pUserData = item};
    CHECK_VK(vmaCreateBuffer(allocator, &info, &where, &item->buffer, &item->allocation, NULL));
    memset(sim_buffer_bytes(sim, item->buffer), item->mark, item->size);
    CHECK_VK(vmaxAddMovable(defragmenter, &(VmaxMovableInfo){VMAX_STRUCTURE_TYPE_MOVABLE_INFO, NULL,
                                                             scene.consent, item->allocation,
                                                             item->buffer, &info}));
}

// Fills a pool of small blocks, and frees some of each.
static void populate(Scene scene) {
    dice = (Random){1};
    moved = 0;
    static VkExportMemoryAllocateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                                  NULL, OPAQUE_FD};
    pool = POOL(.blockSize = scene.block_size ? scene.block_size : BLOCK,
                .pMemoryAllocateNext = scene.exported ? &exported : NULL);
    if (scene.default_pool) {
        destroy_pool(pool);
        pool = default_pool(0);
        const VmaxPoolSettings settings = {VMAX_STRUCTURE_TYPE_POOL_SETTINGS, NULL, LARGEST,
                                           scene.block_size};
        CHECK_VK(vmaxConfigurePool(allocator, pool, &settings));
    }
    const uint32_t microseconds = scene.max_microseconds ? scene.max_microseconds : UINT32_MAX;
    CHECK_VK(vmaxCreateDefragmenter(allocator, INFO(pool, scene.max_bytes, microseconds, BLOCK),
                                    &defragmenter));
    for (int i = 0; i < ITEMS; ++i) {
        create_item(&items[i], scene);
    }
    for (int i = 0; i < ITEMS; ++i) {
        if (i % 5 >= (scene.kept_of_5 ? scene.kept_of_5 : 2)) {
            destroy_item(&items[i]);
        }
    }
    complete(submit());
}

// Checks all contents, and destroys everything.
static void conclude(void) {
    complete(submit());
    for (Item* item = items; item < items + ITEMS; ++item) {
        if (item->allocation) {
            CHECK(all_equal(sim_buffer_bytes(sim, item->buffer), item->mark, item->size));
            vmaDestroyBuffer(allocator, item->buffer, item->allocation);
        }
    }
    vmaxDestroyDefragmenter(defragmenter);
    CHECK_EQ(sim_usage(sim).buffers, 0);
    if (pool != default_pool(0)) {
        destroy_pool(pool);
    }
}

static VkResult defragment(void) {
    const uint64_t commands = sim_log(sim)->commands;
    const VmaxMove* moves;
    uint32_t count;
    const VkResult result = vmaxDefragment(defragmenter, step_commands, &count, &moves);
    CHECK_EQ(sim_log(sim)->commands == commands, count == 0);
    CHECK(result >= 0 || count == 0);
    for (const VmaxMove* move = moves; count > 0; ++move, --count, ++moved) {
        Item* const item = move->pUserData;
        CHECK(move->allocation == item->allocation && move->oldBuffer == item->buffer);
        item->buffer = move->newBuffer;
        const SimBinding binding = sim_buffer_binding(sim, item->buffer);
        const VmaAllocationInfo info = info_of(item->allocation);
        CHECK(binding.memory == info.deviceMemory && binding.offset == info.offset);
        CHECK_EQ(move->pMappedData, info.pMappedData);
    }
    return result;
}

static void end_frame(void) {
    const uint64_t step = submit();
    if (step > LATENCY + sim_signalled_value(sim, (uint64_t)SEMAPHORE)) {
        complete(step - LATENCY);
    }
}

static void settle(void) {
    for (int frames = 0; defragment() != VK_SUCCESS; ++frames) {
        CHECK_LT(frames, 1000);
        end_frame();
    }
}

static bool is_compact(void) {
    const VmaStatistics totals = statistics_of(pool).statistics;
    return totals.blockBytes <= totals.allocationBytes + totals.allocationBytes / 10 + BLOCK;
}

TEST(a_fragmented_pool_shrinks_within_the_byte_limit_and_is_then_left_alone) {
    OPEN();
    POPULATE(.max_bytes = 4 * LARGEST);
    CHECK(!is_compact());
    for (VkResult result = VK_INCOMPLETE; result != VK_SUCCESS; end_frame()) {
        sim_log(sim)->copied_bytes = 0;
        result = defragment();
        CHECK(result >= 0 && sim_log(sim)->copied_bytes <= 4 * LARGEST);
    }
    CHECK(is_compact());
    const uint64_t host_calls = host_memory_counts(host).calls;
    CHECK_VK(defragment());
    CHECK_EQ(host_memory_counts(host).calls, host_calls);
    conclude();
}

TEST(the_shortest_time_limit_still_makes_progress) {
    OPEN();
    POPULATE(.max_microseconds = 1);
    for (int frames = 0; moved == 0; ++frames) {
        CHECK_LT(frames, 100);
        CHECK_EQ(defragment(), VK_INCOMPLETE);
    }
    CHECK_EQ(moved, 1);
    settle();
    CHECK(is_compact());
    conclude();
}

TEST(nothing_moves_when_there_is_little_to_gain) {
    OPEN();
    POPULATE(.kept_of_5 = 5);
    for (int i = 0; i < ITEMS; i += 25) {
        destroy_item(&items[i]);
    }
    complete(submit());
    CHECK_VK(defragment());
    CHECK_EQ(moved, 0);
    conclude();
}

TEST(mappable_addressed_and_exported_buffers_move_only_with_consent) {
    const Scene scenes[] = {
        {.flags = MAPPED | HOST_WRITES, .consent = VMAX_MOVABLE_MAPPED_BIT},
        {.flags = HOST_WRITES, .consent = VMAX_MOVABLE_MAPPED_BIT},
        {.unknown_usage = true, .consent = VMAX_MOVABLE_MAPPED_BIT},
        {.usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
         .consent = VMAX_MOVABLE_DEVICE_ADDRESS_BIT},
        {.exported = true, .consent = VMAX_MOVABLE_EXPORTED_BIT | VMAX_MOVABLE_LASTING_CHAIN_BIT},
    };
    OPEN(.info.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT);
    for (size_t i = 0; i < COUNT_OF(scenes); ++i) {
        Scene forbidden = scenes[i];
        forbidden.consent ^= 0xF;
        populate(forbidden);
        settle();
        CHECK_EQ(moved, 0);
        conclude();

        populate(scenes[i]);
        settle();
        CHECK(is_compact());
        for (Item* item = items; scenes[i].flags & MAPPED && item < items + ITEMS; ++item) {
            CHECK(!item->allocation ||
                  all_equal(info_of(item->allocation).pMappedData, item->mark, item->size));
        }
        conclude();
    }
}

TEST(what_was_removed_or_written_after_being_added_stays) {
    for (int written = 0; written < 2; ++written) {
        OPEN();
        POPULATE();
        for (const Item* item = items; item < items + ITEMS; ++item) {
            if (item->allocation && written) {
                CHECK_VK(vmaCopyMemoryToAllocation(allocator, &item->mark, item->allocation, 0, 1));
                expect_complaint(); // It announced no host access.
            } else if (item->allocation) {
                CHECK_VK(vmaxRemoveMovable(defragmenter, item->allocation));
            }
        }
        settle();
        CHECK_EQ(moved, 0);
        conclude();
    }
}

TEST(resources_may_come_and_go_while_their_copies_are_in_flight) {
    const VmaxConfig configs[] = {{0}, {.margin = 16, .flags = VMAX_CONFIG_DETECT_CORRUPTION_BIT}};
    for (size_t i = 0; i < COUNT_OF(configs); ++i) {
        OPEN(.config = configs[i]);
        POPULATE(.max_bytes = 8 * LARGEST);
        for (int frame = 0; frame < 300; ++frame, end_frame()) {
            CHECK(defragment() >= 0);
            // Waves of destruction and creation, so that there is always something to do.
            for (int change = 0; change < 25; ++change) {
                Item* const item = &items[random_below(&dice, ITEMS)];
                if (frame / 30 % 2 == 0) {
                    destroy_item(item);
                } else if (!item->allocation) {
                    create_item(item, (Scene){0});
                }
            }
        }
        CHECK_GT(moved, ITEMS / 2);
        conclude();
    }
}

TEST(a_pool_shrinks_although_its_resources_are_replaced_all_the_time) {
    enum { SETTLING = 40, WATCHED = 100 };
    for (int per_frame = 1; per_frame <= 16; per_frame *= 2) {
        test_context("%d replaced in each frame", per_frame);
        OPEN();
        POPULATE(.max_bytes = 4 * LARGEST, .block_size = 3 * BLOCK);
        VkDeviceSize held = 0, live = 0;
        for (int frame = 0, turn = 0; frame < SETTLING + WATCHED; ++frame, end_frame()) {
            CHECK(defragment() >= 0);
            // Half of the items take turns, and they lie in all blocks.
            for (int i = 0; i < per_frame; ++i, ++turn) {
                Item* const item = &items[turn * 35 % ITEMS];
                destroy_item(item);
                create_item(item, (Scene){0});
            }
            if (frame >= SETTLING) {
                const VmaStatistics totals = statistics_of(pool).statistics;
                held += totals.blockBytes;
                live += totals.allocationBytes;
            }
        }
        // Work starts only when a tenth is unused, and one block is a fifth of the pool.
        CHECK_LE(held, live + live / 5);
        conclude();
    }
}

TEST(a_default_pool_that_has_shrunk_grows_by_a_small_block) {
    OPEN();
    POPULATE(.default_pool = true, .block_size = MIB);
    settle();
    const VmaStatistics shrunk = statistics_of(pool).statistics;
    while (blocks_in(pool) == shrunk.blockCount) {
        TAKE(LARGEST, .pool = pool);
    }
    CHECK_LE(statistics_of(pool).statistics.blockBytes, shrunk.blockBytes + shrunk.blockBytes / 4);
    release_all();
    conclude();
}

TEST(a_block_is_tried_again_some_time_after_what_held_it_has_gone) {
    OPEN();
    pool = POOL(.blockSize = BLOCK);
    CHECK_VK(vmaxCreateDefragmenter(allocator, INFO(pool, .minUnusedBytes = BLOCK), &defragmenter));
    // Each of two blocks gets an item, and a small allocation that cannot move.
    VmaAllocation holders[2], fillers[2];
    memset(items, 0, sizeof items);
    for (int i = 0; i < 2; ++i) {
        create_item(&items[i], (Scene){0});
        holders[i] = TAKE(KIB, .pool = pool);
        const VkDeviceSize rest = BLOCK - offset_of(holders[i]) - KIB;
        fillers[i] = TAKE(rest, .pool = pool);
    }
    release_each(fillers, 2);
    CHECK(memory_of(items[0].allocation) != memory_of(items[1].allocation));
    settle();
    CHECK_EQ(blocks_in(pool), 2);

    release_each(holders, 2);
    for (int frame = 0; frame < 300; ++frame, end_frame()) {
        CHECK(defragment() >= 0);
    }
    CHECK_EQ(blocks_in(pool), 1);
    conclude();
}

static atomic_int arrivals;
static atomic_bool is_over;

// The first thread runs frames. The others allocate in its pool, and destroy its old buffers.
static void* defragment_or_disturb(void* unused) {
    if (arrivals++ == 0) {
        for (int frame = 0; frame < 200; ++frame, sched_yield()) {
            CHECK(defragment() >= 0);
            Item* const item = &items[random_below(&dice, ITEMS)];
            item->allocation ? destroy_item(item) : create_item(item, (Scene){0});
            sim_submit(sim, step_commands, (SimSignal){0});
            sim_complete(sim, SIZE_MAX);
            CHECK_VK(vmaxEndStep(timeline, NULL, NULL));
        }
        is_over = true;
    }
    for (int round = 0; !is_over; ++round, sched_yield()) {
        VmaAllocation allocation;
        CHECK_VK(vmaAllocateMemory(allocator, &(VkMemoryRequirements){KIB, 1, ~0u},
                                   &(VmaAllocationCreateInfo){.pool = pool}, &allocation, NULL));
        CHECK_VK(vmaxPollTimeline(timeline, NULL));
        if (round % 64 == 0) {
            CHECK_VK(vmaxFreeMemoryLater(timeline, allocation));
        } else {
            vmaFreeMemory(allocator, allocation);
        }
    }
    return unused;
}

TEST(other_threads_may_allocate_free_and_poll_while_resources_move) {
    OPEN();
    POPULATE(.max_bytes = 2 * LARGEST);
    on_threads(3, defragment_or_disturb, NULL);
    CHECK_GT(moved, 0);
    conclude();
}

TEST(the_defragmenter_may_go_in_the_middle_of_its_work) {
    OPEN();
    POPULATE(.max_bytes = 4 * LARGEST);
    CHECK_EQ(defragment(), VK_INCOMPLETE);
    vmaxDestroyDefragmenter(defragmenter);
    defragmenter = NULL;
    conclude();
}

TEST(what_was_added_to_an_earlier_defragmenter_is_no_longer_movable) {
    OPEN();
    POPULATE();
    vmaxDestroyDefragmenter(defragmenter);
    CHECK_VK(vmaxCreateDefragmenter(allocator, INFO(pool, .minUnusedBytes = 1), &defragmenter));
    for (Item* item = items; item < items + ITEMS; item += 5) {
        if (memory_of(item[0].allocation) != memory_of(item[1].allocation)) {
            continue;
        }
        const VkBufferCreateInfo info = buffer_info(item->size, COPYABLE);
        CHECK_VK(vmaxAddMovable(defragmenter,
                                &(VmaxMovableInfo){VMAX_STRUCTURE_TYPE_MOVABLE_INFO, NULL, 0,
                                                   item->allocation, item->buffer, &info}));
    }
    settle();
    CHECK_EQ(moved, 0); // Each has a neighbour that was not added again.
    conclude();
}

TEST(a_lost_device_ends_the_work_with_its_error) {
    OPEN();
    POPULATE(.max_bytes = 4 * LARGEST);
    CHECK_EQ(defragment(), VK_INCOMPLETE);
    const uint64_t step = submit();
    sim_inject(sim, (SimFault){SIM_WAIT, 1, true, VK_ERROR_DEVICE_LOST});
    CHECK_EQ(vmaxWaitTimeline(timeline, step, UINT64_MAX), VK_ERROR_DEVICE_LOST);
    CHECK_EQ(defragment(), VK_ERROR_DEVICE_LOST);
    vmaxDestroyDefragmenter(defragmenter);
    for (Item* item = items; item < items + ITEMS; ++item) {
        if (item->allocation) {
            vmaDestroyBuffer(allocator, item->buffer, item->allocation);
        }
    }
}

static void destroy_defragmenter(SimCall call, void* unused) {
    (void)unused;
    if (call == SIM_CREATE_BUFFER) {
        vmaxDestroyDefragmenter(defragmenter);
        expect_complaint();
    }
}

TEST(the_defragmenter_cannot_be_destroyed_from_inside_its_own_call) {
    OPEN();
    POPULATE();
    sim_set_hook(sim, destroy_defragmenter, NULL);
    settle();
    sim_set_hook(sim, NULL, NULL);
    CHECK(is_compact());
    conclude();
}

TEST(a_failure_at_any_point_of_a_call_loses_no_contents) {
    for (uint64_t nth = 1; nth <= 24; ++nth) {
        for (int kind = 0; kind < 3; ++kind) {
            test_context("failure %u of kind %d", (unsigned)nth, kind);
            OPEN();
            POPULATE(.kept_of_5 = 1);
            // A step's worth of garbage uses up the entries that the timeline has to spare.
            for (int i = 0; i < ITEMS; ++i) {
                CHECK_VK(vmaxDestroyBufferLater(timeline, VK_NULL_HANDLE, NULL));
            }
            host_memory_fail(host, kind == 0 ? nth : 0, false);
            sim_inject(sim, (SimFault){kind == 1 ? SIM_CREATE_BUFFER : SIM_BIND, kind ? nth : 0});
            const VkResult result = defragment();
            CHECK_EQ(host_memory_counts(host).refusals + sim_injected_failures(sim), 1);
            CHECK(result == VK_INCOMPLETE ||
                  result == (kind ? OUT_OF_MEMORY : VK_ERROR_OUT_OF_HOST_MEMORY));
            settle();
            CHECK(is_compact());
            conclude();
        }
    }
}

// Opens a gap below all else in the pool, and asks VMA's passes for moves.
static void look_for_moves(SimCall call, void* lowest) {
    if (call == SIM_BIND) {
        vmaFreeMemory(allocator, lowest);
        VmaDefragmentationContext context;
        const VmaDefragmentationInfo info = {VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT, pool};
        CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
        VmaDefragmentationPassMoveInfo pass;
        CHECK_VK(vmaBeginDefragmentationPass(allocator, context, &pass));
        vmaEndDefragmentation(allocator, context, NULL);
    }
}

TEST(no_pass_lists_the_memory_of_a_service_even_while_it_is_being_made) {
    OPEN();
    pool = POOL(.blockSize = BLOCK);
    const VmaAllocationCreateInfo where = {.pool = pool};
    VmaAllocation lowest;
    CHECK_VK(vmaAllocateMemory(allocator, &(VkMemoryRequirements){BLOCK / 2, 1, ~0u}, &where,
                               &lowest, NULL));
    const VmaxBufferPoolCreateInfo info = {VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO,
                                           NULL,
                                           timeline,
                                           COPYABLE,
                                           .pAllocationCreateInfo = &where,
                                           .bufferSize = LARGEST};
    VmaxBufferPool ranges;
    sim_set_hook(sim, look_for_moves, lowest);
    CHECK_VK(vmaxCreateBufferPool(allocator, &info, &ranges));
    sim_set_hook(sim, NULL, NULL);
    CHECK_EQ(statistics_of(pool).statistics.allocationCount, 1);
    vmaxDestroyBufferPool(ranges);
}

static VkResult create_and_add(void) {
    VkResult result = vmaxCreateDefragmenter(allocator, INFO(pool), &defragmenter);
    if (result == VK_SUCCESS) {
        VkBufferCreateInfo info = buffer_info(KIB, COPYABLE);
        info.sharingMode = VK_SHARING_MODE_CONCURRENT;
        info.queueFamilyIndexCount = 2;
        info.pQueueFamilyIndices = (uint32_t[]){0, 1};
        result = vmaxAddMovable(defragmenter,
                                &(VmaxMovableInfo){VMAX_STRUCTURE_TYPE_MOVABLE_INFO, NULL, 0,
                                                   items->allocation, items->buffer, &info});
    }
    vmaxDestroyDefragmenter(defragmenter);
    return result;
}

TEST(creating_and_adding_survive_every_host_failure) {
    OPEN();
    pool = POOL();
    items->allocation = TAKE(KIB, .resource_usage = COPYABLE, .pool = pool);
    items->buffer = buffer_of(items->allocation);
    with_each_host_failure(create_and_add);
}

TEST(what_could_not_be_moved_safely_is_refused) {
    OPEN();
    CHECK_EQ(vmaxCreateDefragmenter(allocator, INFO(POOL(.flags = LINEAR_POOL)), &defragmenter),
             NOT_PRESENT);
    VmaxDefragmenterCreateInfo untimed = *INFO();
    untimed.timeline = NULL;
    CHECK_REFUSED(vmaxCreateDefragmenter(allocator, &untimed, &defragmenter), BAD_ARGUMENT);
    CHECK_VK(vmaxCreateDefragmenter(allocator, INFO(), &defragmenter));

    const VmaAllocation allocation = TAKE(KIB, .resource_usage = COPYABLE);
    const VkBuffer buffer = buffer_of(allocation);
    const VkImage image = image_of(TAKE(KIB, OPTIMAL_IMAGE));
    const VkBufferCreateInfo good = buffer_info(KIB, COPYABLE), uncopyable = buffer_info(KIB, 0);
    VkBufferCreateInfo chained = good;
    chained.pNext = &(VkBaseInStructure){VK_STRUCTURE_TYPE_APPLICATION_INFO};
    const VkImageCreateInfo picture = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, COPYABLE);
    const VmaxStructureType type = VMAX_STRUCTURE_TYPE_MOVABLE_INFO;
    const VmaxMovableInfo bad[] = {
        {0, NULL, 0, allocation, buffer, &good},
        {type, NULL, 0x4000, allocation, buffer, &good},
        {type, NULL, 0, NULL, buffer, &good},
        {type, NULL, 0, allocation},
        {type, NULL, 0, allocation, buffer},
        {type, NULL, 0, allocation, buffer, &good, image, &picture, VK_IMAGE_LAYOUT_GENERAL},
        {type, NULL, 0, allocation, buffer, &uncopyable},
        {type, NULL, VMAX_MOVABLE_MAPPED_BIT, allocation, buffer, &chained},
        {type, NULL, 0, allocation, .image = image, &picture, VK_IMAGE_LAYOUT_UNDEFINED},
    };
    for (size_t i = 0; i < COUNT_OF(bad); ++i) {
        CHECK_REFUSED(vmaxAddMovable(defragmenter, &bad[i]), BAD_ARGUMENT);
    }
    const VkBufferCreateInfo opaque[] = {
        buffer_info(KIB, COPYABLE | VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR),
        buffer_info(KIB, COPYABLE | VK_BUFFER_USAGE_MICROMAP_STORAGE_BIT_EXT),
    };
    for (size_t i = 0; i < COUNT_OF(opaque); ++i) {
        const VmaxMovableInfo info = {type, NULL, 0, allocation, buffer, &opaque[i]};
        CHECK_REFUSED(vmaxAddMovable(defragmenter, &info), NOT_PRESENT);
    }
    VkImageCreateInfo odd = picture;
    VmaxMovableInfo info = {type,           NULL, VMAX_MOVABLE_LASTING_CHAIN_BIT, allocation,
                            .image = image, &odd, VK_IMAGE_LAYOUT_GENERAL};
    const VkImageCreateFlags uncopyable_flags[] = {VK_IMAGE_CREATE_SUBSAMPLED_BIT_EXT,
                                                   VK_IMAGE_CREATE_SPARSE_BINDING_BIT,
                                                   VK_IMAGE_CREATE_DISJOINT_BIT};
    for (size_t i = 0; i < COUNT_OF(uncopyable_flags); ++i) {
        odd.flags = uncopyable_flags[i];
        CHECK_REFUSED(vmaxAddMovable(defragmenter, &info), NOT_PRESENT);
    }
    odd.flags = 0;
    odd.format = VK_FORMAT_D24_UNORM_S8_UINT;
    odd.pNext = &(VkImageStencilUsageCreateInfo){VK_STRUCTURE_TYPE_IMAGE_STENCIL_USAGE_CREATE_INFO,
                                                 NULL, VK_IMAGE_USAGE_SAMPLED_BIT};
    CHECK_REFUSED(vmaxAddMovable(defragmenter, &info), BAD_ARGUMENT);
    odd.pNext = NULL;
    info.imageLayout = VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_OPTIMAL; // The stencil cannot have it.
    CHECK_REFUSED(vmaxAddMovable(defragmenter, &info), BAD_ARGUMENT);
    odd.format = VK_FORMAT_R8G8B8A8_UNORM; // Nor can colour.
    CHECK_REFUSED(vmaxAddMovable(defragmenter, &info), BAD_ARGUMENT);

    VmaAllocation doomed;
    CHECK_VK(vmaAllocateMemory(allocator, &(VkMemoryRequirements){KIB, 1, ~0u},
                               &(VmaAllocationCreateInfo){0}, &doomed, NULL));
    CHECK_VK(vmaxFreeMemoryLater(timeline, doomed));
    info = (VmaxMovableInfo){type, NULL, 0, doomed, buffer, &good};
    CHECK_REFUSED(vmaxAddMovable(defragmenter, &info), BAD_ARGUMENT);

    CHECK_VK(vmaxDestroyMovableLater(defragmenter, NULL));
    CHECK_REFUSED(vmaxRemoveMovable(defragmenter, allocation), BAD_ARGUMENT);
    CHECK_REFUSED(vmaxDestroyMovableLater(defragmenter, allocation), BAD_ARGUMENT);
    uint32_t count;
    const VmaxMove* moves;
    CHECK_REFUSED(vmaxDefragment(defragmenter, NULL, &count, &moves), BAD_ARGUMENT);
    CHECK_REFUSED(vmaxDefragment(defragmenter, step_commands, &count, NULL), BAD_ARGUMENT);
    vmaxDestroyDefragmenter(defragmenter);
}
