# Where transfers, moves and deferred destruction meet, on the simulated driver.

vma_rs_add_test(managed destruction.c moves.c pools.c scene.c steps.c uploads.c waiting.c
                LABELS threads)
