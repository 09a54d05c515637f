// The JSON dump, read with a strict parser. A "!" in a format means that no other key may appear.
#include "allocations.h"

#include <jansson.h>
#include <stdio.h>

#define CHECK_UNPACK(value, ...)                                                                   \
    do {                                                                                           \
        json_error_t error;                                                                        \
        if (json_unpack_ex(value, &error, 0, __VA_ARGS__) != 0) {                                  \
            FAIL("%s", error.text);                                                                \
        }                                                                                          \
    } while (0)

// The latest dump. It lives until the next.
static json_t* root;

static json_t* parse(const char* text) {
    json_error_t error;
    json_t* value = json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (!value) {
        FAIL("%s, at line %d of\n%s", error.text, error.line, text);
    }
    return value;
}

static void dump(bool detailed) {
    char* text;
    vmaBuildStatsString(allocator, &text, detailed);
    CHECK_CONTAINS(text, "\"API\": \"Vulkan\""); // Programs search the text for such pairs.
    json_decref(root);
    root = parse(text);
    vmaFreeStatsString(allocator, text);
}

static void dump_virtual(VmaVirtualBlock block, bool detailed) {
    char* text;
    vmaBuildVirtualBlockStatsString(block, &text, detailed);
    json_decref(root);
    root = parse(text);
    vmaFreeVirtualBlockStatsString(block, text);
}

// Follows a path of keys and array indices, such as "CustomPools/Type 0/1".
static json_t* at(json_t* value, const char* path) {
    while (*path) {
        const size_t length = strcspn(path, "/");
        value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                     : json_object_getn(value, path, length);
        if (!value) {
            FAIL("the dump has no %s", path);
        }
        path += length + (path[length] == '/');
    }
    return value;
}

// Compares with JSON in which ' stands for ".
static void check_json(json_t* actual, const char* expected_text) {
    char text[1024];
    for (size_t i = 0; (text[i] = expected_text[i] == '\'' ? '"' : expected_text[i]); ++i) {
        CHECK_LT(i + 1, sizeof text);
    }
    json_t* expected = parse(text);
    if (!json_equal(actual, expected)) {
        FAIL("expected %s\n  found %s", text, json_dumps(actual, JSON_ENCODE_ANY));
    }
    json_decref(expected);
}

static json_t* only_block(json_t* pool) {
    json_t* blocks = at(pool, "Blocks");
    CHECK_EQ(json_object_size(blocks), 1);
    const char* id = json_object_iter_key(json_object_iter(blocks));
    CHECK_EQ(strspn(id, "0123456789"), strlen(id));
    return json_object_get(blocks, id);
}

static void check_custom_data(json_t* entry, void* user_data) {
    char expected[32];
    snprintf(expected, sizeof expected, "%p", user_data);
    CHECK_STR_EQ(json_string_value(at(entry, "CustomData")), expected);
    json_object_del(entry, "CustomData");
}

TEST(the_root_has_the_pools_only_if_detailed) {
    START();
    POOL();
    dump(false);
    CHECK_UNPACK(root, "{s{}, s{}, s{} !}", "General", "Total", "MemoryInfo");
    dump(true);
    CHECK_UNPACK(root, "{s{}, s{}, s{}, s{}, s{} !}", "General", "Total", "MemoryInfo",
                 "DefaultPools", "CustomPools");
}

TEST(general_describes_the_device) {
    START(DISCRETE, .info.vulkanApiVersion = VK_API_VERSION_1_1);
    dump(false);
    check_json(at(root, "General"),
               "{'API': 'Vulkan', 'apiVersion': '1.4.0', 'GPU': 'GeForce GTX 1650',"
               " 'deviceType': 2, 'maxMemoryAllocationCount': 4096, 'bufferImageGranularity': 1024,"
               " 'nonCoherentAtomSize': 64, 'memoryHeapCount': 3, 'memoryTypeCount': 5}");
}

TEST(extremes_appear_once_there_are_two_things_to_compare) {
    START();
    const VmaPool pool = POOL(.blockSize = 1000);
    TAKE(10, .pool = pool);
    dump(false);
    check_json(at(root, "Total"), "{'BlockCount': 1, 'BlockBytes': 1000, 'AllocationCount': 1,"
                                  " 'AllocationBytes': 10, 'UnusedRangeCount': 1}");
    TAKE(100, .pool = pool);
    dump(false);
    check_json(at(root, "Total"),
               "{'BlockCount': 1, 'BlockBytes': 1000, 'AllocationCount': 2, 'AllocationBytes': 110,"
               " 'UnusedRangeCount': 2, 'AllocationSizeMin': 10, 'AllocationSizeMax': 100,"
               " 'UnusedRangeSizeMin': 6, 'UnusedRangeSizeMax': 884}");
}

