# Programs to learn from. Each is also a test, which fails on any validation message.

include(../c_tests/support/device.cmake)

# Builds `example_NAME` from NAME.c, or from all C files in the folder NAME.
function(add_example name)
    file(GLOB sources CONFIGURE_DEPENDS ${name}.c ${name}/*.c)
    add_executable(example_${name} ${sources})
    target_link_libraries(example_${name} PRIVATE GPUOpen::VulkanMemoryAllocator vma_rs_device)
    add_test(NAME example_${name} COMMAND example_${name})
    set_tests_properties(example_${name} PROPERTIES LABELS real_device SKIP_RETURN_CODE 77)
endfunction()

add_example(getting_started)
add_example(demo)
add_example(memory_uses)
add_example(pools)
add_example(aliasing)
add_example(budget)
if(UNIX)
    add_example(external_memory)
endif()
add_example(frames)
add_example(defragment)
add_example(upload)
add_example(streaming)
add_example(virtual_texture)
add_example(debugging)
add_example(renderer)
