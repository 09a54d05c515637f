// Creating, binding, aliasing and labelling buffers and images, and allocating pages.
#include "allocations.h"

static SimBinding binding_of(VmaAllocation allocation) {
    return buffer_of(allocation) ? sim_buffer_binding(sim, buffer_of(allocation))
                                 : sim_image_binding(sim, image_of(allocation));
}

static void check_bound(SimBinding binding, VmaAllocation allocation, VkDeviceSize local_offset) {
    CHECK_EQ(binding.memory, memory_of(allocation));
    CHECK_EQ(binding.offset, offset_of(allocation) + local_offset);
}

static VkResult bind2(VmaAllocation owner, VmaAllocation to, VkDeviceSize offset, void* chain) {
    return buffer_of(owner) ? vmaBindBufferMemory2(allocator, to, offset, buffer_of(owner), chain)
                            : vmaBindImageMemory2(allocator, to, offset, image_of(owner), chain);
}

TEST(creating_a_resource_binds_it_unless_told_not_to) {
    START();
    for (Kind kind = BUFFER; kind <= LINEAR_IMAGE; ++kind) {
        const VmaAllocation bound = TAKE(KIB, kind);
        check_bound(binding_of(bound), bound, 0);
        const VmaAllocation unbound = TAKE(KIB, kind, .flags = VMA_ALLOCATION_CREATE_DONT_BIND_BIT);
        CHECK_EQ(binding_of(unbound).memory, VK_NULL_HANDLE);
    }
}

