#!/usr/bin/env bash
# Checks the lock, and the hand-over of blocks between threads, in every interleaving.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need base

export RUSTFLAGS="--cfg loom" CARGO_PROFILE_TEST_LTO=off
cargo test --locked --package vma-core --lib --target-dir "$build/loom" interleavings
