#include "world.h"

#include <string.h>

VmaxDefragmenter defragmenter;
Resource items[MOST_ITEMS];
size_t item_count;
VkDeviceSize most_bytes_moved;
uint64_t move_count;

static void close_world(void) {
    complete(submit());
    vmaxDestroyDefragmenter(defragmenter);
    destroy_each(items, item_count);
}

void open_world(const char* gpu, VkDeviceSize max_bytes_per_call) {
    OPEN(.gpu = gpu, .info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    at_finish(close_world);
    item_count = most_bytes_moved = 0;
    set_budget(BUDGET);
    sim_set_budget(sim, WINDOW_HEAP, 1, 0);
    vmaSetCurrentFrameIndex(allocator, 0);
    const VmaxDefragmenterCreateInfo info = {
        VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO, .timeline = timeline,
        .maxBytesPerCall = max_bytes_per_call, .maxMicrosecondsPerCall = UINT32_MAX};
    CHECK_VK(vmaxCreateDefragmenter(allocator, &info, &defragmenter));
    const VmaxResidencySettings settings = {VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS,
                                            .maxMicrosecondsPerCall = UINT32_MAX};
    CHECK_VK(vmaxSetResidencySettings(defragmenter, &settings));
}

void set_budget(VkDeviceSize budget) {
    sim_set_budget(sim, LOCAL_HEAP, budget, 0);
}

Resource new_item(VkDeviceSize size, bool is_image, VmaAllocationCreateInfo create) {
    VkBufferCreateInfo buffer = plain_buffer_info(size);
    VkImageCreateInfo image = plain_image_info(size);
    buffer.usage |= COPYABLE, image.usage |= COPYABLE;
    return succeeded(is_image ? try_image(image, create) : try_buffer(buffer, create));
}

VkResult add_movable(const Resource* resource, VmaxMovableFlags flags) {
    const VmaxMovableInfo info = {
        VMAX_STRUCTURE_TYPE_MOVABLE_INFO,      .flags = flags,
        .allocation = resource->allocation,    .buffer = resource->buffer,
        .pBufferInfo = &resource->buffer_info, .image = resource->image,
        .pImageInfo = &resource->image_info,   .imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    return vmaxAddMovable(defragmenter, &info);
}

static unsigned char value_of(size_t index) {
    return (unsigned char)(index % 251 + 1);
}

void add_items(size_t count, VkDeviceSize size, VmaxMovableFlags flags) {
    for (; count > 0; --count, ++item_count) {
        CHECK_LT(item_count, MOST_ITEMS);
        Resource* const item = &items[item_count];
        // With this usage, what lands in host-visible memory would count as open to the host.
        const VmaMemoryUsage usage =
            item_count % 2 ? VMA_MEMORY_USAGE_GPU_ONLY : VMA_MEMORY_USAGE_AUTO;
        *item = new_item(size, item_count % 3 == 2,
                         WITH(.flags = WITHIN_BUDGET, .usage = usage, .pUserData = item));
        memset(bytes_of(item->allocation), value_of(item_count), size);
        CHECK_VK(add_movable(item, flags));
    }
}

void destroy_item(size_t index) {
    CHECK_VK(vmaxDestroyMovableLater(defragmenter, items[index].allocation));
    items[index] = (Resource){0};
}

VkResult try_frame(size_t first, size_t count) {
    for (size_t i = first; i < first + count; ++i) {
        vmaxUseMovables(defragmenter, 1, &items[i].allocation);
    }
    uint32_t moved;
    const VmaxMove* moves;
    const VkResult result = vmaxDefragment(defragmenter, step_commands, &moved, &moves);
    CHECK(result >= 0 || moved == 0);
    VkDeviceSize bytes = 0;
    for (const VmaxMove* move = moves; move < moves + moved; ++move) {
        Resource* const item = move->pUserData;
        CHECK(item->allocation == move->allocation);
        CHECK(item->buffer == move->oldBuffer && item->image == move->oldImage);
        item->buffer = move->newBuffer, item->image = move->newImage;
        if (item->buffer || item->image) {
            bytes += item->info.size;
        } else {
            *item = (Resource){0};
        }
    }
    most_bytes_moved = bytes > most_bytes_moved ? bytes : most_bytes_moved;
    move_count += moved;
    const uint64_t step = submit();
    complete(step > 2 ? step - 2 : 0);
    return result < 0 ? result : VK_SUCCESS;
}

uint64_t run_frames(unsigned frames, size_t first, size_t count) {
    const uint64_t before = move_count;
    while (frames-- > 0) {
        CHECK_VK(try_frame(first, count));
    }
    return move_count - before;
}

VmaxResidencyStatistics statistics(void) {
    VmaxResidencyStatistics result;
    vmaxGetResidencyStatistics(defragmenter, &result);
    return result;
}

VkDeviceSize video_usage(void) {
    return sim_usage(sim).heap_bytes[LOCAL_HEAP];
}

size_t count_in_video_memory(size_t first, size_t count) {
    const VkPhysicalDeviceMemoryProperties* memory;
    vmaGetMemoryProperties(allocator, &memory);
    size_t found = 0;
    for (const Resource* item = items + first; item < items + first + count; ++item) {
        found += item->allocation &&
                 memory->memoryTypes[info_of(item->allocation).memoryType].heapIndex == 0;
    }
    return found;
}

void check_world(void) {
    complete(submit());
    VmaxResourceTotal all = {0};
    for (size_t i = 0; i < item_count; ++i) {
        const Resource* const item = &items[i];
        if (item->allocation) {
            const VmaAllocationInfo info = info_of(item->allocation);
            const SimBinding bound = item->image ? sim_image_binding(sim, item->image)
                                                 : sim_buffer_binding(sim, item->buffer);
            CHECK(bound.memory == info.deviceMemory && bound.offset == info.offset);
            CHECK(all_equal(bytes_of(item->allocation), value_of(i), item->info.size));
            ++all.count, all.bytes += info.size;
        }
    }
    const VmaxResidencyStatistics now = statistics();
    CHECK_EQ(now.inVideoMemory.count, count_in_video_memory(0, item_count));
    CHECK_EQ(now.inVideoMemory.count + now.inSystemMemory.count, all.count);
    CHECK_EQ(now.inVideoMemory.bytes + now.inSystemMemory.bytes, all.bytes);
    checked_statistics();
}
