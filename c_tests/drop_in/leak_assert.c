// A program that defines only VMA_ASSERT_LEAK, in terms of VMA's default VMA_ASSERT.

#undef NDEBUG

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define VMA_ASSERT_LEAK(condition) VMA_ASSERT((condition) && "a leak")
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "incidents.h"

TEST(a_refused_call_does_not_abort_but_a_leak_does) {
    make_a_refused_call();

    const pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        leak_an_allocation("terrain");
        _exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}
