// The POSIX functions that the tests use and MinGW lacks. mingw.cmake includes this everywhere.
#pragma once

#include <stdlib.h>

static inline int setenv(const char* name, const char* value, int overwrite) {
    return !overwrite && getenv(name) ? 0 : _putenv_s(name, value);
}

static inline int unsetenv(const char* name) {
    return _putenv_s(name, "");
}
