#!/usr/bin/env bash
# Builds for Windows with MinGW, and runs the simulated-driver and recording tests under Wine.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need windows
can_run x86_64-w64-mingw32-g++-posix wine || exit 0

export WINEPREFIX=$build/wine WINEDEBUG=-all WINEPATH=$build/windows/lib
# Stops Wine from offering to install its .NET and web runtimes, and from adding menu entries.
export WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe="
# A server that stays spares each test two seconds of starting one.
mkdir -p "$WINEPREFIX"
wineserver --persistent
trap 'wineserver --kill' EXIT
wine wineboot --init

test_other_platform windows x86_64-pc-windows-gnu . \
    --toolchain "$root/c_tests/platforms/mingw.cmake" -DVMA_RS_SHARED=ON

say "vma-tool record and its layer"
target=x86_64-pc-windows-gnu
parts=$build/windows/record
mkdir -p "$parts"
cargo_flags=(--locked --target "$target" --target-dir "$parts/cargo" --profile test)
if [[ ! -d $(rustc --print target-libdir --target "$target") ]]; then
    # These need all of the standard library. -Zbuild-std leaves out two of its object files.
    need_rust_source
    cargo_flags+=(-Zbuild-std)
    source_dir=${__CARGO_TESTS_ONLY_SRC_ROOT:-$(rustc --print sysroot)/lib/rustlib/src/rust/library}
    for name in rsbegin rsend; do
        rustc --target "$target" --emit obj --cap-lints allow -o "$parts/$name.o" \
            "$source_dir/rtstartup/$name.rs"
    done
    export CARGO_ENCODED_RUSTFLAGS=-L$parts
fi
# Tests always unwind. With the layer built alike, each dependency is built once.
export CARGO_PROFILE_DEV_PANIC=unwind CARGO_PROFILE_TEST_DEBUG=false
cargo build "${cargo_flags[@]}" --package vma-layer
x86_64-w64-mingw32-gcc-posix -Wall -Wextra -Werror -shared c_tests/platforms/bcryptprimitives.c \
    -o "$parts/bcryptprimitives.dll"
WINEPATH=$parts CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine \
    cargo test "${cargo_flags[@]}" --package vma-tool --test record
