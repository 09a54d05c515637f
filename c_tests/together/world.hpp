// An engine on the simulated driver: loaders that stream resources in and out at any moment, and a
// renderer that runs frames. Each does one random thing at a time, and knows what every byte of its
// resources must be.
#pragma once

extern "C" {
#include "steps.h"
}

#include <list>
#include <map>
#include <vector>

using Bytes = std::vector<unsigned char>;

constexpr VkDeviceSize HEAP_SIZE = 16 * MIB;
constexpr VkDeviceSize BLOCK_SIZE = HEAP_SIZE / 8;
constexpr VkDeviceSize FIRST_FRAME_BUFFER = 64 * KIB;
constexpr VmaxMovableFlags EVICTABLE = VMAX_MOVABLE_EVICTABLE_BIT;
constexpr VkFlags COPYABLE = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

// The transfer contexts: one that the renderer records, one that submits to the renderer's queue
// or to a second of its family, and one that hands over from a transfer queue.
enum Route { RECORDED, QUEUED, HANDING_OVER, ROUTE_COUNT };

// What a run creates beside the fixture's allocator and timeline.
struct Services {
    VmaxTransferContext contexts[ROUTE_COUNT];
    VmaxTransferContext frame_context; // The renderer's own, without a limit to a recording.
    VmaxDefragmenter defragmenter;
    VmaxBufferPool ranges;
    VmaxFrameMemory frame_memory;
    VmaxAliasingPlanner planner;
    VmaxPager pager;
};
extern Services services;
// Whether the GPU has system memory beside heap 0, for resources to be evicted to.
extern bool is_discrete;

struct Dice {
    Random random;

    uint64_t below(uint64_t bound) { return random_below(&random, bound); }
    bool one_in(uint64_t count) { return below(count) == 0; }
    // From 1 to `largest`, with small sizes as likely as large ones.
    uint64_t size(uint64_t largest) { return 1 + below(1 + (largest - 1) / (1 << below(6))); }
    // Up to a MiB of random bytes, which last as long as the program.
    const unsigned char* noise();
};

// Whether a call succeeded. If not, it must have lacked memory or met an injected failure.
bool went_well(VkResult result);

// Repeats a call that needs no device memory, and so fails only while failures are injected.
template <typename Call>
void insist(Call call) {
    for (int tries = 0; !went_well(call()); ++tries) {
        CHECK_LT(tries, 100);
    }
}

void check_bytes(const char* what, const void* found, const void* expected, size_t size);

// Readbacks that are under way, with the bytes that each must bring.
class Readbacks {
public:
    void expect(VmaxReadback readback, const unsigned char* bytes, size_t size);
    // Checks and destroys those that have arrived.
    void collect();
    size_t count() const { return open_.size(); }

private:
    std::list<std::pair<VmaxReadback, Bytes>> open_;
};

// Only its own thread uses a loader, except while all threads rest.
class Loader {
public:
    // Only a loader on the renderer's thread hears of a drop in time, and so `may_drop`.
    Loader(uint64_t seed, bool may_drop) : dice_{{seed}}, may_drop_(may_drop) {}

    void act();
    void note_dropped(const VmaxMove& drop);

    // These need all transfers and moves to have completed.
    void check_every_byte();
    void change_routes();
    // Appends the allocations of its buffers and images that were added with these flags.
    void list(std::vector<VmaAllocationInfo>& allocations, VmaxMovableFlags flags) const;

    // Keeps one in `keep` of the movable resources with these flags, and no others; with 0, none.
    void unload_most(uint64_t keep, VmaxMovableFlags flags = 0);

private:
    struct Asset {
        enum Kind { BUFFER, IMAGE, RANGE } kind;
        Route route;
        Bytes bytes; // Of a buffer's start, or of an image's smallest level.
        bool is_movable = false;
        VmaxMovableFlags flags = 0;
        uint64_t used_in = 0; // The step of its last use.
        // The transfer family may neither read it nor write it again before it has been received.
        bool is_handed_over = false;
        VmaxTicket ticket = 0; // Of its last upload.
        // The first two are out of date once it has moved.
        VkBuffer buffer = VK_NULL_HANDLE;
        VkImage image = VK_NULL_HANDLE;
        VmaAllocation allocation = nullptr;
        VmaPool pool = nullptr; // One for it alone, which goes with it.
        VkImageCreateInfo image_info{};
        uint32_t levels = 1; // As last asked for.
        VmaxBufferRange range{};

