// A tutorial's one big file: it calls members of VMA's allocation class, and uses standard headers
// that it does not include.

#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include "vma/vk_mem_alloc.h"

#include "fixture.h"

TEST(the_four_accessors_describe_the_allocation) {
    Fixture f = start();
    Buffer first = mapped_buffer(f.allocator, 100);
    Buffer second = mapped_buffer(f.allocator, 300);
    CHECK_NE(first.info.offset, second.info.offset);
    for (const Buffer& buffer : {first, second}) {
        CHECK_EQ(buffer.allocation->GetMemory(), buffer.info.deviceMemory);
        CHECK_EQ(buffer.allocation->GetOffset(), buffer.info.offset);
        CHECK_EQ(buffer.allocation->GetSize(), buffer.info.size);
        CHECK_EQ(buffer.allocation->GetMappedData(), buffer.info.pMappedData);
        destroy_buffer(f.allocator, buffer);
    }
    stop(f);
}

// One name from each header that the implementation part promises.
using std::abort, std::atomic, std::is_same, std::memcpy, std::mutex, std::printf, std::sort,
    std::swap, std::uint8_t;
#ifndef assert
#error <cassert> is missing
#endif
