# shellcheck shell=bash disable=SC2154 # `root` comes from common.sh.
# Installs what packages.txt lists, and points the environment at it.
#
#   VMA_RS_DEPS   the conda environment to use instead of .deps/env. It is created if it is absent,
#                 and otherwise never changed.

deps=${VMA_RS_DEPS:-$root/.deps/env}

package_rows() { grep -v -e '^#' -e '^$' "$root/scripts/lib/packages.txt"; }

# conda_install PREFIX PACKAGE...
conda_install() {
    local prefix=$1 verb=create
    shift
    [[ ! -d $prefix/conda-meta ]] || verb=install
    say "Installing from conda-forge into $prefix: $*"
    micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$@"
}

in_conda_env() { compgen -G "$deps/conda-meta/${1%%=*}-[0-9]*.json" >/dev/null; }

# Takes every group's packages at once, since solving the environment is most of the cost.
fill_conda_env() {
    have micromamba || return 0
    [[ -z ${VMA_RS_DEPS:-} || ! -d $deps/conda-meta ]] || return 0
    local conda missing=()
    while read -r _ conda _; do
        [[ $conda == - ]] || in_conda_env "$conda" || missing+=("$conda")
    done < <(package_rows)
    have cargo || missing+=(rust)
    ((${#missing[@]} == 0)) || conda_install "$deps" "${missing[@]}" ||
        warn "conda-forge could not be used; trying the system's packages"
}

apt_install() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    if ! have apt-get || { ((EUID != 0)) && ! { have sudo && [[ -t 0 ]]; }; }; then
        return 1
    fi
    say "Installing from the system's packages: $*"
    "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes \
            --no-install-recommends -o DPkg::Lock::Timeout=600 "$@" >/dev/null
}

in_debian() { [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>&1) == installed ]]; }

# need GROUP...: installs the base group and the given ones. What cannot be installed is named and
# left to whatever uses it, which may find another copy, or else skips or fails.
need() {
    export PATH=$deps/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    fill_conda_env

    local group conda debian missing=()
    while read -r group conda debian; do
        [[ " base $* " == *" $group "* && $debian != - ]] || continue
        in_conda_env "$conda" || in_debian "$debian" || missing+=("$debian")
    done < <(package_rows)
    ((${#missing[@]} == 0)) || apt_install "${missing[@]}" ||
        warn "not installed, unless your system has them under other names: ${missing[*]}"

    have cargo || fail "Cargo was not found. Install Rust from https://rustup.rs."

    lavapipe=$deps/share/vulkan/icd.d/lvp_icd.$(uname -m).json
    if [[ -f $lavapipe ]]; then
        export VK_ADD_DRIVER_FILES=$lavapipe VK_ADD_LAYER_PATH=$deps/share/vulkan/explicit_layer.d
    fi
}

# Keeps the tests on one known driver, unless VMA_RS_DEVICE asks for a GPU by name.
use_test_driver() {
    [[ -n ${VMA_RS_DEVICE:-} || ! -f $lavapipe ]] || export VK_DRIVER_FILES=$lavapipe
    [[ ${CI:-} != true ]] || export VMA_RS_VALIDATION=require
}

# Lets Cargo take -Zbuild-std, which builds for targets and sanitizers that the toolchain lacks.
need_rust_source() {
    export RUSTC_BOOTSTRAP=1
    [[ ! -d $(rustc --print sysroot)/lib/rustlib/src/rust/library ]] || return 0

    local version prefix
    read -r _ version _ < <(rustc --version)
    prefix=$root/.deps/rust-src-$version
    if [[ ! -d $prefix/lib ]] && ! { have micromamba && conda_install "$prefix" "rust-src=$version"; }; then
        skipped "$(basename "$0" .sh): run \`rustup component add rust-src\`"
        exit 0
    fi
    # Cargo's only way to read the source from outside the toolchain, which is not ours to change.
    export __CARGO_TESTS_ONLY_SRC_ROOT=$prefix/lib/rustlib/src/rust/library
}
