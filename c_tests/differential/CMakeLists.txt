# The same calls on our library and on AMD's, in one program.

if(NOT VMA_RS_PEER_INCLUDE_DIR)
    add_test(NAME differential COMMAND needs-the-peer)
    set_tests_properties(differential PROPERTIES DISABLED ON)
    return()
endif()

add_library(vma_rs_private_peer OBJECT peer_api.cpp)
target_include_directories(vma_rs_private_peer SYSTEM BEFORE PRIVATE "${VMA_RS_PEER_INCLUDE_DIR}")
target_include_directories(vma_rs_private_peer PRIVATE ../support)
target_link_libraries(vma_rs_private_peer PRIVATE Vulkan::Headers)

vma_rs_add_test(differential
    differences.c runs.c sides.c type_choices.c $<TARGET_OBJECTS:vma_rs_private_peer>)
