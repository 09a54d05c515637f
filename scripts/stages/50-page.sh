#!/usr/bin/env bash
# Lints and type-checks the page that vma-tool writes, and tests it in Chromium.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need page

# Debian's Node.js is too old for the tests, and its packages clash with those of other makers.
node=$root/.deps/node
PATH+=:$node/bin
have npm || ! have micromamba || conda_install "$node" nodejs=22

CHROMIUM=${CHROMIUM:-chromium}
skip_without npm "$CHROMIUM"
CHROMIUM=$(command -v "$CHROMIUM")
build_vma_tool
export CHROMIUM VMA_TOOL=$vma_tool

cd tools/vma-tool/page
npm ci --no-audit --no-fund
npm run lint
npm test
