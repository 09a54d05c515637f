# The timeline and what builds directly on it: buffer ranges, per-frame memory and automatic
# defragmentation. Once on the simulated driver, whose progress the tests decide, and once for real.

vma_rs_add_test(frames
    defragmenter.c frame_memory.c idle_memory.c other_gpus.c ranges.c timeline.c LABELS threads)

vma_rs_add_test(frames_on_device on_device.c REAL_DEVICE)
