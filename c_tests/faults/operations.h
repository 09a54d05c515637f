// The operations that faults are swept over.
#pragma once

#include "resources.h"

// An operation runs on a fresh allocator of the Mali-G76, and may run several times on it. Whatever
// its result, it leaves nothing of its own behind. It checks its outputs, and returns the first
// error that it meets.
typedef struct Operation {
    const char* name;
    VkResult (*run)(void);
} Operation;

extern const Operation OPERATIONS[];
extern const size_t OPERATION_COUNT;

// The Mali-G76's host-visible types.
enum { COHERENT_TYPE = 0, NON_COHERENT_TYPE = 1 };
