// Compiles the peer, AMD's VMA, from its package. It finds Vulkan's functions as our library does
// here: through the two `vkGet*ProcAddr` that the harness passes in.
#define VMA_IMPLEMENTATION
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_DYNAMIC_VULKAN_FUNCTIONS 1
#include <vk_mem_alloc.h>
