#!/usr/bin/env bash
# Tests the build with VMA 3.3's layouts, also from programs compiled with that version's header.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need ctest
use_test_driver

configure abi-3-3 -DVMA_RS_BUILD_TESTS=ON -DVMA_RS_ABI=3.3
cmake --build "$build/abi-3-3" --target c_tests/abi/all c_tests/drop_in/all
run_ctest abi-3-3 --label-regex '^(abi|drop_in)$'
