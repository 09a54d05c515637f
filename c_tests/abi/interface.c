// Holds the header and the library to facts.inc: names, signatures, sizes, offsets and constants.
//
// In a build with VMA 3.3's layouts this also runs with VMA's own header, which checks the facts.

#include "win32_types.h"

#include "check.h"

#include <stddef.h>
#include <vk_mem_alloc.h>

#ifdef VMAX_ABI_3_3
#define SINCE_3_4 0
#else
#define SINCE_3_4 1
#endif

#define CHECK_TYPE(what, actual, ...)                                                              \
    test_context("%s", what);                                                                      \
    CHECK(__builtin_types_compatible_p(actual, __VA_ARGS__));

// On a 32-bit target, sizes follow from the members' types, which are checked everywhere.
#define CHECK_BYTES(actual, expected)                                                              \
    if (sizeof(void*) == 8) {                                                                      \
        CHECK_EQ(actual, expected);                                                                \
    }

#define CONSTANT(name, value) CHECK_EQ(name, value);
#define TYPE(name, size) CHECK_BYTES(sizeof(name), size)
#define MEMBER(owner, type, name, offset)                                                          \
    CHECK_TYPE(#owner "::" #name, __typeof__(((owner*)0)->name)*, __typeof__(type)*)               \
    CHECK_BYTES(offsetof(owner, name), offset)
#define CALLBACK_TYPE(name, result, ...) CHECK_TYPE(#name, name, result(VKAPI_PTR*)(__VA_ARGS__))
// Storing the address makes the linker find the function.
#define FUNCTION(name, result, ...)                                                                \
    CHECK_TYPE(#name, __typeof__(name), result(__VA_ARGS__))                                       \
    linked_function = (void (*)(void))name;

static void (*volatile linked_function)(void);

TEST(every_constant_type_member_and_function_is_as_in_vma){
#include "facts.inc"
}

TEST(handles_are_declared_as_programs_forward_declare_them) {
    CHECK_TYPE("allocator", VmaAllocator, struct VmaAllocator_T*)
    CHECK_TYPE("pool", VmaPool, struct VmaPool_T*)
    CHECK_TYPE("allocation", VmaAllocation, struct VmaAllocation_T*)
    CHECK_TYPE("context", VmaDefragmentationContext, struct VmaDefragmentationContext_T*)
    CHECK_TYPE("virtual block", VmaVirtualBlock, struct VmaVirtualBlock_T*)
#if VK_USE_64_BIT_PTR_DEFINES
    CHECK_TYPE("virtual allocation", VmaVirtualAllocation, struct VmaVirtualAllocation_T*)
#else
    CHECK_TYPE("virtual allocation", VmaVirtualAllocation, uint64_t)
#endif
}

TEST(feature_macros_follow_the_vulkan_header) {
#if SINCE_3_4
    CHECK_EQ(VMA_VERSION, 12599296);
    CHECK(VMA_GET_PHYSICAL_DEVICE_PROPERTIES2);
#endif
    CHECK_EQ(VMA_VULKAN_VERSION, 1000000 + 1000 * VK_API_VERSION_MINOR(VK_HEADER_VERSION_COMPLETE));
    CHECK(VMA_DEDICATED_ALLOCATION && VMA_BIND_MEMORY2 && VMA_MEMORY_BUDGET);
    CHECK(VMA_BUFFER_DEVICE_ADDRESS && VMA_MEMORY_PRIORITY && VMA_KHR_MAINTENANCE4);
    CHECK(VMA_EXTERNAL_MEMORY && VMA_EXTERNAL_MEMORY_WIN32 && VMA_STATS_STRING_ENABLED);
    CHECK_EQ(VMA_KHR_MAINTENANCE5, VK_HEADER_VERSION >= 260);
}
