// Counts the instructions that this thread runs, by single-stepping it. Unlike a clock, the count
// does not depend on the machine's load. A step costs some microseconds, so keep the spans short.
#pragma once

#include <stdint.h>

// Fails the test as soon as the count passes `limit`.
void start_counting_instructions(uint64_t limit);
uint64_t stop_counting_instructions(void);