        VmaxTransferContext context() const { return services.contexts[route]; }
        VmaxMovableSize present_size() const;
        // Makes a transfer. That of an image may be refused while its levels await renumbering.
        template <typename Call>
        bool try_transfer(Call call) const {
            const bool is_in_doubt = kind == IMAGE && present_size().resizePending;
            const VkResult result = call();
            return !(is_in_doubt && result == BAD_ARGUMENT) && went_well(result);
        }
        VmaxBufferRegion buffer_region(size_t offset, size_t size) const;
        VmaxImageRegion image_region(size_t offset, size_t size) const;
        void check_in_place() const;
    };
    struct Part {
        size_t offset, size;
    };

    void load();
    bool create_resource(Asset& asset);
    bool create_range(Asset& asset);
    Part choose_part(const Asset& asset);
    bool upload(Asset& asset, Part part);
    VkResult begin_upload(const Asset& asset, Part part, VmaxUpload& open, void*& staging);
    VkResult upload_in_place(const Asset& asset, Part part, const unsigned char* data);
    void read_back(const Asset& asset);
    void check_if_arrived(const Asset& asset);
    void resize(Asset& asset);
    void use(Asset& asset);
    void unload(size_t index);
    void unload_with_open_upload(size_t index);
    void cancel_open_upload();
    void forget(size_t index);

    Dice dice_;
    bool may_drop_;
    std::vector<Asset> assets_;
    VmaxUpload open_upload_ = nullptr; // Of an asset that has been unloaded.
    Readbacks readbacks_;
};

class Renderer {
public:
    explicit Renderer(uint64_t seed) : cache(~seed, true), dice_{{seed}} {}

    void act();

    // Lets all transfers, moves and deferred destruction complete. The loaders must rest.
    void drain();
    void check_every_byte();
    // A whole frame in the manual's order, in which only resources are moved.
    void run_quiet_frame();
    // Gives up the render targets, the sparse buffer and the growing buffer.
    void unload();

    Loader cache; // It acts on the renderer's thread.
    uint64_t moves = 0;

private:
    // The contents of the pages of a buffer that have been filled, by number.
    using Pages = std::map<uint32_t, const unsigned char*>;

    void defragment();
    void receive();
    void plan();
    void run_passes();
    void stream_tiles();
    void fill_page(VmaxTransferContext context, VkBuffer buffer, Pages& pages, uint32_t page);
    void drop_sparse_buffer();
    void resize_growing_buffer();
    void drop_growing_buffer();
    void submit_step();
    void end_step();
    void inject_failure();

    Dice dice_;
    Readbacks readbacks_;
    bool is_submitted_ = false; // The open step is, and has yet to be ended.
    uint64_t handed_over_ = 0;  // The transfer queue's step that is to be received next.
    std::vector<VmaxPlannedResource> targets_;
    VkBuffer sparse_buffer_ = VK_NULL_HANDLE;
    VmaxSparseResource sparse_ = nullptr;
    Pages tiles_;
    VmaxGrowingBuffer growing_ = nullptr;
    Pages growing_pages_;
};

// Starts the fixture and creates the services, with a GPU and settings that the dice choose.
void open_world(Dice& dice);
void close_world();
// Of heap 0. The allocator hears of it when it next asks the driver.
void set_budget(VkDeviceSize budget);
void set_residency(float threshold, bool is_pageable);
VmaxResidencyStatistics residency();
bool is_in_best_heap(const VmaAllocationInfo& allocation);
