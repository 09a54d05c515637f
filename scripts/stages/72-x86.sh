#!/usr/bin/env bash
# Runs tests as 32-bit programs, in which many of Vulkan's handles are integers and not pointers.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need x86
if ! c++ -m32 -x c++ -o "$build/x86-probe" - <<<'int main() {}' || ! "$build/x86-probe"; then
    skip_rest "this machine cannot build and run 32-bit programs"
fi

test_other_platform x86 i686-unknown-linux-gnu '^(abi_|linking_|random$|drop_in_settings_c_)' \
    -DCMAKE_C_FLAGS=-m32 -DCMAKE_CXX_FLAGS=-m32
