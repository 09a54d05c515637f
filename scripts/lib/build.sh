# shellcheck shell=bash disable=SC2154 # The folders come from common.sh and packages.sh.
# Drives CMake, ctest and Cargo for the scripts.

# The folder of VMA's own header, or nothing.
peer_dir() { [[ ! -f $deps/include/vma/vk_mem_alloc.h ]] || echo "$deps/include/vma"; }

# The folder that holds Vulkan's headers.
vulkan_include_dir() { [[ -d $deps/include/vulkan ]] && echo "$deps/include" || echo /usr/include; }

# configure NAME [CMAKE_ARGUMENT...]: configures the tree build/NAME. All trees share one Cargo folder.
configure() {
    local tree=$build/$1
    shift
    cmake -S "$root" -B "$tree" -G Ninja --log-level=WARNING \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$deps" -DVMA_RS_CARGO="$(command -v cargo)" \
        -DVMA_RS_CARGO_TARGET_DIR="$build/cargo" -DVMA_RS_PEER_INCLUDE_DIR="$(peer_dir)" "$@"
}

# run_ctest NAME [CTEST_ARGUMENT...]: runs the tests of build/NAME, and records the tests and
# the cases that it skips.
run_ctest() {
    local tree=$build/$1 test status=0
    shift
    ctest --test-dir "$tree" --output-on-failure --no-tests=error "$@" | tee "$tree/ctest.log" || status=$?
    while read -r test; do
        skipped "$test"
    done < <(sed -n 's/^Skipped case //p' "$tree/Testing/Temporary/LastTest.log"
        sed -nE 's/^\s*[0-9]+ - (.*) \((Skipped|Disabled)\).*/\1/p' "$tree/ctest.log")
    return "$status"
}

# build_and_run_ctest NAME CTEST_ARGUMENT...: builds only the tests that are selected, and runs them.
build_and_run_ctest() {
    local tests
    mapfile -t tests < <(ctest --test-dir "$build/$1" --show-only "${@:2}" 2>/dev/null |
        sed -nE 's/^ *Test +#[0-9]+: //p')
    cmake --build "$build/$1" --target "${tests[@]}" -- -k 0
    run_ctest "$@"
}

# test_other_platform NAME RUST_TARGET REGEX [CMAKE_ARGUMENT...]: builds the linking tests and the
# simulated-driver tests that match, in build/NAME, and runs them.
test_other_platform() {
    local name=$1 target=$2 regex=$3
    shift 3
    need_rust_target "$target"

    # Vulkan's headers without the host's that lie beside them.
    local vulkan=$build/$name/vulkan
    mkdir -p "$vulkan"
    ln -sfn "$(vulkan_include_dir)"/{vulkan,vk_video} "$vulkan"

    # Optimising the tests would cost more time than it saves, and none of them links the loader.
    configure "$name" -DVMA_RS_BUILD_TESTS=ON -DCMAKE_BUILD_TYPE=None \
        -DVulkan_INCLUDE_DIR="$vulkan" -DVulkan_LIBRARY=unused "$@"
    build_and_run_ctest "$name" --label-regex '^(simulated|linking)$' --tests-regex "$regex"
}

# The workspace's packages. Each is built alone: together, their features would add `std` to the
# library.
cargo_packages() { cargo tree --locked --workspace --depth 0 --prefix none | awk 'NF { print $1 }'; }

# Builds tools/vma-tool with its layer beside it, and sets `vma_tool` to the program.
build_vma_tool() {
    cargo build --locked --release --package vma-layer --target-dir "$build/cargo"
    cargo build --locked --release --package vma-tool --target-dir "$build/cargo"
    # shellcheck disable=SC2034 # The caller reads it.
    vma_tool=$build/cargo/release/vma-tool
}

# A Cargo setting that lets the programs it runs, but not the compiler, find conda-forge's libraries.
runner_with_validation_layer() {
    echo "target.'cfg(unix)'.runner = ['env', '''LD_LIBRARY_PATH=$deps/lib''']"
}
