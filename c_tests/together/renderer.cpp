// The thread that runs the frames, with their parts in any order. It also plays the GPU, the clock,
// and the driver's budget and failures.
#include "world.hpp"

#include "sim/sparse.hpp"

#include <cstring>

namespace {

constexpr uint32_t TILE_COUNT = 64;
constexpr uint64_t MOST_STEPS_IN_FLIGHT = 3;
constexpr VkDeviceSize PASS_BYTES = 48 * KIB; // What the passes hand on through the targets.

void copy(VkBuffer from, VkBuffer to, VkBufferCopy region) {
    SIM_FN(vkCmdCopyBuffer)(step_commands, from, to, 1, &region);
}

const unsigned char* bound_page(VkBuffer buffer, uint32_t page) {
    const auto [memory, offset] =
        sim_sparse(sim).bound.at({uint64_t(buffer), 0, 0, 0, {page, 0, 0}});
    return sim_device_bytes(sim, memory) + offset;
}

} // namespace

void Renderer::act() {
    const uint64_t choice = dice_.below(140);
    if (choice < 12) {
        sim_complete(sim, dice_.below(4));
    } else if (choice < 20) {
        sim_complete_transfers(sim, dice_.below(4));
    } else if (choice < 28) {
        inject_failure();
    } else if (choice < 32) {
        advance_clock(dice_.size(4 * SECOND));
        vmaSetCurrentFrameIndex(allocator, uint32_t(vmaxGetOpenStep(timeline)));
    } else if (is_submitted_) {
        end_step();
    } else if (choice < 46) {
        submit_step();
    } else if (choice < 60) {
        went_well(vmaxRecordTransfers(services.contexts[RECORDED], step_commands));
    } else if (choice < 78) {
        defragment();
    } else if (choice < 85) {
        receive();
    } else if (choice < 91) {
        run_passes();
    } else if (choice < 93) {
        plan();
    } else if (choice < 99) {
        stream_tiles();
    } else if (choice < 100) {
        drop_sparse_buffer();
    } else if (choice < 107) {
        resize_growing_buffer();
    } else if (choice < 108) {
        drop_growing_buffer();
    } else if (choice < 111) {
        set_budget(HEAP_SIZE / 8 * (1 + dice_.below(8)));
    } else {
        cache.act();
    }
}

void Renderer::inject_failure() {
    const SimCall calls[] = {SIM_ALLOCATE_MEMORY, SIM_MAP_MEMORY,   SIM_FLUSH,
                             SIM_CREATE_BUFFER,   SIM_CREATE_IMAGE, SIM_BIND,
                             SIM_CREATE_OBJECT,   SIM_SUBMIT};
    if (dice_.one_in(3)) {
        host_memory_fail(host, dice_.size(8), false);
    } else {
        sim_inject(sim, {calls[dice_.below(COUNT_OF(calls))], dice_.size(8)});
    }
}

void Renderer::submit_step() {
    sim_submit(sim, step_commands, {uint64_t(SEMAPHORE), vmaxGetOpenStep(timeline)});
    is_submitted_ = true;
}

void Renderer::end_step() {
    const VmaxSignal signal{SEMAPHORE, vmaxGetOpenStep(timeline)};
    insist([&] { return vmaxEndStep(timeline, &signal, nullptr); });
    is_submitted_ = false;
    if (signal.value > MOST_STEPS_IN_FLIGHT) {
        CHECK_VK(vmaxWaitTimeline(timeline, signal.value - MOST_STEPS_IN_FLIGHT, UINT64_MAX));
    }
    readbacks_.collect();
}

void Renderer::defragment() {
    uint32_t count = 0;
    const VmaxMove* list;
    went_well(vmaxDefragment(services.defragmenter, step_commands, &count, &list));
    moves += count;
    for (uint32_t i = 0; i < count; ++i) {
        if (!list[i].newBuffer && !list[i].newImage) {
            cache.note_dropped(list[i]);
        }
    }
}

void Renderer::receive() {
    const VmaxTransferContext context = services.contexts[HANDING_OVER];
    uint64_t step;
    if (vmaxWaitTransfers(context, handed_over_, 0) == VK_SUCCESS) {
        CHECK_VK(vmaxReceiveTransfers(context, step_commands, handed_over_));
        if (went_well(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, &step))) {
            handed_over_ = step;
        }
    }
}

