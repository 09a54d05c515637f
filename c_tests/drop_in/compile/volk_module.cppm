// A C++20 module that exports the function which fills a table from volk, and a wrapper of it.

module;

#include <volk.h>

#include <vk_mem_alloc.h>

export module vma;

export using ::vmaImportVulkanFunctionsFromVolk;

export inline VkResult import_functions(const VmaAllocatorCreateInfo& info,
                                        VmaVulkanFunctions& functions) {
    return vmaImportVulkanFunctionsFromVolk(&info, &functions);
}
