#!/usr/bin/env bash
# Makes what the other packaging tests start from: a copy of the source, an installation, archives.

ln -sfn "$(mktemp -d)" work
# shellcheck source=c_tests/cmake/common.sh
source "$(dirname "$0")/common.sh"

test_the_library_builds_installs_and_packs() {
    skip_without git make ninja
    mkdir "$source_copy"
    tar -C "$CHECKOUT" --exclude=./.git --exclude=./.deps --exclude=./build --exclude-caches-all \
        --exclude-tag-all=CMakeCache.txt -c . | tar -C "$source_copy" --touch -x
    git -C "$source_copy" init --quiet --initial-branch=main
    git -C "$source_copy" add --all --force
    git -C "$source_copy" -c user.name=test -c user.email=test@example.invalid \
        -c commit.gpgsign=false commit --quiet --no-verify --message "Copy the source"

    cmake -S "$source_copy" -B "$work/release" -G Ninja "$share_cargo" -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_INSTALL_LIBDIR=lib
    cmake --build "$work/release" --target package
    cmake --build "$work/release" --target package_source
    cmake --install "$work/release" --prefix "$work/installed"
    mv "$work/installed" "$prefix"
    mv "$work/release/vma-rs-$VERSION-linux-$(uname -m).tar.gz" "$work/archive.tar.gz"
    mv "$work/release/vma-rs-$VERSION-source.tar.gz" "$work/source.tar.gz"
    rm -r "$work/release"
}

"test_$1"
