// Zeroed address space whose pages are committed when first touched, so that simulated heaps can be
// far larger than the machine's memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sim {

class Pages {
public:
    Pages() = default;
    Pages(const Pages&) = delete;
    Pages& operator=(const Pages&) = delete;
    ~Pages() { release(); }

    // The same address until `release`. Null if the system has no such room.
    unsigned char* reserve(uint64_t size);
    void release();

private:
    unsigned char* start_ = nullptr;
    size_t size_ = 0;
};

} // namespace sim
