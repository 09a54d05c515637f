# Checks cmake/Platform.cmake against rustc, for platforms whose compilers are not at hand.
# Run with `cmake -P`.
cmake_minimum_required(VERSION 3.22...4.0)

# check(RUST_TARGET SYSTEM PROCESSOR POINTER_SIZE [FLAG...]), where a flag is a variable such as
# WIN32 that CMake sets on that platform.
function(check target CMAKE_SYSTEM_NAME CMAKE_SYSTEM_PROCESSOR CMAKE_SIZEOF_VOID_P)
    set(CMAKE_CROSSCOMPILING ON)
    foreach(flag IN LISTS ARGN)
        set(${flag} ON)
    endforeach()
    include("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../cmake/Platform.cmake")

    execute_process(
        COMMAND rustc --print file-names --target ${target} --crate-name vma_rs
            --crate-type cdylib,staticlib -
        INPUT_FILE /dev/null OUTPUT_VARIABLE names COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "[^\n]+" names "${names}")
    if(NOT default_rust_target STREQUAL target)
        message(SEND_ERROR "Chose the target \"${default_rust_target}\" instead of ${target}.")
    elseif(NOT cargo_shared_name IN_LIST names OR NOT cargo_static_name IN_LIST names)
        message(SEND_ERROR "${target} has ${names}, not ${cargo_shared_name} and ${cargo_static_name}.")
    endif()
endfunction()

check(x86_64-pc-windows-msvc Windows AMD64 8 WIN32 MSVC)
check(i686-pc-windows-msvc Windows AMD64 4 WIN32 MSVC)
check(aarch64-pc-windows-msvc Windows ARM64 8 WIN32 MSVC)
check(x86_64-pc-windows-gnu Windows AMD64 8 WIN32 MINGW)
check(aarch64-apple-darwin Darwin arm64 8 APPLE)
check(x86_64-apple-darwin Darwin x86_64 8 APPLE)
check(aarch64-linux-android Android aarch64 8 ANDROID)
check(armv7-linux-androideabi Android armv7-a 4 ANDROID)
check(x86_64-linux-android Android x86_64 8 ANDROID)
check(aarch64-unknown-linux-gnu Linux aarch64 8)
check(i686-unknown-linux-gnu Linux x86_64 4)
