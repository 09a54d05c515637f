#!/usr/bin/env bash
# Renders the manual and the references for C and Rust, and fails on any warning.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need manual
can_run mdbook doxygen || exit 0

scripts/docs
