# A program that reaches both the library and Vulkan through dlopen, and links neither.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
endif()

add_executable(dlopen dlopen.c)
target_include_directories(dlopen PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(dlopen PRIVATE VK_NO_PROTOTYPES
    "LIBRARY_PATH=\"$<TARGET_FILE:vma_rs_shared>\"" "LOADER_PATH=\"$<TARGET_FILE:Vulkan::Vulkan>\"")
target_link_libraries(dlopen PRIVATE vma_rs_test_main Vulkan::Headers Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(dlopen vma_rs_cargo)

add_test(NAME dlopen COMMAND dlopen)
set_tests_properties(dlopen PROPERTIES
    LABELS real_device
    SKIP_RETURN_CODE 77
    ENVIRONMENT "VK_LOADER_LAYERS_ENABLE=VK_LAYER_KHRONOS_validation"
    FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
