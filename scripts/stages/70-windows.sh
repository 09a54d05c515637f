#!/usr/bin/env bash
# Builds for Windows with MinGW, and runs the simulated-driver tests under Wine.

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
