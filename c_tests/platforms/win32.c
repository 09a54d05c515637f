// What only Windows has: memory exported as Win32 handles, and its own rules for linking.

#include <windows.h>

#define VK_USE_PLATFORM_WIN32_KHR
#define VK_NO_PROTOTYPES
#define VMA_MIN_ALIGNMENT 4096
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "check.h"
#include "sim_vma.h"

#define NT VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT
#define KMT VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT

// Two allocations in one block of exportable memory.
typedef struct Fixture {
    Sim* sim;
    VmaAllocator allocator;
    VmaAllocation allocations[2];
    VmaAllocationInfo infos[2];
} Fixture;

static Fixture set_up(VmaAllocatorCreateFlags flags) {
    static const VkExternalMemoryHandleTypeFlagsKHR exported[] = {NT | KMT};
    const SimGpu gpu = sim_gpu_with_one_type(GIB, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    Fixture fixture = {.sim = sim_create(&gpu, NULL)};
    const VmaVulkanFunctions functions = sim_lookup_functions();
    VmaAllocatorCreateInfo info = sim_allocator_info(fixture.sim, &functions);
    info.flags = flags;
    info.pTypeExternalMemoryHandleTypes = exported;
    CHECK_VK(vmaCreateAllocator(&info, &fixture.allocator));

    const VkMemoryRequirements requirements = {.size = 100, .alignment = 4, .memoryTypeBits = 1};
    const VmaAllocationCreateInfo any_memory = {0};
    CHECK_VK(vmaAllocateMemoryPages(fixture.allocator, &requirements, &any_memory, 2,
                                    fixture.allocations, fixture.infos));
    CHECK_EQ(fixture.infos[0].deviceMemory, fixture.infos[1].deviceMemory);
    return fixture;
}

static Fixture set_up_for_export(void) {
    return set_up(VMA_ALLOCATOR_CREATE_KHR_EXTERNAL_MEMORY_WIN32_BIT);
}

static void tear_down(Fixture* fixture) {
    vmaFreeMemoryPages(fixture->allocator, 2, fixture->allocations);
    vmaDestroyAllocator(fixture->allocator);
    sim_destroy(fixture->sim);
}

static HANDLE export_handle(const Fixture* fixture, int allocation,
                            VkExternalMemoryHandleTypeFlagBits type) {
    HANDLE handle = NULL;
    CHECK_VK(vmaGetMemoryWin32Handle2(fixture->allocator, fixture->allocations[allocation], type,
                                      NULL, &handle));
    return handle;
}

// Wine does not count a process's handles, so this tries every value that a small one can hold.
static int open_handle_count(void) {
    int count = 0;
    for (uintptr_t value = 4; value < 4096; value += 4) {
        DWORD flags;
        count += GetHandleInformation((HANDLE)value, &flags) != 0;
    }
    return count;
}

TEST(the_implementation_file_configures_the_library) {
    Fixture fixture = set_up(0);
    CHECK_EQ(fixture.infos[0].offset % 4096, 0);
    CHECK_EQ(fixture.infos[1].offset % 4096, 0);
    tear_down(&fixture);
}

TEST(each_caller_owns_a_duplicate_of_the_blocks_one_handle) {
    Fixture fixture = set_up_for_export();
    HANDLE first = export_handle(&fixture, 0, NT), second;
    CHECK_VK(vmaGetMemoryWin32Handle(fixture.allocator, fixture.allocations[1], GetCurrentProcess(),
                                     &second));
    CHECK_NE(first, second);
    CHECK_EQ(sim_calls(fixture.sim, SIM_GET_WIN32_HANDLE), 1);

    // The simulated driver's handles are events, which shows that both name one object.
    CHECK_EQ(WaitForSingleObject(second, 0), WAIT_TIMEOUT);
    CHECK(SetEvent(first));
    CHECK(CloseHandle(first));
    tear_down(&fixture);
    CHECK_EQ(WaitForSingleObject(second, 0), WAIT_OBJECT_0);
    CHECK(CloseHandle(second));
}

TEST(the_blocks_handle_is_closed_with_its_memory) {
    const int before = open_handle_count();
    Fixture fixture = set_up_for_export();
    const int without_export = open_handle_count();
    CHECK(CloseHandle(export_handle(&fixture, 0, NT)));
    CHECK_EQ(open_handle_count(), without_export + 1);
    tear_down(&fixture);
    CHECK_EQ(open_handle_count(), before);
}

TEST(a_kmt_handle_is_not_duplicated) {
    Fixture fixture = set_up_for_export();
    const int before = open_handle_count();
    CHECK_EQ(export_handle(&fixture, 0, KMT), export_handle(&fixture, 1, KMT));
    CHECK_EQ(open_handle_count(), before);
    tear_down(&fixture);
}

TEST(each_type_of_handle_is_kept_apart) {
    Fixture fixture = set_up_for_export();
    HANDLE kmt = export_handle(&fixture, 0, KMT);
    HANDLE nt = export_handle(&fixture, 0, NT);
    CHECK(SetEvent(nt));
    CHECK(CloseHandle(nt));
    CHECK_EQ(export_handle(&fixture, 1, KMT), kmt);
    tear_down(&fixture);
}

TEST(a_failed_export_gives_no_handle_and_can_be_tried_again) {
    Fixture fixture = set_up_for_export();
    sim_inject(
        fixture.sim,
        (SimFault){.call = SIM_GET_WIN32_HANDLE, .nth = 1, .result = VK_ERROR_TOO_MANY_OBJECTS});
    HANDLE handle = INVALID_HANDLE_VALUE;
    CHECK_EQ(vmaGetMemoryWin32Handle(fixture.allocator, fixture.allocations[0], NULL, &handle),
             VK_ERROR_TOO_MANY_OBJECTS);
    CHECK_EQ(handle, NULL);
    CHECK(CloseHandle(export_handle(&fixture, 0, NT)));
    tear_down(&fixture);
}

TEST(a_target_that_is_no_process_is_an_error) {
    Fixture fixture = set_up_for_export();
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL), handle = INVALID_HANDLE_VALUE;
    CHECK(vmaGetMemoryWin32Handle(fixture.allocator, fixture.allocations[0], event, &handle) < 0);
    CHECK_EQ(handle, NULL);
    CHECK(CloseHandle(event));
    tear_down(&fixture);
}

TEST(export_needs_the_extension) {
    Fixture fixture = set_up(0);
    HANDLE handle;
    CHECK_EQ(vmaGetMemoryWin32Handle(fixture.allocator, fixture.allocations[0], NULL, &handle),
             VK_ERROR_FEATURE_NOT_PRESENT);
    tear_down(&fixture);
}
