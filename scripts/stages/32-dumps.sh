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
