# The library in one program with other people's code. The stages for other platforms run this too.

if(MSVC OR APPLE)
    return()
endif()

# Registers `script`, which is given the arguments and the variables that common.sh describes. The
# target `name` builds what the script needs.
function(add_linking_test name script)
    add_custom_target(${name})
    add_dependencies(${name} vma_rs_cargo)
    add_test(NAME ${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
    set_tests_properties(${name} PROPERTIES
        LABELS linking SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT "${script_variables}")
endfunction()

list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE system_flags)
list(JOIN system_flags " " system_flags)
set(script_variables
    "INCLUDE_DIR=${PROJECT_SOURCE_DIR}/include" "VULKAN_INCLUDE_DIR=${Vulkan_INCLUDE_DIR}"
    "STATIC_LIBRARY=$<TARGET_FILE:vma_rs_static>" "SHARED_LIBRARY=$<TARGET_LINKER_FILE:vma_rs_shared>"
    "SYSTEM_LIBRARIES=${system_flags}"
    "EMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}")
if(CMAKE_C_FLAGS MATCHES "-m32")
    list(APPEND script_variables TARGET_FLAGS=-m32)
endif()

add_linking_test(linking_archive_symbols archive_symbols.sh "${CMAKE_C_COMPILER}" "${CMAKE_NM}")

# Debian has Dear ImGui only as a library for the host.
if(CMAKE_CROSSCOMPILING OR CMAKE_SIZEOF_VOID_P EQUAL 4)
    add_linking_test(linking_engine engine.sh "${CMAKE_CXX_COMPILER}")
else()
    add_linking_test(linking_engine_gcc engine.sh g++ imgui)
    add_linking_test(linking_engine_clang engine.sh clang++ imgui)
endif()
