// Prints the memory that the device offers.

#include <stdio.h>

#include "demo.h"

static void print_memory_type(uint32_t index, VkMemoryPropertyFlags flags) {
    // In the order of VkMemoryPropertyFlagBits.
    static const char* const names[] = {"device-local",    "host-visible",     "host-coherent",
                                        "host-cached",     "lazily-allocated", "protected",
                                        "device-coherent", "device-uncached",  "rdma-capable"};
    printf("    type %u:%s", index, flags ? "" : " no properties");
    for (unsigned bit = 0; bit < sizeof names / sizeof *names; ++bit) {
        if (flags & (1u << bit)) {
            printf(" %s", names[bit]);
        }
    }
    putchar('\n');
}

void print_heaps(VmaAllocator allocator) {
    const VkPhysicalDeviceMemoryProperties* memory;
    vmaGetMemoryProperties(allocator, &memory);
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaGetHeapBudgets(allocator, budgets);

    puts("\nHeaps and memory types");
    for (uint32_t heap = 0; heap < memory->memoryHeapCount; ++heap) {
        const bool local = memory->memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
        printf("  heap %u: %.0f MiB%s, budget %.0f MiB\n", heap,
               MIB(memory->memoryHeaps[heap].size), local ? " device-local" : "",
               MIB(budgets[heap].budget));
        for (uint32_t type = 0; type < memory->memoryTypeCount; ++type) {
            if (memory->memoryTypes[type].heapIndex == heap) {
                print_memory_type(type, memory->memoryTypes[type].propertyFlags);
            }
        }
    }
}
