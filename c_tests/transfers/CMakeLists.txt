# Uploads and readback on a real driver, which a shim makes fail and look like other GPUs.
#
# Each case opens the device, and NVIDIA's driver allows that only about thirty times in a process.

vma_rs_add_test(transfers buffers.c images.c readback.c rig.c shim.c REAL_DEVICE LABELS transfers)
vma_rs_add_test(transfers_in_engines
    failures.c hand_over.c misuse.c rig.c shim.c REAL_DEVICE LABELS transfers)
vma_rs_add_test(transfers_on_threads threads.c rig.c shim.c REAL_DEVICE LABELS transfers threads)

# lavapipe leaks when it is unloaded. The tests count the library's own memory through its callbacks.
set_tests_properties(transfers transfers_in_engines transfers_on_threads
    PROPERTIES ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
