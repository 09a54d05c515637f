// Sparse resources of the simulated driver, and vkQueueBindSparse.
#include "driver.hpp"

#include <algorithm>
#include <utility>

SparseState& sim_sparse(Sim* sim) {
    return sim->sparse;
}

Triple DriverResource::level_extent(uint32_t level, VkImageAspectFlags aspects) const {
    level += aspects == VK_IMAGE_ASPECT_PLANE_1_BIT; // The chroma of a 4:2:0 format.
    Triple extent = sides(image.extent);
    for (uint32_t& side : extent) {
        side = std::max(side >> level, 1u);
    }
    return extent;
}

namespace sim {
namespace {

constexpr VkImageAspectFlags DEPTH = VK_IMAGE_ASPECT_DEPTH_BIT;
constexpr VkImageAspectFlags STENCIL = VK_IMAGE_ASPECT_STENCIL_BIT;
constexpr VkImageAspectFlags METADATA = VK_IMAGE_ASPECT_METADATA_BIT;

// ---- Resources ----

void add_part(const ImageTraits& traits, DriverResource& image, VkImageAspectFlags aspects,
              VkExtent3D tile) {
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
    part.imageMipTailStride = traits.single_tail ? 0xBAD : MIB;
    if (traits.single_tail) {
        part.formatProperties.flags = VK_SPARSE_IMAGE_FORMAT_SINGLE_MIPTAIL_BIT;
    }
    image.parts.push_back(part);
}

void add_parts(const ImageTraits& traits, DriverResource& image) {
    if (traits.metadata) {
        add_part(traits, image, METADATA, {});
    }
    if (image.image.imageType == VK_IMAGE_TYPE_3D) {
        add_part(traits, image, VK_IMAGE_ASPECT_COLOR_BIT, {32, 32, 16});
    } else if (image.image.format == VK_FORMAT_G8_B8R8_2PLANE_420_UNORM) {
        add_part(traits, image, VK_IMAGE_ASPECT_PLANE_0_BIT, {256, 256, 1});
        add_part(traits, image, VK_IMAGE_ASPECT_PLANE_1_BIT, {256, 128, 1});
    } else if (image.image.format != VK_FORMAT_D24_UNORM_S8_UINT) {
        add_part(traits, image, VK_IMAGE_ASPECT_COLOR_BIT, {128, 128, 1});
    } else if (traits.separate_stencil) {
        add_part(traits, image, DEPTH, {128, 128, 1});
        add_part(traits, image, STENCIL, {256, 256, 1});
    } else {
        add_part(traits, image, DEPTH | STENCIL, {128, 128, 1});
    }
}

VKAPI_ATTR void VKAPI_CALL image_parts(VkDevice device, VkImage image, uint32_t* count,
                                       VkSparseImageMemoryRequirements* out) {
    Lock lock(Sim::of(device).mutex);
    const auto& parts = Sim::of(device).sparse.resources.at(uint64_t(image)).parts;
    CHECK(!out || *count >= parts.size());
    *count = uint32_t(parts.size());
    std::copy_n(parts.begin(), out ? parts.size() : 0, out);
}

VKAPI_ATTR void VKAPI_CALL format_properties(VkPhysicalDevice device, VkFormat, VkImageType,
                                             VkSampleCountFlagBits samples, VkImageUsageFlags,
                                             VkImageTiling, uint32_t* count,
                                             VkSparseImageFormatProperties* out) {
    CHECK(!out && samples & SAMPLE_COUNTS);
    *count = Sim::of(device).sparse.knows_format;
}

// ---- Binding ----

// The binds of one batch, which take effect in no particular order.
class Binds {
public:
    explicit Binds(Sim& sim) : sim_(sim), state_(sim.sparse) {}

    void add_bytes(uint64_t handle, const VkSparseMemoryBind& bind) {
        const DriverResource& resource = state_.resources.at(handle);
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
        const DriverResource& image = state_.resources.at(handle);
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
        std::map<Page, size_t> unbinds;
        for (const auto& [tile, page] : pages_) {
            if (state_.pages_may_move && !page.first) {
                ++unbinds[state_.bound.at(tile)];
            }
        }
        for (const auto& [tile, page] : pages_) {
            CHECK(page.first || state_.bound.count(tile));
            if (page.first) {
                SparseState::PageUse& use = state_.pages[page];
                CHECK(use.tiles == 0 ? use.unbound_in <= state_.done_step
                                     : is_aliased(tile) || unbinds[page] == use.tiles);
                ++use.tiles;
            }
        }
        for (const auto& [tile, page] : pages_) {
            if (const auto old = state_.bound.extract(tile)) {
                CHECK(old.mapped() != page);
                SparseState::PageUse& use = state_.pages.at(old.mapped());
                use = {use.tiles - 1, state_.open_step};
            }
            if (page.first) {
                state_.bound[tile] = page;
            }
            state_.resources.at(tile.resource).last_step = state_.open_step;
        }
    }

private:
    bool is_aliased(const Tile& tile) const {
        return state_.resources.at(tile.resource).flags & VK_IMAGE_CREATE_SPARSE_ALIASED_BIT;
    }

