// A worker that loads, updates, reads and unloads resources, and knows nothing of frames.
#include "world.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <utility>

namespace {

constexpr VkImageLayout RESTING = VK_IMAGE_LAYOUT_GENERAL;
constexpr VmaxMovableFlags DROPPABLE = VMAX_MOVABLE_DROPPABLE_BIT;
constexpr uint32_t IMAGE_WIDTH = 512;
constexpr size_t ROW = 4 * IMAGE_WIDTH;
constexpr size_t MOST_ASSETS = 48; // Three loaders' are then more than a heap holds.

// What a loader destroys with a function of its own.
struct Remains {
    Resource resource;
    VmaPool pool;
};
std::atomic<int> remains_count;

void VKAPI_PTR destroy_and_delete(void* argument) {
    const std::unique_ptr<Remains> remains(static_cast<Remains*>(argument));
    destroy(remains->resource);
    vmaDestroyPool(allocator, remains->pool);
    remains_count.fetch_sub(1, std::memory_order_relaxed);
}

} // namespace

VmaxMovableSize Loader::Asset::present_size() const {
    VmaxMovableSize size{bytes.size(), image_info.extent, 1};
    if (is_movable) {
        CHECK_VK(vmaxGetMovableSize(services.defragmenter, allocation, &size));
    }
    return size;
}

VmaxBufferRegion Loader::Asset::buffer_region(size_t offset, size_t size) const {
    VmaxBufferRegion region{VMAX_STRUCTURE_TYPE_BUFFER_REGION};
    region.buffer = is_movable ? VK_NULL_HANDLE : buffer;
    region.allocation = is_movable ? allocation : nullptr;
    region.offset = range.offset + offset;
    region.size = size;
    return region;
}

VmaxImageRegion Loader::Asset::image_region(size_t offset, size_t size) const {
    VmaxImageRegion region{VMAX_STRUCTURE_TYPE_IMAGE_REGION};
    region.flags = route == HANDING_OVER ? VMAX_REGION_DISCARD_BIT : 0;
    if (is_movable) {
        region.allocation = allocation;
    } else {
        region.image = image;
        region.pImageInfo = &image_info;
        region.oldLayout = route == HANDING_OVER ? VK_IMAGE_LAYOUT_UNDEFINED : RESTING;
        region.newLayout = RESTING;
    }
    region.mipLevel = levels - 1;
    region.offset.y = int32_t(offset / ROW);
    region.extent = {IMAGE_WIDTH, uint32_t(size / ROW), 1};
    return region;
}

void Loader::Asset::check_in_place() const {
    const char* const names[] = {"a buffer", "an image", "a range"};
    const unsigned char* found =
        kind == RANGE ? sim_buffer_bytes(sim, buffer) + range.offset : bytes_of(allocation);
    const bool has_larger_level = kind == IMAGE && present_size().mipLevels == 2;
    check_bytes(names[kind], found + (has_larger_level ? 4 * bytes.size() : 0), bytes.data(),
                bytes.size());
}

void Loader::act() {
    const uint64_t choice = dice_.below(133);
    if (assets_.empty() ||
        (choice < 30 && assets_.size() < (may_drop_ ? MOST_ASSETS / 4 : MOST_ASSETS))) {
        return load();
    }
    // The latest one is the most likely to have transfers that are not done.
    const size_t index = dice_.one_in(3) ? assets_.size() - 1 : dice_.below(assets_.size());
    Asset& asset = assets_[index];
    if (choice < 40) {
        unload(index);
    } else if (choice < 65) {
        if (!asset.is_handed_over && upload(asset, choose_part(asset)) && dice_.one_in(4)) {
            unload(index);
        }
    } else if (choice < 77) {
        read_back(asset);
    } else if (choice < 85) {
        check_if_arrived(asset);
    } else if (choice < 93) {
        readbacks_.collect();
    } else if (choice < 97) {
        went_well(vmaxPollTimeline(timeline, nullptr));
    } else if (choice < 100) {
        went_well(vmaxSubmitTransfers(services.contexts[QUEUED], VK_NULL_HANDLE, 0, nullptr));
    } else if (choice < 110) {
        resize(asset);
    } else if (choice < 130) {
        use(asset);
    } else if (choice < 132) {
        unload_with_open_upload(index);
    } else {
        vmaxTrim(allocator, nullptr);
    }
}

