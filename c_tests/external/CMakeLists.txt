# Memory that is exported and imported. The tests need file descriptors.

if(UNIX)
    vma_rs_add_test(external_failures failures.c LIBRARY vma_rs_fixture)
    vma_rs_add_test(external_sharing sharing.c ../device/rig.c ../device/transfers.c REAL_DEVICE)
endif()
