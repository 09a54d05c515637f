#!/usr/bin/env bash
# Compiles the programs of this folder as C99 and as C++11 to C++20, with warnings as errors.
#
# usage: matrix.sh gcc|clang VULKAN_INCLUDE_DIR

set -euo pipefail
compiler=$1 vulkan=$2
cd "$(dirname "$0")"

if ! command -v "$compiler" >/dev/null || [[ ! -f $vulkan/vulkan/vulkan.h ]] ||
    ! "$compiler" -E -include volk.h -x c /dev/null >/dev/null; then
    echo "skipped: this needs $compiler, volk, and Vulkan's headers in $vulkan"
    exit 77
fi

# Ours is not a system header here, so nothing hides its warnings.
flags=(-Werror -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wundef
    -Wcast-qual -Wformat=2 -Wmissing-declarations -I ../../../include -S -o /dev/null)
# Naming the default folder would put it ahead of the C++ library's own headers.
[[ $vulkan == /usr/include ]] || flags+=(-isystem "$vulkan")

compile() {
    echo "$compiler $*"
    "$compiler" "${flags[@]}" "$@"
}

for file in *.c; do
    compile -x c -std=c99 -Wstrict-prototypes -Wmissing-prototypes "$file"
    for standard in 11 14 17 20; do
        compile -x c++ -std=c++$standard -Wold-style-cast -Wzero-as-null-pointer-constant "$file"
    done
done

# It takes seconds to compile, so only the oldest and the newest standard.
for standard in 11 20; do
    compile -x c++ -std=c++$standard beside_vulkan_hpp.cpp
done
