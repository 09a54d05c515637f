# Sequences of calls that a string of bytes decides.

add_library(vma_rs_fuzz_target STATIC target.c wild.c)
target_link_libraries(vma_rs_fuzz_target PUBLIC vma_rs_model)

# The target without a fuzzer, so that every build and platform runs it.
vma_rs_add_test(fuzz_unguided unguided.c LIBRARY vma_rs_fuzz_target)

set(VMA_RS_LIBFUZZER "" CACHE FILEPATH "libFuzzer's archive, to build the program `fuzz`")
if(VMA_RS_LIBFUZZER)
    add_executable(fuzz EXCLUDE_FROM_ALL target.c)
    target_link_libraries(fuzz PRIVATE "${VMA_RS_LIBFUZZER}" vma_rs_fuzz_target)
endif()
