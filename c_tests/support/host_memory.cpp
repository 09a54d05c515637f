// Host allocation callbacks that keep a ledger.
#include "host_memory.h"

#include "check.h"

#include <cstring>
#include <mutex>
#include <new>
#include <unordered_map>

struct HostMemory {
    struct Entry {
        size_t size;
        size_t alignment;
    };

    VkAllocationCallbacks callbacks{};
    std::mutex mutex;
    std::unordered_map<void*, Entry> ledger;
    HostMemoryCounts counts{};
    uint64_t calls_until_refusal = 0;
    bool persistent = false;
    void (*hook)(void*) = nullptr;
    void* hook_data = nullptr;
};

namespace {

using Lock = std::unique_lock<std::mutex>;

constexpr int FRESH_BYTE = 0xA5;
constexpr int FREED_BYTE = 0x5A;

Lock run_hook_and_lock(HostMemory& host) {
    Lock lock(host.mutex);
    if (auto* hook = host.hook) {
        void* data = host.hook_data;
        lock.unlock();
        hook(data);
        lock.lock();
    }
    return lock;
}

VKAPI_ATTR void* VKAPI_CALL allocate(void* user_data, size_t size, size_t alignment,
                                     VkSystemAllocationScope) {
    auto& host = *static_cast<HostMemory*>(user_data);
    CHECK(size > 0 && alignment > 0 && (alignment & (alignment - 1)) == 0);
    Lock lock = run_hook_and_lock(host);
    host.counts.calls += 1;
    if (host.calls_until_refusal != 0 && --host.calls_until_refusal == 0) {
        host.calls_until_refusal = host.persistent ? 1 : 0;
        host.counts.refusals += 1;
        return nullptr;
    }
    void* bytes = memset(operator new (size, std::align_val_t{alignment}), FRESH_BYTE, size);
    host.ledger[bytes] = {size, alignment};
    host.counts.live_allocations += 1;
    host.counts.live_bytes += size;
    return bytes;
}

VKAPI_ATTR void VKAPI_CALL release(void* user_data, void* bytes) {
    if (!bytes) {
        return;
    }
    auto& host = *static_cast<HostMemory*>(user_data);
    Lock lock = run_hook_and_lock(host);
    auto found = host.ledger.find(bytes);
    if (found == host.ledger.end()) {
        FAIL("%p was freed, but is not a live host allocation", bytes);
    }
    HostMemory::Entry entry = found->second;
    host.ledger.erase(found);
    host.counts.live_allocations -= 1;
    host.counts.live_bytes -= entry.size;
    // Through a volatile pointer, since the compiler drops plain stores before a delete.
    void* (*volatile scribble)(void*, int, size_t) = memset;
    operator delete (scribble(bytes, FREED_BYTE, entry.size), std::align_val_t{entry.alignment});
}

// Allocators never reallocate, but a real driver that is given these callbacks may.
VKAPI_ATTR void* VKAPI_CALL reallocate(void* user_data, void* original, size_t size,
                                       size_t alignment, VkSystemAllocationScope scope) {
    void* bytes = size ? allocate(user_data, size, alignment, scope) : nullptr;
    if (bytes && original) {
        auto& host = *static_cast<HostMemory*>(user_data);
        Lock lock(host.mutex);
        size_t old_size = host.ledger.at(original).size;
        memcpy(bytes, original, size < old_size ? size : old_size);
    }
    if (bytes || size == 0) {
        release(user_data, original);
    }
    return bytes;
}

} // namespace

HostMemory* host_memory_create(void) {
    auto* host = new HostMemory;
    host->callbacks = {host, allocate, reallocate, release, nullptr, nullptr};
    return host;
}

void host_memory_destroy(HostMemory* host) {
    CHECK_EQ(host->counts.live_bytes, 0);
    delete host;
}

const VkAllocationCallbacks* host_memory_callbacks(HostMemory* host) {
    return &host->callbacks;
}

HostMemoryCounts host_memory_counts(HostMemory* host) {
    Lock lock(host->mutex);
    return host->counts;
}

void host_memory_fail(HostMemory* host, uint64_t nth, bool persistent) {
    Lock lock(host->mutex);
    host->calls_until_refusal = nth;
    host->persistent = persistent;
}

void host_memory_set_hook(HostMemory* host, void (*hook)(void*), void* user_data) {
    Lock lock(host->mutex);
    host->hook = hook;
    host->hook_data = user_data;
}
