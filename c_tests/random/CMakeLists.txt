# Random runs against a naive model. The thread and fuzz suites drive the same model.

add_library(vma_rs_model STATIC
    allocate.cpp
    contents.cpp
    defragment.cpp
    layout.cpp
    lifetime.cpp
    pools.cpp
    request.cpp
    resources.cpp
    sums.cpp
    type_choice.cpp
    virtual_block.cpp
    world.cpp)
target_include_directories(vma_rs_model PUBLIC .)
target_link_libraries(vma_rs_model PUBLIC vma_rs_test_support)

vma_rs_add_test(random runs.c LIBRARY vma_rs_model)
