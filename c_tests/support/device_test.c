// The real device opens at every Vulkan version without a word from the validation layer.
#include "check.h"
#include "device.h"

TEST(every_version_opens_and_runs_commands) {
    for (uint32_t minor = 0; minor <= 4; ++minor) {
        test_context("Vulkan 1.%u", minor);
        Device device;
        VkResult result = device_open(&device, VK_MAKE_API_VERSION(0, 1, minor, 0));
        if (result == VK_ERROR_INCOMPATIBLE_DRIVER && minor == 0) {
            SKIP("no Vulkan device");
        }
        if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
            break;
        }
        CHECK_VK(result);
        CHECK_EQ(VK_API_VERSION_MINOR(device.api_version), minor);
        device_submit_and_wait(&device, &device.general, device_begin(&device, &device.general));
        CHECK(device_close(&device));
    }
}
