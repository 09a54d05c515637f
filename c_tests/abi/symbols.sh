#!/usr/bin/env bash
# Checks the symbol tables of the ELF libraries against the headers.
#
# usage: symbols.sh INCLUDE_DIR SHARED_LIBRARY STATIC_LIBRARY

set -euo pipefail
export LC_ALL=C
include=$1 shared=$2 static=$3

echo "The shared library exports exactly the functions that the headers declare."
diff <(sed -nE 's/^VMA_CALL_PRE .* (vma\w+)\(.*/\1/p' "$include"/*.h | sort) \
    <(nm --dynamic --defined-only --format=just-symbols "$shared" | sort)

echo "It imports no Vulkan symbol, since in many programs those names are variables."
imports=$(nm --dynamic --undefined-only --format=just-symbols "$shared")
diff /dev/null <(grep '^vk' <<<"$imports")

# Were anything else in that member, the linker would take it and find the two defined twice.
echo "What a VMA_IMPLEMENTATION file replaces has an archive member to itself."
symbols=$(nm --print-file-name --defined-only --extern-only --quiet --target=default "$static")
member=$(sed -nE 's/:[0-9a-f]+ T vmaCreateAllocator$//p' <<<"$symbols")
diff <(printf '%s\n' vmaCreateAllocator vmaCreateVirtualBlock) \
    <(grep -F "$member:" <<<"$symbols" | awk '{ print $NF }' | sort)
