// Owns the device of the running case, and creates its resources.
#include "on_device.h"

enum { TEXEL_BYTES = 4 };

Device device;

static void close_device(void) {
    CHECK(device_close(&device));
}

void open_device(uint32_t api_version) {
    if (!device.device) {
        const VkResult result = device_open(&device, api_version);
        if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
            SKIP("no Vulkan device has the version");
        }
        CHECK_VK(result);
        test_at_end(close_device);
    }
}

void prepare_on_device(Setup setup) {
    finish();
    open_device(setup.info.vulkanApiVersion);
    if (setup.heap_size) {
        device_show_two_heaps(&device, setup.heap_size);
    }
    prepare_inputs(&setup, allocator_info(&device));
    test_gpu = device.properties.deviceName;
}

Resource describe_buffer(VkDeviceSize size, VkBufferUsageFlags more_usage) {
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT | more_usage,
    };
    return (Resource){.buffer_info = info, .bytes = size};
}

Resource describe_image(uint32_t side) {
    const VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {side, side, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                 VK_IMAGE_USAGE_SAMPLED_BIT,
    };
    return (Resource){.image_info = info, .bytes = (VkDeviceSize)side * side * TEXEL_BYTES};
}

Resource create(Resource wanted, VmaAllocationCreateInfo info) {
    Resource made = succeeded(wanted.buffer_info.sType ? try_buffer(wanted.buffer_info, info)
                                                       : try_image(wanted.image_info, info));
    made.bytes = wanted.bytes;
    return made;
}

Resource create_unbound(Resource made) {
    made.allocation = NULL;
    CHECK_VK(made.buffer_info.sType
                 ? vkCreateBuffer(device.device, &made.buffer_info, NULL, &made.buffer)
                 : vkCreateImage(device.device, &made.image_info, NULL, &made.image));
    return made;
}

VkMemoryPropertyFlags properties_of(VmaAllocation allocation) {
    return device.memory.memoryTypes[info_of(allocation).memoryType].propertyFlags;
}

uint32_t type_for(Resource wanted, VmaAllocationCreateInfo info) {
    uint32_t type;
    CHECK_VK(wanted.buffer_info.sType
                 ? vmaFindMemoryTypeIndexForBufferInfo(allocator, &wanted.buffer_info, &info, &type)
                 : vmaFindMemoryTypeIndexForImageInfo(allocator, &wanted.image_info, &info, &type));
    return type;
}