void Loader::load() {
    Asset asset{Asset::Kind(dice_.below(3))};
    const bool is_range = asset.kind == Asset::RANGE;
    asset.route = Route(dice_.below(is_range ? HANDING_OVER : ROUTE_COUNT));
    const size_t size = asset.kind == Asset::IMAGE ? ROW * dice_.size(MIB / ROW)
                                                   : dice_.size(is_range ? 64 * KIB : MIB);
    const unsigned char* data = dice_.noise();
    asset.bytes.assign(data, data + size);
    if (is_range ? create_range(asset) : create_resource(asset)) {
        assets_.push_back(std::move(asset));
    } else {
        vmaDestroyPool(allocator, asset.pool);
    }
}

bool Loader::create_resource(Asset& asset) {
    VmaAllocationCreateInfo where{};
    where.usage = VMA_MEMORY_USAGE_AUTO;
    const VkBufferCreateInfo buffer = buffer_info(asset.bytes.size(), COPYABLE);
    asset.image_info = image_info(asset.bytes.size(), VK_IMAGE_TILING_OPTIMAL, COPYABLE);
    asset.image_info.extent = {IMAGE_WIDTH, uint32_t(asset.bytes.size() / ROW), 1};
    if (dice_.one_in(8)) {
        VmaPoolCreateInfo pool{};
        const VkResult found =
            asset.kind == Asset::IMAGE
                ? vmaFindMemoryTypeIndexForImageInfo(allocator, &asset.image_info, &where,
                                                     &pool.memoryTypeIndex)
                : vmaFindMemoryTypeIndexForBufferInfo(allocator, &buffer, &where,
                                                      &pool.memoryTypeIndex);
        if (went_well(found) && went_well(vmaCreatePool(allocator, &pool, &asset.pool))) {
            where.pool = asset.pool;
        }
    }
    const VmaxImageContents contents{VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS,
                                     nullptr,
                                     {asset.bytes.data(), asset.bytes.size()},
                                     VK_FALSE,
                                     RESTING};
    if (!went_well(asset.kind == Asset::IMAGE
                       ? vmaxCreateImageWithData(asset.context(), &asset.image_info, &where,
                                                 &contents, &asset.image, &asset.allocation)
                       : vmaxCreateBufferWithData(asset.context(), &buffer, &where,
                                                  asset.bytes.data(), &asset.buffer,
                                                  &asset.allocation))) {
        return false;
    }
    asset.ticket = vmaxGetTicket(asset.context());
    asset.is_handed_over = asset.route == HANDING_OVER;
    const VmaxMovableFlags flags[] = {0, EVICTABLE, EVICTABLE | (may_drop_ ? DROPPABLE : 0)};
    const VmaxMovableInfo movable{VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
                                  nullptr,
                                  flags[dice_.below(COUNT_OF(flags))],
                                  asset.allocation,
                                  asset.buffer,
                                  &buffer,
                                  asset.image,
                                  &asset.image_info,
                                  RESTING};
    asset.is_movable = !asset.pool && !dice_.one_in(5) &&
                       went_well(vmaxAddMovable(services.defragmenter, &movable));
    asset.flags = asset.is_movable ? movable.flags : 0;
    return true;
}

bool Loader::create_range(Asset& asset) {
    if (!went_well(vmaxAllocateRange(services.ranges, asset.bytes.size(), 0, &asset.range))) {
        return false;
    }
    asset.buffer = asset.range.buffer;
    if (!upload(asset, {0, asset.bytes.size()})) {
        CHECK_VK(vmaxFreeRangeLater(services.ranges, asset.range.handle));
        return false;
    }
    return true;
}

Loader::Part Loader::choose_part(const Asset& asset) {
    if (asset.route == HANDING_OVER || dice_.one_in(4)) {
        return {0, asset.bytes.size()};
    }
    const size_t unit = asset.kind == Asset::IMAGE ? ROW : 1, count = asset.bytes.size() / unit;
    const size_t first = dice_.below(count);
    return {first * unit, size_t(dice_.size(count - first)) * unit};
}

