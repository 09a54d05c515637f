# The targets that programs link. The source tree and the installed package both define them here.

# Adds `vma_rs_shared` and `vma_rs_static` for the given files, and VMA's three target names for
# the one that VMA_RS_SHARED selects. GLOBAL makes them visible in every directory.
function(vma_rs_add_targets)
    cmake_parse_arguments(PARSE_ARGV 0 arg GLOBAL "ABI;INCLUDE_DIR;SHARED;IMPORT;STATIC" SYSTEM_LIBRARIES)
    set(scope "")
    if(arg_GLOBAL)
        set(scope GLOBAL)
    endif()

    add_library(vma_rs_shared SHARED IMPORTED ${scope})
    set_property(TARGET vma_rs_shared PROPERTY IMPORTED_LOCATION "${arg_SHARED}")
    if(WIN32)
        set_property(TARGET vma_rs_shared PROPERTY IMPORTED_IMPLIB "${arg_IMPORT}")
    else()
        cmake_path(GET arg_SHARED FILENAME soname)
        if(APPLE)
            string(PREPEND soname "@rpath/")
        endif()
        set_property(TARGET vma_rs_shared PROPERTY IMPORTED_SONAME "${soname}")
    endif()

    add_library(vma_rs_static STATIC IMPORTED ${scope})
    set_property(TARGET vma_rs_static PROPERTY IMPORTED_LOCATION "${arg_STATIC}")
    target_link_libraries(vma_rs_static INTERFACE ${arg_SYSTEM_LIBRARIES})

    # In a subdirectory of another project, Subproject.cmake has defined it.
    if(NOT TARGET VulkanMemoryAllocator)
        add_library(VulkanMemoryAllocator INTERFACE IMPORTED ${scope})
        target_include_directories(VulkanMemoryAllocator INTERFACE "${arg_INCLUDE_DIR}")
        if(VMA_RS_SHARED)
            target_link_libraries(VulkanMemoryAllocator INTERFACE vma_rs_shared)
        else()
            target_link_libraries(VulkanMemoryAllocator INTERFACE vma_rs_static)
        endif()
    endif()
    add_library(GPUOpen::VulkanMemoryAllocator ALIAS VulkanMemoryAllocator)
    add_library(VulkanMemoryAllocator::Headers ALIAS VulkanMemoryAllocator)

    set_property(TARGET vma_rs_shared vma_rs_static
        PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${arg_INCLUDE_DIR}")
    # The Vulkan SDK carries AMD's header under the same name. Ordinary include directories are
    # searched before system ones, so ours wins whichever target a program names first.
    set_target_properties(vma_rs_shared vma_rs_static VulkanMemoryAllocator PROPERTIES
        IMPORTED_NO_SYSTEM ON # What CMake 3.23 and 3.24 call the next property.
        SYSTEM OFF)
    if(arg_ABI STREQUAL "3.3")
        set_property(TARGET vma_rs_shared vma_rs_static VulkanMemoryAllocator
            PROPERTY INTERFACE_COMPILE_DEFINITIONS VMAX_ABI_3_3)
    endif()
endfunction()
