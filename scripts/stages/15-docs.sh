#!/usr/bin/env bash
# Checks that the manual's C code is from the examples, and that its links lead somewhere.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

examples=$(find examples -name '*.[ch]' -exec cat {} + | tr -d '[:space:]')
faults=0
complain() { echo "$1" >&2; faults=$((faults + 1)); }

for page in README.md docs/*.md; do
    # Each paragraph of C on a line of its own, without white space.
    while read -r paragraph; do
        [[ $examples == *"$paragraph"* ]] || complain "$page: no example has ${paragraph:0:70}"
    done < <(awk '/^```/ { inside = ($0 == "```c"); print ""; next }
        inside { gsub(/[ \t]/, ""); printf "%s", ($0 == "" ? "\n" : $0) }' "$page" | grep .)

    while read -r target; do
        [[ -e $(dirname "$page")/$target ]] || complain "$page: there is no $target"
    done < <(grep -oP '\]\(\K(?!https?:|#)[^)# ]+(?=[)#])' "$page")
done
((faults == 0)) || fail "the manual has $faults faults"
