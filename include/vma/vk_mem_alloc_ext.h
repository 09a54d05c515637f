// For programs that include <vma/vk_mem_alloc_ext.h>, as the Vulkan SDK lays it out.
#include "../vk_mem_alloc_ext.h"
