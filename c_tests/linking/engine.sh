#!/usr/bin/env bash
# Builds and runs engine.cpp four ways: with the static and the shared library, as an executable and
# as a plug-in. Our library comes before all others, so the linker prefers whatever it defines.
#
# usage: engine.sh CXX_COMPILER [imgui]

# shellcheck source=c_tests/linking/common.sh
source "$(dirname "$0")/common.sh"
compiler=$1 with_imgui=${2:-}

if ! command -v "$compiler" || [[ ! -d /usr/include/stb || ! -d /usr/include/${with_imgui:-stb} ]]; then
    echo "This needs $compiler, and the system's packages of stb and Dear ImGui."
    exit 77
fi

includes=(-I"$INCLUDE_DIR" -isystem /usr/include/stb -I"$VULKAN_INCLUDE_DIR")
libraries=("${system_libraries[@]}" -lm)
if [[ $with_imgui ]]; then
    includes+=(-DWITH_IMGUI -isystem /usr/include/imgui)
    libraries=(-limgui -lstb "${libraries[@]}")
fi
if [[ $("$compiler" -dumpmachine) == *mingw* ]]; then
    libraries+=(-static)
else
    libraries+=("-Wl,-rpath,${SHARED_LIBRARY%/*}")
fi

cxx() { "$compiler" "${target_flags[@]}" -std=c++17 -Wall -Wextra -Werror -fPIC "$@"; }
run() { ${EMULATOR:+"$EMULATOR"} "$@"; }

cxx "${includes[@]}" -c "$sources"/{engine,implementation}.cpp
cxx "$sources/host.cpp" "${libraries[@]}" -o host.exe
for library in "$STATIC_LIBRARY" "$SHARED_LIBRARY"; do
    echo "== An executable with $library"
    cxx -DLINKED "$sources/host.cpp" engine.o implementation.o "$library" "${libraries[@]}" -o game.exe
    run ./game.exe

    echo "== A plug-in with $library"
    cxx -shared engine.o implementation.o "$library" "${libraries[@]}" -o engine.plugin
    run ./host.exe ./engine.plugin
done
