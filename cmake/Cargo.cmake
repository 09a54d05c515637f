# The target `vma_rs_cargo`, which runs Cargo and puts the libraries in `library_dir` under the
# names that Platform.cmake gives. It runs in every build, since Cargo knows best what is stale.

find_program(VMA_RS_CARGO cargo
    PATHS ENV CARGO_HOME "$ENV{HOME}/.cargo" "$ENV{USERPROFILE}/.cargo"
    PATH_SUFFIXES bin
    NO_CMAKE_FIND_ROOT_PATH
    DOC "Rust's build tool")
if(NOT VMA_RS_CARGO)
    message(FATAL_ERROR
        "vma-rs is written in Rust, and Cargo was not found. Install Rust from https://rustup.rs, "
        "or set VMA_RS_CARGO to the path of cargo. To do without Rust, unpack a release archive, "
        "add it to CMAKE_PREFIX_PATH and call find_package(VulkanMemoryAllocator CONFIG).")
endif()

# Not tied to CMAKE_BUILD_TYPE: a program's debug build should not make its allocator slow.
set(VMA_RS_CARGO_PROFILE release CACHE STRING "release, or checked to verify every invariant")
set(VMA_RS_CARGO_FLAGS "" CACHE STRING "A list of further arguments for Cargo, such as --offline")
set(VMA_RS_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo works")
set(VMA_RS_RUST_TARGET "${default_rust_target}" CACHE STRING "Rust's target; empty for the host")

if(CMAKE_CROSSCOMPILING AND NOT VMA_RS_RUST_TARGET)
    message(FATAL_ERROR "Set VMA_RS_RUST_TARGET to Rust's name for ${CMAKE_SYSTEM_NAME} on "
        "${CMAKE_SYSTEM_PROCESSOR}; `rustc --print target-list` shows them all.")
endif()

set(cargo_flags --locked --profile ${VMA_RS_CARGO_PROFILE} ${VMA_RS_CARGO_FLAGS})
set(rustc_flags "")
if(VMA_RS_ABI STREQUAL "3.3")
    list(APPEND cargo_flags --features abi-3-3)
endif()
if(VMA_RS_RUST_TARGET)
    list(APPEND cargo_flags --target ${VMA_RS_RUST_TARGET})
endif()

if(WIN32 AND NOT MINGW)
    # The archive names no C runtime and takes the program's. The DLL follows the project's choice.
    if(CMAKE_MSVC_RUNTIME_LIBRARY AND NOT CMAKE_MSVC_RUNTIME_LIBRARY MATCHES "DLL")
        list(APPEND rustc_flags -Ctarget-feature=+crt-static)
    endif()
elseif(CMAKE_CROSSCOMPILING)
    list(APPEND rustc_flags "-Clinker=${CMAKE_C_COMPILER}")
    if(CMAKE_C_COMPILER_TARGET)
        list(APPEND rustc_flags "-Clink-arg=--target=${CMAKE_C_COMPILER_TARGET}")
    endif()
    if(CMAKE_SYSROOT)
        list(APPEND rustc_flags "-Clink-arg=--sysroot=${CMAKE_SYSROOT}")
    endif()
endif()

set(cargo_dir "${VMA_RS_CARGO_TARGET_DIR}/${VMA_RS_RUST_TARGET}/${VMA_RS_CARGO_PROFILE}")
set(library_dir "${PROJECT_BINARY_DIR}/lib")
if(NOT PROJECT_IS_TOP_LEVEL)
    # Subproject.cmake adds files of the same names, and many projects have theirs put in "lib".
    set(library_dir "${PROJECT_BINARY_DIR}/from_cargo")
endif()
file(MAKE_DIRECTORY "${library_dir}")

set(copy_commands "")
set(library_files "")

# Has the build copy Cargo's file `from` into `library_dir`, as `to`.
macro(vma_rs_copy_from_cargo from to)
    list(APPEND copy_commands
        COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_dir}/${from}" "${library_dir}/${to}")
    list(APPEND library_files "${library_dir}/${to}")
endmacro()
vma_rs_copy_from_cargo(${cargo_shared_name} ${shared_name})
vma_rs_copy_from_cargo(${cargo_static_name} ${static_name})
if(import_name)
    vma_rs_copy_from_cargo(${import_name} ${import_name})
endif()
if(link_name)
    file(CREATE_LINK ${shared_name} "${library_dir}/${link_name}" SYMBOLIC)
endif()

add_custom_target(vma_rs_cargo ALL
    COMMAND "${VMA_RS_CARGO}" rustc --lib --target-dir "${VMA_RS_CARGO_TARGET_DIR}" ${cargo_flags}
        -- ${rustc_flags}
    ${copy_commands}
    BYPRODUCTS ${library_files}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building vma-rs with Cargo"
    USES_TERMINAL VERBATIM)
