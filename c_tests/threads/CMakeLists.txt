# The allocator under many threads. The sanitizer stages of scripts/test give these their teeth.

vma_rs_add_test(threads
    callbacks.c crew.c defragmentation.c modelled.c no_false_failure.c slow_driver.c stress.c
    LIBRARY vma_rs_model LABELS threads)
target_link_libraries(threads PRIVATE $<TARGET_NAME_IF_EXISTS:vma_rs_jansson>)
