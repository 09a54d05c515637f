# What the platform being compiled for means to Rust, and what it calls the library's files.
#
#   default_rust_target     empty where Rust's own default is right, or where none is known
#   cargo_*_name            the files as Cargo writes them
#   shared_name             the file that programs load; on ELF, the SONAME
#   link_name               the unversioned symbolic link to it, if there is one
#   import_name             the DLL's import library, on Windows
#   static_name             the archive
#   system_libraries        what a program that links the archive must link too

# Sets `result` to Rust's name for the C compiler's target, where Cargo must be told it.
function(vma_rs_find_rust_target result)
    set(processor "${CMAKE_SYSTEM_PROCESSOR}")
    if(CMAKE_C_COMPILER_ARCHITECTURE_ID)
        set(processor "${CMAKE_C_COMPILER_ARCHITECTURE_ID}")
    endif()
    if(APPLE AND CMAKE_OSX_ARCHITECTURES)
        set(processor "${CMAKE_OSX_ARCHITECTURES}")
    endif()
    string(TOLOWER "${processor}" processor)

    if(processor MATCHES ";")
        message(FATAL_ERROR "vma-rs builds for one architecture at a time, and was asked for "
            "\"${processor}\". Build each in a tree of its own, and join the results with lipo.")
    elseif(processor MATCHES "^(aarch64|arm64)")
        set(architecture aarch64)
    elseif(processor MATCHES "^arm" AND ANDROID)
        set(architecture armv7)
        set(abi eabi)
    elseif(NOT processor MATCHES "^(x86|x64|amd64|i.86)")
        return()
    elseif(CMAKE_SIZEOF_VOID_P EQUAL 8)
        set(architecture x86_64)
    else()
        set(architecture i686)
    endif()

    if(MINGW)
        set(${result} ${architecture}-pc-windows-gnu PARENT_SCOPE)
    elseif(WIN32)
        set(${result} ${architecture}-pc-windows-msvc PARENT_SCOPE)
    elseif(ANDROID)
        set(${result} ${architecture}-linux-android${abi} PARENT_SCOPE)
    elseif(CMAKE_SYSTEM_NAME STREQUAL "Darwin")
        set(${result} ${architecture}-apple-darwin PARENT_SCOPE)
    elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND (CMAKE_CROSSCOMPILING OR architecture STREQUAL "i686"))
        set(${result} ${architecture}-unknown-linux-gnu PARENT_SCOPE)
    endif()
endfunction()

set(default_rust_target "")
vma_rs_find_rust_target(default_rust_target)

# A DLL's name is written into its import library, so on Windows both layouts share Cargo's.
set(base_name vma_rs)
if(VMA_RS_ABI STREQUAL "3.3" AND NOT WIN32)
    set(base_name vma_rs_3_3)
endif()

set(cargo_static_name libvma_rs.a)
set(static_name lib${base_name}.a)
set(import_name "")
set(link_name "")
set(system_libraries "")

if(WIN32)
    set(cargo_shared_name vma_rs.dll)
    set(shared_name vma_rs.dll)
    set(system_libraries kernel32)
    if(MINGW)
        set(import_name libvma_rs.dll.a)
    else()
        set(import_name vma_rs.dll.lib)
        set(cargo_static_name vma_rs.lib)
        set(static_name vma_rs.lib)
    endif()
elseif(APPLE)
    set(cargo_shared_name libvma_rs.dylib)
    set(shared_name lib${base_name}.${PROJECT_VERSION_MAJOR}.dylib)
    set(link_name lib${base_name}.dylib)
elseif(ANDROID)
    # An APK holds only libraries whose names end in ".so".
    set(cargo_shared_name libvma_rs.so)
    set(shared_name lib${base_name}.so)
    set(system_libraries dl)
else()
    set(cargo_shared_name libvma_rs.so)
    set(shared_name lib${base_name}.so.${PROJECT_VERSION_MAJOR})
    set(link_name lib${base_name}.so)
    # Both are part of the C library since glibc 2.34, and separate before it.
    set(system_libraries ${CMAKE_DL_LIBS} pthread)
endif()
