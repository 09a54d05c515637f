// Pages, on Windows and on POSIX systems.
#include "pages.hpp"

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

namespace sim {

unsigned char* Pages::reserve(uint64_t size) {
    if (start_ || size != static_cast<size_t>(size)) {
        return start_;
    }
    size_ = static_cast<size_t>(size);
#ifdef _WIN32
    void* start = VirtualAlloc(nullptr, size_, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
#else
    void* start = mmap(nullptr, size_, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    start = start == MAP_FAILED ? nullptr : start;
#endif
    return start_ = static_cast<unsigned char*>(start);
}

void Pages::release() {
    if (start_) {
#ifdef _WIN32
        VirtualFree(start_, 0, MEM_RELEASE);
#else
        munmap(start_, size_);
#endif
    }
    start_ = nullptr;
}

} // namespace sim
