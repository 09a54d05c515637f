// A buffer that grows and shrinks with its contents: a table gains rows in every frame, loses most
// of them, and gains others. The same code runs with a sparse buffer, which keeps its handle and
// its device address, and with one that has to move.

#include "frame_loop.h"

enum { FRAMES = 40, FRAME_OF_CLEARING = 24 };
#define FIRST_SIZE (100 * KIB)
#define GROWTH_PER_FRAME (900 * KIB + 4)
#define SIZE_AFTER_CLEARING (3 * MIB + 8)
#define MAX_SIZE (256 * MIB)

static Device device;
static VmaAllocator allocator;
static FrameLoop loop;
static VmaxTransferContext transfers;
static VmaxDefragmenter defragmenter;
static VkSemaphore semaphores[FRAMES_IN_FLIGHT];

typedef struct Table {
    VmaxGrowingBuffer growing;
    VkDeviceSize filled;
    uint32_t* expected; // What the buffer should hold.
    unsigned moves;
} Table;

static void create_table(Table* table, VkQueue sparse_queue) {
    const VkBufferCreateInfo buffer_info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = FIRST_SIZE,
        .usage = device.features.buffer_device_address ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
                                                       : VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
    };
    const VmaxGrowingBufferCreateInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO,
        .timeline = loop.timeline,
        .pBufferInfo = &buffer_info,
        .maxSize = MAX_SIZE,
        .sparseQueue = sparse_queue,
        .defragmenter = defragmenter,
    };
    REQUIRE(vmaxCreateGrowingBuffer(allocator, &info, &table->growing));
}

static VmaxGrowingBufferInfo info_of(const Table* table) {
    VmaxGrowingBufferInfo info;
    vmaxGetGrowingBufferInfo(table->growing, &info);
    return info;
}

static VkDeviceAddress address_of(const Table* table) {
    const VkBufferDeviceAddressInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
        .buffer = info_of(table).buffer,
    };
    return device.features.buffer_device_address ? vkGetBufferDeviceAddress(device.device, &info)
                                                 : 0;
}

// Uploads words that no other place and no other frame has, to the part that is new.
static void fill(Table* table, const VmaxGrowingBufferInfo* now) {
    if (now->size > table->filled) {
        const uint32_t step = (uint32_t)vmaxGetOpenStep(loop.timeline);
        for (size_t word = table->filled / 4; word < now->size / 4; ++word) {
            table->expected[word] = (uint32_t)word ^ step << 24;
        }
        const VmaxBufferRegion region = {
            .sType = VMAX_STRUCTURE_TYPE_BUFFER_REGION,
            .buffer = now->buffer,
            .offset = table->filled,
            .size = now->size - table->filled,
        };
        REQUIRE(vmaxUploadBuffer(transfers, &region, &table->expected[table->filled / 4]));
    }
    table->filled = now->size;
}

static void run_frame(Table* table, VkDeviceSize size) {
    const VkCommandBuffer commands = begin_frame(&loop);
    const VkSemaphore bound = semaphores[vmaxGetOpenStep(loop.timeline) % FRAMES_IN_FLIGHT];

    VmaxGrowth growth;
    REQUIRE(
        vmaxResizeGrowingBuffer(table->growing, size, &(VmaxSignal){.semaphore = bound}, &growth));
    uint32_t count;
    const VmaxMove* moves;
    const VkResult result = vmaxDefragment(defragmenter, commands, &count, &moves);
    REQUIRE(result == VK_INCOMPLETE ? VK_SUCCESS : result);

    VmaxGrowingBufferInfo now;
    vmaxGetGrowingBufferInfo(table->growing, &now);
    for (uint32_t i = 0; i < count; ++i) {
        // An engine updates its descriptors and device addresses here.
        table->moves += moves[i].allocation == now.allocation;
    }
    fill(table, &now);
    REQUIRE(vmaxRecordTransfers(transfers, commands));
    end_frame_after(&loop, commands, growth == VMAX_GROWTH_BINDING ? bound : VK_NULL_HANDLE);
}

static bool is_intact(const Table* table) {
    const VmaxBufferRegion all = {
        .sType = VMAX_STRUCTURE_TYPE_BUFFER_REGION,
        .buffer = info_of(table).buffer,
        .size = table->filled,
    };
    VmaxReadback readback;
    REQUIRE(vmaxReadBuffer(transfers, &all, &readback));
    return arrives_as(&loop, transfers, readback, table->expected, table->filled);
}

static bool run(VkQueue sparse_queue) {
    Table table = {.expected = malloc(FIRST_SIZE + FRAMES * GROWTH_PER_FRAME)};
    create_table(&table, sparse_queue);
    const VmaxGrowingBufferInfo first = info_of(&table);
    const VkDeviceAddress first_address = address_of(&table);
    bool passed = true;

    VkDeviceSize size = FIRST_SIZE;
    for (int frame = 0; frame < FRAMES; ++frame) {
        if (frame == FRAME_OF_CLEARING) {
            passed &= is_intact(&table);
            const VkDeviceSize before = info_of(&table).capacity;
            size = SIZE_AFTER_CLEARING;
            for (int i = 0; i <= FRAMES_IN_FLIGHT; ++i) {
                run_frame(&table, size);
            }
            const VkDeviceSize after = info_of(&table).capacity;
            printf("  Clearing took its memory from %.1f to %.1f MiB.\n", in_mib(before),
                   in_mib(after));
            passed &= after <= 2 * size;
        }
        size += GROWTH_PER_FRAME;
        run_frame(&table, size);
        passed &= table.filled == size;
    }
    passed &= is_intact(&table);

    if (first.allocation) {
        printf("  It moved %u times in %d frames of growth.\n", table.moves, FRAMES);
        passed &= table.moves > 0 && table.moves < FRAMES / 2;
    } else {
        puts("  It is sparse, and kept its handle and address.");
        passed &= info_of(&table).buffer == first.buffer && address_of(&table) == first_address;
    }
    REQUIRE(vmaxDestroyGrowingBufferLater(table.growing));
    free(table.expected);
    return passed;
}

int main(void) {
    device = open_device();
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    loop = create_frame_loop(&device, allocator);
    transfers = create_transfer_context(&loop, allocator);
    const VmaxDefragmenterCreateInfo defragmenter_info = {
        .sType = VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
        .timeline = loop.timeline,
    };
    REQUIRE(vmaxCreateDefragmenter(allocator, &defragmenter_info, &defragmenter));
    const VkSemaphoreCreateInfo binary = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    for (int i = 0; i < FRAMES_IN_FLIGHT; ++i) {
        REQUIRE(vkCreateSemaphore(device.device, &binary, NULL, &semaphores[i]));
    }

    puts("With the device's sparse queue, if it has one:");
    bool passed = run(device.sparse.queue);
    puts("Without:");
    passed &= run(VK_NULL_HANDLE);

    vmaxDestroyTransferContext(transfers);
    vmaxDestroyDefragmenter(defragmenter);
    destroy_frame_loop(&loop);
    for (int i = 0; i < FRAMES_IN_FLIGHT; ++i) {
        vkDestroySemaphore(device.device, semaphores[i], NULL);
    }
    vmaDestroyAllocator(allocator);
    return conclude(&device, passed);
}
