// Owns the device and the allocator of the running case, and creates its resources.
#include "rig.h"

enum { TEXEL_BYTES = 4 };

Device device;
VmaAllocator allocator;

bool open_device(uint32_t api_version) {
    const VkResult result = device_open(&device, api_version);
    CHECK(result == VK_SUCCESS || result == VK_ERROR_INCOMPATIBLE_DRIVER);
    test_context("%s", device.properties.deviceName);
    return result == VK_SUCCESS;
}

VmaAllocatorCreateInfo allocator_info(void) {
    static const VmaVulkanFunctions lookups = {vkGetInstanceProcAddr, vkGetDeviceProcAddr};
    return (VmaAllocatorCreateInfo){
        .flags = device_allocator_flags(&device),
        .physicalDevice = device.physical_device,
        .device = device.device,
        .pVulkanFunctions = &lookups,
        .instance = device.instance,
        .vulkanApiVersion = device.api_version,
    };
}

static void VKAPI_PTR refuse_blame(VmaxMessageKind kind, const char* line, void* user_data) {
    (void)user_data;
    if (kind != VMAX_MESSAGE_KIND_FAILURE) {
        FAIL("%s", line);
    }
}

void create_allocator(VmaAllocatorCreateInfo info, const VmaVulkanFunctions* linked) {
    const VmaxConfig config = {VMAX_STRUCTURE_TYPE_CONFIG, .pLinkedFunctions = linked,
                               .pfnMessage = refuse_blame};
    CHECK_VK(vmaxCreateAllocator(&info, &config, &allocator));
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

Resource create(Resource made, VmaAllocationCreateInfo info) {
    CHECK_VK(made.buffer_info.sType ? vmaCreateBuffer(allocator, &made.buffer_info, &info,
                                                      &made.buffer, &made.allocation, NULL)
                                    : vmaCreateImage(allocator, &made.image_info, &info,
                                                     &made.image, &made.allocation, NULL));
    return made;
}

Resource create_unbound(Resource made) {
    made.allocation = NULL;
    CHECK_VK(made.buffer_info.sType
                 ? vkCreateBuffer(device.device, &made.buffer_info, NULL, &made.buffer)
                 : vkCreateImage(device.device, &made.image_info, NULL, &made.image));
    return made;
}

void destroy(Resource resource) {
    if (resource.image) {
        vmaDestroyImage(allocator, resource.image, resource.allocation);
    } else {
        vmaDestroyBuffer(allocator, resource.buffer, resource.allocation);
    }
}

VmaAllocationInfo info_of(VmaAllocation allocation) {
    VmaAllocationInfo info;
    vmaGetAllocationInfo(allocator, allocation, &info);
    return info;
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
