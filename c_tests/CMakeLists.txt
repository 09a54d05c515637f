# The C and C++ tests. Each folder is one suite.

# vma_rs_add_test(NAME SOURCE... [REAL_DEVICE] [LIBRARY target] [LABELS label...])
#
# Builds a program from TEST cases (support/check.h) and registers it with ctest. It is linked to
# the simulated driver and to our library with the fixture, or to LIBRARY instead, such as
# vma_rs_peer. REAL_DEVICE adds support/device.h and the Vulkan loader.
function(vma_rs_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg REAL_DEVICE LIBRARY LABELS)
    add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
    if(NOT arg_LIBRARY AND arg_REAL_DEVICE)
        set(arg_LIBRARY vma_rs_on_device)
    elseif(NOT arg_LIBRARY)
        set(arg_LIBRARY vma_rs_test_support)
    endif()
    target_link_libraries(${name} PRIVATE ${arg_LIBRARY} vma_rs_sim)
    if(arg_REAL_DEVICE)
        target_link_libraries(${name} PRIVATE vma_rs_device)
        list(APPEND arg_LABELS real_device)
    else()
        list(APPEND arg_LABELS simulated)
    endif()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 LABELS "${arg_LABELS}")
endfunction()

# vma_rs_skip_test(NAME [LABEL...]) reports a test whose tools are missing.
function(vma_rs_skip_test name)
    add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E true)
    set_tests_properties(${name} PROPERTIES DISABLED ON LABELS "${ARGN}")
endfunction()

# Vulkan's structs invite initialisers that leave members zero.
add_compile_options(-Wno-missing-field-initializers)
# Tests of misuse pass null where the headers tell clang that none may be.
add_compile_options(-Wno-nonnull)
# CHECK_EQ compares pointers as 64-bit numbers, in 32-bit programs too.
add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wno-pointer-to-int-cast>)

add_subdirectory(support)
add_subdirectory(abi)
add_subdirectory(compatibility)
add_subdirectory(drop_in)
add_subdirectory(cmake)
add_subdirectory(linking)
add_subdirectory(dlopen)
add_subdirectory(dump)
add_subdirectory(platforms)
add_subdirectory(random)
add_subdirectory(behaviour)
add_subdirectory(differential)
add_subdirectory(device)
add_subdirectory(aliasing)
add_subdirectory(budget)
add_subdirectory(external)
add_subdirectory(sparse)
add_subdirectory(frames)
add_subdirectory(transfers)
add_subdirectory(managed)
add_subdirectory(resizing)
add_subdirectory(residency)
add_subdirectory(together)
add_subdirectory(cases)
add_subdirectory(faults)
add_subdirectory(misuse)
add_subdirectory(threads)
add_subdirectory(fuzz)
