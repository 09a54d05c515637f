# Builds, installs and uses the library as other projects do, in a folder outside the checkout.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
    return()
endif()

# Registers each function of `script` whose name begins with "test_".
function(add_packaging_tests script)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
    file(STRINGS ${script} definitions REGEX "^test_[a-z0-9_]+\\(\\)")
    foreach(definition IN LISTS definitions)
        string(REGEX REPLACE "^test_([a-z0-9_]+).*" "\\1" name "${definition}")
        add_test(NAME packaging.${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${name})
        set_tests_properties(packaging.${name} PROPERTIES
            LABELS packaging SKIP_RETURN_CODE 77 TIMEOUT 1200 ENVIRONMENT "${script_variables}" ${ARGN})
    endforeach()
endfunction()

cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_dir)
set(script_variables
    "CHECKOUT=${PROJECT_SOURCE_DIR}" "VERSION=${PROJECT_VERSION}" "CMAKE_DIR=${cmake_dir}"
    "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}"
    "VULKAN_INCLUDE_DIR=${Vulkan_INCLUDE_DIR}" "VULKAN_LIBRARY=${Vulkan_LIBRARY}")

add_packaging_tests(set_up.sh FIXTURES_SETUP package)
add_packaging_tests(from_source.sh FIXTURES_REQUIRED package RESOURCE_LOCK packaging_cargo)
add_packaging_tests(installed.sh FIXTURES_REQUIRED package)
add_packaging_tests(source_archive.sh FIXTURES_REQUIRED package)
add_packaging_tests(package_managers.sh FIXTURES_REQUIRED package RESOURCE_LOCK packaging_cargo)

add_test(NAME packaging.clean_up COMMAND sh -c "rm -rf \"$(readlink work)\" work")
set_tests_properties(packaging.clean_up PROPERTIES LABELS packaging FIXTURES_CLEANUP package)