TEST(each_heap_lists_its_budget_and_its_types) {
    START(DISCRETE);
    TAKE(100, .required = LOCAL | VISIBLE, .flags = DEDICATED);
    dump(false);
    CHECK_UNPACK(at(root, "MemoryInfo"), "{s{}, s{}, s{} !}", "Heap 0", "Heap 1", "Heap 2");
    CHECK_UNPACK(at(root, "MemoryInfo/Heap 1/MemoryPools"), "{s{}, s{}, s{} !}", "Type 0", "Type 2",
                 "Type 3");
#define STATS                                                                                      \
    "'Stats': {'BlockCount': 1, 'BlockBytes': 100, 'AllocationCount': 1, 'AllocationBytes': 100,"  \
    " 'UnusedRangeCount': 0}"
    check_json(at(root, "MemoryInfo/Heap 2"),
               "{'Flags': ['DEVICE_LOCAL'], 'Size': 257949696, " STATS ","
               " 'Budget': {'BudgetBytes': 206359756, 'UsageBytes': 100},"
               " 'MemoryPools': {'Type 4': {" STATS ","
               " 'Flags': ['DEVICE_LOCAL', 'HOST_VISIBLE', 'HOST_COHERENT']}}}");
}

TEST(flags_are_named_and_unknown_ones_are_one_number) {
    SimGpu gpu = *one_type(0x3FF);
    gpu.heaps[0].flags = 0x13;
    START(.custom_gpu = &gpu, .info.flags = VMA_ALLOCATOR_CREATE_AMD_DEVICE_COHERENT_MEMORY_BIT);
    dump(false);
    check_json(at(root, "MemoryInfo/Heap 0/Flags"), "['DEVICE_LOCAL', 'MULTI_INSTANCE', 16]");
    check_json(at(root, "MemoryInfo/Heap 0/MemoryPools/Type 0/Flags"),
               "['DEVICE_LOCAL', 'HOST_VISIBLE', 'HOST_COHERENT', 'HOST_CACHED',"
               " 'LAZILY_ALLOCATED', 'PROTECTED', 'DEVICE_COHERENT_AMD', 'DEVICE_UNCACHED_AMD',"
               " 768]");
}

TEST(every_usable_type_has_a_default_pool) {
    START("amd-navi10-radv"); // Its last four types need an allocator flag.
    dump(true);
    CHECK_UNPACK(at(root, "DefaultPools"), "{s{}, s{}, s{}, s{} !}", "Type 0", "Type 1", "Type 2",
                 "Type 3");
    check_json(at(root, "DefaultPools/Type 2"),
               "{'PreferredBlockSize': 33554432, 'Blocks': {}, 'DedicatedAllocations': []}");
    check_json(at(root, "CustomPools"), "{}");
}

TEST(a_block_lists_allocations_and_gaps_in_ascending_order) {
    const VkFlags algorithms[] = {0, LINEAR_POOL};
    for (size_t i = 0; i < COUNT_OF(algorithms); ++i) {
        START();
        const VmaPool pool = POOL(.flags = algorithms[i], .blockSize = 1000);
        const VmaAllocation gone = TAKE(16, .pool = pool);
        vmaSetAllocationName(allocator, TAKE(100, .pool = pool, .flags = MAPPED), "lights");
        TAKE(400, OPTIMAL_IMAGE, .pool = pool, .user_data = &root);
        release(gone);
        dump(true);
        json_t* block = only_block(at(root, "CustomPools/Type 0/0"));
        check_custom_data(at(block, "Suballocations/3"), &root);
        check_json(block, "{'MapRefCount': 1, 'TotalBytes': 1000, 'UnusedBytes': 500,"
                          " 'Allocations': 2, 'UnusedRanges': 3, 'Suballocations': ["
                          "{'Offset': 0, 'Type': 'FREE', 'Size': 16},"
                          "{'Offset': 16, 'Type': 'BUFFER', 'Size': 100, 'Usage': 32,"
                          " 'Name': 'lights'},"
                          "{'Offset': 116, 'Type': 'FREE', 'Size': 140},"
                          "{'Offset': 256, 'Type': 'IMAGE_OPTIMAL', 'Size': 400, 'Usage': 4},"
                          "{'Offset': 656, 'Type': 'FREE', 'Size': 344}]}");
    }
}

TEST(dedicated_allocations_show_their_kind_and_usage_but_no_offset) {
    static const char* const entries[] = {
        [BUFFER] = "[{'Type': 'BUFFER', 'Size': 400, 'Usage': 32}]",
        [OPTIMAL_IMAGE] = "[{'Type': 'IMAGE_OPTIMAL', 'Size': 400, 'Usage': 4}]",
        [LINEAR_IMAGE] = "[{'Type': 'IMAGE_LINEAR', 'Size': 400, 'Usage': 4}]",
        [FOR_BUFFER] = "[{'Type': 'BUFFER', 'Size': 400, 'Usage': 0}]",
        [FOR_IMAGE] = "[{'Type': 'IMAGE_UNKNOWN', 'Size': 400, 'Usage': 0}]",
        [RAW] = "[{'Type': 'UNKNOWN', 'Size': 400, 'Usage': 0}]",
    };
    for (Kind kind = BUFFER; kind <= RAW; ++kind) {
        START();
        TAKE(400, kind, .flags = DEDICATED);
        TAKE(400, kind, .flags = DEDICATED, .pool = POOL());
        dump(true);
        check_json(at(root, "DefaultPools/Type 0/DedicatedAllocations"), entries[kind]);
        check_json(at(root, "CustomPools/Type 0/0/DedicatedAllocations"), entries[kind]);
    }
}

