// Shorthand for Vulkan's image commands, on images of one level and layer.

#include "renderer.h"

VkImageCreateInfo image_info_2d(VkFormat format, VkExtent2D extent, VkImageUsageFlags usage) {
    return (VkImageCreateInfo){
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = format,
        .extent = {extent.width, extent.height, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = usage,
    };
}

void change_layout(VkCommandBuffer commands, VkImage image, VkImageLayout from, VkImageLayout to) {
    const VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
        .oldLayout = from,
        .newLayout = to,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    const VkPipelineStageFlags stages =
        VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT;
    vkCmdPipelineBarrier(commands, stages, stages, 0, 0, NULL, 0, NULL, 1, &barrier);
}

void copy_image(VkCommandBuffer commands, VkImage source, VkOffset2D corner, VkImage target,
                VkRect2D place) {
    const VkImageCopy copy = {
        .srcSubresource = COLOR_LAYER,
        .srcOffset = {corner.x, corner.y, 0},
        .dstSubresource = COLOR_LAYER,
        .dstOffset = {place.offset.x, place.offset.y, 0},
        .extent = {place.extent.width, place.extent.height, 1},
    };
    vkCmdCopyImage(commands, source, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, target,
                   VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, 1, &copy);
}

void copy_range(VkCommandBuffer commands, const VmaxBufferRange* source, VkImage target,
                VkRect2D place) {
    const VkBufferImageCopy copy = {
        .bufferOffset = source->offset,
        .imageSubresource = COLOR_LAYER,
        .imageOffset = {place.offset.x, place.offset.y, 0},
        .imageExtent = {place.extent.width, place.extent.height, 1},
    };
    vkCmdCopyBufferToImage(commands, source->buffer, target, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
                           1, &copy);
}
