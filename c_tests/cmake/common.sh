# shellcheck shell=bash disable=SC2034 # The scripts that source this use its variables.
# What the packaging tests share. ctest runs them in its own folder, where `work` is a link to a
# temporary one, and passes the variables in capitals (see CMakeLists.txt).

set -euo pipefail
export PATH=$CMAKE_DIR:$PATH

work=$(readlink -f work)
source_copy=$work/source # A git repository of the checkout's files.
prefix=$work/moved       # An installation that no longer lies where it was made.
programs=$source_copy/c_tests/cmake
# One Cargo folder for all builds, and for later runs, keeps the tests quick.
share_cargo=-DVMA_RS_CARGO_TARGET_DIR=$PWD/cargo
# Where a compiler finds Vulkan. Its folder may hold AMD's header, so it goes after ours.
vulkan_flags=(-I"$VULKAN_INCLUDE_DIR")

fail() { echo "FAILED: $*" >&2; exit 1; }

skip_without() {
    local command
    for command in "$@"; do
        command -v "$command" >/dev/null || { echo "$command is not installed"; exit 77; }
    done
}

# expect_equal WHAT ACTUAL EXPECTED
expect_equal() { [[ $2 == "$3" ]] || fail "$1: \"$2\", expected \"$3\""; }

# dynamic_entries TAG FILE: the values of an ELF file's NEEDED or SONAME entries.
dynamic_entries() { objdump -p "$2" | awk -v tag="$1" '$1 == tag { print $2 }'; }

# Leaves this shell only the given tools and those of a C compiler, and so no Cargo.
keep_only_tools() {
    local bin tool
    bin=$(mktemp -d "$work/bin.XXXX")
    for tool in as awk grep ld objdump sh uname "$@"; do
        ln -s "$(command -v "$tool")" "$bin"
    done
    export PATH=$bin HOME=$bin
    unset CARGO_HOME USERPROFILE CMAKE_{C,CXX}_COMPILER_LAUNCHER
}

# Where CMake finds Vulkan.
vulkan_arguments=(-DVulkan_INCLUDE_DIR="$VULKAN_INCLUDE_DIR" -DVulkan_LIBRARY="$VULKAN_LIBRARY")

# run_game FILE SHARED: runs the program, which must need our shared library only if SHARED is ON.
run_game() {
    "$1"
    expect_equal "libraries needed" "$(dynamic_entries NEEDED "$1" | awk '/vma/')" \
        "$([[ $2 == OFF ]] || echo libvma_rs.so.0)"
}

# build_consumer TREE CONFIG SHARED CMAKE_ARGUMENT...: builds consumer/, and runs it by run_game.
build_consumer() {
    local tree=$1 config=$2 shared=$3
    shift 3
    cmake -S "$programs/consumer" -B "$tree" -DCMAKE_BUILD_TYPE="$config" "${vulkan_arguments[@]}" "$@"
    cmake --build "$tree" --config "$config"
    run_game "$tree/$config/game" "$shared"
}

# consume METHOD GENERATOR LOCATION [CMAKE_ARGUMENT...]
# Builds and runs consumer/ four ways: Debug and Release, static and shared. Sets `tree`.
consume() {
    local method=$1 generator=$2 location=$3 config shared
    shift 3
    tree=$work/$method-${generator// /-}
    for config in Debug Release; do
        for shared in OFF ON; do
            echo "== $method, $generator, $config, VMA_RS_SHARED=$shared"
            build_consumer "$tree" $config $shared -G "$generator" \
                -DMETHOD="$method" -DLOCATION="$location" -DVMA_RS_SHARED=$shared "$@"
        done
    done
}

generators=(Ninja "Unix Makefiles" "Ninja Multi-Config")
