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
        -DLOCATION="$source_copy" -DCMAKE_BUILD_TYPE=Debug -DBUILD_SHARED_LIBS=ON \
        -DVulkan_INCLUDE_DIR="$VULKAN_INCLUDE_DIR" -DVulkan_LIBRARY="$VULKAN_LIBRARY"
    cmake --build "$tree"
    cmp "$tree/vma/lib/libvma_rs.so.0" "$prefix/lib/libvma_rs.so.0"
    dynamic_entries NEEDED "$tree/Debug/game" | grep -x libvma_rs.so.0

    expect_equal "objects built" "$(find "$tree/vma" -name '*.o')" ""
    cmake --install "$tree" --prefix "$tree/prefix"
    [[ ! -e $tree/prefix ]] || fail "the project's installation took our files"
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
