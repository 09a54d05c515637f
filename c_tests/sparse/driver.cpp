// The entry points that driver.hpp promises. All others are the simulated driver's.
#include "driver.hpp"

#include <algorithm>
#include <cstring>

Driver driver;

Triple DriverResource::level_extent(uint32_t level, VkImageAspectFlags aspects) const {
    level += aspects == VK_IMAGE_ASPECT_PLANE_1_BIT; // The chroma of a 4:2:0 format.
    Triple extent = sides(image.extent);
    for (uint32_t& side : extent) {
        side = std::max(side >> level, 1u);
    }
    return extent;
}

namespace {

constexpr VkImageAspectFlags DEPTH = VK_IMAGE_ASPECT_DEPTH_BIT;
constexpr VkImageAspectFlags STENCIL = VK_IMAGE_ASPECT_STENCIL_BIT;
constexpr VkImageAspectFlags METADATA = VK_IMAGE_ASPECT_METADATA_BIT;

// ---- Resources ----

void add_part(DriverResource& image, VkImageAspectFlags aspects, VkExtent3D tile) {
    VkSparseImageMemoryRequirements part{{aspects, tile, 0}};
    const auto fills_a_tile = [&](Triple extent) {
        return extent[0] >= tile.width && extent[1] >= tile.height && extent[2] >= tile.depth;
    };
    while (aspects != METADATA && part.imageMipTailFirstLod < image.image.mipLevels &&
           fills_a_tile(image.level_extent(part.imageMipTailFirstLod, aspects))) {
        ++part.imageMipTailFirstLod;
    }
    // As on some GPUs, a size is given even if no level is in the tail.
    part.imageMipTailSize = (aspects == METADATA ? METADATA_PAGES : TAIL_PAGES) * PAGE;
    part.imageMipTailOffset = (image.parts.size() + 1) * GIB;
    part.imageMipTailStride = driver.traits.single_tail ? 0xBAD : MIB;
    if (driver.traits.single_tail) {
        part.formatProperties.flags = VK_SPARSE_IMAGE_FORMAT_SINGLE_MIPTAIL_BIT;
    }
    image.parts.push_back(part);
}

void add_parts(DriverResource& image) {
    if (driver.traits.metadata) {
        add_part(image, METADATA, {});
    }
    if (image.image.imageType == VK_IMAGE_TYPE_3D) {
        add_part(image, VK_IMAGE_ASPECT_COLOR_BIT, {32, 32, 16});
    } else if (image.image.format == VK_FORMAT_G8_B8R8_2PLANE_420_UNORM) {
        add_part(image, VK_IMAGE_ASPECT_PLANE_0_BIT, {256, 256, 1});
        add_part(image, VK_IMAGE_ASPECT_PLANE_1_BIT, {256, 128, 1});
    } else if (image.image.format != VK_FORMAT_D24_UNORM_S8_UINT) {
        add_part(image, VK_IMAGE_ASPECT_COLOR_BIT, {128, 128, 1});
    } else if (driver.traits.separate_stencil) {
        add_part(image, DEPTH, {128, 128, 1});
        add_part(image, STENCIL, {256, 256, 1});
    } else {
        add_part(image, DEPTH | STENCIL, {128, 128, 1});
    }
}

VKAPI_ATTR VkResult VKAPI_CALL create_buffer(VkDevice device, const VkBufferCreateInfo* info,
                                             const VkAllocationCallbacks* host, VkBuffer* buffer) {
    VkBufferCreateInfo rounded = *info;
    rounded.size = (info->size + driver.buffer_padding + PAGE - 1) / PAGE * PAGE;
    const VkResult result = SIM_FN(vkCreateBuffer)(device, &rounded, host, buffer);
    if (result == VK_SUCCESS) {
        driver.resources[uint64_t(*buffer)] = {false, info->flags, rounded.size};
    }
    return result;
}

VKAPI_ATTR VkResult VKAPI_CALL create_image(VkDevice device, const VkImageCreateInfo* info,
                                            const VkAllocationCallbacks* host, VkImage* image) {
    const VkResult result = SIM_FN(vkCreateImage)(device, info, host, image);
    if (result == VK_SUCCESS) {
        VkMemoryRequirements needs;
        SIM_FN(vkGetImageMemoryRequirements)(device, *image, &needs);
        DriverResource& made = driver.resources[uint64_t(*image)];
        made = {true, info->flags, needs.size, *info};
        if (info->flags & VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT) {
            add_parts(made);
        }
    }
    return result;
}

void forget(uint64_t resource) {
    CHECK_LE(driver.resources.at(resource).last_step, driver.done_step);
    driver.resources.erase(resource);
    auto tile = driver.bound.lower_bound({resource});
    for (; tile != driver.bound.end() && tile->first.resource == resource;
         tile = driver.bound.erase(tile)) {
        --driver.pages.at(tile->second).tiles;
    }
}

VKAPI_ATTR void VKAPI_CALL destroy_buffer(VkDevice device, VkBuffer buffer,
                                          const VkAllocationCallbacks* host) {
    forget(uint64_t(buffer));
    SIM_FN(vkDestroyBuffer)(device, buffer, host);
}

VKAPI_ATTR void VKAPI_CALL destroy_image(VkDevice device, VkImage image,
                                         const VkAllocationCallbacks* host) {
    forget(uint64_t(image));
    SIM_FN(vkDestroyImage)(device, image, host);
}

VKAPI_ATTR VkResult VKAPI_CALL allocate_memory(VkDevice device, const VkMemoryAllocateInfo* info,
                                               const VkAllocationCallbacks* callbacks,
                                               VkDeviceMemory* memory) {
    return info->allocationSize > driver.largest_memory
               ? VK_ERROR_OUT_OF_HOST_MEMORY
               : SIM_FN(vkAllocateMemory)(device, info, callbacks, memory);
}

VKAPI_ATTR void VKAPI_CALL free_memory(VkDevice device, VkDeviceMemory memory,
                                       const VkAllocationCallbacks* host) {
    auto page = driver.pages.lower_bound({memory, 0});
    for (; page != driver.pages.end() && page->first.first == memory;
         page = driver.pages.erase(page)) {
        CHECK_EQ(page->second.tiles, 0);
        CHECK_LE(page->second.unbound_in, driver.done_step);
    }
    SIM_FN(vkFreeMemory)(device, memory, host);
}

VKAPI_ATTR void VKAPI_CALL image_parts(VkDevice, VkImage image, uint32_t* count,
                                       VkSparseImageMemoryRequirements* out) {
    const auto& parts = driver.resources.at(uint64_t(image)).parts;
    CHECK(!out || *count >= parts.size());
    *count = uint32_t(parts.size());
    std::copy_n(parts.begin(), out ? parts.size() : 0, out);
}

VKAPI_ATTR void VKAPI_CALL format_properties(VkPhysicalDevice, VkFormat, VkImageType,
                                             VkSampleCountFlagBits samples, VkImageUsageFlags,
                                             VkImageTiling, uint32_t* count,
                                             VkSparseImageFormatProperties* out) {
    CHECK(!out && samples & SAMPLE_COUNTS);
    *count = driver.knows_format;
}

VKAPI_ATTR VkResult VKAPI_CALL image_limits(VkPhysicalDevice, VkFormat, VkImageType, VkImageTiling,
                                            VkImageUsageFlags, VkImageCreateFlags,
                                            VkImageFormatProperties* out) {
    *out = {{1 << 30, 1 << 30, 1 << 30}, 31, 2048, SAMPLE_COUNTS};
    return VK_SUCCESS;
}

VKAPI_ATTR void VKAPI_CALL features(VkPhysicalDevice, VkPhysicalDeviceFeatures* out) {
    *out = driver.features;
}

// ---- Binding ----

// The binds of one batch, which take effect in no particular order.
class Binds {
public:
    explicit Binds(VkDevice device) : sim_(reinterpret_cast<Sim*>(device)) {}

