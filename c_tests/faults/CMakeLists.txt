# Every host allocation and driver call fails in turn, and nothing is lost.

vma_rs_add_test(faults operations.c sweep.c reports.c)
