#!/usr/bin/env bash
# Runs them again against a library that checks its invariants and its arithmetic.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need ctest
use_test_driver

# The same tree as the release run, so that the tests are linked again but not compiled again.
configure test -DVMA_RS_BUILD_TESTS=ON -DVMA_RS_BUILD_EXAMPLES=ON -DVMA_RS_CARGO_PROFILE=checked
cmake --build "$build/test"
# Tests with these labels only compile, build a library of their own, or count instructions.
run_ctest test --label-exclude '^(compile|packaging|cost)$'
