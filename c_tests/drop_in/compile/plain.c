// Nearly every program: forward declarations, both spellings of the path, and no macro.

#include <vulkan/vulkan.h>

struct VmaAllocation_T;
void keep(struct VmaAllocation_T* allocation);

#include <vk_mem_alloc.h>
#include <vma/vk_mem_alloc.h>
#include <vma/vk_mem_alloc_ext.h>

void use(VmaAllocation allocation);
void use(VmaAllocation allocation) {
    keep(allocation);
}

#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>
#include <vk_mem_alloc_ext.h>
