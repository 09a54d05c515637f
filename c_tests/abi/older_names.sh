#!/usr/bin/env bash
# Checks that the build with VMA 3.3's layouts installs under names of its own, and that
# its packages make our header use those layouts.
#
# usage: older_names.sh CMAKE BUILD_TREE

set -euo pipefail
export LC_ALL=C
cmake=$1 tree=$2
prefix=$(mktemp -d)
trap 'rm -r "$prefix"' EXIT

"$cmake" --install "$tree" --prefix "$prefix"
cd "$prefix"/lib*
diff <(printf '%s\n' libvma_rs_3_3.{a,so,so.0} pkgconfig/vma-rs-3-3.pc) <(printf '%s\n' lib* pkgconfig/*)
objdump -p libvma_rs_3_3.so | grep -E 'SONAME +libvma_rs_3_3\.so\.0$'
grep '^Cflags:.* -DVMAX_ABI_3_3' pkgconfig/vma-rs-3-3.pc
grep 'ABI 3\.3' cmake/VulkanMemoryAllocator/VulkanMemoryAllocatorConfig.cmake
