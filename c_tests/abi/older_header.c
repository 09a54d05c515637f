// A program compiled against VMA 3.3's own header, and linked to the library built for it.

#include "check.h"
#include "sim_vma.h"

#include <sys/mman.h>
#include <unistd.h>

// Copies a struct to the very end of a page, so that reading a byte past it faults.
static const void* before_unreadable_page(const void* data, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    CHECK_EQ(mprotect(pages + page, page, PROT_NONE), 0);
    return memcpy(pages + page - size, data, size);
}

TEST(nothing_is_read_past_the_shorter_structs) {
    CHECK_EQ(sizeof(VmaVulkanFunctions), 216);
    CHECK_EQ(sizeof(VmaAllocationCreateInfo), 48);

    SimGpu gpu = sim_gpu("nvidia-gtx1650");
    Sim* sim = sim_create(&gpu, NULL);
    VmaVulkanFunctions functions = sim_direct_functions(sim);
    VmaAllocatorCreateInfo info =
        sim_allocator_info(sim, before_unreadable_page(&functions, sizeof functions));
    info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    VmaAllocator allocator;
    CHECK_VK(vmaCreateAllocator(&info, &allocator));

    const VmaAllocationCreateInfo wanted = {.usage = VMA_MEMORY_USAGE_GPU_ONLY};
    const VmaAllocationCreateInfo* request = before_unreadable_page(&wanted, sizeof wanted);
    const VkMemoryRequirements needs = {.size = 4096, .alignment = 16, .memoryTypeBits = ~0u};
    const VkBufferCreateInfo buffer_info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                            .size = 4096,
                                            .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT};
    const VkImageCreateInfo image_info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                          .imageType = VK_IMAGE_TYPE_2D,
                                          .format = VK_FORMAT_R8G8B8A8_UNORM,
                                          .extent = {64, 64, 1},
                                          .mipLevels = 1,
                                          .arrayLayers = 1,
                                          .samples = VK_SAMPLE_COUNT_1_BIT,
                                          .usage = VK_IMAGE_USAGE_SAMPLED_BIT};

    // Every function of 3.3 that takes a VmaAllocationCreateInfo.
    uint32_t type;
    CHECK_VK(vmaFindMemoryTypeIndex(allocator, ~0u, request, &type));
    CHECK_VK(vmaFindMemoryTypeIndexForBufferInfo(allocator, &buffer_info, request, &type));
    CHECK_VK(vmaFindMemoryTypeIndexForImageInfo(allocator, &image_info, request, &type));
    VkBuffer buffer, aligned;
    VkImage image;
    VmaAllocation made[8];
    CHECK_VK(vmaCreateBuffer(allocator, &buffer_info, request, &buffer, &made[0], NULL));
    CHECK_VK(vmaCreateBufferWithAlignment(allocator, &buffer_info, request, 1024, &aligned,
                                          &made[1], NULL));
    CHECK_VK(vmaCreateImage(allocator, &image_info, request, &image, &made[2], NULL));
    CHECK_VK(vmaAllocateMemory(allocator, &needs, request, &made[3], NULL));
    CHECK_VK(vmaAllocateMemoryForBuffer(allocator, buffer, request, &made[4], NULL));
    CHECK_VK(vmaAllocateMemoryForImage(allocator, image, request, &made[5], NULL));
    CHECK_VK(vmaAllocateMemoryPages(allocator, &needs, request, 2, &made[6], NULL));

    VmaTotalStatistics statistics;
    vmaCalculateStatistics(allocator, &statistics);
    CHECK_EQ(statistics.total.statistics.allocationCount, COUNT_OF(made));

    vmaDestroyBuffer(allocator, buffer, NULL);
    vmaDestroyBuffer(allocator, aligned, NULL);
    vmaDestroyImage(allocator, image, NULL);
    vmaFreeMemoryPages(allocator, COUNT_OF(made), made);
    vmaDestroyAllocator(allocator);
    sim_destroy(sim);
}
