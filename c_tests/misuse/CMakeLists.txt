# A caller's mistake is refused or tolerated, is told in one line, and harms nothing.

vma_rs_add_test(misuse arguments.c lifetimes.c mapping.c null_pointers.c)
if(TARGET vma_rs_jansson)
    vma_rs_add_test(misuse_names names.c)
    target_link_libraries(misuse_names PRIVATE vma_rs_jansson)
else()
    vma_rs_skip_test(misuse_names)
endif()

# A program of its own, since it uses up the process's allowance of lines.
if(UNIX)
    vma_rs_add_test(standard_error standard_error.c)
endif()
