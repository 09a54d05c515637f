// Synchronisation validation is really on, and one message really fails a program.
//
// Two fills of one buffer with no barrier between them draw that message. ctest expects the words
// with which device.c fails the program at exit.
#include "check.h"
#include "device.h"

TEST(a_write_after_write_hazard_is_noticed) {
    Device device;
    VkResult result = device_open(&device, 0);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER || (result == VK_SUCCESS && !device.validated)) {
        SKIP("no device with the validation layer");
    }
    CHECK_VK(result);
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = 256,
                               .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    CHECK_VK(vkCreateBuffer(device.device, &info, NULL, &buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device.device, buffer, &needs);
    VkMemoryAllocateInfo request = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                    (uint32_t)__builtin_ctz(needs.memoryTypeBits)};
    VkDeviceMemory memory;
    CHECK_VK(vkAllocateMemory(device.device, &request, NULL, &memory));
    CHECK_VK(vkBindBufferMemory(device.device, buffer, memory, 0));

    VkCommandBuffer commands = device_begin(&device, &device.general);
    vkCmdFillBuffer(commands, buffer, 0, VK_WHOLE_SIZE, 1);
    CHECK_EQ(device_validation_messages(), 0);
    vkCmdFillBuffer(commands, buffer, 0, VK_WHOLE_SIZE, 2);
    CHECK_EQ(device_validation_messages(), 1);

    vkDestroyBuffer(device.device, buffer, NULL);
    vkFreeMemory(device.device, memory, NULL);
    CHECK(!device_close(&device));
}
