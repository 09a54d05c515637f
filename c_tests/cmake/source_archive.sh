#!/usr/bin/env bash
# Builds from the source archive, with no network and an empty Cargo cache.

# shellcheck source=c_tests/cmake/common.sh
source "$(dirname "$0")/common.sh"

export CARGO_HOME=$work/empty-cargo-home CARGO_NET_OFFLINE=true

# unpack DIRECTORY
unpack() {
    mkdir -p "$1"
    tar -C "$1" --strip-components=1 -xf "$work/source.tar.gz"
}

test_cargo_and_cmake_build_it_and_one_header_and_one_file_are_enough() {
    local source=$work/offline engine=$work/engine
    unpack "$source"
    (cd "$source" && cargo build --release)

    # An engine that keeps VMA's header in its own tree.
    mkdir -p "$engine/third_party"
    cp "$source"/{include/vk_mem_alloc.h,target/release/libvma_rs.a} "$engine/third_party"
    "$CXX" "$programs"/consumer/{game,implementation}.cpp -I"$engine/third_party" "${vulkan_flags[@]}" \
        "$engine/third_party/libvma_rs.a" "$VULKAN_LIBRARY" -Wl,-rpath,"${VULKAN_LIBRARY%/*}" -o "$engine/game"
    "$engine/game"

    # c_tests/linking examines CMake's archive, and this shows that Cargo's is no different.
    cmake -S "$source" -B "$source/build" -G Ninja -DVMA_RS_CARGO_TARGET_DIR="$source/target"
    cmake --build "$source/build"
    cmp "$source/build/lib/libvma_rs.a" "$engine/third_party/libvma_rs.a"
}

test_the_archive_has_the_code_of_only_the_crates_of_the_library() {
    local source=$work/crates output
    unpack "$source"
    cd "$source"
    grep -q 'pub mod vk' vendor/ash-*/src/lib.rs
    expect_equal "lines in cbindgen's lib.rs" "$(wc -l <"$(compgen -G 'vendor/cbindgen-*/src/lib.rs')")" 1
    if output=$(cargo check --package vma-headers 2>&1); then
        fail "a tool was built without its crates"
    fi
    [[ $output == *"Delete .cargo/config.toml"* ]] || fail "the message names no remedy: $output"
}

test_meson_builds_it_as_a_subproject() {
    skip_without meson
    local project=$work/meson
    unpack "$project/subprojects/vma-rs"
    cp "$programs"/{meson/meson.build,consumer/*.cpp} "$project"
    cd "$project"
    CXXFLAGS=${vulkan_flags[*]} LDFLAGS=-Wl,-rpath,${VULKAN_LIBRARY%/*} \
        PKG_CONFIG_PATH=${VULKAN_LIBRARY%/*}/pkgconfig meson setup build --force-fallback-for=vma-rs
    ninja -C build
    build/game

    local linked_at
    linked_at=$(stat -c %y build/game)
    ninja -C build
    expect_equal "time of the program after a build with no change" "$(stat -c %y build/game)" "$linked_at"
}

"test_$1"
