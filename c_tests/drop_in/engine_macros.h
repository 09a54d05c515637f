// The macros of an engine that configures VMA heavily. settings.c checks that they take effect.
#pragma once

#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_DEBUG_MARGIN 64
#define VMA_DEBUG_DETECT_CORRUPTION 1
#define VMA_DEBUG_INITIALIZE_ALLOCATIONS (1)
#define VMA_MIN_ALIGNMENT 512
#define VMA_DEBUG_MIN_BUFFER_IMAGE_GRANULARITY 8192
#define VMA_SMALL_HEAP_MAX_SIZE (16ULL * 1024 * 1024)
#define VMA_DEFAULT_LARGE_HEAP_BLOCK_SIZE (1024 * 1024)

// None of these exists, so the file compiles only if they are ignored.
#define VMA_MUTEX engine::Mutex
#define VMA_RW_MUTEX engine::SharedMutex
#define VMA_ATOMIC_UINT32 engine::Atomic32
#define VMA_ATOMIC_UINT64 engine::Atomic64
#define VMA_SORT(first, last, less) engine::sort(first, last, less)
