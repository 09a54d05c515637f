#!/usr/bin/env bash
# Runs the simulated tests and those of transfers under AddressSanitizer, and then the fuzzer for a short while.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=scripts/lib/sanitizers.sh
source "$root/scripts/lib/sanitizers.sh"

configure_sanitized address
# Instruction counts mean nothing here, and the others test linking or run the peer.
build_and_run_ctest address --label-regex '^(simulated|transfers)$' \
    --label-exclude '^(cost|abi|drop_in)$' --exclude-regex '^differential$'
# A count of runs and a seed, so that a slow machine does the same work.
run_fuzzer -runs=5000 -seed=1
