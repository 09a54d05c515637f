// Simulated command buffers. A copy moves real bytes when its submission completes, so a resource
// that was destroyed too early is a violation then. Of barriers, only changes of queue family
// are followed: the validation layer checks the rest on a real device.
#include "driver.hpp"

#include <algorithm>
#include <cstring>
#include <list>

namespace sim {
namespace {

using CommandBuffers = std::list<CommandBuffer>;

// ---- Running ----

// Null, after reporting a violation, unless the bytes are in the resource and have live memory.
unsigned char* bytes_of(Sim& sim, uint64_t handle, VkDeviceSize offset, VkDeviceSize size) {
    const auto found = sim.resources.find(handle);
    if (!sim.require(found != sim.resources.end(), "a copy ran after its resource was destroyed") ||
        !sim.require(offset + size <= found->second.binding.requirements.size,
                     "a copy runs past the end of its resource")) {
        return nullptr;
    }
    Page place{found->second.binding.memory, found->second.binding.offset + offset};
    const auto page = sim.sparse.bound.find({handle, 0, 0, 0, {uint32_t(offset / PAGE), 0, 0}});
    if (page != sim.sparse.bound.end()) {
        place = {page->second.first, page->second.second + offset % PAGE};
    }
    Memory* memory = sim.memory("a copy", place.first);
    return memory ? memory->bytes() + place.second : nullptr;
}

// Works in pieces that never span two pages of a sparse resource.
void copy_bytes(Sim& sim, uint64_t from, uint64_t to, VkBufferCopy rest) {
    while (rest.size > 0) {
        const VkDeviceSize size =
            std::min({rest.size, PAGE - rest.srcOffset % PAGE, PAGE - rest.dstOffset % PAGE});
        const unsigned char* source = bytes_of(sim, from, rest.srcOffset, size);
        unsigned char* destination = bytes_of(sim, to, rest.dstOffset, size);
        if (source && destination &&
            sim.require(!sim.resources.at(from).is_between_families,
                        "a copy reads what its queue family has not acquired")) {
            memmove(destination, source, size);
        }
        rest = {rest.srcOffset + size, rest.dstOffset + size, rest.size - size};
    }
}

// One side of a copy of texels: where its first row starts, and how far apart rows and slices are.
struct Rows {
    uint64_t resource;
    VkDeviceSize start, row_pitch, slice_pitch;
};

// An image's texels are packed by level, then layer or slice, then row.
Rows rows_of(VkImage handle, const VkImageCreateInfo& info, VkImageSubresourceLayers part,
             VkOffset3D at) {
    Rows rows{id(handle), 0};
    for (uint32_t level = 0;; ++level) {
        auto shrunk = [level](uint32_t side) { return std::max(side >> level, 1u); };
        rows.row_pitch = shrunk(info.extent.width) * TEXEL_BYTES;
        rows.slice_pitch = rows.row_pitch * shrunk(info.extent.height);
        if (level == part.mipLevel) {
            break;
        }
        rows.start += rows.slice_pitch * shrunk(info.extent.depth) * info.arrayLayers;
    }
    rows.start += (part.baseArrayLayer + at.z) * rows.slice_pitch + at.y * rows.row_pitch +
                  at.x * TEXEL_BYTES;
    return rows;
}

Rows rows_of(VkBuffer handle, const VkBufferImageCopy& region) {
    const VkExtent3D box = region.imageExtent;
    const VkDeviceSize row = std::max(region.bufferRowLength, box.width) * TEXEL_BYTES;
    return {id(handle), region.bufferOffset, row,
            row * std::max(region.bufferImageHeight, box.height)};
}

bool holds_texels(const Resource& image) {
    const VkFormat format = image.image.format;
    return !image.is_sparse &&
           ((format >= VK_FORMAT_R8G8B8A8_UNORM && format <= VK_FORMAT_A2B10G10R10_SINT_PACK32) ||
            (format >= VK_FORMAT_R32_UINT && format <= VK_FORMAT_R32_SFLOAT));
}

void copy_texels(Sim& sim, Rows from, Rows to, VkExtent3D box, uint32_t layers) {
    for_each_in_box({}, {1, box.height, box.depth * layers}, [&](Triple at) {
        copy_bytes(sim, from.resource, to.resource,
                   {from.start + at[2] * from.slice_pitch + at[1] * from.row_pitch,
                    to.start + at[2] * to.slice_pitch + at[1] * to.row_pitch,
                    box.width * TEXEL_BYTES});
    });
}

// ---- Recording ----

// Calls `describe(log, region)` for each region, and records the command that it returns.
template <typename Region, typename Describe>
void record(VkCommandBuffer handle, uint32_t count, const Region* regions, Describe describe) {
    CommandBuffer& buffer = CommandBuffer::of(handle);
    Lock lock(buffer.sim->mutex);
    buffer.sim->log.commands += 1;
    std::for_each_n(regions, count, [&](const Region& region) {
        buffer.commands.push_back(describe(buffer.sim->log, region));
    });
}

void log_image_write(SimLog& log, VkBuffer source, VkBufferImageCopy region) {
    if (log.image_copy_count < COUNT_OF(log.image_copies)) {
        log.image_sources[log.image_copy_count] = source;
        log.image_copies[log.image_copy_count++] = region;
    }
}

Command mixed_copy(VkBuffer buffer, VkImage image, VkBufferImageCopy region, bool to_image) {
    return [=](Sim& sim) {
        const Resource* known = sim.image("a copy", image);
        if (sim.buffer("a copy", buffer) && known && holds_texels(*known)) {
            const Rows packed = rows_of(buffer, region);
            const Rows texels =
                rows_of(image, known->image, region.imageSubresource, region.imageOffset);
            copy_texels(sim, to_image ? packed : texels, to_image ? texels : packed,
                        region.imageExtent, region.imageSubresource.layerCount);
        }
    };
}

VKAPI_ATTR void VKAPI_CALL copy_buffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to,
                                       uint32_t count, const VkBufferCopy* regions) {
    record(commands, count, regions, [&](SimLog& log, VkBufferCopy region) {
        log.copied_bytes += region.size;
        return [=](Sim& sim) { copy_bytes(sim, id(from), id(to), region); };
    });
}

VKAPI_ATTR void VKAPI_CALL copy_to_image(VkCommandBuffer commands, VkBuffer from, VkImage to,
                                         VkImageLayout, uint32_t count,
                                         const VkBufferImageCopy* regions) {
    record(commands, count, regions, [&](SimLog& log, VkBufferImageCopy region) {
        log_image_write(log, from, region);
        return mixed_copy(from, to, region, true);
    });
}

VKAPI_ATTR void VKAPI_CALL copy_from_image(VkCommandBuffer commands, VkImage from, VkImageLayout,
                                           VkBuffer to, uint32_t count,
                                           const VkBufferImageCopy* regions) {
    record(commands, count, regions,
           [&](SimLog&, VkBufferImageCopy region) { return mixed_copy(to, from, region, false); });
}

VKAPI_ATTR void VKAPI_CALL copy_image(VkCommandBuffer commands, VkImage from, VkImageLayout,
                                      VkImage to, VkImageLayout, uint32_t count,
                                      const VkImageCopy* regions) {
    record(commands, count, regions, [&](SimLog& log, VkImageCopy it) {
        log_image_write(log, VK_NULL_HANDLE, {0, 0, 0, it.dstSubresource, it.dstOffset, it.extent});
        return [=](Sim& sim) {
            const Resource *source = sim.image("a copy", from), *target = sim.image("a copy", to);
            if (source && target && holds_texels(*source) && holds_texels(*target)) {
                copy_texels(sim, rows_of(from, source->image, it.srcSubresource, it.srcOffset),
                            rows_of(to, target->image, it.dstSubresource, it.dstOffset), it.extent,
                            it.srcSubresource.layerCount);
            }
        };
    });
}

template <typename Barrier>
void record_change_of_family(VkCommandBuffer commands, const Barrier& barrier, uint64_t handle) {
    if (barrier.srcQueueFamilyIndex == barrier.dstQueueFamilyIndex) {
        return;
    }
    const uint32_t releaser = barrier.srcQueueFamilyIndex;
    CommandBuffer::of(commands).commands.push_back([=](Sim& sim) {
        if (sim.require(sim.resources.count(handle),
                        "a barrier ran after its resource was destroyed")) {
            sim.resources.at(handle).is_between_families = sim.running_family == releaser;
        }
    });
}

VKAPI_ATTR void VKAPI_CALL barrier(VkCommandBuffer commands, VkPipelineStageFlags source,
                                   VkPipelineStageFlags destination, VkDependencyFlags,
                                   uint32_t memory_count, const VkMemoryBarrier* memory,
                                   uint32_t buffer_count, const VkBufferMemoryBarrier* buffers,
                                   uint32_t image_count, const VkImageMemoryBarrier* images) {
    Sim& sim = *CommandBuffer::of(commands).sim;
    Lock lock(sim.mutex);
    sim.log.commands += 1;
    sim.log.barrier = {source,       destination,
                       memory_count, memory_count ? *memory : VkMemoryBarrier{},
                       image_count,  image_count ? *images : VkImageMemoryBarrier{}};
    std::for_each_n(buffers, buffer_count,
                    [&](auto& it) { record_change_of_family(commands, it, id(it.buffer)); });
    std::for_each_n(images, image_count,
                    [&](auto& it) { record_change_of_family(commands, it, id(it.image)); });
}

VKAPI_ATTR VkResult VKAPI_CALL allocate(VkDevice device, const VkCommandBufferAllocateInfo* info,
                                        VkCommandBuffer* out) {
    std::generate_n(out, info->commandBufferCount,
                    [&] { return sim_new_command_buffer(&Sim::of(device)); });
    return VK_SUCCESS;
}

VKAPI_ATTR VkResult VKAPI_CALL begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo*) {
    CommandBuffer::of(commands).commands.clear();
    return VK_SUCCESS;
}

