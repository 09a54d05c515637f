#!/usr/bin/env bash
# Checks that the manual's C code is from the examples, and that its links and API names exist.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

examples=$(find examples -name '*.[ch]' -exec cat {} + | tr -d '[:space:]')
faults=0
complain() { echo "$1" >&2; faults=$((faults + 1)); }
anchors() { sed -n 's/^#\+ //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd '[:alnum:]_\n-'; }

for page in README.md docs/*.md; do
    # Each paragraph of C on a line of its own, without white space.
    while read -r paragraph; do
        [[ $examples == *"$paragraph"* ]] || complain "$page: no example has ${paragraph:0:70}"
    done < <(awk '/^```/ { inside = ($0 == "```c"); print ""; next }
        inside { gsub(/[ \t]/, ""); printf "%s", ($0 == "" ? "\n" : $0) }' "$page" | grep .)

    while IFS='#' read -r target anchor; do
        file=$(dirname "$page")/${target:-$(basename "$page")}
        if [[ ! -e $file ]]; then
            complain "$page: there is no $target"
        elif [[ $anchor ]] && ! grep -qxF -- "$anchor" <(anchors "$file"); then
            complain "$page: $file has no heading #$anchor"
        fi
    done < <(grep -oP '\]\(\K(?!https?:)[^) ]+(?=\))' "$page")

    # A name may be cut short, as in `vmaxCreate…`.
    while read -r name; do
        grep -qrF "$name" include || complain "$page: no header has $name"
    done < <(grep -oP '\b([vV]max?[A-Z]|VMAX_)\w+' "$page" | sort -u)
done
((faults == 0)) || fail "the manual has $faults faults"
