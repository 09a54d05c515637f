// What the examples share: a device with an allocator, and a way to stop at the first failure.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <vk_mem_alloc_ext.h>

#include "device_vma.h"

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Ends the program unless a call returns VK_SUCCESS.
#define REQUIRE(call) require_success((call), #call)

static inline void require_success(VkResult result, const char* call) {
    if (result != VK_SUCCESS) {
        fprintf(stderr, "%s failed with VkResult %d\n", call, (int)result);
        exit(EXIT_FAILURE);
    }
}

static inline double in_mib(VkDeviceSize bytes) {
    return (double)bytes / MIB;
}

// Ends the program, as skipped, if there is no device.
static inline Device open_device(void) {
    Device device;
    const VkResult result = device_open(&device, 0);
    if (result != VK_SUCCESS) {
        exit(result == VK_ERROR_INCOMPATIBLE_DRIVER ? DEVICE_EXIT_SKIPPED : EXIT_FAILURE);
    }
    printf("%s, validation layer %s\n", device.properties.deviceName,
           device.validated ? "on" : "off");
    return device;
}

// Closes the device, and returns the program's exit status. A validation message fails it too.
static inline int conclude(Device* device, bool passed) {
    passed &= device_close(device);
    puts(passed ? "Passed." : "FAILED.");
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