template <typename... Arguments>
VKAPI_ATTR VkResult VKAPI_CALL succeed(Arguments...) {
    return VK_SUCCESS;
}

VKAPI_ATTR void VKAPI_CALL not_simulated() {
    FAIL("generating mip levels and writing linear images need a real device");
}

} // namespace

extern const EntryPoint COMMAND_ENTRY_POINTS[] = {
    SIM_ENTRY(vkAllocateCommandBuffers, allocate, 0),
    SIM_ENTRY(vkBeginCommandBuffer, begin, 0),
    SIM_ENTRY(vkEndCommandBuffer, succeed, 0),
    SIM_ENTRY(vkResetCommandPool, succeed, 0),
    SIM_ENTRY(vkCmdCopyBuffer, copy_buffer, 0),
    SIM_ENTRY(vkCmdCopyBufferToImage, copy_to_image, 0),
    SIM_ENTRY(vkCmdCopyImageToBuffer, copy_from_image, 0),
    SIM_ENTRY(vkCmdCopyImage, copy_image, 0),
    SIM_ENTRY(vkCmdPipelineBarrier, barrier, 0),
    {"vkCmdBlitImage", not_simulated, 0},
    {"vkGetImageSubresourceLayout", not_simulated, 0},
    {"vkGetPhysicalDeviceFormatProperties", not_simulated, 0},
    {},
};

} // namespace sim

VkCommandBuffer sim_new_command_buffer(Sim* sim) {
    sim::Lock lock(sim->mutex);
    return reinterpret_cast<VkCommandBuffer>(
        &sim->part<sim::CommandBuffers>().emplace_back(sim::CommandBuffer{sim, {}}));
}
