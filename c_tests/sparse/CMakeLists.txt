# Sparse resources: on a simulated driver that checks every bind, and on a real one.

vma_rs_add_test(sparse
    batches.cpp driver.cpp failures.cpp limits.cpp model.cpp regions.cpp world.cpp)
vma_rs_add_test(sparse_device device.c ../device/rig.c ../device/transfers.c REAL_DEVICE)
target_include_directories(sparse_device PRIVATE ../device)
