#!/usr/bin/env bash
# Runs the C and C++ tests and the examples against the release library.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need ctest
need_package_managers
use_test_driver

configure test -DVMA_RS_BUILD_TESTS=ON -DVMA_RS_BUILD_EXAMPLES=ON -DVMA_RS_CARGO_PROFILE=release
cmake --build "$build/test"
run_ctest test
