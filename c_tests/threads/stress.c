// Workers share a table of allocations, while one thread defragments and another reads statistics.
//
// Any worker may take any slot, so most allocations are freed by another thread than made them.
#include "crew.h"

#include <stdlib.h>

#ifdef HAVE_JANSSON
#include <jansson.h>
#endif

enum { WORKERS = 4, SLOTS = 256, STEPS = 4000, MOVES_PER_PASS = 8, LEAST_MOVES = 20 };

typedef struct Slot {
    atomic_bool taken; // By the one thread that may use the rest.
    _Atomic(VmaAllocation) published;
    Resource resource;
    unsigned char tag;
} Slot;

typedef struct Stress {
    VmaPool pools[3]; // None, a flexible one and a linear one.
    VmaDefragmentationFlags algorithm;
    Slot slots[SLOTS];
    // A listed allocation must not be freed. Frees share this lock; beginning a pass excludes them.
    pthread_rwlock_t listing;
    VmaAllocation listed[MOVES_PER_PASS];
    atomic_uint moves;
    atomic_bool finished;
} Stress;

static bool take(Slot* slot) {
    return !atomic_exchange_explicit(&slot->taken, true, memory_order_acquire);
}

static void put_back(Slot* slot) {
    atomic_store_explicit(&slot->taken, false, memory_order_release);
}

static void create(Stress* stress, Slot* slot, Random* random) {
    const VmaAllocationCreateFlags flags[] = {0,
                                              0,
                                              0,
                                              0,
                                              VMA_ALLOCATION_CREATE_MAPPED_BIT,
                                              VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT,
                                              VMA_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT,
                                              VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT};
    VmaAllocationCreateInfo info = {flags[random_below(random, COUNT_OF(flags))],
                                    .memoryTypeBits = 1 + (uint32_t)random_below(random, 3),
                                    .pool = stress->pools[random_below(random, 5) % 3]};
    VkDeviceSize size = 256 * (1 + random_below(random, random_below(random, 8) ? 64 : 1024));
    Resource (*const kinds[])(VkDeviceSize, VmaAllocationCreateInfo) = {new_memory, new_buffer,
                                                                        new_image};
    slot->resource = kinds[random_below(random, COUNT_OF(kinds))](size, info);
    stamp(slot->resource.allocation, ++slot->tag);
    atomic_store(&slot->published, slot->resource.allocation);
}

static void destroy_unless_listed(Stress* stress, Slot* slot) {
    pthread_rwlock_rdlock(&stress->listing);
    bool listed = false;
    for (int i = 0; i < MOVES_PER_PASS; ++i) {
        listed |= stress->listed[i] == slot->resource.allocation;
    }
    if (!listed) {
        atomic_store(&slot->published, NULL);
        destroy(slot->resource);
        slot->resource = (Resource){0};
    }
    pthread_rwlock_unlock(&stress->listing);
}

static void read_through_mapping(Slot* slot) {
    VmaAllocation allocation = slot->resource.allocation;
    void* bytes;
    CHECK_VK(vmaMapMemory(allocator, allocation, &bytes));
    CHECK_EQ(info_of(allocation).pMappedData, bytes);
    CHECK_VK(vmaInvalidateAllocation(allocator, allocation, 0, 1));
    CHECK_EQ(*(unsigned char*)bytes, slot->tag);
    CHECK_VK(vmaFlushAllocation(allocator, allocation, 0, 1));
    vmaUnmapMemory(allocator, allocation);
}

static void use(Stress* stress, Slot* slot, Random* random) {
    VmaAllocation allocation = slot->resource.allocation;
    check_stamp(allocation, slot->tag);
    unsigned char byte;
    switch (random_below(random, 6)) {
    case 0:
        read_through_mapping(slot);
        break;
    case 1:
        CHECK_VK(vmaCopyAllocationToMemory(allocator, allocation, 1, &byte, 1));
        CHECK_EQ(byte, slot->tag);
        break;
    case 2:
        vmaSetAllocationName(allocator, allocation, random_below(random, 4) ? "a name" : NULL);
        vmaSetAllocationUserData(allocator, allocation, slot);
        break;
    default:
        destroy_unless_listed(stress, slot);
    }
}

static void work(void* shared, unsigned index) {
    Stress* stress = shared;
    Random random = {index * 100 + stress->algorithm};
    // However the threads are scheduled, the run includes moves.
    for (unsigned step = 0; step < STEPS || atomic_load(&stress->moves) < LEAST_MOVES; ++step) {
        CHECK_LT(step, 1000 * STEPS);
        Slot* slot = &stress->slots[random_below(&random, SLOTS)];
        if (take(slot)) {
            (slot->resource.allocation ? use : create)(stress, slot, &random);
            put_back(slot);
        }
    }
}

// Takes the slot of a move's source, unless a worker is using it or has yet to publish it.
static Slot* take_source(Stress* stress, VmaAllocation source) {
    for (Slot* slot = stress->slots; slot < stress->slots + SLOTS; ++slot) {
        if (atomic_load(&slot->published) == source) {
            return take(slot) ? slot : NULL;
        }
    }
    return NULL;
}

static void list(Stress* stress, const VmaDefragmentationPassMoveInfo* pass) {
    for (uint32_t i = 0; i < MOVES_PER_PASS; ++i) {
        stress->listed[i] = i < pass->moveCount ? pass->pMoves[i].srcAllocation : NULL;
    }
}

