// Without a macro that can take the line, messages reach standard error and the program goes on.

#undef NDEBUG

#include <stdio.h>
#include <unistd.h>

static const char* logged = "";

#define VMA_DEBUG_LOG(text) (logged = "log: " text)
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "incidents.h"

TEST(misuse_and_leaks_are_printed_and_do_not_abort) {
    FILE* capture = tmpfile();
    int original = dup(STDERR_FILENO);
    CHECK(capture && original >= 0);
    dup2(fileno(capture), STDERR_FILENO);
    make_a_refused_call();
    leak_an_allocation("terrain");
    dup2(original, STDERR_FILENO);
    close(original);

    char printed[2048] = "";
    rewind(capture);
    CHECK_GT(fread(printed, 1, sizeof printed - 1, capture), 0);
    fclose(capture);
    CHECK_CONTAINS(printed, "vmaCreateBuffer: ");
    CHECK_CONTAINS(printed, "terrain");
    CHECK_CONTAINS(logged, "standard error");
}
