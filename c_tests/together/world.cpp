// Sets up the services, and has what the loaders and the renderer share.
#include "world.hpp"

#include "sim/sparse.hpp"

#include <algorithm>
#include <cstring>

Services services;
bool is_discrete;

const unsigned char* Dice::noise() {
    static const std::vector<uint64_t> words = [] {
        std::vector<uint64_t> made(2 * MIB / sizeof(uint64_t));
        Random source{1};
        std::generate(made.begin(), made.end(), [&] { return random_next(&source); });
        return made;
    }();
    return reinterpret_cast<const unsigned char*>(words.data()) + below(MIB);
}

bool went_well(VkResult result) {
    if (result < 0 && result != OUT_OF_MEMORY && result != VK_ERROR_OUT_OF_HOST_MEMORY &&
        result != VK_ERROR_MEMORY_MAP_FAILED) {
        FAIL("VkResult %d, after these messages:\n%s", result, messages_text(messages));
    }
    return result >= 0;
}

void check_bytes(const char* what, const void* found, const void* expected, size_t size) {
    if (memcmp(found, expected, size) != 0) {
        const auto* first = static_cast<const char*>(found);
        const auto* wrong =
            std::mismatch(first, first + size, static_cast<const char*>(expected)).first;
        FAIL("%s of %zu bytes is wrong from byte %zu on", what, size, size_t(wrong - first));
    }
}

void Readbacks::expect(VmaxReadback readback, const unsigned char* bytes, size_t size) {
    open_.emplace_back(readback, Bytes(bytes, bytes + size));
}

void Readbacks::collect() {
    open_.remove_if([](const auto& open) {
        const void* data;
        size_t size;
        const VkResult result = vmaxPollReadback(open.first, &data, &size);
        if (!went_well(result) || result == VK_NOT_READY) {
            return false;
        }
        CHECK_EQ(size, open.second.size());
        check_bytes("a readback", data, open.second.data(), size);
        vmaxDestroyReadback(open.first);
        return true;
    });
}

namespace {

// In each of them, heap 0 is the one that resources prefer.
const SimGpu* choose_gpu(Dice& dice) {
    static SimGpu gpu;
    const SimGpu gpus[] = {sim_gpu(DISCRETE), sim_gpu("nvidia-rtx5080-rebar"),
                           *one_type(PLAIN_MEMORY), sim_gpu("mali-g76")};
    const size_t choice = dice.below(COUNT_OF(gpus));
    gpu = gpus[choice];
    is_discrete = choice < 2;
    for (VkMemoryHeap& heap : gpu.heaps) {
        heap.size = HEAP_SIZE;
    }
    return &gpu;
}

VmaxTransferContext new_context(Dice& dice, Route route, VkDeviceSize recording_limit) {
    const VmaxTransferSettings settings{VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS, nullptr,
                                        recording_limit};
    VmaxTransferContextCreateInfo info{VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO, &settings};
    info.flags = dice.one_in(2) ? VMAX_TRANSFER_CONTEXT_CREATE_ALWAYS_STAGE_BIT : 0;
    info.stagingSize = dice.one_in(4) ? 0 : 256 * KIB << dice.below(4);
    if (route == RECORDED) {
        info.timeline = timeline;
    } else if (route == QUEUED) {
        info.queue = dice.one_in(2) ? sim_queue(sim) : sim_second_queue(sim);
    } else {
        info.flags |= VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT;
        info.queueFamilyIndex = SIM_TRANSFER_FAMILY;
        info.queue = sim_transfer_queue(sim);
    }
    VmaxTransferContext context;
    CHECK_VK(vmaxCreateTransferContext(allocator, &info, &context));
    return context;
}

} // namespace

void open_world(Dice& dice) {
    Setup setup{};
    setup.custom_gpu = choose_gpu(dice);
    setup.may_alias = true;
    setup.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    open_timeline(setup);
    sim_controls(sim)->endless_waits_complete = true;
    sim_controls(sim)->transfer_family = VK_QUEUE_TRANSFER_BIT;
    sim_controls(sim)->has_second_queue = true;
    sim_sparse(sim).pages_may_move = true;

    for (Route route : {RECORDED, QUEUED, HANDING_OVER}) {
        services.contexts[route] = new_context(dice, route, dice.one_in(2) ? 256 * KIB : 0);
    }
    services.frame_context = new_context(dice, RECORDED, 0);

    // No limit on time, which would keep a seed from repeating its run. The limit on bytes admits
    // the largest resource.
    const VmaxDefragmenterCreateInfo defragmenter{VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
                                                  nullptr,
                                                  timeline,
                                                  nullptr,
                                                  (MIB + MIB / 4) << dice.below(3),
                                                  UINT32_MAX,
                                                  1};
    CHECK_VK(vmaxCreateDefragmenter(allocator, &defragmenter, &services.defragmenter));
    set_residency(0, false);
    VmaxBufferPoolCreateInfo pool{VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO, nullptr, timeline,
                                  COPYABLE};
    pool.bufferSize = 128 * KIB;
    CHECK_VK(vmaxCreateBufferPool(allocator, &pool, &services.ranges));
    pool.sType = VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO;
    pool.bufferSize = FIRST_FRAME_BUFFER;
    CHECK_VK(vmaxCreateFrameMemory(allocator, &pool, &services.frame_memory));
    const VmaxAliasingPlannerCreateInfo planner{VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO,
                                                nullptr, timeline};
    CHECK_VK(vmaxCreateAliasingPlanner(allocator, &planner, &services.planner));
    const VmaxPagerCreateInfo pager{VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO, nullptr, timeline,
                                    sim_queue(sim), MIB};
    CHECK_VK(vmaxCreatePager(allocator, &pager, &services.pager));
}

void set_budget(VkDeviceSize budget) {
    sim_set_budget(sim, 0, budget, 0);
}

void set_residency(float threshold, bool is_pageable) {
    const VmaxResidencySettings settings{VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS, nullptr, threshold,
                                         UINT32_MAX, is_pageable};
    CHECK_VK(vmaxSetResidencySettings(services.defragmenter, &settings));
}

VmaxResidencyStatistics residency() {
    VmaxResidencyStatistics statistics;
    vmaxGetResidencyStatistics(services.defragmenter, &statistics);
    return statistics;
}

bool is_in_best_heap(const VmaAllocationInfo& allocation) {
    const VkPhysicalDeviceMemoryProperties* memory;
    vmaGetMemoryProperties(allocator, &memory);
    return memory->memoryTypes[allocation.memoryType].heapIndex == 0;
}

void close_world() {
    for (VmaxTransferContext context : services.contexts) {
        vmaxDestroyTransferContext(context);
    }
    vmaxDestroyTransferContext(services.frame_context);
    vmaxDestroyDefragmenter(services.defragmenter);
    vmaxDestroyBufferPool(services.ranges);
    vmaxDestroyFrameMemory(services.frame_memory);
    vmaxDestroyAliasingPlanner(services.planner);
    vmaxDestroyPager(services.pager);
    finish();
}
