# The API on a real driver, in plain C. The program runs on any device.

vma_rs_add_test(device
    creation.c defragmentation.c features.c resources.c two_heaps.c REAL_DEVICE)
