// Runs the registered cases and reports failed checks.
#include "check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CASES = 1024, EXIT_SKIPPED = 77 };

static struct {
    const char* name;
    void (*body)(void);
} cases[MAX_CASES];
static int case_count;
static const char* current_case = "(no case)";
static const char* skip_reason;
static _Thread_local char context[512];

void test_register(const char* name, void (*body)(void)) {
    CHECK(case_count < MAX_CASES);
    cases[case_count].name = name;
    cases[case_count++].body = body;
}

void test_skip(const char* reason) {
    skip_reason = reason;
}

void test_context(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
}

void test_fail(const char* file, int line, const char* format, ...) {
    printf("FAILED %s\n  %s:%d: ", current_case, file, line);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf(context[0] ? "\n  at: %s\n" : "\n", context);
    fflush(stdout);
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    abort(); // Makes the fuzzer save the input.
#else
    _Exit(EXIT_FAILURE); // Other threads may still be running, so no destructors.
#endif
}

void test_compare(const char* file, int line, const char* text, uint64_t left, const char* op,
                  uint64_t right) {
    bool holds = op[0] == '!' ? left != right
                              : strchr(op, left < right   ? '<'
                                           : left > right ? '>'
                                                          : '=') != NULL;
    if (!holds) {
        test_fail(file, line, "%s\n  left %" PRId64 ", right %" PRId64, text, (int64_t)left,
                  (int64_t)right);
    }
}

void test_same_text(const char* file, int line, const char* text, const char* expected) {
    if (!text || strcmp(text, expected) != 0) {
        test_fail(file, line, "expected \"%s\", found \"%s\"", expected, text ? text : "(null)");
    }
}

void test_contains(const char* file, int line, const char* text, const char* part) {
    if (!text || !strstr(text, part)) {
        test_fail(file, line, "\"%s\" is not in \"%s\"", part, text ? text : "(null)");
    }
}

uint64_t random_next(Random* random) {
    uint64_t mixed = random->state += 0x9E3779B97F4A7C15u;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9u;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBu;
    return mixed ^ mixed >> 31;
}

uint64_t random_below(Random* random, uint64_t bound) {
    return random_next(random) % bound;
}

#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION // The fuzzer brings its own main().

static bool is_selected(const char* name, int argc, char** argv) {
    for (int i = 1; i < argc; ++i) {
        if (strstr(name, argv[i])) {
            return true;
        }
    }
    return argc == 1;
}

int main(int argc, char** argv) {
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (int i = 0; i < case_count; ++i) {
            puts(cases[i].name);
        }
        return EXIT_SUCCESS;
    }
    int passed = 0;
    int skipped = 0;
    for (int i = 0; i < case_count; ++i) {
        if (!is_selected(cases[i].name, argc, argv)) {
            continue;
        }
        current_case = cases[i].name;
        skip_reason = NULL;
        context[0] = '\0';
        printf("%s ... ", current_case);
        fflush(stdout); // So that a crash leaves the name of its case.
        cases[i].body();
        if (skip_reason) {
            printf("skipped: %s\n", skip_reason);
            ++skipped;
        } else {
            puts("ok");
            ++passed;
        }
    }
    printf("%d passed, %d skipped\n", passed, skipped);
    return passed ? EXIT_SUCCESS : skipped ? EXIT_SKIPPED : EXIT_FAILURE;
}

#endif
