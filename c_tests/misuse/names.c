// Names of any bytes and length are kept as given, and break neither the JSON nor a message.
#include "rig.h"

#include <jansson.h>

// Names a pool and an allocation, checks both getters and that the dump is valid JSON, and leaks
// them so that the name also goes through a message. UTF-8 text must read back unchanged.
static void use_name(const char* name, bool is_text) {
    Rig* rig = rig_open(rig_plain_gpu());
    VmaPool pool = rig_pool(rig, (VmaPoolCreateInfo){0});
    VmaAllocation allocation =
        rig_memory(rig, KIB, WITH(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT, .pool = pool))
            .allocation;
    vmaSetPoolName(rig->allocator, pool, name);
    vmaSetAllocationName(rig->allocator, allocation, name);
    const char* pool_name;
    vmaGetPoolName(rig->allocator, pool, &pool_name);
    CHECK_STR_EQ(pool_name, name);
    CHECK_STR_EQ(rig_info(rig, allocation).pName, name);

    char* dump;
    vmaBuildStatsString(rig->allocator, &dump, VK_TRUE);
    json_t* root = json_loads(dump, JSON_REJECT_DUPLICATES, NULL);
    const char *dumped_pool, *dumped_allocation;
    CHECK_EQ(json_unpack(root, "{s:{s:[{s:s, s:[{s:s}]}]}}", "CustomPools", "Type 0", "Name",
                         &dumped_pool, "DedicatedAllocations", "Name", &dumped_allocation),
             0);
    if (is_text) {
        CHECK_STR_EQ(dumped_pool + strlen("0 - "), name);
        CHECK_STR_EQ(dumped_allocation, name);
    }
    json_decref(root);
    vmaFreeStatsString(rig->allocator, dump);

    vmaDestroyPool(rig->allocator, pool);
    CHECK_GT(messages_count_of(rig->messages, VMAX_MESSAGE_KIND_LEAK), 0);
    CHECK(!strchr(messages_text(rig->messages), '\x1B'));
    messages_clear(rig->messages);
    rig_close(rig);
}

TEST(text_reads_back_from_the_dump) {
    const char* names[] = {"a \"quote\", a \\ and\na caf\xC3\xA9", "%s%n%p", "\x1B[2J\r\t\b\x7F",
                           "\xF0\x9F\x94\xA5", "\\u0000"};
    for (size_t i = 0; i < COUNT_OF(names); ++i) {
        use_name(names[i], true);
    }
}

TEST(every_byte_leaves_the_dump_valid) {
    for (int byte = 1; byte < 256; ++byte) {
        test_context("byte %d", byte);
        char name[] = {'a', (char)byte, 0};
        use_name(name, byte < 128);
    }
    // Cut short, overlong, a surrogate, and past the last code point.
    const char* malformed[] = {"\xE2\x82", "\xC0\xA2", "\xED\xA0\x80", "\xF4\x90\x80\x80"};
    for (size_t i = 0; i < COUNT_OF(malformed); ++i) {
        use_name(malformed[i], false);
    }
}

TEST(a_name_of_a_megabyte_is_kept_whole) {
    static char name[MIB + 1];
    memset(name, '"', MIB);
    use_name(name, true);
}

TEST(a_name_may_be_set_from_itself) {
    Rig* rig = rig_open(rig_plain_gpu());
    VmaPool pool = rig_pool(rig, (VmaPoolCreateInfo){0});
    Resource memory = rig_memory(rig, KIB, WITH(0));
    vmaSetAllocationName(rig->allocator, memory.allocation, "old terrain");
    vmaSetAllocationName(rig->allocator, memory.allocation,
                         rig_info(rig, memory.allocation).pName + 4);
    CHECK_STR_EQ(rig_info(rig, memory.allocation).pName, "terrain");
    const char* name;
    vmaSetPoolName(rig->allocator, pool, "old terrain");
    vmaGetPoolName(rig->allocator, pool, &name);
    vmaSetPoolName(rig->allocator, pool, name + 4);
    vmaGetPoolName(rig->allocator, pool, &name);
    CHECK_STR_EQ(name, "terrain");
    rig_release(rig, memory);
    vmaDestroyPool(rig->allocator, pool);
    rig_close(rig);
}

TEST(a_new_name_replaces_the_old_whether_longer_or_shorter) {
    const char* names[] = {"crane", "harbour crane", "ship", "quay",
                           "",      "lighthouse",    NULL,   "buoy"};
    Rig* rig = rig_open(rig_plain_gpu());
    VmaPool pool = rig_pool(rig, (VmaPoolCreateInfo){0});
    Resource memory = rig_memory(rig, KIB, WITH(0));
    for (size_t i = 0; i < COUNT_OF(names); ++i) {
        vmaSetAllocationName(rig->allocator, memory.allocation, names[i]);
        vmaSetPoolName(rig->allocator, pool, names[i]);
        const char* read[2] = {rig_info(rig, memory.allocation).pName};
        vmaGetPoolName(rig->allocator, pool, &read[1]);
        for (size_t k = 0; k < 2; ++k) {
            CHECK(names[i] ? read[k] && strcmp(read[k], names[i]) == 0 : !read[k]);
        }
    }
    rig_release(rig, memory);
    vmaDestroyPool(rig->allocator, pool);
    rig_close(rig);
}
