# What the tests, examples and benchmarks share. Programs that only use the library never read this.

cmake_minimum_required(VERSION 3.25...4.0)
enable_language(CXX)
enable_testing()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
if(MSVC)
    add_compile_options(/W4)
else()
    add_compile_options(-Wall -Wextra)
endif()

find_package(Threads REQUIRED)
find_package(Vulkan REQUIRED)

set(VMA_RS_PEER_INCLUDE_DIR "" CACHE PATH
    "The folder of AMD's vk_mem_alloc.h, for comparisons; without it they are skipped")