    void add_bytes(uint64_t handle, const VkSparseMemoryBind& bind) {
        const DriverResource& resource = driver.resources.at(handle);
        CHECK(bind.size > 0 && bind.size % PAGE == 0 && bind.resourceOffset % PAGE == 0);
        Tile tile{handle};
        VkDeviceSize offset = bind.resourceOffset, size = resource.size;
        if (!resource.parts.empty()) {
            const VkSparseImageMemoryRequirements& part = resource.parts.at(offset / GIB - 1);
            tile = {handle, part.formatProperties.aspectMask, TAIL, uint32_t(offset % GIB / MIB)};
            CHECK_LT(tile.layer, part.formatProperties.flags ? 1 : resource.image.arrayLayers);
            CHECK_LT(part.imageMipTailFirstLod, resource.image.mipLevels);
            offset %= MIB;
            size = part.imageMipTailSize;
        }
        CHECK_EQ(bind.flags, tile.aspects == METADATA ? VK_SPARSE_MEMORY_BIND_METADATA_BIT : 0);
        CHECK_LE(offset + bind.size, size);
        add(tile, {uint32_t(offset / PAGE), 0, 0}, {uint32_t((offset + bind.size) / PAGE), 1, 1},
            {bind.memory, bind.memoryOffset});
    }

