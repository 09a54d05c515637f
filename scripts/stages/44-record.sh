#!/usr/bin/env bash
# Records vkcube through Vulkan's own loader, replays the trace, and tests its page in Chromium.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
need record
use_test_driver
can_run vkcube xvfb-run || exit 0

# vkcube needs a screen, so the stage starts again with one of its own.
[[ ${1:-} == --on-screen ]] || exec xvfb-run --auto-servernum bash "$0" --on-screen

build_vma_tool
traces=$build/traces
rm -rf "$traces"
mkdir "$traces"
export XDG_CACHE_HOME=$traces/cache
unset WAYLAND_DISPLAY

cube=(vkcube --width 64 --height 64)

# expect PATTERN TEXT
expect() { grep -qE "$1" <<<"$2" || fail "nothing matches \"$1\" in:"$'\n'"$2"; }

# expect_whole_run TRACE FRAMES: the trace replays without a warning, and has every frame.
expect_whole_run() {
    local replay
    replay=$("$vma_tool" replay "$1" 2>&1)
    expect "^[1-9][0-9]* resources and $2 frame" "$replay"
    expect '^ Failures +0 +0 ' "$replay"
    [[ $replay != *warning* ]] || fail "$replay"
}

say "A whole run replays"
"$vma_tool" record -o "$traces/cube.trace" -- "${cube[@]}" --c 20
expect_whole_run "$traces/cube.trace" 20

say "The layer's own calls are valid, and it sees debug names"
# With --validate, vkcube names its objects, and fails at any warning from a layer or the loader.
# It draws one frame, since some versions misuse a semaphore in later ones. The library path finds
# conda-forge's validation layer, and with it a second, newer loader.
LD_LIBRARY_PATH=$deps/lib "$vma_tool" record -o "$traces/validated.trace" -- \
    "${cube[@]}" --c 1 --validate
expect_whole_run "$traces/validated.trace" 1
expect ' N [0-9]+ .' "$(<"$traces/validated.trace")"

say "The variables alone record what a launcher starts"
mapfile -t variables < <("$vma_tool" record -o "$traces/launched.trace" --print-env)
env "${variables[@]}" sh -c '"$@" & "$@" && wait $!' launcher "${cube[@]}" --c 20
expect_whole_run "$traces/launched.trace" 20
expect_whole_run "$traces/launched-2.trace" 20

say "A killed program leaves its frames"
mapfile -t variables < <("$vma_tool" record -o "$traces/killed.trace" --print-env)
env "${variables[@]}" "${cube[@]}" &
until grep -qs ' P$' "$traces/killed.trace" || ! kill -0 $!; do sleep 0.1; done
kill -KILL $!
wait $! 2>/dev/null || true
replay=$("$vma_tool" replay "$traces/killed.trace" 2>&1)
expect 'cut short' "$replay"
expect 'resources and [1-9][0-9,]* frame' "$replay"

say "The page shows the run"
enter_page_project
if ! have "${CHROMIUM:=chromium}"; then need page; fi
can_run "$CHROMIUM" || exit 0
CHROMIUM=$(command -v "$CHROMIUM") VMA_TOOL=$vma_tool VKCUBE_TRACE=$traces/cube.trace \
    node --test test/vkcube.js
