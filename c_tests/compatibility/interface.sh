#!/usr/bin/env bash
# Checks that today's headers and shared library have every constant, type, member and function of
# a release, unchanged. It turns the release's headers into a program that compiles and links only
# if that is so.
#
# usage: interface.sh C_COMPILER RELEASE_INCLUDE_DIR INCLUDE_DIR VULKAN_INCLUDE_DIR SHARED_LIBRARY

set -euo pipefail
cc=$1 release=$2 include=$3 vulkan=$4 shared=$5

# The library reads the new last member of this struct only if `image` is null, which release 0.1.0
# did not allow. Any other struct must keep its size.
may_grow=VmaxImageRegion

# The release's own lines, without comments, conditions or Vulkan's headers.
declarations=$("$cc" -E -dD -idirafter "$vulkan" "$release/vk_mem_alloc_ext.h" |
    awk -v release="$release" '/^# [0-9]/ { is_ours = index($0, release); next } is_ours')

{
    cat <<'END'
#include <vk_mem_alloc_ext.h>
#define SAME(a, b) _Static_assert((a) == (b), #a " has changed")
#define SAME_SIZE(type) SAME(sizeof(type), sizeof(struct Released##type))
#define TYPE_OF(type, member) __typeof__(((type*)0)->member)*
#define SAME_MEMBER(type, member) \
    SAME(offsetof(type, member), offsetof(struct Released##type, member)); \
    SAME(__builtin_types_compatible_p(TYPE_OF(type, member), TYPE_OF(struct Released##type, member)), 1)
int main(void) { return 0; }
END
    sed -nE 's/^#define (VMAX_STRUCTURE_TYPE_\w+) (.*)/SAME(\1, \2);/p' <<<"$declarations"

    # C lets a typedef or a function be declared again, but only with the same type.
    grep -v '^#' <<<"$declarations" | awk -v may_grow="$may_grow" '
        /^typedef enum .*\{/ { inside = "enum"; next }
        /^typedef struct .*\{/ { inside = "struct"; type = $3; print "struct Released" type " {"; next }
        inside && /^\}/ {
            if (inside == "struct") print "};" checks (type == may_grow ? "" : "SAME_SIZE(" type ");")
            inside = checks = ""
            next
        }
        inside == "enum" { if (sub(/^ +/, "SAME(") && sub(/ =/, ",") && sub(/,? *$/, ");")) print; next }
        { print }
        inside == "struct" && match($0, /[A-Za-z0-9_]+ *(\[.*\])?;/) {
            member = substr($0, RSTART)
            sub(/[[;].*/, "", member)
            checks = checks "\nSAME_MEMBER(" type ", " member ");"
        }'

    # Storing the address makes the linker find the function.
    grep -oP '\bvmax?[A-Z]\w+(?=\()' <<<"$declarations" | sed 's/.*/void* address_of_& = &;/'
} >interface.c

for kind in 'SAME(VMA' 'SAME_MEMBER(Vma' 'SAME_SIZE(Vma' address_of_; do
    count=$(grep -cF "$kind" interface.c) || { echo "The release's headers gave no $kind"; exit 1; }
    echo "$count checks of the kind $kind"
done
"$cc" -std=gnu11 -Werror -I"$include" -idirafter "$vulkan" interface.c "$shared" -o interface
