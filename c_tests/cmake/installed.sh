#!/usr/bin/env bash
# Projects that use an installed library, and what that library brings into them.

# shellcheck source=c_tests/cmake/common.sh
source "$(dirname "$0")/common.sh"

shared_library=$prefix/lib/libvma_rs.so
static_library=$prefix/lib/libvma_rs.a

test_find_package_works_from_a_moved_prefix_without_cargo() {
    keep_only_tools ar cmake make ninja ranlib
    for generator in "${generators[@]}"; do
        consume find_package "$generator" "$prefix"
    done
}

test_pkg_config_links_both_libraries() {
    skip_without pkg-config
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    expect_equal version "$(pkg-config --modversion vma-rs)" "$VERSION"
    local shared static
    read -ra shared < <(pkg-config --cflags --libs vma-rs)
    read -ra static < <(pkg-config --cflags --libs --static vma-rs)

    "$CC" "$programs/plain/main.c" "${shared[@]}" "${vulkan_flags[@]}" -o "$work/pkg-shared"
    LD_LIBRARY_PATH=$prefix/lib "$work/pkg-shared"
    "$CC" "$programs/plain/main.c" -Wl,-Bstatic "${static[@]}" -Wl,-Bdynamic "${vulkan_flags[@]}" \
        -o "$work/pkg-static"
    "$work/pkg-static"
}

test_a_c_compiler_alone_builds_the_demo_from_the_archive() {
    mkdir "$work/archive"
    tar -C "$work/archive" --strip-components=1 -xf "$work/archive.tar.gz"
    cd "$work/archive"
    keep_only_tools
    "$CC" share/doc/vma-rs/demo/*.c -Iinclude lib/libvma_rs.a "${vulkan_flags[@]}" \
        "$VULKAN_LIBRARY" -Wl,-rpath,"${VULKAN_LIBRARY%/*}" -o demo
    ./demo
}

test_the_soname_is_versioned() {
    expect_equal SONAME "$(dynamic_entries SONAME "$shared_library")" "libvma_rs.so.${VERSION%%.*}"
    expect_equal link "$(readlink "$shared_library")" "libvma_rs.so.${VERSION%%.*}"
}

test_the_library_needs_only_the_c_library() {
    # Before glibc 2.34, libdl and libpthread were separate parts of it.
    expect_equal "other libraries" \
        "$(dynamic_entries NEEDED "$shared_library" | awk '!/^(libc|libdl|libpthread)\.so|^ld-linux/')" ""
    expect_equal "other imports" \
        "$(nm --dynamic --undefined-only "$shared_library" | awk '$1 == "U" && !/@GLIBC_/')" ""
}

test_the_archive_links_beside_another_rust_library() {
    local neighbour=$work/libneighbour.a
    rustc --edition 2024 --crate-type staticlib -O "$programs/plain/neighbour.rs" -o "$neighbour"
    link_and_run() {
        "$CC" -DWITH_NEIGHBOUR "$programs/plain/main.c" -I"$prefix/include" "${vulkan_flags[@]}" \
            "$@" -ldl -lpthread -lm -o "$work/neighbours"
        "$work/neighbours"
    }
    link_and_run "$static_library" "$neighbour"
    link_and_run "$neighbour" "$static_library"
}

# Both hand an archive's members to the plug-in of whichever LLVM is installed.
test_the_archive_survives_link_time_optimisation_and_ranlib() {
    skip_without clang ranlib
    local flags=("$programs/plain/main.c" -I"$prefix/include" "${vulkan_flags[@]}" -o "$work/optimised")
    clang -flto -fuse-ld=bfd "${flags[@]}" "$static_library"
    "$work/optimised"

    cp "$static_library" "$work/indexed.a"
    ranlib "$work/indexed.a"
    "$CC" -flto "${flags[@]}" "$work/indexed.a"
    "$work/optimised"
}

"test_$1"
