#!/usr/bin/env bash
# Runs the Rust tests of every package.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need base
use_test_driver

# vma-tool's tests need the layer beside it. Tests always unwind, and with the layer built alike,
# each dependency is built once.
CARGO_PROFILE_DEV_PANIC=unwind cargo build --locked --profile test --package vma-layer

for package in $(cargo_packages); do
    cargo test --locked --package "$package" --config "$(runner_with_validation_layer)"
done
