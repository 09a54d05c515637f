#!/usr/bin/env bash
# Projects that get the library from Conan and from vcpkg. Neither tool uses the network here.

# shellcheck source=c_tests/cmake/common.sh
source "$(dirname "$0")/common.sh"

test_conan_packages_both_libraries() {
    skip_without conan
    export CONAN_HOME=$work/conan
    conan profile detect
    local cargo_dir="{'value': '$PWD/cargo', 'cache': True, 'type': 'PATH'}"
    conan export "$source_copy/packaging/conan"

    local shared tree
    for shared in False True; do
        tree=$work/conan-$shared
        conan install --no-remote --requires="vma-rs/$VERSION" --build=missing -o "*:shared=$shared" \
            -c "tools.cmake.cmaketoolchain:extra_variables={'VMA_RS_CARGO_TARGET_DIR': $cargo_dir}" \
            --generator=CMakeDeps --output-folder="$tree"
        build_consumer "$tree/build" Release "$([[ $shared == True ]] && echo ON || echo OFF)" \
            -G Ninja -DMETHOD=package_manager -DCMAKE_PREFIX_PATH="$tree"
    done
}

test_the_vcpkg_port_takes_the_place_of_vma() {
    skip_without vcpkg
    [[ -d ${VCPKG_ROOT:-} ]] || { echo "VCPKG_ROOT is not set"; exit 77; }
    export VCPKG_FORCE_SYSTEM_BINARIES=1 VCPKG_DISABLE_METRICS=1
    local ports=$source_copy/packaging/vcpkg root=$work/vcpkg
    # vcpkg would otherwise reuse the binary package of the release before.
    grep -F "\"version\": \"$VERSION\"" "$ports/vulkan-memory-allocator/vcpkg.json"

    mkdir -p "$root/buildtrees/vulkan-memory-allocator"
    ln -s "$PWD/cargo" "$root/buildtrees/vulkan-memory-allocator/cargo"
    vcpkg install vulkan-memory-allocator:x64-linux --overlay-ports="$ports" --enforce-port-checks \
        --binarysource=clear --no-downloads --downloads-root="$root/downloads" \
        --x-{buildtrees-root="$root/buildtrees",install-root="$root/installed",packages-root="$root/packages"}
    # The triplet's choice of the static library holds, whatever the project builds itself.
    build_consumer "$root/game" Release OFF -G Ninja -DMETHOD=package_manager \
        -DCMAKE_PREFIX_PATH="$root/installed/x64-linux" -DBUILD_SHARED_LIBS=ON
}

"test_$1"
