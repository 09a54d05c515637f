# Eviction and promotion, on the simulated driver.

vma_rs_add_test(residency arguments.c policy.c world.c LABELS threads)