    void add(Tile tile, Triple first, Triple end, Page page) {
        ++state_.latest.binds;
        for_each_in_box(first, end, [&](Triple at) {
            tile.at = at;
            CHECK(pages_.emplace(tile, page).second);
            page.second += PAGE;
        });
        CHECK(!page.first || (page.second % PAGE == 0 &&
                              page.second <= sim_.memories.at(id(page.first)).info.size));
    }

    Sim& sim_;
    SparseState& state_;
    std::map<Tile, Page> pages_;
};

// Returns how many were the library's own, whose state it changes to `signalled`.
size_t sort_semaphores(Sim& sim, uint32_t count, const VkSemaphore* handles, const uint64_t* values,
                       bool signalled, std::vector<std::pair<VkSemaphore, uint64_t>>& users) {
    for (uint32_t i = 0; i < count; ++i) {
        if (sim.objects.count(id(handles[i]))) {
            CHECK(std::exchange(sim.sparse.semaphores[id(handles[i])], signalled) != signalled);
        } else {
            users.emplace_back(handles[i], values ? values[i] : 0);
        }
    }
    return count - users.size();
}

void synchronize(Sim& sim, const VkBindSparseInfo& info) {
    const auto* values = static_cast<const VkTimelineSemaphoreSubmitInfo*>(info.pNext);
    sim.sparse.latest.has_values = values;
    CHECK(!values || (values->sType == VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO &&
                      values->waitSemaphoreValueCount == info.waitSemaphoreCount &&
                      values->signalSemaphoreValueCount == info.signalSemaphoreCount));
    // Every batch but the first of a pager or a growing buffer follows the one before it.
    const size_t own_waits = sort_semaphores(sim, info.waitSemaphoreCount, info.pWaitSemaphores,
                                             values ? values->pWaitSemaphoreValues : nullptr, false,
                                             sim.sparse.latest.waits);
    CHECK_GT(info.signalSemaphoreCount, 0);
    const VkSemaphore own_signal = info.pSignalSemaphores[info.signalSemaphoreCount - 1];
    CHECK(own_waits == 1 || (own_waits == 0 && !sim.sparse.semaphores.count(id(own_signal))));
    CHECK_EQ(sort_semaphores(sim, info.signalSemaphoreCount, info.pSignalSemaphores,
                             values ? values->pSignalSemaphoreValues : nullptr, true,
                             sim.sparse.latest.signals),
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
    Sim& sim = Sim::of(queue);
    Lock lock(sim.mutex);
    if (VkResult injected = sim.enter(lock, SIM_SUBMIT)) {
        return injected;
    }
    sim.sparse.latest = {};
    sim.sparse.latest.fence = fence;
    synchronize(sim, *info);
    for (auto [semaphore, value] : sim.sparse.latest.signals) {
        sim.sparse.signals.push_back({id(semaphore), value});
    }
    sim.sparse.signals.push_back({id(fence), 1});
    ++sim.sparse.submissions;

    Binds binds(sim);
    for_each_bind(info->bufferBindCount, info->pBufferBinds,
                  [&](auto& of, auto& bind) { binds.add_bytes(uint64_t(of.buffer), bind); });
    for_each_bind(info->imageOpaqueBindCount, info->pImageOpaqueBinds,
                  [&](auto& of, auto& bind) { binds.add_bytes(uint64_t(of.image), bind); });
    for_each_bind(info->imageBindCount, info->pImageBinds,
                  [&](auto& of, auto& bind) { binds.add_texels(uint64_t(of.image), bind); });
    binds.apply();
    return VK_SUCCESS;
}

} // namespace

void add_sparse_resource(Sim& sim, uint64_t handle, const Resource& resource) {
    DriverResource& made = sim.sparse.resources[handle];
    made = {resource.is_image, resource.image.flags | resource.buffer.flags,
            resource.binding.requirements.size, resource.image};
    if (resource.image.flags & VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT) {
        add_parts(sim.sparse.traits, made);
    }
}

void forget_sparse_resource(Sim& sim, uint64_t handle) {
    SparseState& state = sim.sparse;
    CHECK_LE(state.resources.at(handle).last_step, state.done_step);
    state.resources.erase(handle);
    auto tile = state.bound.lower_bound({handle});
    for (; tile != state.bound.end() && tile->first.resource == handle;
         tile = state.bound.erase(tile)) {
        --state.pages.at(tile->second).tiles;
    }
}

void forget_sparse_pages(Sim& sim, VkDeviceMemory memory) {
    SparseState& state = sim.sparse;
    auto page = state.pages.lower_bound({memory, 0});
    for (; page != state.pages.end() && page->first.first == memory;
         page = state.pages.erase(page)) {
        CHECK_EQ(page->second.tiles, 0);
        CHECK_LE(page->second.unbound_in, state.done_step);
    }
}

extern const EntryPoint SPARSE_ENTRY_POINTS[] = {
    SIM_ENTRY(vkGetImageSparseMemoryRequirements, image_parts, 0),
    SIM_ENTRY(vkGetPhysicalDeviceSparseImageFormatProperties, format_properties, 0),
    SIM_ENTRY(vkQueueBindSparse, bind_sparse, 0),
    {},
};

} // namespace sim
