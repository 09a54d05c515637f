# What differs from one platform to the next. scripts/stages holds the builds for other platforms.

if(WIN32)
    # Each way of linking, since the implementation file must replace a function of either library.
    foreach(kind IN ITEMS shared static)
        vma_rs_add_test(win32_${kind} win32.c LIBRARY vma_rs_${kind})
    endforeach()
else()
    add_test(NAME platform_file_names
        COMMAND "${CMAKE_COMMAND}" -P "${CMAKE_CURRENT_SOURCE_DIR}/file_names.cmake")
    set_tests_properties(platform_file_names PROPERTIES LABELS compile)
endif()
