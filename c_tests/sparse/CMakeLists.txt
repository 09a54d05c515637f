# Sparse resources: on a simulated driver that checks every bind, and on a real one.

vma_rs_add_test(sparse
    batches.cpp failures.cpp limits.cpp memory.cpp model.cpp regions.cpp world.cpp)
vma_rs_add_test(sparse_device device.c REAL_DEVICE)