// An upload that fails must have changed nothing.
bool Loader::upload(Asset& asset, Part part) {
    const unsigned char* data = dice_.noise();
    VmaxBufferRegion bytes = asset.buffer_region(part.offset, part.size);
    VmaxImageRegion texels = asset.image_region(part.offset, part.size);
    if (dice_.one_in(4)) {
        bytes.flags |= VMAX_REGION_LASTING_DATA_BIT;
        texels.flags |= VMAX_REGION_LASTING_DATA_BIT;
    }
    const VmaxPixels pixels{data, part.size};
    if (!asset.try_transfer([&] {
            return dice_.one_in(5)              ? upload_in_place(asset, part, data)
                   : asset.kind == Asset::IMAGE ? vmaxUploadImage(asset.context(), &texels, &pixels)
                                                : vmaxUploadBuffer(asset.context(), &bytes, data);
        })) {
        return false;
    }
    memcpy(&asset.bytes[part.offset], data, part.size);
    asset.ticket = vmaxGetTicket(asset.context());
    asset.is_handed_over = asset.route == HANDING_OVER;
    return true;
}

VkResult Loader::begin_upload(const Asset& asset, Part part, VmaxUpload& open, void*& staging) {
    const VmaxBufferRegion bytes = asset.buffer_region(part.offset, part.size);
    const VmaxImageRegion texels = asset.image_region(part.offset, part.size);
    return asset.kind == Asset::IMAGE
               ? vmaxBeginImageUpload(asset.context(), &texels, &open, &staging)
               : vmaxBeginBufferUpload(asset.context(), &bytes, &open, &staging);
}

VkResult Loader::upload_in_place(const Asset& asset, Part part, const unsigned char* data) {
    VmaxUpload open;
    void* staging;
    const VkResult result = begin_upload(asset, part, open, staging);
    if (result != VK_SUCCESS) {
        return result;
    }
    memcpy(staging, data, part.size);
    if (dice_.one_in(8)) {
        vmaxCancelUpload(open);
        return OUT_OF_MEMORY; // Like a failure, it must have changed nothing.
    }
    insist([&] { return vmaxEndUpload(open); });
    return VK_SUCCESS;
}

void Loader::read_back(const Asset& asset) {
    if (asset.route == HANDING_OVER || readbacks_.count() >= 8) {
        return;
    }
    const Part part = choose_part(asset);
    const VmaxBufferRegion bytes = asset.buffer_region(part.offset, part.size);
    const VmaxImageRegion texels = asset.image_region(part.offset, part.size);
    VmaxReadback readback;
    if (!asset.try_transfer([&] {
            return asset.kind == Asset::IMAGE ? vmaxReadImage(asset.context(), &texels, &readback)
                                              : vmaxReadBuffer(asset.context(), &bytes, &readback);
        })) {
        return;
    }
    if (dice_.one_in(8)) {
        vmaxDestroyReadback(readback);
    } else {
        readbacks_.expect(readback, &asset.bytes[part.offset], part.size);
    }
}

// Only the renderer may ask where a movable resource is.
void Loader::check_if_arrived(const Asset& asset) {
    VmaxTicketState state;
    if (went_well(vmaxPollTicket(asset.context(), asset.ticket, &state)) &&
        state == VMAX_TICKET_STATE_ARRIVED && !asset.is_movable) {
        asset.check_in_place();
    }
}

// An image gains or drops a level. A buffer gets any size, and its new bytes are filled next time.
void Loader::resize(Asset& asset) {
    if (!asset.is_movable) {
        return;
    }
    const size_t known = asset.bytes.size();
    const VmaxMovableSize present = asset.present_size();
    if (asset.kind == Asset::IMAGE) {
        const uint32_t factor = known <= 256 * KIB && dice_.one_in(2) ? 2 : 1;
        const VkExtent3D extent{factor * IMAGE_WIDTH, factor * uint32_t(known / ROW), 1};
        if (went_well(vmaxResizeMovableImage(services.defragmenter, asset.allocation, &extent))) {
            asset.levels = factor;
        }
    } else if (!present.resizePending && present.size > known && !asset.is_handed_over) {
        asset.bytes.resize(present.size);
        if (!upload(asset, {known, asset.bytes.size() - known})) {
            asset.bytes.resize(known);
        }
    } else {
        const size_t size = dice_.size(MIB);
        if (went_well(vmaxResizeMovableBuffer(services.defragmenter, asset.allocation, size))) {
            asset.bytes.resize(std::min(known, size));
        }
    }
}

