// Buffers and images hold their data, however their memory was chosen, mapped, bound or shared.
#include "on_device.h"

#include <stdlib.h>

static const VkBufferUsageFlags STORAGE = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;

static void check_host_and_device_agree(const Resource* buffer) {
    unsigned char* bytes = malloc(buffer->bytes);
    CHECK(bytes != NULL);
    write_pattern(bytes, buffer->bytes, 1);
    CHECK_VK(vmaCopyMemoryToAllocation(allocator, bytes, buffer->allocation, 0, buffer->bytes));
    check_download(buffer, 1);
    upload(buffer, 2);
    CHECK_VK(vmaCopyAllocationToMemory(allocator, buffer->allocation, 0, bytes, buffer->bytes));
    check_pattern(bytes, buffer->bytes, 2);
    free(bytes);
}

TEST(every_usage_and_host_access_gives_a_working_buffer) {
    START_ON_DEVICE();
    const VkFlags instead = VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT;
    const VkFlags accesses[] = {0, WRITE, READ, WRITE | instead, READ | instead};
    for (int usage = 0; usage <= VMA_MEMORY_USAGE_AUTO_PREFER_HOST; ++usage) {
        const bool automatic = usage >= VMA_MEMORY_USAGE_AUTO;
        if (usage == VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED) {
            continue; // Only for transient attachments.
        }
        for (size_t i = 0; i < (automatic ? COUNT_OF(accesses) : 1); ++i) {
            test_context("usage %d, flags %#x", usage, accesses[i]);
            const Resource buffer =
                create(describe_buffer(10001, STORAGE),
                       (VmaAllocationCreateInfo){accesses[i], (VmaMemoryUsage)usage});
            const bool visible =
                properties_of(buffer.allocation) & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
            CHECK(visible || accesses[i] == 0 || (accesses[i] & instead));
            check_round_trip(&buffer);
            if (visible && (!automatic || accesses[i] != 0)) {
                check_host_and_device_agree(&buffer);
            }
            destroy(buffer);
        }
    }
}

TEST(a_transient_attachment_gets_lazy_memory_exactly_if_there_is_some) {
    START_ON_DEVICE();
    Resource image = describe_image(64);
    image.image_info.usage =
        VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    VkMemoryPropertyFlags offered = 0;
    for (uint32_t type = 0; type < device.memory.memoryTypeCount; ++type) {
        offered |= device.memory.memoryTypes[type].propertyFlags;
    }
    const VmaAllocationCreateInfo info = {.usage = VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED};
    CHECK_EQ(
        vmaCreateImage(allocator, &image.image_info, &info, &image.image, &image.allocation, NULL),
        offered & VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT ? VK_SUCCESS
                                                          : VK_ERROR_FEATURE_NOT_PRESENT);
    destroy(image);
}

TEST(buffers_and_images_of_odd_sizes_do_not_disturb_one_another) {
    START_ON_DEVICE();
    Resource all[48];
    Random random = {1};
    for (size_t i = 0; i < COUNT_OF(all); ++i) {
        const uint32_t scale = 1 + (uint32_t)random_below(&random, 150);
        all[i] = create(i % 2 ? describe_image(scale) : describe_buffer(scale * scale, STORAGE),
                        AUTOMATIC());
        upload(&all[i], i);
    }
    for (size_t i = 0; i < COUNT_OF(all); ++i) {
        check_download(&all[i], i);
        destroy(all[i]);
    }
}

