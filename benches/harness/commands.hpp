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
        auto fence = vulkan<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO);
        fence.flags = VK_FENCE_CREATE_SIGNALED_BIT;
        check(BENCH_VK(gpu, vkCreateFence)(gpu.device, &fence, nullptr, &fence_));
    }
    Commands(const Commands&) = delete;
    ~Commands() {
        BENCH_VK(gpu_, vkDestroyFence)(gpu_.device, fence_, nullptr);
        BENCH_VK(gpu_, vkDestroyCommandPool)(gpu_.device, pool_, nullptr);
    }

    VkCommandBuffer begin() {
        auto info = vulkan<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
        info.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
        check(begin_(buffer_, &info));
        return buffer_;
    }

    void submitAndWait() {
        submitWith(VK_NULL_HANDLE);
        check(wait_(queue_));
    }

    /// Returns the fence that the commands signal. Call `wait` before the next `begin`.
    VkFence submit() {
        check(resetFences_(gpu_.device, 1, &fence_));
        submitWith(fence_);
        return fence_;
    }
    /// For the last `submit`, if there was one.
    void wait() { check(waitForFences_(gpu_.device, 1, &fence_, VK_TRUE, UINT64_MAX)); }

private:
    void submitWith(VkFence fence) {
        check(end_(buffer_));
        auto info = vulkan<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
        info.commandBufferCount = 1;
        info.pCommandBuffers = &buffer_;
        check(submit_(queue_, 1, &info, fence));
    }

    const Gpu& gpu_;
    VkQueue queue_;
    VkCommandPool pool_ = VK_NULL_HANDLE;
    VkCommandBuffer buffer_ = VK_NULL_HANDLE;
    VkFence fence_ = VK_NULL_HANDLE;
    PFN_vkResetFences resetFences_ = BENCH_VK(gpu_, vkResetFences);
    PFN_vkWaitForFences waitForFences_ = BENCH_VK(gpu_, vkWaitForFences);
    PFN_vkBeginCommandBuffer begin_ = BENCH_VK(gpu_, vkBeginCommandBuffer);
    PFN_vkEndCommandBuffer end_ = BENCH_VK(gpu_, vkEndCommandBuffer);
    PFN_vkQueueSubmit submit_ = BENCH_VK(gpu_, vkQueueSubmit);
    PFN_vkQueueWaitIdle wait_ = BENCH_VK(gpu_, vkQueueWaitIdle);
};

} // namespace bench
