// A program that links Vulkan's loader and passes no functions. It is built twice: with an
// implementation file that forbids lookups, and with none, which leaves the library to find the
// loader in the process.

#include "device.h"
#include "fixture.h"

TEST(no_function_table_is_needed_at_any_vulkan_version) {
    const uint32_t versions[] = {VK_API_VERSION_1_0, VK_API_VERSION_1_1, 0 /* the newest */};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        Device device;
        VkResult opened = device_open(&device, versions[i]);
        if (opened == VK_ERROR_INCOMPATIBLE_DRIVER) {
            SKIP("there is no Vulkan device");
        }
        CHECK_VK(opened);
        const VmaAllocatorCreateInfo info = {.instance = device.instance,
                                             .physicalDevice = device.physical_device,
                                             .device = device.device,
                                             .vulkanApiVersion = device.api_version};
        VmaAllocator allocator;
        CHECK_VK(vmaCreateAllocator(&info, &allocator));
        check_data_round_trips(allocator);
        vmaDestroyAllocator(allocator);
        CHECK(device_close(&device));
    }
}
