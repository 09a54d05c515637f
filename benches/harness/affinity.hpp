// Which cores a workload runs on. A virtual machine's cores can differ in speed by half, and for
// seconds at a time, so both libraries get the same one.
#pragma once

#include <sched.h>

#include "harness/check.hpp"

namespace bench {

/// The cores that the process was started with.
inline const cpu_set_t& allowedCores() {
    static const cpu_set_t cores = [] {
        cpu_set_t found;
        expect(sched_getaffinity(0, sizeof found, &found) == 0, "the allowed cores are unknown");
        return found;
    }();
    return cores;
}

/// Applies to the calling thread, and to those that it starts.
inline void useCores(const cpu_set_t& cores) {
    expect(sched_setaffinity(0, sizeof cores, &cores) == 0, "the cores could not be chosen");
}

/// Counts down from the last, since the first tends to serve interrupts.
inline void useOneCore(int fromLast = 0) {
    fromLast %= CPU_COUNT(&allowedCores());
    int core = CPU_SETSIZE - 1;
    while (!CPU_ISSET(core, &allowedCores()) || fromLast-- > 0) {
        --core;
    }
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    useCores(one);
}

} // namespace bench
