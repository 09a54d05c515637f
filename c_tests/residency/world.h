// Evictable resources that each hold one value in every byte, and frames of which two are in
// flight.
#pragma once

#include "steps.h"

#define BUDGET (64 * MIB)
#define LIMIT (BUDGET / 10 * 9 + 4)
#define EVICTABLE VMAX_MOVABLE_EVICTABLE_BIT
#define DROPPABLE VMAX_MOVABLE_DROPPABLE_BIT
#define COPYABLE (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)

// SIZE bytes of resources make up the budget SHARES times.
enum { SHARES = 256, SIZE = BUDGET / SHARES, MOST_ITEMS = 1024, ENOUGH_FRAMES = 120 };

extern VmaxDefragmenter defragmenter;
// One that has been dropped is empty.
extern Resource items[MOST_ITEMS];
extern size_t item_count;
// Of all calls, for any reason.
extern uint64_t move_count;
// The most that any call has copied.
extern VkDeviceSize most_bytes_moved;

// Opens the fixture on this GPU, with BUDGET for its first heap. No call is limited by time.
void open_world(const char* gpu, VkDeviceSize max_bytes_per_call);
void set_budget(VkDeviceSize budget);

// Adds items, of which every third is an image. They fall back to another heap beyond the budget.
void add_items(size_t count, VkDeviceSize size, VmaxMovableFlags flags);
Resource new_item(VkDeviceSize size, bool is_image, VmaAllocationCreateInfo create);
VkResult add_movable(const Resource* resource, VmaxMovableFlags flags);
void destroy_item(size_t index);

// Uses `count` items from `first` on, and does a frame's moves. Returns vmaxDefragment's error.
VkResult try_frame(size_t first, size_t count);
// These must succeed, and return how many moves there were.
uint64_t run_frames(unsigned frames, size_t first, size_t count);

VmaxResidencyStatistics statistics(void);
VkDeviceSize video_usage(void);
size_t count_in_video_memory(size_t first, size_t count);
// Completes all steps, and checks every byte, the bindings and the statistics.
void check_world(void);
