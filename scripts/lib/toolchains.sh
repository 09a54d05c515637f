# shellcheck shell=bash disable=SC2154 # `root` comes from common.sh.
# Finds or installs Rust, Node.js, Conan and vcpkg. Unlike packages, a copy that is present may be too old.

rust_version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")

# at_least MINIMUM VERSION
at_least() { printf '%s\n' "$1" "$2" | sort --version-sort --check=quiet; }

rustc_version() { rustc --version 2>/dev/null | awk '{ print $2 }'; }
have_rust() { have cargo && at_least "$rust_version" "$(rustc_version)"; }

# Takes the user's Rust if it will do, or else conda-forge's, or else the system's.
need_rust() {
    local prefix=$root/.deps/rust-$rust_version
    export PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    ! have_rust || return 0

    # The oldest version that is supported, since each newer one brings lints of its own.
    if [[ -x $prefix/bin/cargo ]] || conda_install "$prefix" "rust=$rust_version"; then
        PATH=$prefix/bin:$PATH
    # Debian's own `rustc` is too old, but it keeps a current one for building its browsers.
    elif ! have rustc && apt_update && at_least "$rust_version" "$(apt_version rustc-web)"; then
        apt_install rustc-web cargo-web rustfmt-web rust-web-clippy rust-web-src || true
    fi
    have_rust || fail "Rust $rust_version or later is needed, and could not be installed." \
        "Get it from https://rustup.rs, or run \`rustup update\`, or install micromamba."
}

# Lets Cargo take -Zbuild-std, which builds for targets and sanitizers that the toolchain lacks.
# Ends the calling script as skipped if the standard library's source cannot be had.
need_rust_source() {
    need base
    export RUSTC_BOOTSTRAP=1
    local library=lib/rustlib/src/rust/library prefix
    [[ ! -d $(rustc --print sysroot)/$library ]] || return 0

    prefix=$root/.deps/rust-src-$(rustc_version)
    [[ -d $prefix/$library ]] || conda_install "$prefix" "rust-src=$(rustc_version)" ||
        skip_rest "Rust's source is not installed; run \`rustup component add rust-src\`"
    # Cargo's only way to read the source from outside the toolchain, which is not ours to change.
    export __CARGO_TESTS_ONLY_SRC_ROOT=$prefix/$library
}

# need_rust_target TARGET: lets Cargo build for it as after `rustup target add`. If the toolchain
# lacks the target, its standard library is built into a sysroot of our own. Passing -Zbuild-std to
# the library's own build would not test what users get, since build.rs works on the sysroot's files.
need_rust_target() {
    local target=$1 sysroot
    need base
    [[ ! -d $(rustc --print target-libdir --target "$target") ]] || return 0

    sysroot=$build/sysroot-$(rustc_version)
    if [[ ! -d $sysroot/lib/rustlib/$target ]]; then
        need_rust_source
        local package=$sysroot/empty
        mkdir -p "$package/src"
        printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >"$package/Cargo.toml"
        echo '#![no_std]' >"$package/src/lib.rs"
        # Link-time optimisation needs the bitcode, which rustup's copies have too.
        RUSTFLAGS=-Cembed-bitcode=yes cargo build --release --manifest-path "$package/Cargo.toml" \
            --target-dir "$package/target" --target "$target" -Zbuild-std=core,alloc
        install -D -t "$sysroot/lib/rustlib/$target/lib" "$package/target/$target"/release/deps/*.r{lib,meta}
    fi
    export CARGO_ENCODED_RUSTFLAGS=--sysroot=$sysroot
}

# Puts Conan and vcpkg at the end of the path, unless they are on it. They get an environment of
# their own, since they bring a Python and a CMake. Without micromamba their tests are skipped.
need_package_managers() {
    local prefix=$root/.deps/package-managers
    ! have conan || ! have vcpkg || return 0
    [[ -x $prefix/bin/vcpkg ]] || conda_install "$prefix" conan=2 vcpkg || return 0
    have vcpkg || export VCPKG_ROOT=$prefix/share/vcpkg
    PATH=$PATH:$prefix/bin
}

have_node() { have npm && at_least v20 "$(node --version)"; }

# Installs the npm packages of vma-tool's page and enters its folder. Ends the calling script as
# skipped without Node.js, which never comes from Debian: that one is too old, and its packages
# clash with those of other makers.
enter_page_project() {
    local prefix=$root/.deps/node
    if ! have_node && { [[ -x $prefix/bin/npm ]] || conda_install "$prefix" nodejs=22; }; then
        PATH=$prefix/bin:$PATH
    fi
    have_node || skip_rest "vma-tool's page needs Node.js 20 or later"
    cd "$root/tools/vma-tool/page" || exit
    npm ci --no-audit --no-fund
}
