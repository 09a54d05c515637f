# The timeline and what builds directly on it: buffer ranges, per-frame memory and automatic
# defragmentation. Once on the simulated driver, whose progress the tests decide, and once for real.

vma_rs_add_test(frames
    defragmenter.c frame_memory.c other_gpus.c queue.c ranges.c timeline.c
    LIBRARY vma_rs_fixture LABELS threads)
target_include_directories(frames PRIVATE ../behaviour)

vma_rs_add_test(frames_on_device on_device.c ../device/rig.c ../device/transfers.c REAL_DEVICE)
target_include_directories(frames_on_device PRIVATE ../device)
