# Uploads and readback on a real driver, which a shim makes fail and look like other GPUs.

vma_rs_add_test(transfers
    buffers.c failures.c hand_over.c images.c misuse.c readback.c rig.c shim.c threads.c REAL_DEVICE)