TEST(memory_is_never_dedicated_to_a_sparse_resource) {
    START();
    const VmaAllocationCreateInfo create = {DEDICATED | VMA_ALLOCATION_CREATE_DONT_BIND_BIT};
    VkBufferCreateInfo sparse_buffer = buffer_info(MIB, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    VkImageCreateInfo sparse_image =
        image_info(MIB, VK_IMAGE_TILING_OPTIMAL, VK_IMAGE_USAGE_SAMPLED_BIT);
    sparse_buffer.flags = VK_BUFFER_CREATE_SPARSE_BINDING_BIT;
    sparse_image.flags = VK_IMAGE_CREATE_SPARSE_BINDING_BIT;
    VkBuffer buffer;
    VkImage image;
    VmaAllocation for_buffer, for_image;
    CHECK_VK(vmaCreateBuffer(allocator, &sparse_buffer, &create, &buffer, &for_buffer, NULL));
    CHECK_VK(vmaCreateImage(allocator, &sparse_image, &create, &image, &for_image, NULL));
    CHECK_EQ(sim_memory_info(sim, memory_of(for_buffer)).dedicated_buffer, VK_NULL_HANDLE);
    CHECK_EQ(sim_memory_info(sim, memory_of(for_image)).dedicated_image, VK_NULL_HANDLE);
    vmaDestroyBuffer(allocator, buffer, for_buffer);
    vmaDestroyImage(allocator, image, for_image);
}

TEST(memory_for_an_existing_resource_is_bound_by_the_caller) {
    START();
    TAKE(KIB);
    const VmaAllocation buffer = TAKE(KIB, FOR_BUFFER), image = TAKE(KIB, FOR_IMAGE);
    CHECK_EQ(sim_calls(sim, SIM_BIND), 1);
    CHECK_VK(vmaBindBufferMemory(allocator, buffer, buffer_of(buffer)));
    CHECK_VK(vmaBindImageMemory(allocator, image, image_of(image)));
    check_bound(binding_of(buffer), buffer, 0);
    check_bound(binding_of(image), image, 0);
}

TEST(a_bind_adds_its_local_offset_and_uses_the_second_form_only_for_a_chain) {
    VkBindBufferMemoryDeviceGroupInfo buffer_chain = {
        VK_STRUCTURE_TYPE_BIND_BUFFER_MEMORY_DEVICE_GROUP_INFO};
    VkBindImageMemoryDeviceGroupInfo image_chain = {
        VK_STRUCTURE_TYPE_BIND_IMAGE_MEMORY_DEVICE_GROUP_INFO};
    for (Kind kind = FOR_BUFFER; kind <= FOR_IMAGE; ++kind) {
        void* chain = kind == FOR_BUFFER ? (void*)&buffer_chain : (void*)&image_chain;
        START();
        const VmaAllocation plain = TAKE(KIB, kind), chained = TAKE(KIB, kind);
        const VmaAllocation home = TAKE(8 * KIB, RAW, .alignment = KIB);
        CHECK_VK(bind2(plain, home, 2 * KIB, NULL));
        CHECK_EQ(sim_calls(sim, SIM_BIND2), 0);
        CHECK_VK(bind2(chained, home, 4 * KIB, chain));
        CHECK_EQ(sim_calls(sim, SIM_BIND2), 1);
        check_bound(binding_of(plain), home, 2 * KIB);
        check_bound(binding_of(chained), home, 4 * KIB);

        START(.driver.api_version = VK_API_VERSION_1_0);
        const VmaAllocation old = TAKE(KIB, kind);
        CHECK_EQ(bind2(old, old, 0, chain), VK_ERROR_EXTENSION_NOT_PRESENT);
        messages_clear(messages);

        START(.driver.api_version = VK_API_VERSION_1_0,
              .info.flags = VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT);
        const VmaAllocation extended = TAKE(KIB, kind);
        CHECK_VK(bind2(extended, extended, 0, chain));
    }
}

static void note_resources_at_free(SimCall call, void* resources) {
    if (call == SIM_FREE_MEMORY) {
        *(uint32_t*)resources = sim_usage(sim).buffers + sim_usage(sim).images;
    }
}

TEST(a_resource_is_destroyed_before_its_memory_is_freed) {
    START();
    for (Kind kind = BUFFER; kind <= OPTIMAL_IMAGE; ++kind) {
        uint32_t resources = 1;
        sim_set_hook(sim, note_resources_at_free, &resources);
        release(TAKE(KIB, kind, .flags = DEDICATED));
        sim_set_hook(sim, NULL, NULL);
        CHECK_EQ(resources, 0);
    }
}

TEST(resource_and_allocation_may_be_destroyed_apart_in_either_order) {
    START();
    const VmaAllocation first = TAKE(KIB), second = TAKE(KIB, OPTIMAL_IMAGE);
    vmaFreeMemory(allocator, first);
    forget(first);
    forget(second);
    vmaDestroyImage(allocator, VK_NULL_HANDLE, second);
    CHECK_EQ(statistics_of(NULL).statistics.allocationCount, 0);
}

TEST(aliasing_resources_are_only_created_and_bound) {
    START();
    TAKE(KIB);
    const VmaAllocation home = TAKE(8 * KIB, RAW, .alignment = KIB);
    const VkBufferCreateInfo buffer = buffer_info(4 * KIB, 0);
    const VkImageCreateInfo image = image_info(4 * KIB, VK_IMAGE_TILING_OPTIMAL, 0);
    VkBuffer buffers[2];
    VkImage images[2];
    CHECK_VK(vmaCreateAliasingBuffer(allocator, home, &buffer, &buffers[0]));
    CHECK_VK(vmaCreateAliasingBuffer2(allocator, home, 4 * KIB, &buffer, &buffers[1]));
    CHECK_VK(vmaCreateAliasingImage(allocator, home, &image, &images[0]));
    CHECK_VK(vmaCreateAliasingImage2(allocator, home, 4 * KIB, &image, &images[1]));
    CHECK_EQ(statistics_of(NULL).statistics.allocationCount, 2);
    for (size_t i = 0; i < 2; ++i) {
        check_bound(sim_buffer_binding(sim, buffers[i]), home, i * 4 * KIB);
        check_bound(sim_image_binding(sim, images[i]), home, i * 4 * KIB);
        vmaDestroyBuffer(allocator, buffers[i], NULL);
        vmaDestroyImage(allocator, images[i], NULL);
    }
}

static VkResult allocate_pages(VmaAllocationCreateInfo info, size_t count, VmaAllocation* pages,
                               VmaAllocationInfo* infos) {
    return vmaAllocateMemoryPages(allocator, &(VkMemoryRequirements){MIB, 4 * KIB, ~0U}, &info,
                                  count, pages, infos);
}

TEST(one_request_serves_all_pages) {
    START(DISCRETE);
    VmaAllocation pages[10];
    VmaAllocationInfo infos[10];
    const VmaAllocationCreateInfo info = {MAPPED, VMA_MEMORY_USAGE_CPU_ONLY, .pUserData = pages};
    CHECK_VK(allocate_pages(info, 10, pages, infos));
    for (size_t i = 0; i < 10; ++i) {
        CHECK_EQ(infos[i].memoryType, UPLOAD_TYPE);
        CHECK_EQ(infos[i].size, MIB);
        CHECK_EQ(infos[i].pMappedData, bytes_of(pages[i]));
        CHECK_EQ(infos[i].pUserData, pages);
    }
    CHECK_EQ(statistics_of(NULL).statistics.allocationBytes, 10 * MIB);
    vmaFreeMemoryPages(allocator, 10, pages);
}

TEST(pages_come_all_from_one_type_or_not_at_all) {
    const VkDeviceSize limits[] = {3 * MIB, VK_WHOLE_SIZE, 3 * MIB};
    const VkFlags homes[] = {0, DEDICATED};
    for (size_t home = 0; home < COUNT_OF(homes); ++home) {
        START(DISCRETE, .info.pHeapSizeLimit = limits);
        VmaAllocation pages[4];
        CHECK_EQ(allocate_pages((VmaAllocationCreateInfo){homes[home], .requiredFlags = LOCAL}, 4,
                                pages, NULL),
                 OUT_OF_MEMORY);
        CHECK(all_equal(pages, 0, sizeof pages));
        CHECK_EQ(statistics_of(NULL).statistics.allocationCount, 0);

        CHECK_VK(allocate_pages((VmaAllocationCreateInfo){homes[home], .preferredFlags = LOCAL}, 4,
                                pages, NULL));
        for (size_t i = 0; i < 4; ++i) {
            CHECK_EQ(type_of(pages[i]), PLAIN_TYPE);
        }
        vmaFreeMemoryPages(allocator, 4, pages);
    }
}

TEST(dedicated_pages_get_a_block_each_and_any_mixture_is_freed_together) {
    START(DISCRETE);
    VmaAllocation mixture[6] = {0};
    CHECK_VK(allocate_pages((VmaAllocationCreateInfo){DEDICATED}, 3, mixture, NULL));
    CHECK_EQ(sim_usage(sim).memories, 3);
    CHECK_VK(
        allocate_pages((VmaAllocationCreateInfo){.pool = POOL(LOCAL_TYPE)}, 2, mixture + 4, NULL));
    vmaFreeMemoryPages(allocator, 6, mixture);
    CHECK_EQ(statistics_of(NULL).statistics.allocationCount, 0);
}

TEST(zero_pages_succeed) {
    START();
    VmaAllocation untouched = (VmaAllocation)1;
    CHECK_VK(allocate_pages((VmaAllocationCreateInfo){0}, 0, &untouched, NULL));
    vmaFreeMemoryPages(allocator, 0, &untouched);
    CHECK_EQ(untouched, 1);
    CHECK_EQ(blocks_in(NULL), 0);
}

TEST(a_chained_usage_replaces_the_buffers_own) {
    START(DISCRETE);
    const VkBufferUsageFlags2CreateInfoKHR usage = {
        VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT};
    VkBufferCreateInfo buffer = buffer_info(KIB, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    buffer.pNext = &usage;
    uint32_t type;
    CHECK_VK(vmaFindMemoryTypeIndexForBufferInfo(
        allocator, &buffer, &(VmaAllocationCreateInfo){SEQUENTIAL_WRITE, VMA_MEMORY_USAGE_AUTO},
        &type));
    CHECK_EQ(type, UPLOAD_TYPE);
}

TEST(chained_usage_and_flags_replace_an_images_own) {
    START(DISCRETE);
    VkImageCreateFlags2CreateInfoKHR flags = {
        VK_STRUCTURE_TYPE_IMAGE_CREATE_FLAGS_2_CREATE_INFO_KHR};
    const VkImageUsageFlags2CreateInfoKHR usage = {
        VK_STRUCTURE_TYPE_IMAGE_USAGE_FLAGS_2_CREATE_INFO_KHR, &flags,
        VK_IMAGE_USAGE_TRANSFER_SRC_BIT};
    VkImageCreateInfo image = image_info(KIB, VK_IMAGE_TILING_LINEAR, VK_IMAGE_USAGE_SAMPLED_BIT);
    image.pNext = &usage;
    image.flags = VK_IMAGE_CREATE_DISJOINT_BIT;
    const VmaAllocationCreateInfo staging = {SEQUENTIAL_WRITE, VMA_MEMORY_USAGE_AUTO};
    uint32_t type;
    CHECK_VK(vmaFindMemoryTypeIndexForImageInfo(allocator, &image, &staging, &type));
    CHECK_EQ(type, UPLOAD_TYPE);

    image.flags = 0;
    flags.flags = VK_IMAGE_CREATE_DISJOINT_BIT;
    CHECK_REFUSED(vmaFindMemoryTypeIndexForImageInfo(allocator, &image, &staging, &type),
                  NOT_PRESENT);
}

TEST(memory_that_the_driver_wanted_dedicated_takes_another_resource_only_with_can_alias) {
    START(.driver.resources.prefers_dedicated = true);
    const VkImageCreateInfo info = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, 0);
    const VmaAllocation dedicated = TAKE(KIB, OPTIMAL_IMAGE);
    VkImage image;
    CHECK_EQ(vmaCreateAliasingImage(allocator, dedicated, &info, &image), NOT_PRESENT);
    CHECK_CONTAINS(messages_text(messages), "CAN_ALIAS");
    expect_complaint();

    CHECK_VK(SIM_FN(vkCreateImage)(sim_device(sim), &info, NULL, &image));
    CHECK_REFUSED(vmaBindImageMemory(allocator, dedicated, image), NOT_PRESENT);
    vmaDestroyImage(allocator, image, NULL);

    const VmaAllocation open =
        TAKE(KIB, OPTIMAL_IMAGE, .flags = VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT);
    CHECK_VK(vmaCreateAliasingImage(allocator, open, &info, &image));
    vmaDestroyImage(allocator, image, NULL);
}

TEST(aliasing_memory_that_only_the_caller_wanted_dedicated_is_left_to_the_driver) {
    START(.driver.tolerate_violations = true);
    const VkBufferCreateInfo info = buffer_info(KIB, 0);
    VkBuffer buffer;
    (void)vmaCreateAliasingBuffer(allocator, TAKE(KIB, .flags = DEDICATED), &info, &buffer);
    CHECK_CONTAINS(sim_take_violation(sim), "dedicated to another");
    CHECK_CONTAINS(messages_text(messages), "CAN_ALIAS");
    CHECK_EQ(messages_count_of(messages, VMAX_MESSAGE_KIND_MISUSE), 0);
    expect_complaint();
}

TEST(user_data_is_kept_verbatim_and_the_name_is_a_copy_apart_from_it) {
    START();
    const VmaAllocation allocation = TAKE(KIB, .user_data = (void*)UINTPTR_MAX);
    CHECK_EQ(info_of(allocation).pName, NULL);
    char text[] = "albedo";
    vmaSetAllocationName(allocator, allocation, text);
    text[0] = 'X';
    CHECK_EQ(info_of(allocation).pUserData, UINTPTR_MAX);
    vmaSetAllocationUserData(allocator, allocation, text);
    CHECK_STR_EQ(info_of(allocation).pName, "albedo");
    vmaSetAllocationName(allocator, allocation, NULL);
    CHECK_EQ(info_of(allocation).pName, NULL);
    CHECK_EQ(info_of(allocation).pUserData, text);
}

TEST(user_data_may_be_given_as_a_name_to_copy) {
    START();
    const VkFlags copy = VMA_ALLOCATION_CREATE_USER_DATA_COPY_STRING_BIT;
    char text[] = "normals";
    const VmaAllocation named[] = {TAKE(KIB, .flags = copy, .user_data = text),
                                   TAKE(KIB, .flags = copy | DEDICATED, .user_data = text)};
    text[0] = 'X';
    for (size_t i = 0; i < COUNT_OF(named); ++i) {
        CHECK_STR_EQ(info_of(named[i]).pName, "normals");
        CHECK_EQ(info_of(named[i]).pUserData, NULL);
    }
    CHECK_EQ(info_of(TAKE(KIB, .flags = copy)).pName, NULL);
}

TEST(an_allocation_knows_its_types_properties) {
    START(DISCRETE);
    VkMemoryPropertyFlags flags;
    vmaGetAllocationMemoryProperties(allocator, TAKE(KIB, .required = CACHED), &flags);
    CHECK_EQ(flags, VISIBLE | COHERENT | CACHED);
}
