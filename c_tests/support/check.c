// Reports failed checks, and draws random numbers.
#include "check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

CleanUps test_clean_ups;
const char* test_gpu;
const char* test_current_case;
static _Thread_local char context[512];

void test_context(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
}

void clean_ups_add(CleanUps* list, void (*clean_up)(void)) {
    for (unsigned i = 0; i < list->count; ++i) {
        if (list->functions[i] == clean_up) {
            return;
        }
    }
    CHECK_LT(list->count, COUNT_OF(list->functions));
    list->functions[list->count++] = clean_up;
}

void clean_ups_run(CleanUps* list) {
    while (list->count > 0) {
        list->functions[--list->count]();
    }
}

void test_at_end(void (*clean_up)(void)) {
    clean_ups_add(&test_clean_ups, clean_up);
}

void test_fail(const char* file, int line, const char* format, ...) {
    printf("FAILED %s\n  %s:%d: ", test_current_case ? test_current_case : "", file, line);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf(context[0] ? "\n  at: %s\n" : "\n", context);
    if (test_gpu) {
        printf("  on: %s\n", test_gpu);
    }
    fflush(stdout);
    if (!test_current_case) {
        abort(); // A fuzzer is in charge, and this makes it save its input.
    }
    _Exit(EXIT_FAILURE); // Other threads may still be running, so no destructors.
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

uint64_t test_setting(const char* name, uint64_t fallback) {
    const char* text = getenv(name);
    if (!text) {
        return fallback;
    }
    char* end;
    const uint64_t value = strtoull(text, &end, 10);
    if (*end != '\0' || value == 0) {
        FAIL("%s is \"%s\", not a positive number", name, text);
    }
    return value;
}
