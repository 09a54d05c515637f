// The smallest program that runs the library. It needs no device and no implementation file.

#include <stdio.h>
#include <vk_mem_alloc.h>

#ifdef WITH_NEIGHBOUR
int neighbour_survives_a_panic(void);
#endif

int main(void) {
    const VmaVirtualBlockCreateInfo block_info = {.size = 1000};
    const VmaVirtualAllocationCreateInfo more_than_half = {.size = 600};
    VmaVirtualBlock block;
    VmaVirtualAllocation first, second;
    if (vmaCreateVirtualBlock(&block_info, &block) != VK_SUCCESS ||
        vmaVirtualAllocate(block, &more_than_half, &first, NULL) != VK_SUCCESS ||
        vmaVirtualAllocate(block, &more_than_half, &second, NULL) == VK_SUCCESS) {
        fputs("the virtual block did not hold exactly one allocation\n", stderr);
        return 1;
    }
    vmaVirtualFree(block, first);
    vmaDestroyVirtualBlock(block);

#ifdef WITH_NEIGHBOUR
    return neighbour_survives_a_panic() ? 0 : 1;
#else
    return 0;
#endif
}
