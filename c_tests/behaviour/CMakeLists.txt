# What the API promises, one topic a program, on the simulated driver.

add_library(vma_rs_behaviour STATIC defragmenter.c)
target_link_libraries(vma_rs_behaviour PUBLIC vma_rs_test_support)

foreach(topic IN ITEMS
        arenas blocks budget callbacks chains creation debug_aids debug_names defragmentation
        draining failures linear many mapping memory_types packing passes placement pool_settings
        pools resources retention statistics virtual_blocks)
    vma_rs_add_test(behaviour_${topic} ${topic}.c LIBRARY vma_rs_behaviour)
endforeach()

if(TARGET vma_rs_jansson)
    vma_rs_add_test(behaviour_dump dump.c LIBRARY vma_rs_behaviour)
    target_link_libraries(behaviour_dump PRIVATE vma_rs_jansson)
else()
    vma_rs_skip_test(behaviour_dump)
endif()
