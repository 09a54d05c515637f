#!/usr/bin/env bash
# Prints a public header as Doxygen should see it, so that the header needs no markup of Doxygen's.

set -euo pipefail

awk -v prefix="$(basename "$1" .h)" '
    # The opening comment describes the file, and is laid out in columns.
    NR == 1 { print "/** \\file\n\\verbatim"; opening = 1 }
    opening && /^\/\// { print substr($0, 4); next }
    opening { print "\\endverbatim */"; opening = 0 }

    # A banner between two rules starts a topic, which is named after its first clause.
    /^\/\/ -----/ { in_banner = !in_banner; if (!in_banner) start_topic(); banner = ""; next }
    in_banner { banner = banner "/" $0 "\n"; next }
    function start_topic() {
        title = substr(banner, 5)
        sub(/([.:\n]|, (which|through|whose) ).*/, "", title)
        gsub(/\140/, "", title)
        if (in_topic) print "/// @}\n"
        print "/// \\defgroup " prefix "_" ++topics " " title
        if (length(banner) > length(title) + 8) printf "%s", banner
        if (title == "Macros") { print "/** \\addtogroup " prefix "_" topics "\n\\code{.c}"; quoting = 1 }
        else print "/// @{"
        in_topic = !quoting
    }

    # The macros that programs may define depend on conditions, so their source is quoted.
    quoting && /^#ifdef __clang__/ { print "\\endcode */"; quoting = 0 }

    { print }
    END { print "/// @}" }
' "$1" |
    # Doxygen links the name of a function if parentheses follow it.
    sed -E '/^ *\/\/\//s/\x60(vmax?[A-Z][[:alnum:]]+)\x60/\1()/g'
