# The binary interface is VMA's. `scripts/test abi-3-3` runs this suite with VMA_RS_ABI=3.3.

foreach(kind shared static)
    vma_rs_add_test(abi_interface_${kind} interface.c LIBRARY vma_rs_${kind} LABELS abi)
endforeach()
vma_rs_add_test(abi_mismatch mismatch.c LIBRARY vma_rs_shared LABELS abi)

if(NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    return()
endif()

add_test(NAME abi_symbols COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/symbols.sh"
    "${PROJECT_SOURCE_DIR}/include" $<TARGET_FILE:vma_rs_shared>)
set_tests_properties(abi_symbols PROPERTIES LABELS abi)

if(VMA_RS_PEER_INCLUDE_DIR)
    add_test(NAME abi_annotations COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/annotations.sh"
        "${CMAKE_C_COMPILER}" "${PROJECT_SOURCE_DIR}/include" "${VMA_RS_PEER_INCLUDE_DIR}"
        "${Vulkan_INCLUDE_DIR}")
    set_tests_properties(abi_annotations PROPERTIES LABELS abi)
else()
    vma_rs_skip_test(abi_annotations abi)
endif()

if(NOT VMA_RS_ABI STREQUAL "3.3")
    return()
endif()

add_test(NAME abi_older_names COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/older_names.sh"
    "${CMAKE_COMMAND}" "${PROJECT_BINARY_DIR}")
set_tests_properties(abi_older_names PROPERTIES LABELS abi)

foreach(program interface older_header)
    set(name abi_${program}_with_vma_header)
    if(VMA_RS_PEER_INCLUDE_DIR)
        vma_rs_add_test(${name} ${program}.c LIBRARY vma_rs_shared LABELS abi)
        target_include_directories(${name} BEFORE PRIVATE "${VMA_RS_PEER_INCLUDE_DIR}")
    else()
        vma_rs_skip_test(${name} abi)
    endif()
endforeach()
