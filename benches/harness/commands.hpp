// One command buffer, for workloads that make the GPU work.
#pragma once

#include "harness/gpu.hpp"
#include "harness/resources.hpp"

namespace bench {

class Commands {
public:
    Commands(const Gpu& gpu, const Queue& queue) : gpu_(gpu), queue_(queue.handle) {
        auto pool = vulkan<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
        pool.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
        pool.queueFamilyIndex = queue.family;
        check(BENCH_VK(gpu, vkCreateCommandPool)(gpu.device, &pool, nullptr, &pool_));
        auto buffer =
            vulkan<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
        buffer.commandPool = pool_;
        buffer.commandBufferCount = 1;
        check(BENCH_VK(gpu, vkAllocateCommandBuffers)(gpu.device, &buffer, &buffer_));
    }
    Commands(const Commands&) = delete;
    ~Commands() { BENCH_VK(gpu_, vkDestroyCommandPool)(gpu_.device, pool_, nullptr); }

    VkCommandBuffer begin() {
        auto info = vulkan<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
        info.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
        check(begin_(buffer_, &info));
        return buffer_;
    }

    void submitAndWait() {
        check(end_(buffer_));
        auto info = vulkan<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
        info.commandBufferCount = 1;
        info.pCommandBuffers = &buffer_;
        check(submit_(queue_, 1, &info, VK_NULL_HANDLE));
        check(wait_(queue_));
    }

private:
    const Gpu& gpu_;
    VkQueue queue_;
    VkCommandPool pool_ = VK_NULL_HANDLE;
    VkCommandBuffer buffer_ = VK_NULL_HANDLE;
    PFN_vkBeginCommandBuffer begin_ = BENCH_VK(gpu_, vkBeginCommandBuffer);
    PFN_vkEndCommandBuffer end_ = BENCH_VK(gpu_, vkEndCommandBuffer);
    PFN_vkQueueSubmit submit_ = BENCH_VK(gpu_, vkQueueSubmit);
    PFN_vkQueueWaitIdle wait_ = BENCH_VK(gpu_, vkQueueWaitIdle);
};

} // namespace bench