// Each target is written in one pass, and read in the next.
void Renderer::plan() {
    std::vector<VkBufferCreateInfo> buffers(2 + dice_.below(4));
    std::vector<VmaxTransientResource> resources;
    for (uint32_t pass = 0; pass < buffers.size(); ++pass) {
        buffers[pass] = buffer_info(PASS_BYTES + dice_.size(MIB), COPYABLE);
        resources.push_back({nullptr, &buffers[pass], pass, pass + 1});
    }
    std::vector<VmaxPlannedResource> planned(resources.size());
    const VmaxAliasingPlanInfo info{VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO, nullptr, 0,
                                    uint32_t(resources.size()), resources.data()};
    if (went_well(vmaxPlanAliasing(services.planner, &info, planned.data()))) {
        targets_ = planned;
    }
}

// Carries bytes from per-frame memory through all targets into a readback.
void Renderer::run_passes() {
    const VkDeviceSize size = dice_.size(PASS_BYTES);
    VmaxBufferRange range;
    VmaxReadback readback;
    VkBuffer picture;
    VkDeviceSize picture_offset;
    if (!went_well(vmaxAllocateFrameRange(services.frame_memory, size, 0, &range)) ||
        !went_well(vmaxReserveReadback(services.frame_context, size, &readback, &picture,
                                       &picture_offset))) {
        return;
    }
    const unsigned char* data = dice_.noise();
    memcpy(range.pMappedData, data, size);
    for (uint32_t pass = 0; pass < targets_.size(); ++pass) {
        vmaxRecordAliasingBarrier(services.planner, step_commands, pass);
        copy(range.buffer, targets_[pass].buffer, {range.offset, 0, size});
        range = {targets_[pass].buffer, 0};
    }
    copy(range.buffer, picture, {range.offset, picture_offset, size});
    insist([&] { return vmaxCommitReadback(readback); });
    insist([] { return vmaxRecordTransfers(services.frame_context, step_commands); });
    readbacks_.expect(readback, data, size);
}

void Renderer::stream_tiles() {
    VkBufferCreateInfo info = buffer_info(TILE_COUNT * PAGE, COPYABLE);
    info.flags = VK_BUFFER_CREATE_SPARSE_BINDING_BIT | VK_BUFFER_CREATE_SPARSE_RESIDENCY_BIT;
    if (!sparse_ &&
        !went_well(vmaxCreateSparseBuffer(services.pager, &info, &sparse_buffer_, &sparse_))) {
        return;
    }
    vmaxSetResidentLimit(services.pager, (8 + dice_.below(16)) * PAGE);
    VmaxSparseRegion seen{sparse_};
    seen.bufferOffset = dice_.below(TILE_COUNT - 4) * PAGE;
    seen.bufferSize = (1 + dice_.below(4)) * PAGE;
    VmaxSparseBatch batch{VMAX_STRUCTURE_TYPE_SPARSE_BATCH};
    batch.commitCount = 1;
    batch.pCommits = &seen;
    VmaxSparseResult result;
    if (!went_well(vmaxBindSparse(services.pager, &batch, &result))) {
        return;
    }
    const auto for_each_tile = [](uint32_t count, const VmaxSparseRegion* regions, auto visit) {
        for (const VmaxSparseRegion* it = regions; it < regions + count; ++it) {
            for (VkDeviceSize at = 0; at < it->bufferSize; at += PAGE) {
                visit(uint32_t((it->bufferOffset + at) / PAGE));
            }
        }
    };
    for_each_tile(result.evictedCount, result.pEvicted, [&](uint32_t it) { tiles_.erase(it); });
    for_each_tile(result.committedCount, result.pCommitted, [&](uint32_t it) {
        fill_page(services.frame_context, sparse_buffer_, tiles_, it);
    });
    insist([] { return vmaxRecordTransfers(services.frame_context, step_commands); });
}

void Renderer::fill_page(VmaxTransferContext context, VkBuffer buffer, Pages& pages,
                         uint32_t page) {
    const VmaxBufferRegion region{
        VMAX_STRUCTURE_TYPE_BUFFER_REGION, nullptr, 0, buffer, page * PAGE, PAGE};
    const unsigned char* data = dice_.noise();
    if (went_well(vmaxUploadBuffer(context, &region, data))) {
        pages[page] = data;
    }
}

