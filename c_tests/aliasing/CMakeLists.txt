# The aliasing planner, on the simulated driver. examples/aliasing runs it on a real one.

vma_rs_add_test(aliasing planner.c)
