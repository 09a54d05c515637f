# Programs that were written for release 0.1.0 work with today's headers and library. A checkout
# may have no history, so the release's headers and examples are kept here. This made the archive:
#
#   git archive 04a80a7 include examples c_tests/support/{device.c,device.h,newer_vulkan.h} | xz -9

if(NOT LINUX OR CMAKE_CROSSCOMPILING)
    return()
endif()

set(release "${CMAKE_CURRENT_BINARY_DIR}/release-0.1.0")
# cmake-lint: disable=E1126
file(ARCHIVE_EXTRACT INPUT "${CMAKE_CURRENT_SOURCE_DIR}/release-0.1.0.tar.xz" DESTINATION "${release}")

add_test(NAME compatibility_interface COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/interface.sh"
    "${CMAKE_C_COMPILER}" "${release}/include" "${PROJECT_SOURCE_DIR}/include" "${Vulkan_INCLUDE_DIR}"
    $<TARGET_FILE:vma_rs_shared>)
set_tests_properties(compatibility_interface PROPERTIES LABELS "compatibility;compile")

add_library(released_device STATIC "${release}/c_tests/support/device.c")
target_include_directories(released_device PUBLIC "${release}/c_tests/support" PRIVATE "${release}/include")
target_link_libraries(released_device PUBLIC Vulkan::Vulkan)

# Builds one of the release's examples as the test `name`, with the headers in `include_dir`.
function(add_released_example name example include_dir library)
    file(GLOB sources "${release}/examples/${example}.c" "${release}/examples/${example}/*.c")
    add_executable(${name} ${sources})
    target_include_directories(${name} BEFORE PRIVATE "${include_dir}")
    target_link_libraries(${name} PRIVATE ${library} released_device)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS "compatibility;real_device" SKIP_RETURN_CODE 77)
endfunction()

file(STRINGS "${release}/examples/CMakeLists.txt" examples REGEX "^ *add_example\\(")
list(TRANSFORM examples REPLACE ".*\\((.*)\\)" "\\1")
foreach(example IN LISTS examples)
    # A program that was shipped, and finds a newer shared library; and one that is compiled again.
    add_released_example(compatibility_binary_${example} ${example} "${release}/include" vma_rs_shared)
    add_released_example(compatibility_source_${example} ${example} "${PROJECT_SOURCE_DIR}/include"
        GPUOpen::VulkanMemoryAllocator)
endforeach()
