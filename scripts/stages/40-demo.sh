#!/usr/bin/env bash
# Runs the demo as a new user would.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

exec scripts/demo
