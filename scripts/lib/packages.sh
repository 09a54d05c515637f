# shellcheck shell=bash disable=SC2154 # `root` comes from common.sh.
# Installs what packages.txt lists, and points the environment at it.
#
#   VMA_RS_DEPS   the conda environment to use instead of .deps/env. It is created if it is absent,
#                 and otherwise never changed.

deps=${VMA_RS_DEPS:-$root/.deps/env}
lavapipe=$deps/share/vulkan/icd.d/lvp_icd.$(uname -m).json

package_rows() { grep -v -e '^#' -e '^$' "$root/scripts/lib/packages.txt"; }

# conda_install PREFIX PACKAGE...: fails without micromamba.
conda_install() {
    have micromamba || return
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
    ((${#missing[@]} == 0)) || conda_install "$deps" "${missing[@]}" ||
        warn "conda-forge could not be used; trying the system's packages"
}

# Fails rather than wait for a password that nobody can type.
as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        have sudo && { [[ -t 0 ]] || sudo --non-interactive true 2>/dev/null; } && sudo "$@"
    fi
}

# The version that apt would install, or nothing.
apt_version() { LC_ALL=C apt-cache policy "$1" | awk '$1 == "Candidate:" && $2 != "(none)" { print $2 }'; }

# Fails where the system's packages cannot be installed.
apt_update() {
    have apt-get && as_root true || return
    # One source that is out of order leaves the others usable.
    as_root apt-get update -qq || true
}

# apt_install PACKAGE...: installs those that this system offers, and never removes another.
apt_install() {
    local package offered=()
    for package in "$@"; do
        [[ -z $(apt_version "$package") ]] || offered+=("$package")
    done
    ((${#offered[@]} > 0)) || return
    say "Installing from the system's packages: ${offered[*]}"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-remove \
        --no-install-recommends -o DPkg::Lock::Timeout=600 "${offered[@]}" >/dev/null
}

in_debian() { [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>&1) == installed ]]; }

# missing_packages GROUP...: Debian's names for what the groups still lack.
missing_packages() {
    local group conda debian
    while read -r group conda debian; do
        [[ " $* " == *" $group "* && $debian != - ]] || continue
        in_conda_env "$conda" || in_debian "$debian" || echo "$debian"
    done < <(package_rows) | sort -u
}

# need GROUP...: installs Rust, the base group and the given ones. What cannot be installed is named
# and left to whatever uses it, which may find another copy, or else skips or fails.
need() {
    export PATH=$deps/bin:$PATH
    need_rust
    fill_conda_env

    local missing
    mapfile -t missing < <(missing_packages base "$@")
    if ((${#missing[@]} > 0)) && apt_update && apt_install "${missing[@]}"; then
        mapfile -t missing < <(missing_packages base "$@")
    fi
    ((${#missing[@]} == 0)) ||
        warn "not installed, unless your system has them under other names: ${missing[*]}"

    if [[ -f $lavapipe ]]; then
        export VK_ADD_DRIVER_FILES=$lavapipe VK_ADD_LAYER_PATH=$deps/share/vulkan/explicit_layer.d
    fi
}

# Keeps the tests on one known driver, unless VMA_RS_DEVICE asks for a GPU by name.
use_test_driver() {
    [[ -n ${VMA_RS_DEVICE:-} || ! -f $lavapipe ]] || export VK_DRIVER_FILES=$lavapipe
    [[ ${CI:-} != true ]] || export VMA_RS_VALIDATION=require
}