    void add_texels(uint64_t handle, const VkSparseImageMemoryBind& bind) {
        const DriverResource& image = driver.resources.at(handle);
        const auto [aspects, level, layer] = bind.subresource;
        const auto part = std::find_if(image.parts.begin(), image.parts.end(), [&](auto& part) {
            return part.formatProperties.aspectMask == bind.subresource.aspectMask;
        });
        CHECK(part != image.parts.end() && level < part->imageMipTailFirstLod);
        CHECK(layer < image.image.arrayLayers && bind.flags == 0);
        const Triple tile = sides(part->formatProperties.imageGranularity);
        const Triple edge = image.level_extent(level, aspects), size = sides(bind.extent);
        Triple first{uint32_t(bind.offset.x), uint32_t(bind.offset.y), uint32_t(bind.offset.z)},
            end;
        for (size_t i = 0; i < 3; ++i) {
            CHECK(size[i] > 0 && first[i] % tile[i] == 0 && first[i] + size[i] <= edge[i]);
            CHECK(size[i] % tile[i] == 0 || first[i] + size[i] == edge[i]);
            end[i] = (first[i] + size[i] + tile[i] - 1) / tile[i];
            first[i] /= tile[i];
        }
        // Only along a row is it plain which tile gets which page.
        CHECK(!bind.memory || (end[1] - first[1] == 1 && end[2] - first[2] == 1));
        add({handle, aspects, level, layer}, first, end, {bind.memory, bind.memoryOffset});
    }

    void apply() const {
        for (const auto& [tile, page] : pages_) {
            CHECK(page.first || driver.bound.count(tile));
            if (page.first) {
                Driver::PageUse& use = driver.pages[page];
                CHECK(use.tiles == 0 ? use.unbound_in <= driver.done_step : is_aliased(tile));
                ++use.tiles;
            }
        }
        for (const auto& [tile, page] : pages_) {
            if (const auto old = driver.bound.extract(tile)) {
                CHECK(old.mapped() != page);
                Driver::PageUse& use = driver.pages.at(old.mapped());
                use = {use.tiles - 1, driver.open_step};
            }
            if (page.first) {
                driver.bound[tile] = page;
            }
            driver.resources.at(tile.resource).last_step = driver.open_step;
        }
    }

private:
    static bool is_aliased(const Tile& tile) {
        return driver.resources.at(tile.resource).flags & VK_IMAGE_CREATE_SPARSE_ALIASED_BIT;
    }

    void add(Tile tile, Triple first, Triple end, Page page) {
        ++driver.latest.binds;
        for_each_in_box(first, end, [&](Triple at) {
            tile.at = at;
            CHECK(pages_.emplace(tile, page).second);
            page.second += PAGE;
        });
        CHECK(!page.first ||
              (page.second % PAGE == 0 && page.second <= sim_memory_info(sim_, page.first).size));
    }

