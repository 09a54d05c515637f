#!/usr/bin/env bash
# Projects that build the library from its source.

# shellcheck source=c_tests/cmake/common.sh
source "$(dirname "$0")/common.sh"

test_add_subdirectory_works_in_every_configuration() {
    for generator in "${generators[@]}"; do
        consume add_subdirectory "$generator" "$source_copy" "$share_cargo"
    done
    expect_equal "files written to the source" "$(git -C "$source_copy" status --short --ignored)" ""
}

test_a_debug_project_gets_the_optimised_library_and_nothing_else() {
    local tree=$work/debug
    cmake -S "$programs/consumer" -B "$tree" -G Ninja -DMETHOD=add_subdirectory "$share_cargo" \
        -DLOCATION="$source_copy" -DCMAKE_BUILD_TYPE=Debug -DBUILD_SHARED_LIBS=ON "${vulkan_arguments[@]}"
    cmake --build "$tree"
    cmp "$tree/vma/libvma_rs.so.0" "$prefix/lib/libvma_rs.so.0"
    dynamic_entries NEEDED "$tree/Debug/game" | grep -x libvma_rs.so.0

    expect_equal "objects built" "$(find "$tree/vma" -name '*.o' -printf %f)" placeholder.c.o
    cmake --install "$tree" --prefix "$tree/prefix"
    [[ ! -e $tree/prefix ]] || fail "the project's installation took our files"
}

# export_and_use TARGETS SHARED OUR_INSTALL_RULES [GAME_ARGUMENT...]: installs an engine that exports
# those targets, and builds and runs a game on that installation alone.
export_and_use() {
    local targets=$1 shared=$2 our_install_rules=$3 tree
    shift 3
    tree=$(mktemp -d "$work/export.XXXX")
    build_consumer "$tree/engine" Debug "$shared" -G Ninja -DMETHOD=add_subdirectory "$share_cargo" \
        -DLOCATION="$source_copy" -DVMA_RS_SHARED="$shared" -DEXPORTED_TARGETS="$targets" \
        -DVMA_ENABLE_INSTALL="$our_install_rules"
    cmake --install "$tree/engine" --prefix "$tree/installed"
    [[ ! -e $tree/installed/unused ]] || fail "the export that is only for CMake's sake was installed"
    rm -r "$tree/engine"
    mv "$tree/installed" "$tree/moved"

    cmake -S "$programs/exported" -B "$tree/game" -G Ninja -DENGINE_PREFIX="$tree/moved" \
        "${vulkan_arguments[@]}" "$@"
    cmake --build "$tree/game"
    run_game "$tree/game/game" "$shared"
}

test_a_project_installs_and_exports_our_target_with_its_own() {
    # Without our install rules a project supplies the header itself, as with VMA.
    export_and_use "engine;VulkanMemoryAllocator" OFF OFF -DCMAKE_CXX_FLAGS="-I$prefix/include"
    export_and_use "engine;VulkanMemoryAllocator" ON ON
}

test_a_project_exports_only_its_own_target_beside_our_package() {
    export_and_use engine OFF ON -DFIND_ALLOCATOR=ON
}

test_a_new_library_from_cargo_reaches_the_project() {
    local tree=$work/renewed
    # This Cargo builds nothing, and leaves the libraries that lie in its folder.
    install -D "$prefix/lib/libvma_rs.so.0" "$tree/cargo/release/libvma_rs.so"
    cp "$prefix/lib/libvma_rs.a" "$tree/cargo/release"
    build_consumer "$tree" Release OFF -G Ninja -DMETHOD=add_subdirectory -DLOCATION="$source_copy" \
        -DVMA_RS_CARGO="$(type -P true)" -DVMA_RS_CARGO_TARGET_DIR="$tree/cargo"
    local output
    output=$(cmake --build "$tree")
    [[ $output != *Linking* ]] || fail "a build with no change linked again: $output"

    ar q "$tree/cargo/release/libvma_rs.a" "$tree/vma/CMakeFiles/VulkanMemoryAllocator.dir/placeholder.c.o"
    output=$(cmake --build "$tree")
    [[ $output == *"Linking CXX executable"* ]] || fail "the game was not linked again: $output"
    cmp "$tree/cargo/release/libvma_rs.a" "$tree/vma/lib/libvma_rs.a"
}

test_fetch_content_works_in_every_configuration() {
    local reuse=()
    for generator in "${generators[@]}"; do
        consume FetchContent "$generator" "$source_copy" "$share_cargo" "${reuse[@]}"
        # Cargo would compile each new clone afresh.
        ((${#reuse[@]})) || reuse=("-DFETCHCONTENT_SOURCE_DIR_VMA=$tree/_deps/vma-src")
    done
}

test_a_missing_cargo_is_explained() {
    keep_only_tools cmake ninja
    local output
    if output=$(cmake -S "$source_copy" -B "$work/no-cargo" -G Ninja \
        -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF -DCMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH=OFF 2>&1); then
        fail "CMake configured without Cargo"
    fi
    [[ $output == *Cargo*https://rustup.rs* ]] || fail "the message names no remedy: $output"
}

test_the_cargo_on_the_path_comes_before_that_of_rustup() {
    local homes=$work/two-cargos
    install -D "$(type -P true)" "$homes/path/cargo"
    install -D "$(type -P true)" "$homes/rustup/bin/cargo"
    PATH=$homes/path:$PATH CARGO_HOME=$homes/rustup cmake -S "$source_copy" -B "$homes/tree" -G Ninja
    grep -x "VMA_RS_CARGO:FILEPATH=$homes/path/cargo" "$homes/tree/CMakeCache.txt"
}

"test_$1"
