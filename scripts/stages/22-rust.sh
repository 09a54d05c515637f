#!/usr/bin/env bash
# Runs vma-ash's quick start under validation, in a crate that gets the library from a git URL.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need rust
use_test_driver
can_run git || exit 0

say "A crate of its own builds the quick start"
# A repository of the working tree, so that what is not committed yet is tested too.
repository=$build/rust/repository
rm -rf "$repository"
git init --quiet "$repository"
in_repository() { git --git-dir "$repository/.git" --work-tree "$root" "$@"; }
in_repository add --all
in_repository -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet --message test

crate=$(mktemp -d)
trap 'rm -rf "$crate"' EXIT
mkdir "$crate/src"
cp crates/vma-ash/examples/quick_start.rs "$crate/src/main.rs"
# Keeps to the versions that the other tests have.
cp Cargo.lock "$crate"
cat >"$crate/Cargo.toml" <<END
[package]
name = "quick-start"
edition = "2024"

[dependencies]
ash = "0.38"
vma-ash = { git = "file://${repository// /%20}" }
END
(cd "$crate" && cargo build --target-dir "$build/rust/cargo")

say "It runs"
# The layer prints its messages to standard output, and the loader says what it has loaded.
output=$(LD_LIBRARY_PATH=$deps/lib VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation \
    VK_LOADER_DEBUG=layer "$build/rust/cargo/debug/quick-start" 2>"$crate/errors") ||
    fail "$output"$'\n'"$(tail "$crate/errors")"
[[ $output == "A texture with 9 mip levels came back as it went." ]] || fail "$output"
! grep '^vma-rs: ' "$crate/errors" || fail "the library has complained"
grep -q 'Insert.* layer .*VK_LAYER_KHRONOS_validation' "$crate/errors" ||
    skipped "the validation layer is not installed"
