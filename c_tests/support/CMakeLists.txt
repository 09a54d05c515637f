# What the suites share, and the tests of the simulated driver itself.

include(device.cmake)

add_library(vma_rs_test_main STATIC check.c main.c)
target_include_directories(vma_rs_test_main PUBLIC .)

# Knows no allocator, so it serves ours and the peer alike.
add_library(vma_rs_sim STATIC
    host_memory.cpp
    sim/binding.cpp
    sim/commands.cpp
    sim/driver.cpp
    sim/external.cpp
    sim/gpus.c
    sim/interference.cpp
    sim/lookup.cpp
    sim/mapping.cpp
    sim/memory.cpp
    sim/names.cpp
    sim/pages.cpp
    sim/properties.cpp
    sim/queue.cpp
    sim/resources.cpp
    sim/sparse.cpp)
target_link_libraries(vma_rs_sim PUBLIC vma_rs_test_main Vulkan::Headers Threads::Threads)

# Our library, with the fixture.
add_library(vma_rs_test_support STATIC
    allocations.c fixture.c messages.cpp resources.c steps.c)
target_link_libraries(vma_rs_test_support PUBLIC GPUOpen::VulkanMemoryAllocator vma_rs_sim)

add_library(vma_rs_on_device STATIC device_copies.c on_device.c)
target_link_libraries(vma_rs_on_device PUBLIC vma_rs_test_support vma_rs_device)

# A strict JSON parser, where it is installed.
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
if(JANSSON_INCLUDE_DIR AND JANSSON_LIBRARY)
    add_library(vma_rs_jansson INTERFACE)
    target_compile_definitions(vma_rs_jansson INTERFACE HAVE_JANSSON)
    target_include_directories(vma_rs_jansson SYSTEM INTERFACE "${JANSSON_INCLUDE_DIR}")
    target_link_libraries(vma_rs_jansson INTERFACE "${JANSSON_LIBRARY}")
endif()

if(VMA_RS_PEER_INCLUDE_DIR)
    add_library(vma_rs_peer STATIC EXCLUDE_FROM_ALL peer.cpp)
    target_include_directories(vma_rs_peer SYSTEM BEFORE PUBLIC "${VMA_RS_PEER_INCLUDE_DIR}")
    target_link_libraries(vma_rs_peer PUBLIC Vulkan::Headers Threads::Threads)
endif()

vma_rs_add_test(simulated_driver sim/self_test.c LIBRARY vma_rs_sim)
vma_rs_add_test(simulated_queue queue_test.c)
vma_rs_add_test(real_device device_test.c REAL_DEVICE LIBRARY vma_rs_sim)
vma_rs_add_test(real_device_hazard hazard_test.c REAL_DEVICE LIBRARY vma_rs_sim)
set_tests_properties(real_device_hazard PROPERTIES
    PASS_REGULAR_EXPRESSION "The validation layer gave 1 messages")
