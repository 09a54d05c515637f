#!/usr/bin/env bash
# Checks that VMA_RS_DUMP makes an unchanged program write dumps that vma-tool understands.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need base

configure test -DVMA_RS_BUILD_TESTS=ON -DVMA_RS_CARGO_PROFILE=release
cmake --build "$build/test" --target dump_leaky_program
program=$build/test/c_tests/dump/dump_leaky_program
build_vma_tool

dumps=$build/dumps
rm -rf "$dumps"
mkdir "$dumps"

# expect OUTPUT LINE: the output has that line, whatever pads its columns.
expect() {
    [[ $'\n'$(tr -s ' ' <<<"$1")$'\n' == *$'\n'"$2"$'\n'* ]] || fail "no line \"$2\" in:"$'\n'"$1"
}

say "Without the variable, nothing is written"
(cd "$dumps" && env -u VMA_RS_DUMP "$program")
[[ -z $(ls -A "$dumps") ]] || fail "the program wrote $(ls -A "$dumps")"

say "A dump that cannot be written does not stop the program"
VMA_RS_DUMP=$dumps/absent/run "$program"

say "The first dump is of the first failure, and the last of what leaked"
VMA_RS_DUMP=$dumps/run "$program"
expect "$("$vma_tool" report "$dumps/run-oom.json")" ' level 1 200.00 MiB 100%'
expect "$("$vma_tool" report "$dumps/run-final.json")" ' a "leak"\n 3 3.00 MiB 100%'
expect "$("$vma_tool" diff "$dumps/run-oom.json" "$dumps/run-final.json")" \
    ' a "leak"\n Default, type 0 0 B 3.00 MiB +3.00 MiB 0 -> 3'

# expect_failure FILE REQUEST REASON: the dump is of that request, and its reason has those words.
expect_failure() {
    local summary
    summary=$("$vma_tool" report "$dumps/$1")
    [[ $summary == *"vmaAllocateMemory found no memory for $2 in heap 0 (memory type 0): "*"$3"* ]] ||
        fail "$1 is not of $2, refused for \"$3\":"$'\n'"$summary"
}

say "A dump gives its failure, and only a graver one replaces it"
expect_failure run-oom.json '100.00 MiB' 'heap 0'
expect_failure run-2-oom.json '70.00 MiB' NEVER_ALLOCATE
expect_failure run-3-oom.json '150.00 MiB' 'the budget'
expect_failure run-4-oom.json '200.00 MiB' 'the size limit'

say "A dump says which blocks a pool cannot give back"
expect "$("$vma_tool" report "$dumps/run-5-final.json")" \
    'Trimming would give back 0 B, and defragmenting about 0 B more'
