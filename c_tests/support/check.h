// The test framework: named cases and checks, for C and C++. main.c supplies main().
//
//     TEST(freeing_returns_the_block) { CHECK_EQ(block_count(), 0); }
//
// A program runs its cases in order; given arguments, only those whose name contains one of them.
// `--list` prints the names. The first failed check, on any thread, ends the program with status 1,
// since an allocator that broke one promise tells nothing about the next. If every case skipped,
// the status is 77.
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

// Leaves the current case, which is reported as skipped. Only for the body of a TEST.
#define SKIP(reason)                                                                               \
    do {                                                                                           \
        test_skip(reason);                                                                         \
        return;                                                                                    \
    } while (0)

// Says what this thread is working on (a GPU, a seed, a step), to be printed if a check fails.
void test_context(const char* format, ...) TEST_PRINTF(1);

// SplitMix64: the same sequence on every platform for a seed.
typedef struct Random {
    uint64_t state;
} Random;
uint64_t random_next(Random* random);
// A number in [0, bound).
uint64_t random_below(Random* random, uint64_t bound);

// What the macros and main.c use.
extern const char* test_current_case;
void test_register(const char* name, void (*body)(void));
void test_skip(const char* reason);
__attribute__((noreturn)) void test_fail(const char* file, int line, const char* format, ...)
    TEST_PRINTF(3);
void test_compare(const char* file, int line, const char* text, uint64_t left, const char* op,
                  uint64_t right);
void test_same_text(const char* file, int line, const char* text, const char* expected);
void test_contains(const char* file, int line, const char* text, const char* part);

#ifdef __cplusplus
}
#endif
