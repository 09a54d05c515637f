# Memory that is exported and imported. The tests need file descriptors.

if(UNIX)
    vma_rs_add_test(external_failures failures.c)
    vma_rs_add_test(external_sharing sharing.c REAL_DEVICE)
endif()
