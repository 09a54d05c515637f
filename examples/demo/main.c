// A tour of the allocator's main job, on a real Vulkan device. It uses nothing but VMA's API.
//
// usage: demo [DUMP.json]

#include <stdio.h>
#include <stdlib.h>

#include "demo.h"

void require_success(VkResult result, const char* call) {
    if (result != VK_SUCCESS) {
        fprintf(stderr, "%s failed with VkResult %d\n", call, (int)result);
        exit(EXIT_FAILURE);
    }
}

static VmaAllocator create_allocator(const Device* device) {
    const VmaVulkanFunctions functions = {
        .vkGetInstanceProcAddr = vkGetInstanceProcAddr,
        .vkGetDeviceProcAddr = vkGetDeviceProcAddr,
    };
    const VmaAllocatorCreateInfo info = {
        .flags = device_allocator_flags(device),
        .instance = device->instance,
        .physicalDevice = device->physical_device,
        .device = device->device,
        .vulkanApiVersion = device->api_version,
        .pVulkanFunctions = &functions,
    };
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    return allocator;
}

int main(int argc, char** argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fprintf(stderr, "usage: %s [DUMP.json]\n", argv[0]);
        return 2;
    }
    const char* dump_path = argc == 2 ? argv[1] : "scene.json";

    Device device;
    const VkResult opened = device_open(&device, 0);
    if (opened != VK_SUCCESS) {
        return opened == VK_ERROR_INCOMPATIBLE_DRIVER ? DEVICE_EXIT_SKIPPED : EXIT_FAILURE;
    }
    const bool validated = device.validated;
    printf("%s, Vulkan %u.%u, validation layer %s\n", device.properties.deviceName,
           VK_API_VERSION_MAJOR(device.api_version), VK_API_VERSION_MINOR(device.api_version),
           validated ? "on" : "off");

    VmaAllocator allocator = create_allocator(&device);
    print_heaps(allocator);
    bool passed = make_round_trip(&device, allocator);
    passed &= load_scene(&device, allocator, dump_path);
    vmaDestroyAllocator(allocator);
    passed &= device_close(&device);

    if (validated) {
        printf("\nValidation messages: %u\n", device_validation_messages());
    }
    puts(passed ? "The demo passed." : "The demo FAILED.");
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
