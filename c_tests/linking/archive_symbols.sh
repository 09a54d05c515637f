#!/usr/bin/env bash
# Checks that the static library defines no symbol that could clash with a program's, and needs none
# that a program could lack.
#
# usage: archive_symbols.sh C_COMPILER NM

# shellcheck source=c_tests/linking/common.sh
source "$(dirname "$0")/common.sh"
cc=$1 nm=$2

# symbols NM_OPTION...: "MEMBER SYMBOL" for each global symbol. A Windows archive also holds the
# import libraries of the system's DLLs, whose symbols mean what they do in the system's own.
symbols() {
    "$nm" --print-file-name --extern-only --portability --quiet "$@" "$STATIC_LIBRARY" |
        sed -E 's/^.*\[(.*)\]: (\S+).*/\1 \2/' | awk '$1 !~ /[._]dll/'
}
symbols --defined-only >defined
symbols --undefined-only | cut -d' ' -f2 | sort -u | comm -23 - <(cut -d' ' -f2 defined | sort -u) >needed
echo "The archive needs: $(paste -sd' ' needed)"

echo "It defines the functions that the headers declare, and nothing else."
diff <(sed -nE 's/^VMA_CALL_PRE .* (vma\w+)\(.*/\1/p' "$INCLUDE_DIR"/*.h | sort -u) \
    <(cut -d' ' -f2 defined | sort)

# Were anything else in that member, the linker would take it and find the two defined twice.
echo "What a VMA_IMPLEMENTATION file replaces has an archive member to itself."
member=$(awk '$2 == "vmaCreateAllocator" { print $1 }' defined)
diff <(printf '%s\n' vmaCreateAllocator vmaCreateVirtualBlock) \
    <(awk -v member="$member" '$1 == member { print $2 }' defined | sort)

# GCC's libraries have the last two kinds, but MSVC's and some of Android's do not.
echo "It needs nothing of Vulkan or Rust, no unwinder, and no helper for 128-bit integers."
diff /dev/null <(grep -E '^vk|rust|^_R|^_Z|^_Unwind|personality|^__\w+ti[234]$' needed)

echo "The C library and the documented system libraries have all that it needs."
echo 'int main(void) { return 0; }' >empty.c
"$cc" "${target_flags[@]}" empty.c -Wl,--whole-archive "$STATIC_LIBRARY" -Wl,--no-whole-archive \
    "${system_libraries[@]}" -o whole
