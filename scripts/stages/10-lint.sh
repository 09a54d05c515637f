#!/usr/bin/env bash
# Checks formatting, lints, and that the generated headers are current.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need lint

say rustfmt
cargo fmt --all --check

say clippy
for package in $(cargo_packages); do
    cargo clippy --locked --package "$package" --all-targets -- -D warnings
done
cargo clippy --locked --features abi-3-3 --all-targets -- -D warnings

say "Generated headers"
cargo run --locked --package vma-headers -- --check

skip_without shellcheck clang-format-14
sources() { find . \( -name .git -o -name .deps -o -name build -o -name target -o -name node_modules \) -prune -o -type f "$@" -print; }

say shellcheck
mapfile -t scripts < <(sources \( -name '*.sh' -o -regex './scripts/[^/]*' -o -path ./.ci/run \))
shellcheck --external-sources "${scripts[@]}"

say clang-format
# The public headers are laid out by their generator.
mapfile -t c_files < <(sources \( -name '*.[ch]' -o -name '*.[ch]pp' \) \
    ! -path './include/*' ! -path './tools/headers/*')
clang-format-14 --dry-run --Werror "${c_files[@]}"
