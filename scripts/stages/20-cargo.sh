#!/usr/bin/env bash
# Runs the Rust tests of every package.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need base
use_test_driver
share_library_with_vma_tool

for package in $(cargo_packages); do
    cargo test --locked --package "$package" --config "$(runner_with_validation_layer)"
done
