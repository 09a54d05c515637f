#!/usr/bin/env bash
# Checks the layout and the lints of each language, and that the generated headers are current.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need lint

# sources FIND_TEST...: the project's files that pass the tests.
sources() {
    find . \( -name .git -o -name .deps -o -name build -o -name target -o -name node_modules \) \
        -prune -o -type f \( "$@" \) -print
}

# lint COMMAND...: runs it on the files that standard input names.
lint() {
    local files
    mapfile -t files
    ! can_run "$1" || "$@" "${files[@]}"
}

# rustup has these commands even where it lacks their components.
can_run_cargo() { cargo "$1" --version &>/dev/null || { skipped "cargo $1 is not installed"; false; }; }

say Rust
if can_run_cargo fmt; then
    cargo fmt --all --check
fi
if can_run_cargo clippy; then
    for package in $(cargo_packages); do
        cargo clippy --locked --package "$package" --all-targets -- -D warnings
    done
    cargo clippy --locked --features abi-3-3 --all-targets -- -D warnings
fi

say "Generated headers"
cargo run --locked --package vma-headers -- --check

say "C and C++"
# The public headers are laid out by their generator.
sources -regex '.*\.[ch]\(pp\)?' ! -path './include/*' | lint clang-format-14 --dry-run --Werror
# What users compile or copy: the examples, and the public headers with their implementation.
if can_run clang-tidy-14; then
    mapfile -t c_files < <(sources -path './examples/*.c' -o -path ./c_tests/drop_in/compile/plain.c)
    clang-tidy-14 --quiet "${c_files[@]}" -- -std=c11 -Iinclude -Ic_tests/support \
        -idirafter "$(vulkan_include_dir)"
fi

say CMake
sources -name CMakeLists.txt -o -name '*.cmake' | lint cmake-lint --suppress-decorations

say Shell
sources -name '*.sh' -o -regex './scripts/[^/]*' -o -path ./.ci/run | lint shellcheck --external-sources

say Python
sources -name '*.py' ! -name .cmake-format.py | lint flake8 --max-line-length 110
sources -name '*.py' ! -name .cmake-format.py |
    lint mypy --disallow-untyped-defs --ignore-missing-imports --cache-dir "$build/mypy"

say "JavaScript and CSS"
enter_page_project
npm run lint
