// For tests of the services on the simulated driver: steps that complete when the test says so,
// sweeps of failures, and threads.
#pragma once

#include "allocations.h"

// START, strictly and with `timeline`.
#define OPEN(...) open_timeline((Setup){__VA_ARGS__})
void open_timeline(Setup setup);

// What the open step records into, after OPEN.
extern VkCommandBuffer step_commands;
#define SEMAPHORE ((VkSemaphore)(uintptr_t)1)

// Submits `step_commands` and ends the step, to be done when SEMAPHORE reaches its number, which is
// returned.
uint64_t submit(void);
// Runs the copies of the steps up to this one, signals it, and polls.
void complete(uint64_t step);

// Runs `attempt` with its first request for host memory refused, then its second, and so on until
// none is. An attempt cleans up after itself, and may fail only for that reason.
void with_each_host_failure(VkResult (*attempt)(void));
// The same for each kind of call to the driver that can fail.
void with_each_driver_failure(VkResult (*attempt)(void));

// Runs `work` for each code with which a driver may refuse memory of more than `largest` bytes.
// It gets a custom pool, since those pass the driver's code on. In dedicated memory, only the
// service can ask for less.
void with_each_refusal(VkDeviceSize largest, void (*work)(VmaPool pool));

// Runs `work` on this many threads, which have as many different ids.
void on_threads(unsigned count, void* (*work)(void*), void* argument);
