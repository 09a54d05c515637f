// A small device-local heap beside a host heap, which the test kit shows on any device.
#include "on_device.h"

TEST(resources_spill_from_a_full_heap_and_keep_their_contents) {
    START_ON_DEVICE(.heap_size = 7 * MIB);
    const Resource kinds[] = {describe_buffer(3 * MIB, 0), describe_image(768)};
    Resource made[4];
    for (size_t i = 0; i < COUNT_OF(made); ++i) {
        made[i] = create(kinds[i % 2], AUTOMATIC(.flags = DEDICATED));
        upload(&made[i], i);
    }
    CHECK_EQ(properties_of(made[0].allocation), VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    CHECK(!(properties_of(made[3].allocation) & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT));
    for (size_t i = 0; i < COUNT_OF(made); ++i) {
        check_download(&made[i], i);
        destroy(made[i]);
    }
    const Resource later = create(describe_buffer(6 * MIB, 0), AUTOMATIC(.flags = DEDICATED));
    CHECK_EQ(properties_of(later.allocation), VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    destroy(later);
}
