#!/usr/bin/env bash
# Runs the tests with several threads under ThreadSanitizer.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=scripts/lib/sanitizers.sh
source "$root/scripts/lib/sanitizers.sh"

configure_sanitized thread
build_and_run_ctest thread --label-regex '^threads$'