// The first few assets are used with any other, and so seldom become idle.
void Loader::use(Asset& asset) {
    std::vector<VmaAllocation> used{asset.allocation};
    for (size_t i = 0; i < assets_.size() / 4; ++i) {
        used.push_back(assets_[i].allocation);
    }
    vmaxUseMovables(services.defragmenter, uint32_t(used.size()), used.data());
    asset.used_in = vmaxGetOpenStep(timeline);
    if (asset.flags & EVICTABLE && dice_.one_in(2)) {
        went_well(vmaxSetMovablePriority(services.defragmenter, asset.allocation,
                                         float(dice_.below(5)) / 4));
    }
    if (dice_.one_in(16)) {
        set_residency(float(6 + dice_.below(5)) / 10, dice_.one_in(2));
    }
}

void Loader::note_dropped(const VmaxMove& drop) {
    const auto found = std::find_if(assets_.begin(), assets_.end(), [&](const Asset& it) {
        return it.allocation == drop.allocation;
    });
    CHECK(found != assets_.end() && found->flags & DROPPABLE);
    CHECK_LT(found->used_in, vmaxGetOpenStep(timeline));
    // The open step may still use it.
    if (drop.oldBuffer) {
        found->buffer = drop.oldBuffer;
        found->is_movable = false;
        read_back(*found);
    }
    forget(size_t(found - assets_.begin()));
}

void Loader::unload(size_t index) {
    const Asset& asset = assets_[index];
    const bool has_own_function =
        asset.kind != Asset::RANGE && !asset.is_movable && dice_.one_in(2);
    auto* const own =
        has_own_function
            ? new Remains{{VK_SUCCESS, asset.buffer, asset.image, asset.allocation}, asset.pool}
            : nullptr;
    remains_count.fetch_add(has_own_function, std::memory_order_relaxed);
    insist([&] {
        return own ? vmaxDestroyLater(timeline, destroy_and_delete, own)
               : asset.kind == Asset::RANGE
                   ? vmaxFreeRangeLater(services.ranges, asset.range.handle)
               : asset.is_movable ? vmaxDestroyMovableLater(services.defragmenter, asset.allocation)
               : asset.image      ? vmaxDestroyImageLater(timeline, asset.image, asset.allocation)
                             : vmaxDestroyBufferLater(timeline, asset.buffer, asset.allocation);
    });
    if (!own) {
        vmaDestroyPool(allocator, asset.pool);
    }
    forget(index);
}

// The upload stays open until the next such one, or until after the round.
void Loader::unload_with_open_upload(size_t index) {
    cancel_open_upload();
    const Asset& asset = assets_[index];
    VmaxUpload open;
    void* staging;
    if (asset.kind != Asset::RANGE && !asset.is_handed_over && asset.try_transfer([&] {
            return begin_upload(asset, choose_part(asset), open, staging);
        })) {
        open_upload_ = open;
        unload(index);
    }
}

void Loader::cancel_open_upload() {
    vmaxCancelUpload(std::exchange(open_upload_, nullptr));
}

void Loader::forget(size_t index) {
    std::swap(assets_[index], assets_.back());
    assets_.pop_back();
}

void Loader::check_every_byte() {
    readbacks_.collect();
    CHECK_EQ(readbacks_.count(), 0);
    CHECK_EQ(remains_count, 0); // No open upload has held them up.
    cancel_open_upload();
    for (const Asset& asset : assets_) {
        asset.check_in_place();
    }
}

void Loader::change_routes() {
    for (Asset& asset : assets_) {
        asset.route = Route(dice_.below(asset.kind == Asset::RANGE ? HANDING_OVER : ROUTE_COUNT));
        asset.is_handed_over = false;
        asset.ticket = 0;
    }
}

void Loader::list(std::vector<VmaAllocationInfo>& allocations, VmaxMovableFlags flags) const {
    for (const Asset& asset : assets_) {
        if (asset.allocation && (asset.flags & flags) == flags) {
            allocations.push_back(info_of(asset.allocation));
        }
    }
}

void Loader::unload_most(uint64_t keep, VmaxMovableFlags flags) {
    cancel_open_upload();
    for (size_t index = assets_.size(); index-- > 0;) {
        const Asset& asset = assets_[index];
        if (keep == 0 || !asset.is_movable || (asset.flags & flags) != flags ||
            !dice_.one_in(keep)) {
            unload(index);
        }
    }
}
