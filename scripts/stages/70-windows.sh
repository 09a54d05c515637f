#!/usr/bin/env bash
# Builds for Windows with MinGW, and runs the simulated-driver tests under Wine.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need windows
skip_without x86_64-w64-mingw32-g++-posix wine
need_rust_source

export WINEPREFIX=$build/wine WINEDEBUG=-all WINEPATH=$build/windows/lib
# Stops Wine from offering to install its .NET and web runtimes, and from adding menu entries.
export WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe="
wine wineboot --init

# Vulkan's headers without the Linux headers that lie beside them. No test here links the loader.
vulkan=$build/windows/vulkan
installed=$deps/include
[[ -d $installed/vulkan ]] || installed=/usr/include
mkdir -p "$vulkan"
ln -sfn "$installed/vulkan" "$installed/vk_video" "$vulkan"

configure windows --toolchain "$root/c_tests/platforms/mingw.cmake" -DVMA_RS_BUILD_TESTS=ON \
    -DVMA_RS_SHARED=ON -DVMA_RS_CARGO_FLAGS=-Zbuild-std=core,alloc \
    -DVulkan_INCLUDE_DIR="$vulkan" -DVulkan_LIBRARY=vulkan-1

build_and_run_ctest windows --label-regex '^simulated$'