// With an upload that is still pending.
void Renderer::drop_sparse_buffer() {
    if (!tiles_.empty()) {
        fill_page(services.frame_context, sparse_buffer_, tiles_, tiles_.begin()->first);
    }
    vmaxDestroySparseResourceLater(sparse_);
    sparse_ = nullptr;
    tiles_.clear();
}

// Its uploads stay pending for as long as the dice like, also those to pages that it then loses.
void Renderer::resize_growing_buffer() {
    const VkBufferCreateInfo first = buffer_info(0, COPYABLE);
    VmaxGrowingBufferCreateInfo info{VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO, nullptr,
                                     timeline, &first, HEAP_SIZE};
    info.sparseQueue = dice_.one_in(2) ? sim_queue(sim) : VK_NULL_HANDLE;
    info.defragmenter = services.defragmenter;
    if (!growing_ && !went_well(vmaxCreateGrowingBuffer(allocator, &info, &growing_))) {
        return;
    }
    const uint32_t pages = uint32_t(1 + dice_.below(3 * MIB / PAGE));
    const VmaxSignal bound{VkSemaphore(uintptr_t(2))};
    VmaxGrowth growth;
    if (went_well(vmaxResizeGrowingBuffer(growing_, pages * PAGE, &bound, &growth))) {
        growing_pages_.erase(growing_pages_.lower_bound(pages), growing_pages_.end());
    }
    VmaxGrowingBufferInfo now;
    vmaxGetGrowingBufferInfo(growing_, &now);
    for (int i = 0; i < 3 && now.size >= PAGE; ++i) {
        fill_page(services.contexts[RECORDED], now.buffer, growing_pages_,
                  uint32_t(dice_.below(now.size / PAGE)));
    }
}

void Renderer::drop_growing_buffer() {
    insist([&] { return vmaxDestroyGrowingBufferLater(growing_); });
    growing_ = nullptr;
    growing_pages_.clear();
}

void Renderer::unload() {
    cache.unload_most(0);
    drop_growing_buffer();
    drop_sparse_buffer();
    const VmaxAliasingPlanInfo nothing{VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO};
    CHECK_VK(vmaxPlanAliasing(services.planner, &nothing, nullptr));
    targets_.clear();
}

void Renderer::run_quiet_frame() {
    vmaSetCurrentFrameIndex(allocator, uint32_t(vmaxGetOpenStep(timeline)));
    defragment();
    complete(submit());
}

void Renderer::drain() {
    sim_clear_faults(sim);
    host_memory_fail(host, 0, false);
    if (is_submitted_) {
        end_step();
    }
    // The second frame in a row with nothing left completes the receipts of the first.
    for (int frame = 0, calm_frames = 0; calm_frames < 2; ++frame) {
        CHECK_LT(frame, 1000);
        went_well(vmaxRecordTransfers(services.contexts[RECORDED], step_commands));
        CHECK_VK(vmaxRecordTransfers(services.frame_context, step_commands));
        CHECK(
            went_well(vmaxSubmitTransfers(services.contexts[QUEUED], VK_NULL_HANDLE, 0, nullptr)));
        CHECK(went_well(vmaxSubmitTransfers(services.contexts[HANDING_OVER], VK_NULL_HANDLE, 0,
                                            &handed_over_)));
        sim_complete_transfers(sim, SIZE_MAX);
        receive();
        complete(submit());
        calm_frames += 1;
        for (VmaxTransferContext context : services.contexts) {
            VmaxTicketState state;
            CHECK_VK(vmaxPollTicket(context, vmaxGetTicket(context), &state));
            calm_frames *= state == VMAX_TICKET_STATE_ARRIVED;
        }
    }
}

void Renderer::check_every_byte() {
    readbacks_.collect();
    CHECK_EQ(readbacks_.count(), 0);
    for (const auto& [tile, data] : tiles_) {
        check_bytes("a tile", bound_page(sparse_buffer_, tile), data, PAGE);
    }
    for (const auto& [page, data] : growing_pages_) {
        VmaxGrowingBufferInfo now;
        vmaxGetGrowingBufferInfo(growing_, &now);
        check_bytes("a page of the growing buffer",
                    now.allocation ? bytes_of(now.allocation) + page * PAGE
                                   : bound_page(now.buffer, page),
                    data, PAGE);
    }
    cache.check_every_byte();
    cache.change_routes();
}
