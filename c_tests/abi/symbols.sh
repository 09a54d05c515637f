#!/usr/bin/env bash
# Checks the symbol table of the shared ELF library. c_tests/linking checks the static one.
#
# usage: symbols.sh INCLUDE_DIR SHARED_LIBRARY

set -euo pipefail
export LC_ALL=C
include=$1 shared=$2

echo "The shared library exports exactly the functions that the headers declare."
diff <(sed -nE 's/^VMA_CALL_PRE .* (vma\w+)\(.*/\1/p' "$include"/*.h | sort) \
    <(nm --dynamic --defined-only --format=just-symbols "$shared" | sort)

echo "It imports no Vulkan symbol, since in many programs those names are variables."
imports=$(nm --dynamic --undefined-only --format=just-symbols "$shared")
diff /dev/null <(grep '^vk' <<<"$imports")
