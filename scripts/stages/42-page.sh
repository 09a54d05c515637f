#!/usr/bin/env bash
# Tests the page that vma-tool writes, in Chromium.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
enter_page_project
if have "${CHROMIUM:=chromium}"; then need base; else need page; fi
can_run "$CHROMIUM" || exit 0

build_vma_tool
CHROMIUM=$(command -v "$CHROMIUM") VMA_TOOL=$vma_tool npm test
