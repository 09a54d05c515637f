# A C++ project written for VMA. METHOD says how it finds the allocator, and LOCATION where.
cmake_minimum_required(VERSION 3.16...4.0)
project(consumer LANGUAGES CXX)

# Settings for the project's own code, which a subdirectory inherits.
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY lib)
set(CMAKE_DEBUG_POSTFIX d)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
add_compile_options(-Werror -Wnon-virtual-dtor)

if(METHOD STREQUAL "add_subdirectory")
    add_subdirectory("${LOCATION}" vma)
elseif(METHOD STREQUAL "FetchContent")
    include(FetchContent)
    FetchContent_Declare(vma GIT_REPOSITORY "file://${LOCATION}" GIT_TAG main)
    FetchContent_MakeAvailable(vma)
elseif(METHOD STREQUAL "package_manager")
    find_package(VulkanMemoryAllocator 3.1 CONFIG REQUIRED)
else()
    find_package(VulkanMemoryAllocator 3.1 CONFIG REQUIRED PATHS "${LOCATION}" NO_DEFAULT_PATH)
endif()
find_package(Vulkan REQUIRED)

foreach(name IN ITEMS VulkanMemoryAllocator VulkanMemoryAllocator::Headers)
    if(NOT TARGET ${name})
        message(FATAL_ERROR "VMA's target ${name} is missing")
    endif()
endforeach()

# Vulkan comes first, and its folder may hold AMD's header too.
add_library(engine STATIC implementation.cpp)
target_link_libraries(engine PUBLIC Vulkan::Vulkan GPUOpen::VulkanMemoryAllocator)

add_executable(game game.cpp)
target_link_libraries(game PRIVATE engine)
set_target_properties(game PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/$<CONFIG>")

# The export that exported/ uses.
if(EXPORTED_TARGETS)
    install(TARGETS ${EXPORTED_TARGETS} EXPORT engine DESTINATION lib)
    install(EXPORT engine NAMESPACE Engine:: DESTINATION lib/cmake/engine)
endif()
