// Runs the registered cases.
#include "check.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CASES = 1024, EXIT_SKIPPED = 77 };

static struct {
    const char* name;
    void (*body)(void);
} cases[MAX_CASES];
static int case_count;
static const char* skip_reason;
static jmp_buf case_end;

void test_register(const char* name, void (*body)(void)) {
    CHECK(case_count < MAX_CASES);
    cases[case_count].name = name;
    cases[case_count++].body = body;
}

void test_skip(const char* reason) {
    skip_reason = reason;
    longjmp(case_end, 1);
}

static void run(void (*body)(void)) {
    if (setjmp(case_end) == 0) {
        body();
    }
    clean_ups_run(&test_clean_ups);
}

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
        test_current_case = cases[i].name;
        skip_reason = NULL;
        test_context("%s", "");
        printf("%s ... ", test_current_case);
        fflush(stdout); // So that a crash leaves the name of its case.
        run(cases[i].body);
        if (skip_reason) {
            printf("\nSkipped case %s: %s\n", test_current_case, skip_reason);
            ++skipped;
        } else {
            puts("ok");
            ++passed;
        }
    }
    printf("%d passed, %d skipped\n", passed, skipped);
    return skipped ? EXIT_SKIPPED : passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
