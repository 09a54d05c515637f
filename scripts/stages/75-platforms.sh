#!/usr/bin/env bash
# Compiles and lints the library for the platforms that cannot be run here.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need_rust_source

targets=(x86_64-pc-windows-msvc i686-pc-windows-msvc aarch64-apple-darwin aarch64-linux-android
    armv7-linux-androideabi)
cargo clippy --locked --keep-going -Zbuild-std=core,alloc "${targets[@]/#/--target=}" -- -D warnings
