// Buffers and images that the model creates on the driver itself.
#include "world.hpp"

#include <algorithm>

Resource choose_buffer(Dice dice, VkDeviceSize size) {
    Resource resource;
    resource.buffer_info.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO;
    resource.buffer_info.size = size;
    resource.buffer_info.usage =
        dice.among({VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, VK_BUFFER_USAGE_TRANSFER_SRC_BIT});
    return resource;
}

Resource choose_image(Dice dice, VkDeviceSize size) {
    constexpr VkDeviceSize TEXEL_BYTES = 4;
    const uint32_t texels = std::max<VkDeviceSize>(size / TEXEL_BYTES, 1);
    const uint32_t width = std::min(texels, 1024U);
    Resource resource;
    VkImageCreateInfo& info = resource.image_info;
    info.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO;
    info.imageType = VK_IMAGE_TYPE_2D;
    info.format = VK_FORMAT_R8G8B8A8_UNORM;
    info.extent = {width, texels / width, 1};
    info.mipLevels = info.arrayLayers = 1;
    info.samples = VK_SAMPLE_COUNT_1_BIT;
    info.tiling = dice.one_in(4) ? VK_IMAGE_TILING_LINEAR : VK_IMAGE_TILING_OPTIMAL;
    info.usage = dice.among({VK_IMAGE_USAGE_SAMPLED_BIT, VK_IMAGE_USAGE_TRANSFER_DST_BIT});
    return resource;
}

VkMemoryRequirements create_resource(World& world, Resource& resource) {
    const VkDevice device = sim_device(world.sim);
    if (resource.buffer_info.sType) {
        CHECK_VK(SIM_FN(vkCreateBuffer)(device, &resource.buffer_info, world.callbacks(),
                                        &resource.buffer));
        return sim_buffer_binding(world.sim, resource.buffer).requirements;
    }
    CHECK_VK(
        SIM_FN(vkCreateImage)(device, &resource.image_info, world.callbacks(), &resource.image));
    return sim_image_binding(world.sim, resource.image).requirements;
}

void bind_resource(World& world, const Resource& resource, VmaAllocation allocation) {
    CHECK_VK(resource.buffer ? vmaBindBufferMemory(world.allocator, allocation, resource.buffer)
                             : vmaBindImageMemory(world.allocator, allocation, resource.image));
}

void check_binding(World& world, const Resource& resource, VkDeviceMemory memory,
                   VkDeviceSize offset) {
    const SimBinding binding = resource.buffer ? sim_buffer_binding(world.sim, resource.buffer)
                                               : sim_image_binding(world.sim, resource.image);
    CHECK_EQ(binding.memory, memory);
    CHECK_EQ(binding.offset, offset);
}

void destroy_resource(World& world, Resource& resource) {
    if (resource.buffer) {
        SIM_FN(vkDestroyBuffer)(sim_device(world.sim), resource.buffer, world.callbacks());
    }
    if (resource.image) {
        SIM_FN(vkDestroyImage)(sim_device(world.sim), resource.image, world.callbacks());
    }
    resource.buffer = VK_NULL_HANDLE;
    resource.image = VK_NULL_HANDLE;
}
