// The test framework: named cases and checks, for C and C++. main.c supplies main().
//
//     TEST(freeing_returns_the_block) { CHECK_EQ(block_count(), 0); }
//
// A program runs its cases in order; given arguments, only those whose name contains one of them.
// `--list` prints the names. The first failed check, on any thread, ends the program with status 1,
// since an allocator that broke one promise tells nothing about the next. If a case was skipped,
// the status is 77, which scripts/test reports with the case's name and CI takes for a failure.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __MINGW32__
#define TEST_PRINTF(at) __attribute__((format(gnu_printf, at, at + 1)))
#else
#define TEST_PRINTF(at) __attribute__((format(printf, at, at + 1)))
#endif

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define TEST(name)                                                                                 \
    static void test_case_##name(void);                                                            \
    __attribute__((constructor)) static void test_register_##name(void) {                          \
        test_register(#name, test_case_##name);                                                    \
    }                                                                                              \
    static void test_case_##name(void)

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))

// Compare integers, enums, pointers or handles as unsigned 64-bit numbers, and print both sides.
#define CHECK_EQ(left, right) TEST_COMPARE(left, ==, right)
#define CHECK_NE(left, right) TEST_COMPARE(left, !=, right)
#define CHECK_LT(left, right) TEST_COMPARE(left, <, right)
#define CHECK_LE(left, right) TEST_COMPARE(left, <=, right)
#define CHECK_GT(left, right) TEST_COMPARE(left, >, right)
#define CHECK_GE(left, right) TEST_COMPARE(left, >=, right)
#define TEST_COMPARE(left, op, right)                                                              \
    test_compare(__FILE__, __LINE__, #left " " #op " " #right, (uint64_t)(left), #op,              \
                 (uint64_t)(right))

// Expects VK_SUCCESS.
#define CHECK_VK(call) CHECK_EQ(call, 0)
#define CHECK_STR_EQ(text, expected) test_same_text(__FILE__, __LINE__, (text), (expected))
#define CHECK_CONTAINS(text, part) test_contains(__FILE__, __LINE__, (text), (part))

// Leaves the current case, which is reported as skipped. Only on the case's own thread, and not
// past a C++ object with a destructor.
#define SKIP(reason) test_skip(reason)

// Runs `clean_up` when the case ends or is skipped, before those that were given earlier. Once,
// however often it is given.
void test_at_end(void (*clean_up)(void));

// Says what this thread is working on (a GPU, a seed, a step), to be printed if a check fails.
void test_context(const char* format, ...) TEST_PRINTF(1);

// The positive number in an environment variable, such as VMA_RS_SEED, or `fallback` without one.
uint64_t test_setting(const char* name, uint64_t fallback);

// SplitMix64: the same sequence on every platform for a seed.
typedef struct Random {
    uint64_t state;
} Random;
uint64_t random_next(Random* random);
// A number in [0, bound).
uint64_t random_below(Random* random, uint64_t bound);

// What the macros, main.c and the fixture use.
typedef struct CleanUps {
    void (*functions[16])(void);
    unsigned count;
} CleanUps;
void clean_ups_add(CleanUps* list, void (*clean_up)(void));
void clean_ups_run(CleanUps* list);
extern CleanUps test_clean_ups;
extern const char* test_gpu; // Printed if a check fails.
extern const char* test_current_case;
void test_register(const char* name, void (*body)(void));
__attribute__((noreturn)) void test_skip(const char* reason);
__attribute__((noreturn)) void test_fail(const char* file, int line, const char* format, ...)
    TEST_PRINTF(3);
void test_compare(const char* file, int line, const char* text, uint64_t left, const char* op,
                  uint64_t right);
void test_same_text(const char* file, int line, const char* text, const char* expected);
void test_contains(const char* file, int line, const char* text, const char* part);

#ifdef __cplusplus
}
#endif
