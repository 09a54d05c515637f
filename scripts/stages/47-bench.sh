#!/usr/bin/env bash
# Builds the benchmark, and runs each of its workloads once at a tiny size.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need base
use_test_driver

configure bench -DVMA_RS_BUILD_BENCHES=ON
cmake --build "$build/bench"
run_ctest bench
