# Growing buffers and resized movable resources, on the simulated driver.

vma_rs_add_test(resizing growing.c movable.c ../managed/scene.c LABELS threads)
