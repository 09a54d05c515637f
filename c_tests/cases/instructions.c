// Single-stepping by the processor's trap flag.
#include "instructions.h"

#include "check.h"

#include <signal.h>
#include <x86intrin.h>

enum { TRAP_FLAG = 1 << 8 };

static volatile uint64_t steps;
static volatile uint64_t step_limit;

static void on_step(int signal) {
    (void)signal;
    if (++steps > step_limit) {
        FAIL("more than %llu instructions", (unsigned long long)step_limit);
    }
}

void start_counting_instructions(uint64_t limit) {
    steps = 0;
    step_limit = limit;
    CHECK_EQ(sigaction(SIGTRAP, &(struct sigaction){.sa_handler = on_step}, NULL), 0);
    __writeeflags(__readeflags() | TRAP_FLAG);
}

uint64_t stop_counting_instructions(void) {
    __writeeflags(__readeflags() & ~(uint64_t)TRAP_FLAG);
    CHECK_GT(steps, 0);
    return steps;
}
