// A compute shader that reads every byte of a list of buffers, so that a frame's time shows which
// memory they are in. It adds up their words, which proves that it has read the right contents.
#pragma once

#include <vector>

#include "harness/allocator.hpp"
#include "harness/commands.hpp"

namespace bench {

class BufferReader {
public:
    static constexpr size_t kFramesInFlight = 2;
    /// What a buffer needs in order to be read, and what its size must be a multiple of.
    static constexpr VkBufferUsageFlags kUsage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                                 VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    static constexpr uint32_t kVectorSize = 16;

    BufferReader(const Gpu& gpu, VmaAllocator allocator, size_t count)
        : gpu_(gpu), allocator_(allocator), entries_(count), sums_(count) {
        createPipeline();
        table_ = create(tableSize(), automatic());
        sum_ = create(sizeof(uint32_t), automatic());
        for (Buffer& buffer : staging_) {
            buffer = create(tableSize(), automatic(kHostAccess));
        }
        Commands commands(gpu, gpu.queue);
        BENCH_VK(gpu, vkCmdFillBuffer)(commands.begin(), sum_.handle, 0, VK_WHOLE_SIZE, 0);
        commands.submitAndWait();
    }
    BufferReader(const BufferReader&) = delete;
    /// The GPU must be done. Fails unless the shader has read what `set` said.
    ~BufferReader() {
        expect(readSum() == expectedSum_, "the shader has read other contents than were written");
        for (const Buffer& buffer : {table_, sum_, staging_[0], staging_[1]}) {
            vmaDestroyBuffer(allocator_, buffer.handle, buffer.allocation);
        }
        BENCH_VK(gpu_, vkDestroyPipeline)(gpu_.device, pipeline_, nullptr);
        BENCH_VK(gpu_, vkDestroyPipelineLayout)(gpu_.device, layout_, nullptr);
    }

    /// Puts a buffer in the list, each word of which holds `word`.
    void set(size_t index, VkBuffer buffer, uint32_t size, uint32_t word) {
        entries_[index] = {addressOf(buffer), size / kVectorSize, 0};
        const uint32_t sum = word * uint32_t(size / sizeof word);
        listSum_ += sum - sums_[index];
        sums_[index] = sum;
    }

    /// The frame that was recorded `kFramesInFlight` calls ago must have completed.
    void record(VkCommandBuffer commands) {
        const Buffer& staging = staging_[frame_++ % kFramesInFlight];
        check(vmaCopyMemoryToAllocation(allocator_, entries_.data(), staging.allocation, 0,
                                        tableSize()));
        const VkBufferCopy whole{0, 0, tableSize()};
        const VkDeviceAddress arguments[] = {addressOf(table_.handle), addressOf(sum_.handle)};
        recordBarrier(commands);
        copy_(commands, staging.handle, table_.handle, 1, &whole);
        recordBarrier(commands);
        bind_(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_);
        push_(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof arguments, arguments);
        dispatch_(commands, kGroupsPerBuffer, uint32_t(entries_.size()), 1);
        expectedSum_ += listSum_;
    }

private:
    /// So that no large or slow buffer is left to one group while the rest of the GPU idles.
    static constexpr uint32_t kGroupsPerBuffer = 4;
    static constexpr VmaAllocationCreateFlags kHostAccess =
        VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT | VMA_ALLOCATION_CREATE_MAPPED_BIT;

    struct Entry {
        VkDeviceAddress address;
        uint32_t vectorCount;
        uint32_t padding;
    };

    VkDeviceSize tableSize() const { return entries_.size() * sizeof(Entry); }

    Buffer create(VkDeviceSize size, const VmaAllocationCreateInfo& memory) const {
        const VkBufferCreateInfo info = bufferInfo(size, kUsage);
        Buffer made;
        check(vmaCreateBuffer(allocator_, &info, &memory, &made.handle, &made.allocation, nullptr));
        return made;
    }

    VkDeviceAddress addressOf(VkBuffer buffer) const {
        auto info = vulkan<VkBufferDeviceAddressInfo>(VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO);
        info.buffer = buffer;
        return address_(gpu_.device, &info);
    }

    void createPipeline() {
        static constexpr uint32_t kCode[] = {
#include "buffer_reader.spv.inc"
        };
        auto code = vulkan<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
        code.codeSize = sizeof kCode;
        code.pCode = kCode;
        VkShaderModule shader;
        check(BENCH_VK(gpu_, vkCreateShaderModule)(gpu_.device, &code, nullptr, &shader));

        const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                        2 * sizeof(VkDeviceAddress)};
        auto layout =
            vulkan<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
        layout.pushConstantRangeCount = 1;
        layout.pPushConstantRanges = &range;
        check(BENCH_VK(gpu_, vkCreatePipelineLayout)(gpu_.device, &layout, nullptr, &layout_));

        auto info =
            vulkan<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
        info.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
        info.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
        info.stage.module = shader;
        info.stage.pName = "main";
        info.layout = layout_;
        const auto createPipelines = BENCH_VK(gpu_, vkCreateComputePipelines);
        check(createPipelines(gpu_.device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline_));
        BENCH_VK(gpu_, vkDestroyShaderModule)(gpu_.device, shader, nullptr);
    }

    void recordBarrier(VkCommandBuffer commands) const {
        constexpr VkPipelineStageFlags kStages =
            VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
        const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                      VK_ACCESS_MEMORY_WRITE_BIT,
                                      VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
        barrier_(commands, kStages, kStages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0,
                 nullptr, 0, nullptr);
    }

    uint32_t readSum() const {
        uint32_t sum;
        Commands commands(gpu_, gpu_.queue);
        const VkCommandBuffer buffer = commands.begin();
        const VkBufferCopy word{0, 0, sizeof sum};
        recordBarrier(buffer);
        copy_(buffer, sum_.handle, staging_[0].handle, 1, &word);
        recordBarrier(buffer);
        commands.submitAndWait();
        check(vmaCopyAllocationToMemory(allocator_, staging_[0].allocation, 0, &sum, sizeof sum));
        return sum;
    }

    const Gpu& gpu_;
    VmaAllocator allocator_;
    std::vector<Entry> entries_;
    /// Of each entry's words, of all entries' words, and of all that were recorded. They wrap
    /// around, as the shader's sum does.
    std::vector<uint32_t> sums_;
    uint32_t listSum_ = 0, expectedSum_ = 0;
    size_t frame_ = 0;
    Buffer table_, sum_, staging_[kFramesInFlight];
    VkPipelineLayout layout_;
    VkPipeline pipeline_;
    PFN_vkGetBufferDeviceAddress address_ = BENCH_VK(gpu_, vkGetBufferDeviceAddress);
    PFN_vkCmdPipelineBarrier barrier_ = BENCH_VK(gpu_, vkCmdPipelineBarrier);
    PFN_vkCmdCopyBuffer copy_ = BENCH_VK(gpu_, vkCmdCopyBuffer);
    PFN_vkCmdBindPipeline bind_ = BENCH_VK(gpu_, vkCmdBindPipeline);
    PFN_vkCmdPushConstants push_ = BENCH_VK(gpu_, vkCmdPushConstants);
    PFN_vkCmdDispatch dispatch_ = BENCH_VK(gpu_, vkCmdDispatch);
};

} // namespace bench
