# A game built on an installed engine. The allocator is in the engine's export, or installed beside it.
cmake_minimum_required(VERSION 3.16...4.0)
project(exported LANGUAGES CXX)

find_package(Vulkan REQUIRED)
if(FIND_ALLOCATOR)
    find_package(VulkanMemoryAllocator CONFIG REQUIRED PATHS "${ENGINE_PREFIX}" NO_DEFAULT_PATH)
endif()
include("${ENGINE_PREFIX}/lib/cmake/engine/engine.cmake")

add_executable(game ../consumer/game.cpp)
target_link_libraries(game PRIVATE Engine::engine)
