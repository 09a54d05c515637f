// Runs the fuzz target's wild half on seeded random bytes. The random suite runs the other half.
#include "target.h"

TEST(the_allocator_stays_whole_under_wild_calls) {
    for (uint64_t seed = 0; seed < 1000; ++seed) {
        test_context("seed %d", (int)seed);
        Random random = {seed};
        uint8_t bytes[1500] = {1};
        for (size_t i = 1; i < sizeof bytes; ++i) {
            bytes[i] = (uint8_t)random_next(&random);
        }
        LLVMFuzzerTestOneInput(bytes, sizeof bytes);
    }
}
