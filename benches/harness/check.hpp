// Checks that end the worker, so that a call that fails can never look fast.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdio>
#include <cstdlib>

namespace bench {

/// Exits without unwinding, since other threads may be in the middle of a workload.
[[noreturn, gnu::cold, gnu::noinline]] inline void fail(const char* file, int line,
                                                        const char* what, int result) {
    std::fprintf(stderr, "%s:%d: %s", file, line, what);
    if (result != VK_SUCCESS) {
        std::fprintf(stderr, " (VkResult %d)", result);
    }
    std::fputc('\n', stderr);
    std::_Exit(EXIT_FAILURE);
}

inline void check(VkResult result, const char* file = __builtin_FILE(),
                  int line = __builtin_LINE()) {
    if (result != VK_SUCCESS) {
        fail(file, line, "a call failed", result);
    }
}

inline void expect(bool holds, const char* complaint, const char* file = __builtin_FILE(),
                   int line = __builtin_LINE()) {
    if (!holds) {
        fail(file, line, complaint, VK_SUCCESS);
    }
}

} // namespace bench
