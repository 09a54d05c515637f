# Situations in which users of VMA or of its peers have met a fault, each with its right result.

vma_rs_add_test(cases creation.c limits.c memory_types.c placement.c)

# Counts instructions, so it means nothing under a sanitizer or with invariants checked.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    vma_rs_add_test(cost cost.c instructions.c LABELS cost)
endif()