TEST(custom_pools_are_numbered_within_their_type) {
    START(DISCRETE);
    POOL(LOCAL_TYPE, .blockSize = 1000);
    POOL(UPLOAD_TYPE);
    vmaSetPoolName(allocator, POOL(LOCAL_TYPE, .blockSize = 2000), "shadows");
    dump(true);
    CHECK_UNPACK(at(root, "CustomPools"), "{s[{}, {} !], s[{} !] !}", "Type 1", "Type 2");
    check_json(at(root, "CustomPools/Type 1"),
               "[{'Name': '0', 'PreferredBlockSize': 1000, 'Blocks': {},"
               " 'DedicatedAllocations': []},"
               " {'Name': '1 - shadows', 'PreferredBlockSize': 2000, 'Blocks': {},"
               " 'DedicatedAllocations': []}]");
}

TEST(blocks_have_distinct_ids) {
    START();
    for (int i = 0; i < 100; ++i) {
        TAKE(2 * MIB);
    }
    dump(true);
    CHECK_GT(blocks_in(NULL), 1);
    CHECK_EQ(json_object_size(at(root, "DefaultPools/Type 0/Blocks")), blocks_in(NULL));
}

TEST(every_character_of_a_name_reads_back) {
    char name[160] = "é漢🙂";
    for (char byte = 1; byte < 127; ++byte) {
        strncat(name, (char[]){byte, 0}, 2);
    }
    START();
    vmaSetAllocationName(allocator, TAKE(KIB), name);
    dump(true);
    json_t* block = only_block(at(root, "DefaultPools/Type 0"));
    CHECK_STR_EQ(json_string_value(at(block, "Suballocations/0/Name")), name);
}

TEST(a_moved_allocation_keeps_its_usage) {
    START();
    const VmaAllocation gone = TAKE(KIB);
    TAKE(KIB);
    release(gone);
    VmaDefragmentationContext context;
    VmaDefragmentationPassMoveInfo pass;
    CHECK_VK(vmaBeginDefragmentation(allocator, &(VmaDefragmentationInfo){0}, &context));
    CHECK_EQ(vmaBeginDefragmentationPass(allocator, context, &pass), VK_INCOMPLETE);
    CHECK_EQ(vmaEndDefragmentationPass(allocator, context, &pass), VK_INCOMPLETE);
    vmaEndDefragmentation(allocator, context, NULL);
    dump(true);
    check_json(at(only_block(at(root, "DefaultPools/Type 0")), "Suballocations/0"),
               "{'Offset': 0, 'Type': 'BUFFER', 'Size': 1024, 'Usage': 32}");
}

TEST(a_virtual_block_dumps_its_statistics_and_its_details) {
    const VkFlags algorithms[] = {0, VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT};
    for (size_t i = 0; i < COUNT_OF(algorithms); ++i) {
        VmaVirtualBlock block;
        VmaVirtualAllocation allocation;
        CHECK_VK(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){100, algorithms[i]}, &block));
        CHECK_VK(vmaVirtualAllocate(block,
                                    &(VmaVirtualAllocationCreateInfo){10, .pUserData = (void*)1},
                                    &allocation, NULL));
        CHECK_VK(
            vmaVirtualAllocate(block, &(VmaVirtualAllocationCreateInfo){20}, &allocation, NULL));
        dump_virtual(block, false);
        check_json(root, "{'Stats': {'BlockCount': 1, 'BlockBytes': 100, 'AllocationCount': 2,"
                         " 'AllocationBytes': 30, 'UnusedRangeCount': 1, 'AllocationSizeMin': 10,"
                         " 'AllocationSizeMax': 20}}");
        dump_virtual(block, true);
        CHECK_UNPACK(root, "{s{}, s{} !}", "Stats", "Details");
        check_custom_data(at(root, "Details/Suballocations/0"), (void*)1);
        check_json(at(root, "Details"),
                   "{'TotalBytes': 100, 'UnusedBytes': 70, 'Allocations': 2, 'UnusedRanges': 1,"
                   " 'Suballocations': [{'Offset': 0, 'Size': 10}, {'Offset': 10, 'Size': 20},"
                   " {'Offset': 30, 'Type': 'FREE', 'Size': 70}]}");
        vmaClearVirtualBlock(block);
        vmaDestroyVirtualBlock(block);
    }
}
