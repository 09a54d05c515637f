// Creates, checks and destroys resources.
#include "resources.h"

enum { STAMP_BYTES = 64, UNTOUCHED_TYPE = 0x57A1E };

VkBufferCreateInfo plain_buffer_info(VkDeviceSize size) {
    return (VkBufferCreateInfo){.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = size,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
}

VkImageCreateInfo plain_image_info(VkDeviceSize size) {
    return (VkImageCreateInfo){.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                               .imageType = VK_IMAGE_TYPE_2D,
                               .format = VK_FORMAT_R8G8B8A8_UNORM,
                               .extent = {64, (uint32_t)(size / 256), 1},
                               .mipLevels = 1,
                               .arrayLayers = 1,
                               .samples = VK_SAMPLE_COUNT_1_BIT,
                               .tiling = VK_IMAGE_TILING_OPTIMAL,
                               .usage = VK_IMAGE_USAGE_SAMPLED_BIT};
}

static Resource stale_resource(void) {
    return (Resource){.allocation = STALE(VmaAllocation), .info.memoryType = UNTOUCHED_TYPE};
}

static Resource checked(Resource made) {
    if (made.result == VK_SUCCESS) {
        CHECK(made.allocation && made.allocation != STALE(VmaAllocation));
        CHECK(made.info.deviceMemory);
    } else {
        CHECK(!made.allocation && !made.buffer && !made.image);
        CHECK_EQ(made.info.memoryType, UNTOUCHED_TYPE);
    }
    return made;
}

Resource try_buffer(VkBufferCreateInfo info, VmaAllocationCreateInfo create) {
    Resource made = stale_resource();
    made.buffer_info = info;
    made.buffer = STALE(VkBuffer);
    made.result =
        vmaCreateBuffer(allocator, &info, &create, &made.buffer, &made.allocation, &made.info);
    return checked(made);
}

Resource try_image(VkImageCreateInfo info, VmaAllocationCreateInfo create) {
    Resource made = stale_resource();
    made.image_info = info;
    made.image = STALE(VkImage);
    made.result =
        vmaCreateImage(allocator, &info, &create, &made.image, &made.allocation, &made.info);
    return checked(made);
}

Resource try_memory(VkDeviceSize size, VkDeviceSize alignment, VmaAllocationCreateInfo create) {
    VkMemoryRequirements needs = {size, alignment, UINT32_MAX};
    Resource made = stale_resource();
    made.result = vmaAllocateMemory(allocator, &needs, &create, &made.allocation, &made.info);
    return checked(made);
}

Resource succeeded(Resource made) {
    if (made.result != VK_SUCCESS) {
        FAIL("VkResult %d, after these messages:\n%s", made.result, messages_text(messages));
    }
    return made;
}

Resource new_buffer(VkDeviceSize size, VmaAllocationCreateInfo create) {
    return succeeded(try_buffer(plain_buffer_info(size), create));
}

Resource new_image(VkDeviceSize size, VmaAllocationCreateInfo create) {
    return succeeded(try_image(plain_image_info(size), create));
}

Resource new_memory(VkDeviceSize size, VmaAllocationCreateInfo create) {
    return succeeded(try_memory(size, 1, create));
}

VmaPool new_pool(VmaPoolCreateInfo info) {
    VmaPool pool;
    CHECK_VK(vmaCreatePool(allocator, &info, &pool));
    return pool;
}

void destroy(Resource resource) {
    if (resource.buffer) {
        vmaDestroyBuffer(allocator, resource.buffer, resource.allocation);
    } else if (resource.image) {
        vmaDestroyImage(allocator, resource.image, resource.allocation);
    } else {
        vmaFreeMemory(allocator, resource.allocation);
    }
}

void destroy_each(const Resource* resources, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        destroy(resources[i]);
    }
}

VmaAllocationInfo info_of(VmaAllocation allocation) {
    VmaAllocationInfo info;
    vmaGetAllocationInfo(allocator, allocation, &info);
    return info;
}

unsigned char* bytes_of(VmaAllocation allocation) {
    VmaAllocationInfo info = info_of(allocation);
    CHECK_LE(info.offset + info.size, sim_memory_info(sim, info.deviceMemory).size);
    return sim_device_bytes(sim, info.deviceMemory) + info.offset;
}

static size_t stamp_length(VkDeviceSize size) {
    return size < STAMP_BYTES ? (size_t)size : STAMP_BYTES;
}

void stamp(VmaAllocation allocation, unsigned char tag) {
    VkDeviceSize size = info_of(allocation).size;
    unsigned char* bytes = bytes_of(allocation);
    memset(bytes, tag, stamp_length(size));
    memset(bytes + size - stamp_length(size), tag, stamp_length(size));
}

void check_stamp(VmaAllocation allocation, unsigned char tag) {
    VkDeviceSize size = info_of(allocation).size;
    const unsigned char* bytes = bytes_of(allocation);
    for (size_t i = 0; i < stamp_length(size); ++i) {
        if (bytes[i] != tag || bytes[size - 1 - i] != tag) {
            FAIL("the stamp %d was overwritten, %d bytes from an end", tag, (int)i);
        }
    }
}

void copy_move(const VmaDefragmentationMove* move) {
    VkDeviceSize size = info_of(move->srcAllocation).size;
    CHECK_EQ(info_of(move->dstTmpAllocation).size, size);
    unsigned char* from = bytes_of(move->srcAllocation);
    unsigned char* to = bytes_of(move->dstTmpAllocation);
    CHECK((uintptr_t)to + size <= (uintptr_t)from || (uintptr_t)from + size <= (uintptr_t)to);
    memcpy(to, from, size);
}
