# Settings for cmake-lint.

with section("format"):
    line_width = 110

with section("lint"):
    max_branches = 15
    disabled_codes = [
        "C0103",  # Variables are in lower case, unless they are for users to set.
        "C0113",  # A build rule needs no COMMENT.
        "C0307",  # Continued lines are indented, not aligned.
    ]
