# The target `vma_rs_device`: device.h, for tests, examples and benchmarks.

include_guard(GLOBAL)

add_library(vma_rs_device STATIC
    "${CMAKE_CURRENT_LIST_DIR}/device.c" "${CMAKE_CURRENT_LIST_DIR}/device_heaps.c")
target_include_directories(vma_rs_device
    PUBLIC "${CMAKE_CURRENT_LIST_DIR}" PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_compile_options(vma_rs_device PRIVATE -Wno-missing-field-initializers)
target_link_libraries(vma_rs_device PUBLIC Vulkan::Vulkan)
