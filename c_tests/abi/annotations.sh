#!/usr/bin/env bash
# Checks that a binding generator finds in our header the annotations that it finds in VMA's.
#
# usage: annotations.sh COMPILER OUR_INCLUDE_DIR VMA_INCLUDE_DIR VULKAN_INCLUDE_DIR

set -euo pipefail
export LC_ALL=C
compiler=$1 ours=$2 theirs=$3 vulkan=$4

# Each function, callback and member that has an annotation, as one line without spaces.
annotated() {
    "$compiler" -E -P -x c -isystem "$vulkan" -DVMA_NULLABLE=@null -DVMA_NOT_NULL=@valid \
        -D'VMA_LEN_IF_NOT_NULL(n)=@length(n)' -D'VMA_EXTENDS_VK_STRUCT(s)=@extends(s)' \
        "$1/vk_mem_alloc.h" | grep -v '^#' | tr -d '[:space:]' | tr ';{' '\n' | grep @ | sort -u
}

expected=$(annotated "$theirs")
echo "VMA's header has $(wc -l <<<"$expected") annotated declarations. Ours lacks these:"
diff /dev/null <(comm -23 - <(annotated "$ours") <<<"$expected")