    Sim* sim_;
    std::map<Tile, Page> pages_;
};

// Returns how many were the library's own, whose state it changes to `signalled`.
size_t sort_semaphores(uint32_t count, const VkSemaphore* handles, const uint64_t* values,
                       bool signalled, std::vector<std::pair<VkSemaphore, uint64_t>>& users) {
    for (uint32_t i = 0; i < count; ++i) {
        if (const auto own = driver.semaphores.find(handles[i]); own != driver.semaphores.end()) {
            CHECK(own->second != signalled);
            own->second = signalled;
        } else {
            users.emplace_back(handles[i], values ? values[i] : 0);
        }
    }
    return count - users.size();
}

void synchronize(const VkBindSparseInfo& info) {
    const auto* values = static_cast<const VkTimelineSemaphoreSubmitInfo*>(info.pNext);
    driver.latest.has_values = values;
    CHECK(!values || (values->sType == VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO &&
                      values->waitSemaphoreValueCount == info.waitSemaphoreCount &&
                      values->signalSemaphoreValueCount == info.signalSemaphoreCount));
    // Every batch but the first follows the one before it.
    CHECK_EQ(sort_semaphores(info.waitSemaphoreCount, info.pWaitSemaphores,
                             values ? values->pWaitSemaphoreValues : nullptr, false,
                             driver.latest.waits),
             driver.submissions != 0);
    CHECK_EQ(sort_semaphores(info.signalSemaphoreCount, info.pSignalSemaphores,
                             values ? values->pSignalSemaphoreValues : nullptr, true,
                             driver.latest.signals),
             1);
}

template <typename Info, typename Add>
void for_each_bind(uint32_t count, const Info* infos, Add add) {
    std::for_each_n(infos, count, [&](const Info& info) {
        CHECK_GT(info.bindCount, 0);
        std::for_each_n(info.pBinds, info.bindCount, [&](auto& bind) { add(info, bind); });
    });
}

VKAPI_ATTR VkResult VKAPI_CALL bind_sparse(VkQueue queue, uint32_t count,
                                           const VkBindSparseInfo* info, VkFence fence) {
    CHECK(count == 1 && info->sType == VK_STRUCTURE_TYPE_BIND_SPARSE_INFO);
    if (driver.bind_result != VK_SUCCESS) {
        return driver.bind_result;
    }
    driver.latest = {};
    driver.latest.fence = fence;
    synchronize(*info);
    ++driver.submissions;

    Binds binds(reinterpret_cast<VkDevice>(queue));
    for_each_bind(info->bufferBindCount, info->pBufferBinds,
                  [&](auto& of, auto& bind) { binds.add_bytes(uint64_t(of.buffer), bind); });
    for_each_bind(info->imageOpaqueBindCount, info->pImageOpaqueBinds,
                  [&](auto& of, auto& bind) { binds.add_bytes(uint64_t(of.image), bind); });
    for_each_bind(info->imageBindCount, info->pImageBinds,
                  [&](auto& of, auto& bind) { binds.add_texels(uint64_t(of.image), bind); });
    binds.apply();
    return VK_SUCCESS;
}

// ---- Semaphores and fences ----

VKAPI_ATTR VkResult VKAPI_CALL create_semaphore(VkDevice, const VkSemaphoreCreateInfo*,
                                                const VkAllocationCallbacks*, VkSemaphore* out) {
    static uint64_t next = 0x5E000000;
    *out = VkSemaphore(++next);
    if (driver.semaphores_left-- == 0) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    driver.semaphores[*out] = false;
    return VK_SUCCESS;
}

VKAPI_ATTR void VKAPI_CALL destroy_semaphore(VkDevice, VkSemaphore semaphore,
                                             const VkAllocationCallbacks*) {
    CHECK(!semaphore || driver.semaphores.erase(semaphore));
}

VKAPI_ATTR VkResult VKAPI_CALL wait_for_fences(VkDevice, uint32_t, const VkFence* fence, VkBool32,
                                               uint64_t) {
    return uint64_t(*fence) <= driver.done_step ? VK_SUCCESS : VK_TIMEOUT;
}

PFN_vkVoidFunction own_function(const char* name) {
#define ENTRY(name, function)                                                                      \
    { #name, PFN_vkVoidFunction(PFN_##name{function}) }
    static const std::pair<const char*, PFN_vkVoidFunction> entries[] = {
        ENTRY(vkAllocateMemory, allocate_memory),
        ENTRY(vkCreateBuffer, create_buffer),
        ENTRY(vkCreateImage, create_image),
        ENTRY(vkCreateSemaphore, create_semaphore),
        ENTRY(vkDestroyBuffer, destroy_buffer),
        ENTRY(vkDestroyImage, destroy_image),
        ENTRY(vkDestroySemaphore, destroy_semaphore),
        ENTRY(vkFreeMemory, free_memory),
        ENTRY(vkGetImageSparseMemoryRequirements, image_parts),
        ENTRY(vkGetPhysicalDeviceImageFormatProperties, image_limits),
        ENTRY(vkGetPhysicalDeviceFeatures, features),
        ENTRY(vkGetPhysicalDeviceSparseImageFormatProperties, format_properties),
        ENTRY(vkQueueBindSparse, bind_sparse),
        ENTRY(vkWaitForFences, wait_for_fences),
    };
#undef ENTRY
    for (const auto& [known, function] : entries) {
        if (strcmp(known, name) == 0) {
            return function;
        }
    }
    return nullptr;
}

} // namespace

PFN_vkVoidFunction VKAPI_CALL driver_instance_function(VkInstance instance, const char* name) {
    const PFN_vkVoidFunction own = own_function(name);
    return own ? own : sim_get_instance_proc_addr(instance, name);
}

PFN_vkVoidFunction VKAPI_CALL driver_device_function(VkDevice device, const char* name) {
    const PFN_vkVoidFunction own = own_function(name);
    return own ? own : sim_get_device_proc_addr(device, name);
}
