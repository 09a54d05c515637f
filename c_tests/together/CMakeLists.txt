# A seeded fuzzer that drives all services at once, against a model of every byte.

vma_rs_add_test(together loader.cpp renderer.cpp runs.cpp world.cpp LABELS threads)
