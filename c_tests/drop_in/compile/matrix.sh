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

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# GCC checks what a module exposes from version 15 on.
if [[ $compiler == clang ]]; then
    compile -std=c++20 --precompile -Wno-unused-command-line-argument volk_module.cppm
elif (($("$compiler" -dumpversion | cut -d. -f1) >= 15)); then
    echo "vma $scratch/vma.gcm" >"$scratch/modules"
    compile -x c++ -std=c++20 -fmodules -fmodule-mapper="$scratch/modules" volk_module.cppm
fi

echo "A program may include its own vulkan.h by another path, and have no <vulkan/vulkan.h>."
mkdir "$scratch/vulkan"
echo '#error "the header included this"' >"$scratch/vulkan/vulkan.h"
compile -x c -I "$scratch" -include "$vulkan/vulkan/vulkan.h" -DVMA_IMPLEMENTATION \
    - <<<'#include <vk_mem_alloc_ext.h>'
