// Things that make the library send a message, one of each kind that a macro may treat apart.
#pragma once

#include "fixture.h"

static inline void make_a_refused_call(void) {
    Fixture f = start();
    Buffer buffer;
    VmaAllocationCreateFlags contradiction =
        VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT | VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT;
    CHECK_EQ(try_buffer(f.allocator, 256, contradiction, &buffer), VK_ERROR_FEATURE_NOT_PRESENT);
    stop(f);
}

static inline void leak_an_allocation(const char* name) {
    Fixture f = start();
    Buffer buffer = mapped_buffer(f.allocator, 256);
    vmaSetAllocationName(f.allocator, buffer.allocation, name);
    vmaDestroyBuffer(f.allocator, buffer.handle, NULL);
    stop(f);
}
