// Names of any bytes and length are kept as given, and break neither the JSON nor a message.
#include "resources.h"

#include <jansson.h>

// Names a pool and an allocation, checks both getters and that the dump is valid JSON, and leaks
// them so that the name also goes through a message. UTF-8 text must read back unchanged.
static void use_name(const char* name, bool is_text) {
    START(.heap_size = GIB, .strict = true);
    VmaPool pool = new_pool((VmaPoolCreateInfo){0});
    VmaAllocation allocation =
        new_memory(KIB, WITH(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT, .pool = pool)).allocation;
    vmaSetPoolName(allocator, pool, name);
    vmaSetAllocationName(allocator, allocation, name);
    const char* pool_name;
    vmaGetPoolName(allocator, pool, &pool_name);
    CHECK_STR_EQ(pool_name, name);
    CHECK_STR_EQ(info_of(allocation).pName, name);

    char* dump;
    vmaBuildStatsString(allocator, &dump, VK_TRUE);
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
    vmaFreeStatsString(allocator, dump);

    vmaDestroyPool(allocator, pool);
    CHECK_GT(messages_count_of(messages, VMAX_MESSAGE_KIND_LEAK), 0);
    CHECK(!strchr(messages_text(messages), '\x1B'));
    messages_clear(messages);
    finish();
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
    START(.heap_size = GIB, .strict = true);
    VmaPool pool = new_pool((VmaPoolCreateInfo){0});
    Resource memory = new_memory(KIB, WITH(0));
    vmaSetAllocationName(allocator, memory.allocation, "old terrain");
    vmaSetAllocationName(allocator, memory.allocation, info_of(memory.allocation).pName + 4);
    CHECK_STR_EQ(info_of(memory.allocation).pName, "terrain");
    const char* name;
    vmaSetPoolName(allocator, pool, "old terrain");
    vmaGetPoolName(allocator, pool, &name);
    vmaSetPoolName(allocator, pool, name + 4);
    vmaGetPoolName(allocator, pool, &name);
    CHECK_STR_EQ(name, "terrain");
    destroy(memory);
    vmaDestroyPool(allocator, pool);
}

TEST(a_new_name_replaces_the_old_whether_longer_or_shorter) {
    const char* names[] = {"crane", "harbour crane", "ship", "quay",
                           "",      "lighthouse",    NULL,   "buoy"};
    START(.heap_size = GIB, .strict = true);
    VmaPool pool = new_pool((VmaPoolCreateInfo){0});
    Resource memory = new_memory(KIB, WITH(0));
    for (size_t i = 0; i < COUNT_OF(names); ++i) {
        vmaSetAllocationName(allocator, memory.allocation, names[i]);
        vmaSetPoolName(allocator, pool, names[i]);
        const char* read[2] = {info_of(memory.allocation).pName};
        vmaGetPoolName(allocator, pool, &read[1]);
        for (size_t k = 0; k < 2; ++k) {
            CHECK(names[i] ? read[k] && strcmp(read[k], names[i]) == 0 : !read[k]);
        }
    }
    destroy(memory);
    vmaDestroyPool(allocator, pool);
}
