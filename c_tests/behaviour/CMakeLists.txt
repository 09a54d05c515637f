# What the API promises, one topic a program, on the simulated driver.

add_library(vma_rs_fixture STATIC fixture.c defragmenter.c)
target_link_libraries(vma_rs_fixture PUBLIC vma_rs_test_support)

foreach(topic IN ITEMS
        blocks budget callbacks chains creation debug_aids defragmentation failures linear mapping
        memory_types packing passes placement pool_settings pools resources retention statistics
        virtual_blocks)
    vma_rs_add_test(behaviour_${topic} ${topic}.c LIBRARY vma_rs_fixture)
endforeach()

find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
if(JANSSON_INCLUDE_DIR AND JANSSON_LIBRARY)
    vma_rs_add_test(behaviour_dump dump.c LIBRARY vma_rs_fixture)
    target_include_directories(behaviour_dump SYSTEM PRIVATE "${JANSSON_INCLUDE_DIR}")
    target_link_libraries(behaviour_dump PRIVATE "${JANSSON_LIBRARY}")
else()
    add_test(NAME behaviour_dump COMMAND needs-jansson)
    set_tests_properties(behaviour_dump PROPERTIES DISABLED ON)
endif()
