# `scripts/test dumps` runs this with VMA_RS_DUMP set, and reads the dumps with vma-tool.
vma_rs_add_test(dump_leaky_program leaky_program.c)
