# shellcheck shell=bash disable=SC2154 # The folders come from common.sh.
# Builds the library and the tests under a sanitizer.

# libFuzzer's archive, once configure_sanitized has found it.
libfuzzer=""

# configure_sanitized thread|address: configures the tree build/thread or build/address.
#
# The C code is instrumented by the C compiler, but the whole program takes Rust's runtime, since an
# older one lacks functions that Rust's instrumentation calls.
configure_sanitized() {
    local sanitizer=$1 profile=release runtime host
    need_rust_source
    need sanitizers
    use_test_driver
    # Other stages validate the same calls, and the layer's locks would hide races of ours.
    export VMA_RS_VALIDATION=off
    host=$(rustc --print host-tuple)
    runtime=$(compgen -G "$(rustc --print target-libdir)/librustc-*_rt.${sanitizer:0:1}san.a") ||
        skip_rest "this Rust toolchain has no $sanitizer sanitizer"

    # The shared library is built too, though unused, and leaves the runtime's symbols open.
    export RUSTFLAGS="-Zsanitizer=$sanitizer -Zexternal-clangrt -Cdebuginfo=line-tables-only"
    RUSTFLAGS+=" -Cforce-frame-pointers -Clink-arg=-Wl,--warn-unresolved-symbols"
    if [[ $sanitizer == address ]]; then
        # This tree also serves the fuzzer, which needs coverage and does best with every check on.
        profile=checked
        # Link-time optimisation would add the coverage counters a second time.
        export CARGO_PROFILE_CHECKED_LTO=off
        RUSTFLAGS+=" -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4"
        RUSTFLAGS+=$(printf ' -Cllvm-args=-sanitizer-coverage-%s' inline-8bit-counters pc-table trace-compares)
        ! have clang || libfuzzer=$(clang --print-file-name "libclang_rt.fuzzer-$(uname -m).a")
        [[ -f $libfuzzer ]] || libfuzzer=""
    fi
    export TSAN_OPTIONS="halt_on_error=1 allow_addr2line=1" ASAN_OPTIONS=allow_addr2line=1

    local c_flags="-O1 -g1 -fno-omit-frame-pointer -fsanitize=$sanitizer"
    configure "$sanitizer" -DVMA_RS_BUILD_TESTS=ON -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_{C,CXX}_FLAGS="$c_flags" \
        -DCMAKE_EXE_LINKER_FLAGS="-fno-sanitize=all -rdynamic -Wl,--whole-archive,$runtime,--no-whole-archive -lm" \
        -DVMA_RS_CARGO_PROFILE=$profile -DVMA_RS_CARGO_FLAGS=-Zbuild-std=core,alloc \
        -DVMA_RS_RUST_TARGET="$host" -DVMA_RS_CARGO_TARGET_DIR="$build/$sanitizer/cargo" \
        -DVMA_RS_LIBFUZZER="$libfuzzer"
}

# run_fuzzer LIBFUZZER_ARGUMENT...: builds and runs the fuzzer of build/address.
run_fuzzer() {
    [[ -n $libfuzzer ]] || { skipped "fuzzing, since clang's libFuzzer is not installed"; return; }
    cmake --build "$build/address" --target fuzz
    mkdir -p "$build/fuzz"
    "$build/address/c_tests/fuzz/fuzz" -max_len=2048 -len_control=0 -timeout=120 \
        -artifact_prefix="$build/fuzz/" "$@"
}