TEST(neighbours_are_mapped_together_in_every_visible_type) {
    START_ON_DEVICE();
    const Resource probe = create_unbound(describe_buffer(100, 0));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device.device, probe.buffer, &needs);
    destroy(probe);
    for (uint32_t type = 0; type < device.memory.memoryTypeCount; ++type) {
        const VkFlags flags = device.memory.memoryTypes[type].propertyFlags;
        if (!(needs.memoryTypeBits >> type & 1) || !(flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) ||
            (flags & VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD)) {
            continue;
        }
        Resource three[3];
        VmaAllocation allocations[3];
        for (size_t i = 0; i < 3; ++i) {
            three[i] = create(describe_buffer(100, 0),
                              (VmaAllocationCreateInfo){.memoryTypeBits = 1U << type});
            void* data;
            CHECK_VK(vmaMapMemory(allocator, allocations[i] = three[i].allocation, &data));
            write_pattern(data, 100, i);
        }
        CHECK_VK(vmaFlushAllocations(allocator, 3, allocations, NULL, NULL));
        for (size_t i = 0; i < 3; ++i) {
            vmaUnmapMemory(allocator, allocations[i]);
            check_download(&three[i], i);
            destroy(three[i]);
        }
    }
}

TEST(resources_created_by_the_caller_are_allocated_for_and_bound) {
    START_ON_DEVICE();
    for (VkFlags flags = 0; flags <= DEDICATED; ++flags) {
        const VmaAllocationCreateInfo info = {flags, VMA_MEMORY_USAGE_GPU_ONLY};
        Resource buffer = create_unbound(describe_buffer(5000, STORAGE));
        CHECK_VK(
            vmaAllocateMemoryForBuffer(allocator, buffer.buffer, &info, &buffer.allocation, NULL));
        CHECK_VK(vmaBindBufferMemory(allocator, buffer.allocation, buffer.buffer));
        Resource image = create_unbound(describe_image(33));
        CHECK_VK(vmaAllocateMemoryForImage(allocator, image.image, &info, &image.allocation, NULL));
        CHECK_VK(vmaBindImageMemory(allocator, image.allocation, image.image));
        check_round_trip(&buffer);
        check_round_trip(&image);
        destroy(buffer);
        destroy(image);
    }
}

TEST(an_alias_sees_its_owners_bytes_at_its_offset) {
    START_ON_DEVICE();
    const VkFlags homes[] = {0, DEDICATED | VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT};
    for (size_t i = 0; i < COUNT_OF(homes); ++i) {
        const Resource owner =
            create(describe_buffer(2 * MIB, 0), AUTOMATIC(.flags = homes[i] | READ | MAPPED));
        Resource alias = describe_buffer(MIB, 0);
        CHECK_VK(vmaCreateAliasingBuffer2(allocator, owner.allocation, MIB, &alias.buffer_info,
                                          &alias.buffer));
        upload(&owner, 1);
        upload(&alias, 2);
        CHECK_VK(vmaInvalidateAllocation(allocator, owner.allocation, 0, VK_WHOLE_SIZE));
        const char* bytes = info_of(owner.allocation).pMappedData;
        check_pattern(bytes, MIB, 1);
        check_pattern(bytes + MIB, MIB, 2);
        destroy(alias);
        destroy(owner);
    }
}

TEST(two_images_take_turns_in_one_allocation) {
    START_ON_DEVICE();
    const Resource owner =
        create(describe_image(256), AUTOMATIC(.flags = VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT));
    Resource alias = describe_image(256);
    CHECK_VK(vmaCreateAliasingImage(allocator, owner.allocation, &alias.image_info, &alias.image));
    check_round_trip(&alias);
    check_round_trip(&owner);
    destroy(alias);
    destroy(owner);
}

TEST(a_ring_wraps_without_losing_what_is_in_flight) {
    START_ON_DEVICE();
    const Resource slice = describe_buffer(300 * KIB, 0);
    const VmaPoolCreateInfo info = {type_for(slice, AUTOMATIC()),
                                    VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT, 5 * MIB / 4, 1, 1};
    VmaPool pool;
    CHECK_VK(vmaCreatePool(allocator, &info, &pool));
    Resource ring[3];
    for (size_t frame = 0; frame < 12 + 3; ++frame) {
        Resource* slot = &ring[frame % 3];
        if (frame >= 3) {
            check_download(slot, frame - 3);
            destroy(*slot);
        }
        if (frame < 12) {
            *slot = create(slice, AUTOMATIC(.pool = pool));
            upload(slot, frame);
        }
    }
    vmaDestroyPool(allocator, pool);
}
