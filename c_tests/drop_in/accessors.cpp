// A tutorial's one big file: it calls members of VMA's allocation class, and uses standard headers
// that it does not include.

#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include "vma/vk_mem_alloc.h"

#include "fixture.h"

TEST(the_accessors_describe_the_allocation) {
    SimGpu gpu = plain_gpu();
    gpu.types[gpu.type_count++] = gpu.types[0];
    gpu.types[0].propertyFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    Fixture f = start_on(gpu);
    Buffer first = mapped_buffer(f.allocator, 100);
    Buffer second = mapped_buffer(f.allocator, 300);
    CHECK_NE(first.info.offset, second.info.offset);
    for (const Buffer& buffer : {first, second}) {
        vmaSetAllocationName(f.allocator, buffer.allocation, "mesh");
        vmaSetAllocationUserData(f.allocator, buffer.allocation, &f);
        const VmaAllocation_T& constant = *buffer.allocation;
        CHECK_STR_EQ(constant.GetName(), "mesh");
        CHECK_EQ(constant.GetUserData(), &f);
        CHECK_EQ(buffer.info.memoryType, 1);
        CHECK_EQ(constant.GetMemoryTypeIndex(), 1);
        CHECK_EQ(buffer.allocation->GetMemory(), buffer.info.deviceMemory);
        CHECK_EQ(buffer.allocation->GetOffset(), buffer.info.offset);
        CHECK_EQ(buffer.allocation->GetSize(), buffer.info.size);
        CHECK_EQ(buffer.allocation->GetMappedData(), buffer.info.pMappedData);
        destroy_buffer(f.allocator, buffer);
    }
    stop(f);
}

TEST(vmas_small_macros_are_there) {
    VMA_HEAVY_ASSERT(true);
    VMA_DEBUG_LOG("text");
    CHECK(VMA_MIN(2, 3) == 2 && VMA_MAX(2, 3) == 3);
    static_assert(std::is_null_pointer<decltype(VMA_NULL)>::value);
}

// One name from each header that the implementation part promises.
using std::abort, std::atomic, std::is_same, std::memcpy, std::mutex, std::printf,
    std::shared_mutex, std::sort, std::strtoimax, std::swap, std::uint8_t;
#ifndef assert
#error <cassert> is missing
#endif
