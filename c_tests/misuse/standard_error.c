// Without a callback, misuse and leaks go to standard error, at a bounded rate.
//
// The allowance belongs to the process, so the case that uses it up comes last.
#include "resources.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

static FILE* capture;
static int real_standard_error;

static void start_capture(void) {
    CHECK((capture = fopen("standard_error.txt", "w+")));
    real_standard_error = dup(STDERR_FILENO);
    CHECK(dup2(fileno(capture), STDERR_FILENO) >= 0);
}

static const char* stop_capture(void) {
    static char text[MIB];
    CHECK(dup2(real_standard_error, STDERR_FILENO) >= 0);
    close(real_standard_error);
    rewind(capture);
    text[fread(text, 1, sizeof text - 1, capture)] = '\0';
    fclose(capture);
    remove("standard_error.txt");
    return text;
}

static size_t count_lines(const char* text) {
    size_t lines = 0;
    for (; *text; ++text) {
        lines += *text == '\n';
    }
    return lines;
}

static void open_without_callback(void) {
    PREPARE(.heap_size = GIB, .strict = true);
    inputs.config.pfnMessage = NULL;
    CHECK_VK(create_allocator());
}

static void misuse(void) {
    CHECK_NE(try_memory(KIB, 48, WITH(0)).result, VK_SUCCESS);
}

TEST(misuse_and_leaks_are_printed_but_running_out_of_memory_is_not) {
    open_without_callback();
    start_capture();
    CHECK_EQ(try_memory(2 * GIB, 1, WITH(0)).result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
    CHECK_STR_EQ(stop_capture(), "");

    start_capture();
    misuse();
    const char* text = stop_capture();
    CHECK_EQ(count_lines(text), 1);
    CHECK_CONTAINS(text, "vmaAllocateMemory: ");

    vmaSetAllocationName(allocator, new_memory(KIB, WITH(0)).allocation, "forgotten");
    start_capture();
    vmaDestroyAllocator(allocator);
    CHECK_CONTAINS(stop_capture(), "forgotten");
    allocator = NULL;
}

TEST(a_callback_takes_the_place_of_standard_error_until_it_is_cleared) {
    open_without_callback();
    vmaxSetMessageCallback(allocator, messages_receive, messages);
    start_capture();
    misuse();
    CHECK_STR_EQ(stop_capture(), "");
    CHECK_TOLD(MISUSE, "vmaAllocateMemory");

    vmaxSetMessageCallback(allocator, NULL, NULL);
    start_capture();
    misuse();
    CHECK_EQ(count_lines(stop_capture()), 1);
    CHECK_SILENT();
}

TEST(a_call_without_an_allocator_is_printed) {
    start_capture();
    VmaAllocator volatile none = NULL;
    vmaSetCurrentFrameIndex(none, 1);
    CHECK_CONTAINS(stop_capture(), "vmaSetCurrentFrameIndex: ");
}

TEST(a_flood_of_misuse_prints_a_burst_and_then_a_line_a_second) {
    enum { BURST = 32 };
    open_without_callback();
    time_t start = time(NULL);
    start_capture();
    for (int i = 0; i < 20000; ++i) {
        misuse();
    }
    const char* text = stop_capture();
    CHECK_CONTAINS(text, "dropping lines");
    // A slow machine is allowed more lines, so load cannot fail this.
    CHECK_LE(count_lines(text), BURST + 1 + (time(NULL) - start));
}
