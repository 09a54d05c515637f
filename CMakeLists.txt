# Builds the library with Cargo and offers it under VMA's target names. See docs/building.md.
cmake_minimum_required(VERSION 3.22...4.0)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Cargo.toml)
file(STRINGS Cargo.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(vma-rs VERSION ${version} DESCRIPTION "A Vulkan memory allocator with VMA's API" LANGUAGES C)

set(VMA_RS_ABI 3.4 CACHE STRING "The VMA version whose struct layouts the library reads")
set_property(CACHE VMA_RS_ABI PROPERTY STRINGS 3.4 3.3)
option(VMA_RS_SHARED "Make VMA's target names stand for the shared library" ${BUILD_SHARED_LIBS})
set(install_by_default ${PROJECT_IS_TOP_LEVEL})
if(VMA_ENABLE_INSTALL) # VMA's name for the next option.
    set(install_by_default ON)
endif()
option(VMA_RS_INSTALL "Add install and package rules" ${install_by_default})
option(VMA_RS_INSTALL_BOTH "Also install the library that VMA_RS_SHARED does not select" ON)
option(VMA_RS_BUILD_TESTS "Build the C and C++ tests" OFF)
option(VMA_RS_BUILD_EXAMPLES "Build the examples" OFF)
option(VMA_RS_BUILD_BENCHES "Build the benchmarks" OFF)

if(NOT VMA_RS_ABI MATCHES "^3\\.[34]$")
    message(FATAL_ERROR "VMA_RS_ABI is \"${VMA_RS_ABI}\"; it must be 3.4 or 3.3.")
endif()

include(cmake/Platform.cmake)
include(cmake/Cargo.cmake)
include(cmake/Targets.cmake)
if(NOT PROJECT_IS_TOP_LEVEL)
    include(cmake/Subproject.cmake)
endif()

vma_rs_add_targets(GLOBAL
    ABI ${VMA_RS_ABI}
    INCLUDE_DIR "${PROJECT_SOURCE_DIR}/include"
    SHARED "${library_dir}/${shared_name}"
    IMPORT "${library_dir}/${import_name}"
    STATIC "${library_dir}/${static_name}"
    SYSTEM_LIBRARIES ${system_libraries})
add_dependencies(vma_rs_shared vma_rs_cargo)
add_dependencies(vma_rs_static vma_rs_cargo)

if(VMA_RS_INSTALL)
    include(cmake/Install.cmake)
endif()

if(VMA_RS_BUILD_TESTS OR VMA_RS_BUILD_EXAMPLES OR VMA_RS_BUILD_BENCHES)
    include(cmake/Development.cmake)
endif()
if(VMA_RS_BUILD_TESTS)
    add_subdirectory(c_tests)
endif()
if(VMA_RS_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
if(VMA_RS_BUILD_BENCHES)
    add_subdirectory(benches)
endif()
