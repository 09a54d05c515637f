# The target `VulkanMemoryAllocator` for a project that adds this one as a subdirectory.
#
# Such a project may name that target in install(TARGETS … EXPORT …), which takes only targets that
# CMake builds, and its export is of no use without the library's file. So CMake builds a library of
# one placeholder function, and Cargo's library is then copied over it.

if(VMA_RS_SHARED)
    set(kind SHARED)
    set(cargo_library "${library_dir}/${shared_name}")
else()
    set(kind STATIC)
    set(cargo_library "${library_dir}/${static_name}")
endif()

# The source is renewed whenever Cargo's library changes, so that the copy is too.
set(placeholder "${PROJECT_BINARY_DIR}/placeholder.c")
add_custom_command(OUTPUT "${placeholder}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_LIST_DIR}/placeholder.c" "${placeholder}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${placeholder}"
    DEPENDS "${cargo_library}" VERBATIM)

add_library(VulkanMemoryAllocator ${kind} "${placeholder}")
add_dependencies(VulkanMemoryAllocator vma_rs_cargo)
add_custom_command(TARGET VulkanMemoryAllocator POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy "${cargo_library}" $<TARGET_FILE:VulkanMemoryAllocator> VERBATIM)

# The file must keep the name that is written inside it, and has no run path for CMake to edit.
# The project's options and libraries may be for C++ only, and the placeholder needs none.
set_target_properties(VulkanMemoryAllocator PROPERTIES
    OUTPUT_NAME ${base_name} EXPORT_NO_SYSTEM ON SKIP_BUILD_RPATH ON INSTALL_RPATH ""
    COMPILE_OPTIONS "" LINK_OPTIONS "" LINK_LIBRARIES "" INTERFACE_LINK_LIBRARIES "")
foreach(config IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER ${config} config)
    set_property(TARGET VulkanMemoryAllocator PROPERTY ${config}_POSTFIX "")
endforeach()

if(NOT VMA_RS_SHARED)
    target_link_libraries(VulkanMemoryAllocator INTERFACE ${system_libraries})
elseif(WIN32)
    set_property(TARGET VulkanMemoryAllocator PROPERTY PREFIX "")
    add_custom_command(TARGET VulkanMemoryAllocator POST_BUILD
        COMMAND "${CMAKE_COMMAND}" -E copy "${library_dir}/${import_name}"
            $<TARGET_LINKER_FILE:VulkanMemoryAllocator>
        VERBATIM)
else()
    set_property(TARGET VulkanMemoryAllocator PROPERTY SOVERSION ${PROJECT_VERSION_MAJOR})
endif()

# As with VMA, the headers are installed by this project's own install rules, or by the parent's.
target_include_directories(VulkanMemoryAllocator INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
if(VMA_RS_INSTALL)
    include(GNUInstallDirs)
    target_include_directories(VulkanMemoryAllocator INTERFACE
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    # The parent may now export its targets without this one, which find_package will supply. CMake
    # allows that only if it sees the target in an export, so here is one that is never installed.
    install(TARGETS VulkanMemoryAllocator EXPORT vma_rs_unused DESTINATION unused
        COMPONENT vma_rs_unused EXCLUDE_FROM_ALL)
    install(EXPORT vma_rs_unused NAMESPACE GPUOpen:: DESTINATION unused
        COMPONENT vma_rs_unused EXCLUDE_FROM_ALL)
endif()