static VkResult run_pass(Stress* stress, VmaDefragmentationContext context) {
    VmaDefragmentationPassMoveInfo pass;
    pthread_rwlock_wrlock(&stress->listing);
    VkResult result = vmaBeginDefragmentationPass(allocator, context, &pass);
    list(stress, &pass);
    pthread_rwlock_unlock(&stress->listing);
    if (result != VK_INCOMPLETE) {
        return result;
    }

    Slot* moved[MOVES_PER_PASS] = {0};
    for (uint32_t i = 0; i < pass.moveCount; ++i) {
        if ((moved[i] = take_source(stress, pass.pMoves[i].srcAllocation))) {
            copy_move(&pass.pMoves[i]);
            // The old buffer or image goes, as it would when a caller recreates it.
            Resource* resource = &moved[i]->resource;
            destroy((Resource){.buffer = resource->buffer, .image = resource->image});
            *resource = (Resource){.allocation = resource->allocation};
            atomic_fetch_add(&stress->moves, 1);
        } else {
            pass.pMoves[i].operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
        }
    }
    result = vmaEndDefragmentationPass(allocator, context, &pass);

    pthread_rwlock_wrlock(&stress->listing);
    list(stress, &(VmaDefragmentationPassMoveInfo){0});
    pthread_rwlock_unlock(&stress->listing);
    for (int i = 0; i < MOVES_PER_PASS; ++i) {
        if (moved[i]) {
            put_back(moved[i]);
        }
    }
    return result;
}

static void defragment(Stress* stress, unsigned round) {
    VmaDefragmentationInfo info = {stress->algorithm, stress->pools[round % 2],
                                   .maxAllocationsPerPass = MOVES_PER_PASS};
    VmaDefragmentationContext context;
    CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
    VkResult result = VK_INCOMPLETE;
    for (int passes = 0; passes < 20 && result == VK_INCOMPLETE; ++passes) {
        result = run_pass(stress, context);
        CHECK(result >= VK_SUCCESS);
    }
    vmaEndDefragmentation(allocator, context, NULL);
}

static void observe(Stress* stress, unsigned round) {
    advance_clock(SECOND); // So that empty blocks expire.
    vmaSetCurrentFrameIndex(allocator, round);
    vmaSetPoolName(allocator, stress->pools[1], round % 2 ? "odd" : "even");
    VmaBudget budget;
    vmaGetHeapBudgets(allocator, &budget);
    CHECK_LT(budget.statistics.allocationBytes,
             GIB); // A count that dipped below zero would not be.
    VmaTotalStatistics totals;
    vmaCalculateStatistics(allocator, &totals);
    CHECK_LE(totals.total.statistics.allocationBytes, totals.total.statistics.blockBytes);
    vmaGetPoolStatistics(allocator, stress->pools[2], &totals.total.statistics);
    VkResult corruption = vmaCheckCorruption(allocator, UINT32_MAX);
    CHECK_EQ(corruption, inputs.config.margin ? VK_SUCCESS : VK_ERROR_FEATURE_NOT_PRESENT);
    char* dump;
    vmaBuildStatsString(allocator, &dump, VK_TRUE);
#ifdef HAVE_JANSSON
    json_t* parsed = json_loads(dump, JSON_REJECT_DUPLICATES, NULL);
    CHECK(parsed);
    json_decref(parsed);
#endif
    vmaFreeStatsString(allocator, dump);
    vmaDestroyPool(allocator, new_pool((VmaPoolCreateInfo){.blockSize = MIB, .minBlockCount = 1}));
    vmaxTrim(allocator, NULL);
}

static void run_in_background(void* shared, unsigned index) {
    Stress* stress = shared;
    for (unsigned round = 0; !atomic_load(&stress->finished); ++round) {
        (index == 0 ? defragment : observe)(stress, round);
        sched_yield();
    }
}

static void run_stress(VmaDefragmentationFlags algorithm, VmaxConfigFlags flags) {
    PREPARE("mali-g76", .strict = true);
    inputs.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    inputs.info.preferredLargeHeapBlockSize = MIB; // So that blocks come and go all the time.
    inputs.config.flags = flags;
    inputs.config.margin = flags & VMAX_CONFIG_DETECT_CORRUPTION_BIT ? 16 : 0;
    CHECK_VK(create_allocator());
    yield_inside_driver();
    contend(WITH(0));

    Stress* stress = calloc(1, sizeof *stress);
    stress->algorithm = algorithm;
    stress->pools[1] = new_pool((VmaPoolCreateInfo){.memoryTypeIndex = 1});
    stress->pools[2] = new_pool((VmaPoolCreateInfo){.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT});
    pthread_rwlock_init(&stress->listing, NULL);

    Crew background;
    crew_start(&background, 2, run_in_background, stress);
    crew_run(WORKERS, work, stress);
    atomic_store(&stress->finished, true);
    crew_join(&background);

    uint32_t live = checked_statistics().allocationCount;
    for (Slot* slot = stress->slots; slot < stress->slots + SLOTS; ++slot) {
        if (slot->resource.allocation) {
            check_stamp(slot->resource.allocation, slot->tag);
            destroy(slot->resource);
            --live;
        }
    }
    CHECK_EQ(live, 0);
    vmaDestroyPool(allocator, stress->pools[1]);
    vmaDestroyPool(allocator, stress->pools[2]);
    pthread_rwlock_destroy(&stress->listing);
    free(stress);
    finish();
}

TEST(the_whole_api_holds_under_stress) {
    run_stress(VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT, 0);
}

TEST(stress_holds_when_blocks_are_mapped_and_unmapped_all_the_time) {
    run_stress(VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT, VMAX_CONFIG_NO_MAPPING_HYSTERESIS_BIT);
}

TEST(stress_raises_no_false_alarm_of_corruption) {
    run_stress(VMA_DEFRAGMENTATION_FLAG_ALGORITHM_BALANCED_BIT, VMAX_CONFIG_DETECT_CORRUPTION_BIT);
}
