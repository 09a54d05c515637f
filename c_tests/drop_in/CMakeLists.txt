# The ways in which programs include, configure and link VMA. c_tests/cmake has the CMake ways.

# add_drop_in_test(NAME SOURCE... [REAL_DEVICE]) links to the library of `kind`, and sets `test`.
macro(add_drop_in_test name)
    set(test drop_in_${name}_${kind})
    vma_rs_add_test(${test} ${ARGN} LIBRARY vma_rs_${kind} LABELS drop_in)
endmacro()

include(CheckLinkerFlag)
find_path(VMA_RS_VOLK_INCLUDE_DIR volk.h)

foreach(kind shared static)
    add_drop_in_test(accessors accessors.cpp)
    add_drop_in_test(linked_symbols linked_symbols.c vulkan_1_0_loader.c)
    add_drop_in_test(older_loader older_loader.c vulkan_1_0_loader.c)
    target_compile_definitions(${test} PRIVATE VULKAN_1_1)
    add_drop_in_test(message_macros message_macros.c)
    add_drop_in_test(switches switches.c)
    add_drop_in_test(system_allocator system_allocator.c)
    add_drop_in_test(function_tables function_tables.c)
    set_target_properties(${test} PROPERTIES ENABLE_EXPORTS ON)

    foreach(language c cpp)
        set(engine drop_in_engine_${language}_${kind})
        add_library(${engine} STATIC engine_vma.${language})
        target_link_libraries(${engine} PUBLIC vma_rs_${kind} Vulkan::Headers)
        vma_rs_add_test(drop_in_settings_${language}_${kind} settings.c
            LIBRARY ${engine} LABELS drop_in)
    endforeach()

    if(CMAKE_CROSSCOMPILING OR NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
        continue()
    endif()

    # Each linker has its own rules for a name that two archives define.
    foreach(linker gold lld)
        set(test drop_in_settings_${linker}_${kind})
        check_linker_flag(C -fuse-ld=${linker} VMA_RS_HAVE_${linker})
        if(VMA_RS_HAVE_${linker})
            vma_rs_add_test(${test} settings.c LIBRARY drop_in_engine_c_${kind} LABELS drop_in)
            target_link_options(${test} PRIVATE -fuse-ld=${linker})
        else()
            vma_rs_skip_test(${test} drop_in)
        endif()
    endforeach()

    add_drop_in_test(standard_error standard_error.c)
    add_drop_in_test(leak_assert leak_assert.c)

    add_drop_in_test(two_modules two_modules.c)
    foreach(alignment 1024 4096)
        set(module drop_in_module_${alignment}_${kind})
        add_library(${module} SHARED module.c)
        target_compile_definitions(${module} PRIVATE
            VMA_MIN_ALIGNMENT=${alignment} MODULE_FUNCTION=create_with_alignment_${alignment})
        target_link_libraries(${module} PRIVATE vma_rs_${kind} Vulkan::Headers)
        target_link_libraries(${test} PRIVATE ${module})
    endforeach()

    add_drop_in_test(loaded_loader real_loader.c REAL_DEVICE)
    add_drop_in_test(linked_loader real_loader.c REAL_DEVICE)
    target_compile_definitions(${test} PRIVATE VMA_IMPLEMENTATION VMA_DYNAMIC_VULKAN_FUNCTIONS=0)

    if(VMA_RS_VOLK_INCLUDE_DIR)
        add_drop_in_test(volk volk_import.c)
        target_include_directories(${test} SYSTEM PRIVATE "${VMA_RS_VOLK_INCLUDE_DIR}")
        target_link_libraries(${test} PRIVATE ${CMAKE_DL_LIBS})
    else()
        vma_rs_skip_test(drop_in_volk_${kind} drop_in)
    endif()
endforeach()

if(NOT CMAKE_CROSSCOMPILING AND CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    set(oldest /usr/include)
    set(newest "${Vulkan_INCLUDE_DIR}")
    foreach(compiler gcc clang)
        foreach(vulkan oldest newest)
            set(test drop_in_compiles_with_${compiler}_and_${vulkan}_vulkan)
            add_test(NAME ${test}
                COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/compile/matrix.sh" ${compiler} "${${vulkan}}")
            set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 LABELS compile)
        endforeach()
    endforeach()
endif()
