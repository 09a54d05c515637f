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
        consume FetchContent "$generator" "$source_copy" "$share_cargo-fetched" "${reuse[@]}"
        # Cargo would compile each new clone afresh.
        ((${#reuse[@]})) || reuse=("-DFETCHCONTENT_SOURCE_DIR_VMA=$tree/_deps/vma-src")
    done
}

test_the_3_3_layouts_install_under_names_of_their_own() {
    cmake -S "$source_copy" -B "$work/3.3" -G Ninja "$share_cargo-3.3" -DVMA_RS_ABI=3.3 \
        -DCMAKE_INSTALL_LIBDIR=lib
    cmake --build "$work/3.3"
    cmake --install "$work/3.3" --prefix "$work/3.3/prefix"
    cd "$work/3.3/prefix/lib"
    expect_equal files "$(echo lib* pkgconfig/*)" \
        "libvma_rs_3_3.a libvma_rs_3_3.so libvma_rs_3_3.so.0 pkgconfig/vma-rs-3-3.pc"
    expect_equal SONAME "$(dynamic_entries SONAME libvma_rs_3_3.so)" libvma_rs_3_3.so.0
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

"test_$1"
