// The functions under comparison, as a table that either library can fill.
//
// VMA 3.4 only appended to the structs of 3.3, so the peer reads ours correctly.
#pragma once

#include <vk_mem_alloc.h>

#define API_FUNCTIONS(X)                                                                           \
    X(vmaCreateAllocator)                                                                          \
    X(vmaDestroyAllocator)                                                                         \
    X(vmaCalculateStatistics)                                                                      \
    X(vmaGetHeapBudgets)                                                                           \
    X(vmaFindMemoryTypeIndex)                                                                      \
    X(vmaFindMemoryTypeIndexForBufferInfo)                                                         \
    X(vmaFindMemoryTypeIndexForImageInfo)                                                          \
    X(vmaCreatePool)                                                                               \
    X(vmaDestroyPool)                                                                              \
    X(vmaAllocateMemory)                                                                           \
    X(vmaGetAllocationInfo2)                                                                       \
    X(vmaCreateBuffer)                                                                             \
    X(vmaDestroyBuffer)                                                                            \
    X(vmaCreateImage)                                                                              \
    X(vmaDestroyImage)                                                                             \
    X(vmaCreateVirtualBlock)                                                                       \
    X(vmaDestroyVirtualBlock)                                                                      \
    X(vmaVirtualAllocate)                                                                          \
    X(vmaVirtualFree)                                                                              \
    X(vmaClearVirtualBlock)

#define API_MEMBER(name) __typeof__(name)* name##_;
#define API_VALUE(name) name,

typedef struct Api {
    API_FUNCTIONS(API_MEMBER)
} Api;

#ifdef __cplusplus
extern "C" const Api PEER_API;
#else
extern const Api PEER_API;
#endif
