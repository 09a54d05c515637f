# The budget callback, on the simulated driver.

vma_rs_add_test(budget_callback callback.c LABELS threads)
